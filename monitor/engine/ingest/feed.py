"""From samples as they arrive to rows that are new, in order, and at the model's spacing."""

import msgspec
import numpy as np

from monitor.engine.gauges import Counts
from monitor.engine.ingest.assembler import Assembler
from monitor.engine.ingest.order import Position, Sequencer
from monitor.engine.ingest.reorder import ReorderBuffer, ReorderBufferState, Updates
from monitor.engine.ingest.spacing import ThinningState, thin
from monitor.engine.spec import UnitSpec
from monitor.records import ABSENT_BITS, Array, Arrivals, Block
from monitor.times import Now


class FeedState(msgspec.Struct):
    thinning: ThinningState = msgspec.field(default_factory=ThinningState)
    buffer: ReorderBufferState | None = None


class Feed:
    """`take` and `on_tick` give the rows to score, and whether the unit was heard from."""

    def __init__(self, spec: UnitSpec, position: Position, state: FeedState, counts: Counts) -> None:
        self._sequencer = Sequencer(position, counts, by_time=spec.period is None)
        self._tags = spec.tags
        self._state = state
        self._spacing = spec.history_period
        self._counts = counts
        self._buffer = None
        if spec.period is not None:
            assembler = Assembler(
                len(spec.tags), spec.period, _max_ages(spec, spec.period), spec.no_data_after
            )
            state.buffer = state.buffer or ReorderBufferState(assembler.state)
            self._buffer = ReorderBuffer(assembler, state.buffer, spec.late_after, spec.no_data_after, counts)

    def succeed(self, old: "Feed") -> None:
        if self._buffer and old._buffer:
            places = {tag: column for column, tag in enumerate(self._tags)}
            self._buffer.succeed(old._buffer, np.array([places.get(tag, -1) for tag in old._tags]))

    def take(self, arrivals: Arrivals, now: Now) -> tuple[Block | None, bool]:
        return self._rows(self._sequencer.admit(arrivals, now.steady), now)

    def on_tick(self, now: Now) -> tuple[Block | None, bool]:
        if (released := self._sequencer.on_tick(now.steady)) is not None:
            return self._rows(released, now)
        return self._buffer.on_tick(now) if self._buffer else (None, False)

    def sending_times(self) -> list[float] | None:
        """Where rows are assembled: when the sender had news since the last call."""
        if self._buffer is None:
            return None
        sent, self._buffer.sent = self._buffer.sent, []
        return sent

    def _rows(self, new: Arrivals, now: Now) -> tuple[Block | None, bool]:
        if not len(new.times):
            return None, False
        if self._buffer is None:
            block = self._thin(Block(new.times, new.values))
            return Block(np.where(np.isnan(block.times), now.wall, block.times), block.values), True
        rows, columns = np.divmod(
            np.flatnonzero(new.values.view(np.uint64) != ABSENT_BITS), new.values.shape[1]
        )
        if not len(rows):
            return None, False
        times = np.where(np.isnan(new.times), now.wall, new.times)
        return self._buffer.push(Updates(times[rows], columns, new.values[rows, columns]), now)

    def _thin(self, block: Block) -> Block:
        if (kept := thin(block.times, self._spacing, self._state.thinning)) is None:
            return block
        self._counts.skipped["thinned"] += len(block.times) - len(kept)
        return Block(block.times[kept], block.values[kept])


def _max_ages(spec: UnitSpec, period: float) -> Array:
    """By default a quiet tag is held until it has been reported as frozen. A set-point is held for good."""
    ages = np.full(len(spec.tags), spec.max_age or np.inf)
    if spec.max_age is None:
        baseline = spec.baseline
        ages[: len(baseline.tags)] = (spec.frozen_after + 1) * max(period, baseline.period or 0)
    return ages

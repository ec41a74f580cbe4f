"""From samples as they arrive to rows that are new, in order, and at the model's spacing."""

import numpy as np

from monitor.engine.gauges import Counts
from monitor.engine.ingest.assembler import Assembler
from monitor.engine.ingest.order import Position, Sequencer
from monitor.engine.ingest.reorder import ReorderBuffer, ReorderBufferState, Updates
from monitor.engine.ingest.spacing import Pace
from monitor.engine.sensors import frozen_after
from monitor.engine.spec import UnitSpec
from monitor.engine.state import EngineState
from monitor.records import ABSENT_BITS, Array, Arrivals, Block
from monitor.times import Now


class Feed:
    """`take` and `on_tick` give the rows to score, and whether the unit was heard from."""

    def __init__(
        self, spec: UnitSpec, position: Position, engine: EngineState, pace: Pace | None, counts: Counts
    ) -> None:
        self._sequencer = Sequencer(position, counts, by_time=spec.period is None)
        self._tags = spec.tags
        self._pace = pace
        self._counts = counts
        self._gatherer = None
        if spec.period is not None:
            assembler = Assembler(
                len(spec.tags), spec.period, _max_ages(spec, spec.period), spec.no_data_after
            )
            engine.gatherer = engine.gatherer or ReorderBufferState(assembler.state)
            self._gatherer = ReorderBuffer(
                assembler, engine.gatherer, spec.late_after, spec.no_data_after, counts
            )

    def succeed(self, old: "Feed") -> None:
        if self._gatherer and old._gatherer:
            places = {tag: column for column, tag in enumerate(self._tags)}
            self._gatherer.succeed(old._gatherer, np.array([places.get(tag, -1) for tag in old._tags]))

    def take(self, arrivals: Arrivals, now: Now) -> tuple[Block | None, bool]:
        return self._rows(self._sequencer.admit(arrivals, now.steady), now)

    def on_tick(self, now: Now) -> tuple[Block | None, bool]:
        if (released := self._sequencer.on_tick(now.steady)) is not None:
            return self._rows(released, now)
        return self._gatherer.on_tick(now) if self._gatherer else (None, False)

    def sending_times(self, scored_times: Array) -> list[float]:
        """When the sender had news since the last call. Assembled rows would hide a slow one."""
        if self._gatherer is None:
            return scored_times.tolist()  # type: ignore[no-any-return]
        beats, self._gatherer.beats = self._gatherer.beats, []
        return beats

    def _rows(self, new: Arrivals, now: Now) -> tuple[Block | None, bool]:
        if not len(new.times):
            return None, False
        if self._gatherer is None:
            block = self._thin(Block(new.times, new.values))
            return Block(np.where(np.isnan(block.times), now.wall, block.times), block.values), True
        rows, columns = np.divmod(
            np.flatnonzero(new.values.view(np.uint64) != ABSENT_BITS), new.values.shape[1]
        )
        if not len(rows):
            return None, False
        times = np.where(np.isnan(new.times), now.wall, new.times)
        return self._gatherer.push(Updates(times[rows], columns, new.values[rows, columns]), now)

    def _thin(self, block: Block) -> Block:
        if self._pace is None:
            return block
        kept = self._pace.thin(block)
        if kept is not block:
            self._counts.skipped["thinned"] += len(block.times) - len(kept.times)
        return kept


def _max_ages(spec: UnitSpec, period: float) -> Array:
    """By default a quiet tag is held until it has been reported as frozen. A set-point is held for good."""
    ages = np.full(len(spec.tags), spec.max_age or np.inf)
    if spec.max_age is None:
        baseline = spec.baseline
        ages[: len(baseline.tags)] = (frozen_after(baseline) + 1) * max(period, baseline.period or 0)
    return ages

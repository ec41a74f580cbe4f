"""From samples as they arrive to rows that are new, in order, and at the model's spacing."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from monitor.engine.gauges import Counts
from monitor.engine.ingest.assembler import Assembler
from monitor.engine.ingest.joiner import Joiner, JoinerState
from monitor.engine.ingest.order import Position, Sequencer
from monitor.engine.ingest.reorder import ReorderBuffer, ReorderBufferState
from monitor.engine.ingest.spacing import ThinningState, thin
from monitor.engine.spec import UnitSpec
from monitor.records import Array, Arrivals, Block
from monitor.times import GAP_PERIODS, Now


class FeedState(msgspec.Struct):
    thinning: ThinningState = msgspec.field(default_factory=ThinningState)
    # The first for a unit with a `period`, and the second for one without.
    buffer: ReorderBufferState | None = None
    joiner: JoinerState = msgspec.field(default_factory=JoinerState)


@dataclass(slots=True)
class Reception:
    """How well a unit's samples are getting through."""

    position: Position
    # The steady time of the last news or the start, whether the last call had news, and the samples since.
    heard_at: float
    heard: bool = False
    unused: int = 0
    # False between batches, unless the sender goes on then.
    news_expected: bool = True


class Feed:
    """`take` and `on_tick` give the rows to score, and keep `reception` up to date."""

    def __init__(self, spec: UnitSpec, state: FeedState, reception: Reception, counts: Counts) -> None:
        self._tags, self._spacing = spec.tags, spec.history_period
        self._state, self._reception, self._counts = state, reception, counts
        self._scored_at = reception.heard_at
        self._maker: Joiner | ReorderBuffer
        period = spec.sampling_period or 0.0
        longest_step = max(spec.no_data_after, GAP_PERIODS * period)
        if spec.period is None:
            needed = np.isin(np.arange(len(spec.tags)), spec.needed_columns)
            self._maker = Joiner(state.joiner, needed, spec.late_after, period, counts)
        else:
            # Rows that were made up after a batch's last sample would make it overlong.
            silence = period if spec.baseline.batch_tags else spec.no_data_after
            assembler = Assembler(len(spec.tags), period, _max_ages(spec, period), silence)
            state.buffer = state.buffer or ReorderBufferState(assembler.state)
            self._maker = ReorderBuffer(assembler, state.buffer, spec.late_after, spec.no_data_after, counts)
        disorder = None if spec.period is None else spec.late_after
        self._sequencer = Sequencer(reception.position, self._maker, counts, longest_step, disorder)

    def succeed(self, old: "Feed") -> None:
        if isinstance(self._maker, ReorderBuffer) and isinstance(old._maker, ReorderBuffer):
            places = {tag: column for column, tag in enumerate(self._tags)}
            self._maker.succeed(old._maker, np.array([places.get(tag, -1) for tag in old._tags]))

    def take(self, arrivals: Arrivals, now: Now) -> Block | None:
        if len(arrivals.times):
            self._reception.unused += len(arrivals.times)
            self._sequencer.admit(arrivals, now)
        return self._rows(now)

    def on_tick(self, now: Now) -> Block | None:
        self._sequencer.on_tick(now)
        if isinstance(self._maker, Joiner):
            self._maker.on_tick(now)
        else:
            at = self._reception.position
            self._maker.on_tick(now, clock_in_doubt=bool(at.off_clock or at.jump))
        return self._rows(now)

    def sending_times(self) -> list[float] | None:
        """Where rows are assembled: when the sender had news since the last call."""
        if isinstance(self._maker, Joiner):
            return None
        sent, self._maker.sent = self._maker.sent, []
        return sent

    def _rows(self, now: Now) -> Block | None:
        maker, reception = self._maker, self._reception
        made, maker.rows = maker.rows, []
        block = made[0] if made else None
        if len(made) > 1:
            block = Block(*map(np.concatenate, zip(*made, strict=True)))
        if isinstance(maker, ReorderBuffer):
            reception.heard, maker.heard = maker.heard, False
        elif block is None:
            reception.heard = False
        else:
            block, reception.heard = self._thin(block, now)
        if reception.heard:
            reception.heard_at, reception.unused = now.steady, 0
        return block

    def _thin(self, block: Block, now: Now) -> tuple[Block, bool]:
        """Samples that are thinned are news only while their clock runs well enough to bring the next row."""
        before = self._state.thinning.last_seen
        newest = block.times.item(-1)
        if (kept := thin(block.times, self._spacing, self._state.thinning)) is not None:
            self._counts.skipped["thinned"] += len(block.times) - len(kept)
            block = Block(block.times[kept], block.values[kept])
        if not len(block.times):
            return block, newest > before and now.steady - self._scored_at < GAP_PERIODS * (
                self._spacing or 0
            )
        self._scored_at = now.steady
        if len(block.times) > 1 or math.isnan(block.times.item(0)):
            block = Block(np.where(np.isnan(block.times), now.wall, block.times), block.values)
        return block, True


def _max_ages(spec: UnitSpec, period: float) -> Array:
    """By default a quiet tag is held until it has been reported as frozen.

    A set-point is held for good. So is a tag of `running`, which holds still for as long as a stop lasts.
    """
    ages = np.full(len(spec.tags), spec.max_age or math.inf)
    if spec.max_age is None:
        baseline = spec.baseline
        ages[: len(baseline.tags)] = (spec.frozen_after + 1) * max(period, baseline.period or 0)
        ages[spec.running_columns] = math.inf
    ages[[spec.tags.index(tag) for tag in spec.baseline.batch_tags]] = math.inf
    return ages

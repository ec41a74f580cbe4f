"""Rows to statistics, quality and the process alarm's condition. Every interface scores through here."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.alarms.delay import UNSURE
from monitor.alarms.events import Event
from monitor.alarms.running import RunState
from monitor.compiled import compiled
from monitor.detectors.base import BlockStatistics, Diagnosis, Memory
from monitor.engine.batches import BatchState, BatchTracker
from monitor.engine.condition import ConditionState, ProcessCondition
from monitor.engine.ingest.spacing import ThinningState, thin
from monitor.engine.results import BAD, DEGRADED, GOOD, STOPPED, WARMING, BatchEnd, Places, ScoredBlock
from monitor.engine.spec import NOMINAL_PERIOD, UnitSpec
from monitor.preprocess.gaps import after_gaps
from monitor.records import Array, Indices, Mask, TagIndex

# With a larger share of its tags missing, a sample is bad.
MAX_MISSING = 0.5
# Far beyond any reading, and small enough that no statistic overflows.
_LARGEST = 1e50
# A piece of this many values and its intermediate results stay in the processor's cache.
_PIECE_VALUES = 65_536
_NOT_COMPUTED = 3


class ScorerState(msgspec.Struct):
    # None until the first row, and after a gap or a stop.
    memory: Memory | None = None
    last_time: float = math.nan
    # The last row's time. Rows with none are taken to be a period apart.
    clock: float = 0.0
    condition: ConditionState = msgspec.field(default_factory=ConditionState)
    run: RunState = msgspec.field(default_factory=RunState)
    batch: BatchState | None = None

    @classmethod
    def fresh(
        cls, spec: UnitSpec, active: Mapping[str, Event], stopped: bool, old: ConditionState | None
    ) -> "ScorerState":
        """With no history. An active alarm's condition still holds, and a stopped unit must settle."""
        run = RunState(since_stop=0 if stopped else None)
        return cls(condition=ConditionState.fresh(spec, active, old), run=run)


class Scorer:
    """Scores one stream. Rows have a column for each of the unit's tags."""

    def __init__(self, spec: UnitSpec, state: ScorerState) -> None:
        self.baseline = baseline = spec.baseline
        self.state = state
        self._detector = baseline.detector
        self._width = len(baseline.tags)
        self._condition = ProcessCondition(spec, state.condition)
        self._running = spec.running
        self._running_columns = TagIndex(spec.tags).columns(spec.running.tags) if spec.running else []
        self._period = spec.sampling_period
        self._piece_rows = max(_PIECE_VALUES // self._width, 512)
        self._clear_below = 1 - spec.rule.deadband
        self.batches = None
        if baseline.batch_tags:
            state.batch = state.batch or BatchState()
            self.batches = BatchTracker(spec, state.batch)

    def score(self, values: Array, times: Array | None) -> Iterator[ScoredBlock]:
        """Cut the rows at gaps, stops and starts, and score each piece."""
        rows = len(values)
        gaps = [] if times is None else self._gaps(times)
        if 0 < rows <= self._piece_rows and not (gaps or self._running or self.batches):
            yield self._running_piece(values, times)
            return
        cuts = {*range(0, rows, self._piece_rows), *gaps, rows}
        stopped = None
        if self._running and rows:
            stopped = self._running.stopped(values[:, self._running_columns], self.state.run)
            cuts.update((np.flatnonzero(stopped[1:] != stopped[:-1]) + 1).tolist())
        if self.batches:
            yield from self._score_batches(self.batches, values, times, cuts, stopped)
            return
        after_gap = set(gaps)
        for start, end in pairwise(sorted(cuts)):
            if start in after_gap:
                self.state.memory = None
            score = self._stopped if stopped is not None and stopped[start] else self._running_piece
            yield score(values[start:end], None if times is None else times[start:end])

    def end_batch(self) -> BatchEnd | None:
        """End the running batch, though no row has said that it is over."""
        if ended := self.batches and self.batches.end():
            self._condition.reset()
        return ended or None

    def _score_batches(
        self, batches: BatchTracker, values: Array, times: Array | None, cuts: set[int], stopped: Mask | None
    ) -> Iterator[ScoredBlock]:
        """History lasts for as long as its batch does, whatever the gaps."""
        for rows, ended, unjudged, timing in batches.cut(values, times, cuts):
            own, progress = None if times is None else times[rows], batches.running
            if ended:
                self._condition.reset()
            if unjudged or (stopped is not None and stopped[rows.start]):
                block = self._stopped(values[rows], own)
                block.quality = (unjudged or STOPPED) * len(block.quality)
            else:
                assert progress is not None
                assert timing is not None
                self.state.memory, first = progress.memory, not progress.samples
                block = self._running_piece(values[rows], own, timing)
                self.state.memory, block.restarted = None, first
                batches.note(block, timing[:, 1])
            block.batch, block.ended = progress.name if progress else None, ended
            yield block

    def _gaps(self, times: Array) -> list[int]:
        if not len(times):
            return []
        previous, self.state.last_time = self.state.last_time, times.item(-1)
        gaps: list[int] = after_gaps(times, self._period, previous).tolist()
        return gaps

    def _running_piece(self, values: Array, times: Array | None, timing: Array | None = None) -> ScoredBlock:
        state = self.state
        restarted = state.memory is None
        if state.memory is None:
            state.memory = self._detector.start()
            self._condition.forget_history()
        values = np.ascontiguousarray(values)
        missing = None
        if not np.vdot(values, values) < _LARGEST:
            values = np.where(np.isinf(values), np.nan, values.clip(-_LARGEST, _LARGEST))
            missing = np.isnan(values[:, : self._width])
        complete = missing is None or not missing.any()
        tags = values[:, : self._width]
        reading = self._detector.score(
            state.memory, tags if timing is None else np.hstack((tags, timing)), complete
        )

        quality = WARMING * reading.warming + GOOD * (len(values) - reading.warming)
        if missing is not None:
            lacking = np.count_nonzero(missing, axis=1)
            reading.statistics[lacking > MAX_MISSING * self._width] = np.nan
            quality = _overwrite(quality, lacking > 0, DEGRADED)
        ratios, worst, places = _grade(reading.statistics, reading.limits.ravel(), self._clear_below)
        verdicts = places.tobytes()
        if _NOT_COMPUTED in verdicts:
            quality = _overwrite(quality, places == _NOT_COMPUTED, BAD)

        block = ScoredBlock(
            self.baseline,
            times,
            values,
            complete,
            reading,
            ratios,
            verdicts,
            quality,
            restarted,
            state.condition.timer.active,
            [],
        )
        if times is not None:
            clock = times.copy()
        else:
            period = self._period or NOMINAL_PERIOD
            clock = np.arange(state.clock + period, state.clock + (len(values) + 0.5) * period, period)
        state.clock = clock.item(-1)
        self._condition.follow(block, worst, clock, None if complete else missing)
        return block

    def _stopped(self, values: Array, times: Array | None) -> ScoredBlock:
        self.state.memory = None
        rows = len(values)
        unknown = np.full((rows, len(self._detector.statistics)), np.nan)

        def diagnose(rows: Indices, without: Mask | None = None) -> Diagnosis:
            return Diagnosis(
                np.zeros((len(rows), self._width)), values[rows, : self._width], np.zeros(len(rows))
            )

        reading = BlockStatistics(unknown, self._detector.limits, diagnose)
        block = ScoredBlock(
            self.baseline,
            times,
            values,
            False,
            reading,
            unknown,
            UNSURE * rows,
            STOPPED * rows,
            True,
            self.state.condition.timer.active,
            [],
        )
        self._condition.stop(block)
        return block


@compiled
def _grade(statistics: Array, limits: Array, clear_below: float) -> tuple[Array, Array, NDArray[np.uint8]]:
    """Each statistic over its limit, each row's worst, and its verdict. `limits` are for one row or all."""
    count, kinds = statistics.shape
    ratios, worst, verdicts = np.empty((count, kinds)), np.empty(count), np.empty(count, np.uint8)
    for t in range(count):
        most, first = np.nan, t * kinds if len(limits) > kinds else 0
        for k in range(kinds):
            ratios[t, k] = statistics[t, k] / limits[first + k]
            most = np.fmax(most, ratios[t, k])
        worst[t] = most
        verdicts[t] = _NOT_COMPUTED if np.isnan(most) else int(most > clear_below) + int(most > 1)
    return ratios, worst, verdicts


def _overwrite(codes: bytes, where: Mask, code: bytes) -> bytes:
    return np.where(where, np.uint8(ord(code)), np.frombuffer(codes, np.uint8)).tobytes()


def score_table(
    spec: UnitSpec, values: Array, times: Array | None, names: Mapping[float, str] | None = None
) -> Iterator[tuple[Places, ScoredBlock]]:
    """A stream of its own, thinned as a live one is. Each block comes with the places of its rows."""
    kept = None if times is None else thin(times, spec.history_period, ThinningState())
    if times is not None and kept is not None:
        values, times = values[kept], times[kept]
    first, scorer = 0, Scorer(spec, ScorerState())
    if scorer.batches and names:
        scorer.batches.learn(names)
    for block in scorer.score(values, times):
        places = slice(first, first := first + len(block.values))
        yield places if kept is None else kept[places], block

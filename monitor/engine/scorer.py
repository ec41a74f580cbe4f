"""Rows to statistics, quality and the process alarm's condition. Every interface scores through here."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

import msgspec
import numpy as np

from monitor.alarms.delay import UNDER, UNSURE, DelayTimer
from monitor.alarms.events import Event
from monitor.alarms.running import RunState
from monitor.detectors.base import BlockStatistics, Diagnosis, Memory
from monitor.engine.ingest.spacing import ThinningState, thin
from monitor.engine.results import BAD, DEGRADED, GOOD, STOPPED, WARMING, Places, ScoredBlock
from monitor.engine.spec import UnitSpec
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
    timer: DelayTimer = msgspec.field(default_factory=DelayTimer)
    # The tags that were suspect when the alarm rose. It cannot clear while one of them is missing.
    culprits: list[str] = []
    run: RunState = msgspec.field(default_factory=RunState)

    @classmethod
    def fresh(cls, active: Mapping[str, Event], stopped: bool) -> "ScorerState":
        """With no history. An active alarm's condition still holds, and a stopped unit must settle."""
        culprits = [suspect.tag for suspect in active["process"].suspects] if "process" in active else []
        run = RunState(since_stop=0 if stopped else None)
        return cls(timer=DelayTimer("process" in active), culprits=culprits, run=run)


class Scorer:
    """Scores one stream. Rows have a column for each of the unit's tags."""

    def __init__(self, spec: UnitSpec, state: ScorerState) -> None:
        self.baseline = baseline = spec.baseline
        self.state = state
        self._detector = baseline.detector
        self._width = len(baseline.tags)
        self._rule = rule = spec.rule
        self._running = spec.running
        self._running_columns = TagIndex(spec.tags).columns(spec.running.tags) if spec.running else []
        self._period = spec.sampling_period
        self._piece_rows = max(_PIECE_VALUES // self._width, 512)
        # A ratio's place among these is its verdict; NaN sorts past them all.
        self._edges = np.array([1 - rule.deadband, 1, np.inf])

    def score(self, values: Array, times: Array | None) -> Iterator[ScoredBlock]:
        """Cut the rows at gaps, stops and starts, and score each piece."""
        rows = len(values)
        gaps = [] if times is None else self._gaps(times)
        if 0 < rows <= self._piece_rows and not gaps and not self._running:
            yield self._running_piece(values, times)
            return
        cuts = {*range(0, rows, self._piece_rows), *gaps, rows}
        stopped = None
        if self._running and rows:
            stopped = self._running.stopped(values[:, self._running_columns], self.state.run)
            cuts.update((np.flatnonzero(stopped[1:] != stopped[:-1]) + 1).tolist())
        after_gap = set(gaps)
        for start, end in pairwise(sorted(cuts)):
            if start in after_gap:
                self.state.memory = None
            score = self._stopped if stopped is not None and stopped[start] else self._running_piece
            yield score(values[start:end], None if times is None else times[start:end])

    def _gaps(self, times: Array) -> list[int]:
        if not len(times):
            return []
        previous, self.state.last_time = self.state.last_time, times.item(-1)
        gaps: list[int] = after_gaps(times, self._period, previous).tolist()
        return gaps

    def _running_piece(self, values: Array, times: Array | None) -> ScoredBlock:
        state = self.state
        restarted = state.memory is None
        if state.memory is None:
            state.memory = self._detector.start()
        values = np.ascontiguousarray(values)
        missing = None
        if not np.vdot(values, values) < _LARGEST:
            values = np.where(np.isinf(values), np.nan, values.clip(-_LARGEST, _LARGEST))
            missing = np.isnan(values[:, : self._width])
        complete = missing is None or not missing.any()
        reading = self._detector.score(state.memory, values[:, : self._width], complete)

        quality = WARMING * reading.warming + GOOD * (len(values) - reading.warming)
        if missing is not None:
            lacking = np.count_nonzero(missing, axis=1)
            reading.statistics[lacking > MAX_MISSING * self._width] = np.nan
            quality = _overwrite(quality, lacking > 0, DEGRADED)
        ratios = reading.statistics / reading.limits
        places = self._edges.searchsorted(np.fmax.reduce(ratios, axis=1))
        verdicts = places.astype(np.uint8).tobytes()
        if _NOT_COMPUTED in verdicts:
            quality = _overwrite(quality, places == _NOT_COMPUTED, BAD)

        scored = ScoredBlock(
            self.baseline,
            times,
            values,
            complete,
            reading,
            ratios,
            verdicts,
            quality,
            restarted,
            state.timer.active,
            [],
        )
        self._delay(scored, missing)
        return scored

    def _delay(self, scored: ScoredBlock, missing: Mask | None) -> None:
        state, rule = self.state, self._rule
        row = -1
        while True:
            verdicts = scored.verdicts
            if missing is not None and state.timer.active and UNDER in verdicts:
                tags = self.baseline.tags
                blind = missing[:, [tags.index(tag) for tag in state.culprits if tag in tags]].any(axis=1)
                verdicts = _overwrite(verdicts, np.asarray(blind), UNSURE)
            row = state.timer.next_change(verdicts, row + 1, rule.on_delay, rule.off_delay)
            if row < 0:
                return
            state.culprits = [suspect.tag for suspect in scored.suspects(row)]
            scored.flips.append((row, state.timer.active))

    def _stopped(self, values: Array, times: Array | None) -> ScoredBlock:
        was_active = self.state.timer.active
        self.state.memory, self.state.timer = None, DelayTimer()
        rows = len(values)
        unknown = np.full((rows, len(self._detector.statistics)), np.nan)

        def diagnose(asked: Indices) -> Diagnosis:
            return Diagnosis(np.zeros((len(asked), self._width)), values[asked, : self._width])

        reading = BlockStatistics(unknown, self._detector.limits, diagnose)
        flips = [(0, False)] if was_active else []
        return ScoredBlock(
            self.baseline,
            times,
            values,
            False,
            reading,
            unknown,
            UNSURE * rows,
            STOPPED * rows,
            True,
            was_active,
            flips,
        )


def _overwrite(codes: bytes, where: Mask, code: bytes) -> bytes:
    return np.where(where, np.uint8(ord(code)), np.frombuffer(codes, np.uint8)).tobytes()


def score_table(spec: UnitSpec, values: Array, times: Array | None) -> Iterator[tuple[Places, ScoredBlock]]:
    """A stream of its own, thinned as a live one is. Each block comes with the places of its rows."""
    kept = None if times is None else thin(times, spec.history_period, ThinningState())
    if times is not None and kept is not None:
        values, times = values[kept], times[kept]
    first = 0
    for block in Scorer(spec, ScorerState()).score(values, times):
        places = slice(first, first := first + len(block.values))
        yield places if kept is None else kept[places], block

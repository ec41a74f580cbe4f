"""Which batch a unit's rows are of, what the detector remembers of it, and its verdict at the end."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.alarms.delay import OVER, UNDER, DelayTimer
from monitor.alarms.events import BatchOutcome, Statistic, Suspect
from monitor.batch.detector import OVERRUN, BatchDetector
from monitor.batch.splitting import advances_of, name_of
from monitor.batch.trajectory import UNKNOWN, Length
from monitor.detectors.base import Memory
from monitor.engine.results import BAD, STOPPED, WARMING, BatchEnd, Change, ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.records import Array, mentioned, name_some

# Names wait here for their rows, which may be held back for a while.
_NAMES_KEPT = 64


class Progress(msgspec.Struct):
    """Of the latest batch. It is kept once the batch has ended, in case more of it comes."""

    code: float
    name: str
    memory: Memory
    first_time: float = math.nan
    last_time: float = math.nan
    running: bool = True
    # Where watching began in mid-batch: the phase of that time, which cannot be judged.
    joined_in: float | None = None
    # Whether any of it went unjudged.
    partly_seen: bool = False
    samples: int = 0
    # Samples in a row past a limit of length, and that limit in words.
    late: DelayTimer = msgspec.field(default_factory=DelayTimer)
    overlong: str = ""
    alarmed: bool = False
    suspects: list[Suspect] = []
    peaks: dict[str, float] = {}

    @property
    def scores(self) -> list[float]:
        """Its place on the score plot, so far."""
        scores: list[float] = self.memory["scores"][:2].round(6).tolist()
        return scores


class BatchState(msgspec.Struct):
    latest: Progress | None = None
    # Whether any sample has said which batch it is of, or that it is of none.
    told: bool = False
    names: dict[float, str] = {}
    # The time of the first sample of no batch since the latest batch's last.
    idle_since: float | None = None
    # Whether the sender goes on between batches, so that its silence is never a wait.
    sends_between: bool = False
    # The latest phase of the samples of no batch, and whether they have followed the recipe.
    idle_phase: float | None = None
    name_lost: bool = False


class Piece(NamedTuple):
    """Rows of one batch and phase, or of none."""

    rows: slice
    # The batch that was over before them.
    ended: BatchEnd | None
    # The quality of rows that are not judged; or else each row's phase and advance.
    unjudged: bytes | None
    timing: Array | None = None


class BatchTracker:
    def __init__(self, spec: UnitSpec, state: BatchState) -> None:
        assert isinstance(spec.baseline.detector, BatchDetector)
        self.state = state
        self._detector, self._trajectory = spec.baseline.detector, spec.baseline.detector.trajectory
        self._period, self._on_delay = spec.baseline.period, spec.rule.on_delay
        self._phase_tag = spec.baseline.settings.phase
        self._steps_on = set(pairwise(phase.code for phase in self._trajectory.phases))
        self._no_data_after = spec.no_data_after
        self._columns = [spec.tags.index(tag) for tag in spec.baseline.batch_tags]

    @property
    def running(self) -> Progress | None:
        latest = self.state.latest
        return latest if latest and latest.running else None

    @property
    def may_be_silent(self) -> bool:
        """Whether no samples would only mean that the unit is between batches."""
        if self.state.sends_between or not self.state.told:
            return False
        running = self.running
        return not running or running.partly_seen or self._trajectory.could_end(running.memory)

    def learn(self, names: Mapping[float, str]) -> None:
        """The texts of codes in rows to come."""
        self.state.names = dict(list(self.state.names.items())[-_NAMES_KEPT:]) | dict(names)

    def inherit(self, old: BatchState, same_model: bool) -> None:
        """Under another model, a batch keeps its place and starts its averages again."""
        for field in old.__struct_fields__:
            setattr(self.state, field, getattr(old, field))
        if (latest := old.latest) and not same_model:
            latest.memory = self._detector.start() | self._trajectory.resume(latest.memory)
            latest.peaks = {}

    def cut(self, values: Array, times: Array | None, cuts: set[int]) -> Iterator[Piece]:
        """Also at `cuts`. Each piece is to be scored before the next is asked for."""
        labels = np.nan_to_num(values[:, self._columns], nan=np.inf, posinf=np.inf, neginf=np.inf)
        changed = (labels[1:] != labels[:-1]).any(axis=1)
        changed |= np.diff(mentioned(values[:, self._columns[0]]))
        if times is not None:
            changed |= times[1:] < times[:-1]
        for start, end in pairwise(sorted({*cuts, *(np.flatnonzero(changed) + 1).tolist()})):
            code, phase = [*(it if it < math.inf else math.nan for it in labels[start].tolist()), math.nan][
                :2
            ]
            rows = slice(start, end)
            if code != code:
                self.state.told |= bool(mentioned(values[start, self._columns])[0])
                self._note_idle(phase, None if times is None else times[rows])
                waiting = self.state.told and not self.state.name_lost
                yield Piece(rows, self.end(), STOPPED if waiting else BAD)
            else:
                yield self._enter(rows, code, phase, values[start], None if times is None else times[rows])

    def note(self, block: ScoredBlock, advances: Array) -> None:
        """Keep what the verdict needs, and tell the process alarm when the batch has become overlong."""
        progress = self.state.latest
        assert progress is not None
        late = np.where(block.ratios[:, OVERRUN] > 1, OVER, UNDER).tobytes()
        if not progress.overlong and (row := progress.late.next_change(late, 0, self._on_delay, 1)) >= 0:
            progress.overlong = self._why_overlong(progress, float(advances[row + 1 :].sum()))
            _add_cause(block, row, f"batch {progress.name} is overlong: {progress.overlong}")
        progress.alarmed |= bool(block.alarm.any())
        for change in block.changes:
            named = {suspect.tag for suspect in progress.suspects}
            progress.suspects = progress.suspects + [it for it in change.suspects if it.tag not in named]
        peaks = np.fmax.reduce(block.reading.statistics).tolist()
        for name, peak in zip(self._detector.statistics, peaks, strict=True):
            if peak > progress.peaks.get(name, -1):
                progress.peaks[name] = peak
        progress.samples += len(block.quality) - block.quality.count(BAD)

    def end(self) -> BatchEnd | None:
        """The verdict on the running batch, if there is one."""
        if not (progress := self.running):
            return None
        progress.running, age = False, progress.memory["place"].item(3)
        tags = name_some([suspect.tag for suspect in progress.suspects], 3)
        if progress.overlong:
            verdict, why = "overlong", progress.overlong
        elif progress.alarmed:
            verdict, why = "abnormal", f"it raised the process alarm, for {tags}"
        elif progress.partly_seen or 2 * progress.samples < age:
            verdict, why = "incomplete", "too little of it could be judged"
        elif not self._trajectory.could_end(progress.memory):
            verdict, why = "incomplete", f"it stopped after {age:g} samples, short of where good batches end"
        else:
            verdict, why = "good", "it kept to the course of the good batches"
        limits = self._detector.named_limits
        return BatchEnd(
            progress.name,
            progress.last_time,
            f"batch {progress.name} was {verdict}: {why}",
            BatchOutcome(verdict, progress.samples, progress.scores),
            {name: Statistic(peak, limits[name]) for name, peak in progress.peaks.items()},
            progress.suspects,
        )

    def _note_idle(self, phase: float, times: Array | None) -> None:
        """Samples that go from one phase of the recipe to the next are of a batch, though none is named."""
        state = self.state
        if phase == phase:
            state.name_lost |= (state.idle_phase, phase) in self._steps_on
            state.idle_phase = phase
        if times is not None and state.told:
            if state.idle_since is None:
                state.idle_since = times.item(0)
            # A sample or two only mark the end of a batch.
            state.sends_between |= times.item(-1) - state.idle_since > self._no_data_after

    def _enter(self, rows: slice, code: float, phase: float, first: Array, times: Array | None) -> Piece:
        state, ended, count = self.state, None, rows.stop - rows.start
        progress = state.latest
        # A replay sends a batch again, under its old name.
        again = progress and times is not None and times.item(0) < progress.last_time
        if not progress or progress.code != code or (again and self._trajectory.could_end(progress.memory)):
            ended = self.end()
            # A whole wait with no sample: the sender may have changed its ways.
            if progress and times is not None and state.idle_since is None:
                state.sends_between &= times.item(0) - progress.last_time <= self._no_data_after
            progress = state.latest = Progress(code, name_of(code, state.names), self._detector.start())
            progress.first_time = math.nan if times is None else times.item(0)
            if not state.told and self._trajectory.is_under_way(first[: len(self._detector.means)], phase):
                progress.joined_in, progress.partly_seen = phase, True
        state.told = progress.running = True
        state.idle_since, state.idle_phase, state.name_lost = None, None, False
        advances = np.ones(count)
        if times is not None:
            advances, progress.last_time = (
                advances_of(times, progress.last_time, self._period),
                times.item(-1),
            )
        if progress.joined_in is not None:
            if phase != phase or phase == progress.joined_in:
                return Piece(rows, ended, WARMING)
            progress.joined_in = None
        return Piece(rows, ended, None, np.column_stack((np.full(count, phase), advances)))

    def _why_overlong(self, progress: Progress, since: float) -> str:
        """`since` is how far the batch has gone on from the row in question."""
        at, code, phase_age = progress.memory["place"][:3].tolist()
        if at == UNKNOWN:
            return f"it is in phase {name_of(code, self.state.names)}, which no good batch had"
        phase = self._trajectory.phases[int(at)]
        if phase.name and code != code:
            return f"{self._phase_tag} has had no value, so it is still taken to be in phase {phase.name}"
        if phase.name and phase_age - since > phase.length.limit:
            return f"phase {phase.name} {_too_long(phase.length)}"
        return f"it {_too_long(self._trajectory.length)}"


def _too_long(length: Length) -> str:
    usual = f"{length.shortest:g}" + f" to {length.longest:g}" * (length.longest > length.shortest)
    return f"has run too long, past {int(length.limit)} samples, where good batches take {usual}"


def _add_cause(block: ScoredBlock, row: int, cause: str) -> None:
    """An alarm that is already active asks for attention again."""
    if not block.alarm[row]:
        return
    own = [change for change in block.changes if change.row == row] or [
        Change("process", row, True, joined=True)
    ]
    others = [change for change in block.changes if change.row != row]
    block.changes[:] = sorted([*others, own[0]._replace(cause=cause)], key=lambda change: change.row)

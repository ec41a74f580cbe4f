"""The results of scoring: of a block inside the engine, and of a table or one sample as users get them."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.alarms.delay import OVER
from monitor.alarms.events import BatchOutcome, Statistic, Suspect
from monitor.baseline import Baseline
from monitor.detectors.base import BlockStatistics
from monitor.engine.suspects import SUSPECTS_NAMED, Ranking, rank
from monitor.records import Array, Indices, Mask
from monitor.soft_sensors import Prediction, SoftSensor

_Value = TypeVar("_Value")

QUALITIES = ("good", "degraded", "warming", "stopped", "bad")
GOOD, DEGRADED, WARMING, STOPPED, BAD = (bytes([code]) for code in range(len(QUALITIES)))
# The quality of a row that came too soon after the one before, and was not scored.
THINNED = "thinned"
# Rows of a table.
Places = slice | Indices


class Change(NamedTuple):
    """Of the condition of the `process` or `drift` alarm, on one row of a block."""

    alarm: str
    row: int
    active: bool
    suspects: list[Suspect] = []  # noqa: RUF012
    onset: float | None = None
    # About the levels that the alarm is armed at.
    statistics: dict[str, Statistic] = {}  # noqa: RUF012
    # Whether further tags have joined an alarm that was active.
    joined: bool = False
    handed_over: bool = False
    # How far those levels are from the trained ones.
    offsets: Array | None = None
    # In words, where no tag is to blame.
    cause: str = ""


class BatchEnd(NamedTuple):
    name: str
    # Of its last row.
    time: float
    message: str
    outcome: BatchOutcome
    peaks: dict[str, Statistic]
    suspects: list[Suspect]


class Estimate(NamedTuple):
    """A soft sensor's estimate of one target at one sample."""

    target: str
    value: float
    low: float
    high: float
    # Whether its inputs have left its applicability domain.
    outside: bool
    # What the bias update has added to the three.
    bias: float


@dataclass(slots=True)
class ScoredBlock:
    """Consecutive rows with no gap between them, all running or all stopped."""

    baseline: Baseline
    times: Array | None
    values: Array
    # Whether the detector had every one of its tags on every row.
    complete: bool
    reading: BlockStatistics
    # Each statistic over its limit.
    ratios: Array
    # A byte per row: a delay timer's verdict, and a position in QUALITIES.
    verdicts: bytes
    quality: bytes
    # Whether these rows follow a gap, a start-up or nothing.
    restarted: bool
    # The process alarm's condition before the first row, and each change to it or to the drift alarm's.
    was_active: bool
    changes: list[Change]
    # Where rows are assembled, the times at which the sender had news: the rows would hide a slow sender.
    sent: list[float] | None = None
    # Added by a unit that has soft sensors, each with the biases that correct its prediction.
    predictions: list[tuple[SoftSensor, Prediction, Array]] = field(default_factory=list)
    # The batch that the rows are of, and the one that was over before them.
    batch: str | None = None
    ended: BatchEnd | None = None
    # The drift alarm's condition before the first row.
    was_drifting: bool = False

    @property
    def stopped(self) -> bool:
        return self.quality.startswith(STOPPED)

    @property
    def exceeded(self) -> Mask:
        over: Mask = np.frombuffer(self.verdicts, np.uint8) == ord(OVER)
        return over

    @property
    def alarm(self) -> Mask:
        return self._condition("process", self.was_active)

    @property
    def drift(self) -> Mask:
        return self._condition("drift", self.was_drifting)

    def _condition(self, alarm: str, before: bool) -> Mask:
        active = np.full(len(self.verdicts), before)
        for change in self.changes:
            if change.alarm == alarm:
                active[change.row :] = change.active
        return active

    def mode(self, row: int) -> str | None:
        modes = self.reading.modes
        return None if modes is None else self.baseline.detector.mode_names[modes[row]]

    def statistics(self, row: int) -> dict[str, Statistic]:
        return named_statistics(self.reading, self.baseline.detector.statistics, row)

    def missing_tags(self, row: int) -> list[str]:
        if self.complete:
            return []
        if self.baseline.batch_tags and self.batch is None and not self.stopped:
            return self.baseline.batch_tags[:1]
        tags = self.baseline.tags
        return [tags[column] for column in np.isnan(self.values[row, : len(tags)]).nonzero()[0].tolist()]

    def estimates(self, row: int) -> list[Estimate]:
        return [
            Estimate(target, value, value - margin, value + margin, bool(prediction.outside[row]), bias)
            for sensor, prediction, biases in self.predictions
            for target, value, margin, bias in zip(
                sensor.targets,
                (prediction.values[row] + biases[row]).tolist(),
                prediction.margins[row].tolist(),
                biases[row].tolist(),
                strict=True,
            )
        ]

    def rank(self, rows: Indices) -> Ranking:
        return rank(self.reading.diagnose, rows, self.values[rows, : len(self.baseline.tags)])

    def suspects(self, row: int) -> list[Suspect]:
        """Nobody is suspect on a row that is within its limits."""
        if self.verdicts[row] != ord(OVER):
            return []
        return self.rank(np.array([row % len(self.verdicts)])).named(0, self.baseline)


class NamedStatistics(Generic[_Value]):
    """Makes each of `statistics` an attribute too: `scores.q`."""

    def __getattr__(self, name: str) -> _Value:
        statistics: dict[str, _Value] = self.__dict__.get("statistics", {})
        if name not in statistics:
            raise AttributeError(f"the scores have no {name!r}")
        return statistics[name]


class Scores(NamedStatistics[Array]):
    """An entry per row of a table, oldest first."""

    def __init__(self, baseline: Baseline, rows: int, blocks: Iterable[tuple[Places, ScoredBlock]]) -> None:
        """Each block comes with the places of its rows. A row in no block was thinned."""
        detector = baseline.detector
        self._baseline = baseline
        statistics = np.full((len(detector.statistics), rows), np.nan)
        limits = np.empty_like(statistics)
        limits.T[:] = detector.limits
        quality = np.full(rows, len(QUALITIES), np.uint8)
        modes = np.full(rows, -1)
        self.exceeded = np.zeros(rows, bool)
        self.alarm, self.drift = np.zeros(rows, bool), np.zeros(rows, bool)
        self.batch = np.full(rows, None) if baseline.batch_tags else None
        # For each row of a batch, its step of the trajectory, or -1.
        self.steps = np.full(rows if baseline.batch_tags else 0, -1)
        none = np.empty((0, SUSPECTS_NAMED))
        rankings = [Ranking(none.astype(np.intp), none, none, none)]
        for places, block in blocks:
            quality[places] = np.frombuffer(block.quality, np.uint8)
            statistics.T[places] = block.reading.statistics
            self.exceeded[places] = exceeded = block.exceeded
            self.alarm[places], self.drift[places] = block.alarm, block.drift
            if block.reading.modes is not None:
                limits.T[places] = block.reading.limits
                modes[places] = block.reading.modes
            if self.batch is not None:
                self.batch[places] = block.batch
                self.steps[places] = -1 if block.reading.steps is None else block.reading.steps
            if OVER in block.verdicts:
                rankings.append(block.rank(exceeded.nonzero()[0]))
        if (thinned := quality == len(QUALITIES)).any():
            scored = np.maximum.accumulate(np.arange(rows) * ~thinned)
            self.alarm, self.drift = self.alarm[scored], self.drift[scored]
            self.batch = None if self.batch is None else self.batch[scored]

        self.statistics: dict[str, Array] = dict(zip(detector.statistics, statistics, strict=True))
        self.limits: dict[str, Array] = dict(zip(detector.statistics, limits, strict=True))
        self.quality = _names([*QUALITIES, THINNED], quality)
        self.mode = _names(detector.mode_names, modes) if detector.mode_names else None
        # The suspects of the exceeded rows, in their order.
        self.ranking = Ranking(*map(np.concatenate, zip(*rankings, strict=True)))
        self.exceeded_rows = self.exceeded.nonzero()[0]
        self.suspect = np.empty(rows, object)
        self.suspect[self.exceeded_rows] = _names(
            baseline.tags, np.where(self.ranking.shares[:, 0] > 0, self.ranking.columns[:, 0], -1)
        )

    def __len__(self) -> int:
        return len(self.exceeded)

    @property
    def scored(self) -> Mask:
        """The rows that have a statistic."""
        scored: Mask = ~np.isnan(np.fmax.reduce(list(self.statistics.values())))
        return scored

    def columns(self) -> dict[str, NDArray[Any]]:
        """As `pcamon score` writes them."""
        columns: dict[str, NDArray[Any]] = {}
        for name, values in self.statistics.items():
            columns |= {name: values, f"{name}_limit": self.limits[name]}
        columns |= {name: getattr(self, name) for name in ("exceeded", "alarm", "quality", "suspect")}
        for name, part in zip(("value", "expected", "share"), self.ranking[1:], strict=True):
            column = columns[f"suspect_{name}"] = np.full(len(self), np.nan)
            column[self.exceeded_rows] = part[:, 0]
        return columns | {
            name: own for name in ("mode", "batch", "drift") if (own := getattr(self, name)) is not None
        }

    def suspects(self, row: int) -> list[Suspect]:
        """The suspect tags of an exceeded row, each with its value, expected value and share."""
        if not self.exceeded[row]:
            return []
        return self.ranking.named(int(self.exceeded_rows.searchsorted(row % len(self))), self._baseline)


class Score(NamedStatistics[float]):
    """One sample's scores: the fields of `Scores`, as scalars."""

    def __init__(self, block: ScoredBlock, row: int) -> None:
        values = block.reading.statistics[row].tolist()
        self.statistics: dict[str, float] = dict(
            zip(block.baseline.detector.statistics, values, strict=False)
        )
        self.exceeded = block.verdicts[row] == ord(OVER)
        self.alarm = bool(block.alarm[row]) if block.changes else block.was_active
        self.drift = bool(block.drift[row]) if block.changes else block.was_drifting
        self.quality = QUALITIES[block.quality[row]]
        self.mode, self.batch = block.mode(row), block.batch
        self.suspects = block.suspects(row)
        self.suspect = self.suspects[0].tag if self.suspects else None

    def thinned(self) -> "Score":
        """The score of a sample that came too soon after this one."""
        score = copy(self)
        score.statistics = dict.fromkeys(self.statistics, np.nan)
        score.exceeded, score.quality, score.suspects, score.suspect = False, THINNED, [], None
        return score

    def __repr__(self) -> str:
        return f"Score({vars(self)})"


def named_statistics(reading: BlockStatistics, names: tuple[str, ...], row: int) -> dict[str, Statistic]:
    """Those of a row that could be computed."""
    limits = reading.limits if reading.limits.ndim == 1 else reading.limits[row]
    pairs = zip(names, reading.statistics[row].tolist(), limits.tolist(), strict=True)
    return {name: Statistic(value, limit) for name, value, limit in pairs if value == value}


def _names(names: Iterable[str], positions: NDArray[Any]) -> NDArray[np.object_]:
    """Position -1 gives None."""
    return np.array([*names, None], object).take(positions)

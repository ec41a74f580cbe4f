"""The results of scoring: of a block inside the engine, and of a table or one sample as users get them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.alarms.delay import OVER
from monitor.alarms.events import Statistic, Suspect
from monitor.baseline import Baseline
from monitor.detectors.base import BlockStatistics
from monitor.records import Array, Indices, Mask
from monitor.soft_sensors import Prediction, SoftSensor

QUALITIES = ("good", "degraded", "warming", "stopped", "bad")
GOOD, DEGRADED, WARMING, STOPPED, BAD = (bytes([code]) for code in range(len(QUALITIES)))
SUSPECTS_NAMED = 3


class Ranking(NamedTuple):
    """For some rows, the most suspect tags, the worst first."""

    columns: Indices
    values: Array
    expected: Array
    shares: Array

    def named(self, position: int, baseline: Baseline) -> list[Suspect]:
        return [
            Suspect(baseline.tags[column], value, expected, share, baseline.units.get(baseline.tags[column]))
            for column, value, expected, share in zip(
                *(part[position].tolist() for part in self), strict=True
            )
            if share > 0
        ]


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
    # A byte per row: a latch's verdict, and a position in QUALITIES.
    verdicts: bytes
    quality: bytes
    # Whether these rows follow a gap, a start-up or nothing.
    restarted: bool
    # The process alarm's condition before the first row, and each row on which it flipped.
    was_active: bool
    flips: list[tuple[int, bool]]
    # Added by a unit that has soft sensors.
    predictions: list[tuple[SoftSensor, Prediction]] = field(default_factory=list)

    @property
    def stopped(self) -> bool:
        return self.quality.startswith(STOPPED)

    @property
    def exceeded(self) -> Mask:
        over: Mask = np.frombuffer(self.verdicts, np.uint8) == ord(OVER)
        return over

    @property
    def alarm(self) -> Mask:
        alarm = np.full(len(self.verdicts), self.was_active)
        for row, active in self.flips:
            alarm[row:] = active
        return alarm

    def limits(self, row: int) -> Array:
        limits = self.reading.limits
        return limits if limits.ndim == 1 else limits[row]

    def mode(self, row: int) -> str | None:
        modes = self.reading.modes
        return None if modes is None else self.baseline.detector.mode_names[modes[row]]

    def statistics(self, row: int) -> dict[str, Statistic]:
        """Those that could be computed."""
        names = self.baseline.detector.statistics
        pairs = zip(names, self.reading.statistics[row].tolist(), self.limits(row).tolist(), strict=True)
        return {name: Statistic(value, limit) for name, value, limit in pairs if value == value}

    def rank(self, rows: Indices) -> Ranking:
        contributions, expected = self.reading.diagnose(rows)
        worst = np.argsort(-contributions, axis=1)[:, :SUSPECTS_NAMED]
        each = np.arange(len(rows))[:, None]
        totals = np.maximum(contributions.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        shares = contributions[each, worst] / totals
        return Ranking(worst, self.values[rows[:, None], worst], expected[each, worst], shares)

    def suspects(self, row: int) -> list[Suspect]:
        """Nobody is suspect on a row that is within its limits."""
        if self.verdicts[row] != ord(OVER):
            return []
        return self.rank(np.array([row % len(self.verdicts)])).named(0, self.baseline)


class Scores:
    """An entry per row. Each statistic is also an attribute: `scores.t2`, `scores.q`."""

    def __init__(self, baseline: Baseline, rows: int, pieces: Iterable[ScoredBlock]) -> None:
        detector = baseline.detector
        self._baseline = baseline
        statistics = np.empty((len(detector.statistics), rows))
        limits = np.empty_like(statistics)
        quality = bytearray()
        modes = np.full(rows, -1)
        self.exceeded = np.empty(rows, bool)
        self.alarm = np.empty(rows, bool)
        none = np.empty((0, min(SUSPECTS_NAMED, len(baseline.tags))))
        rankings = [Ranking(none.astype(np.intp), none, none, none)]
        for piece in pieces:
            span = slice(len(quality), len(quality) + len(piece.quality))
            quality += piece.quality
            statistics.T[span] = piece.reading.statistics
            limits.T[span] = piece.reading.limits
            self.exceeded[span] = piece.exceeded
            self.alarm[span] = piece.alarm
            if piece.reading.modes is not None:
                modes[span] = piece.reading.modes
            if OVER in piece.verdicts:
                rankings.append(piece.rank(self.exceeded[span].nonzero()[0]))

        self.statistics: dict[str, Array] = dict(zip(detector.statistics, statistics, strict=True))
        self.limits: dict[str, Array] = dict(zip(detector.statistics, limits, strict=True))
        self.quality = _names(QUALITIES, np.frombuffer(quality, np.uint8))
        self.mode = _names(detector.mode_names, modes) if detector.mode_names else None
        # The suspects of the exceeded rows, in their order.
        self.ranking = Ranking(*map(np.concatenate, zip(*rankings, strict=True)))
        self.exceeded_rows = self.exceeded.nonzero()[0]
        self.suspect = np.empty(rows, object)
        self.suspect[self.exceeded_rows] = _names(baseline.tags, self.ranking.columns[:, 0])

    def __len__(self) -> int:
        return len(self.exceeded)

    def __getattr__(self, name: str) -> Array:
        statistics: dict[str, Array] = self.__dict__.get("statistics", {})
        if name not in statistics:
            raise AttributeError(f"the scores have no {name!r}")
        return statistics[name]

    def suspects(self, row: int) -> list[Suspect]:
        """The suspect tags of an exceeded row, each with its value, expected value and share."""
        if not self.exceeded[row]:
            return []
        return self.ranking.named(int(self.exceeded_rows.searchsorted(row % len(self))), self._baseline)


class Score:
    """One sample's scores: the fields of `Scores`, as scalars."""

    def __init__(self, scored: ScoredBlock, row: int) -> None:
        values = scored.reading.statistics[row].tolist()
        self.statistics: dict[str, float] = dict(
            zip(scored.baseline.detector.statistics, values, strict=False)
        )
        self.exceeded = scored.verdicts[row] == ord(OVER)
        self.alarm = scored.was_active
        for flip, active in scored.flips:
            if flip <= row:
                self.alarm = active
        self.quality = QUALITIES[scored.quality[row]]
        self.mode = scored.mode(row)
        self.suspects = scored.suspects(row)
        self.suspect = self.suspects[0].tag if self.suspects else None

    def __getattr__(self, name: str) -> float:
        statistics: dict[str, float] = self.__dict__.get("statistics", {})
        if name not in statistics:
            raise AttributeError(f"the score has no {name!r}")
        return statistics[name]

    def __repr__(self) -> str:
        return f"Score({vars(self)})"


def _names(names: Iterable[str], positions: NDArray[Any]) -> NDArray[np.object_]:
    """Position -1 gives None."""
    return np.array([*names, None], object).take(positions)

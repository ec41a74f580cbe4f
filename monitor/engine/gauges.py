"""What a unit shows of itself: counts, its latest sample, and recent peaks."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from monitor.alarms.delay import OVER
from monitor.alarms.events import Statistic, Suspect
from monitor.engine.results import GOOD, QUALITIES, Estimate, ScoredBlock
from monitor.records import Array

# Longer than any usual scrape interval, so that a spike shows in at least one scrape.
PEAK_SECONDS = 120.0


@dataclass(slots=True)
class Counts:
    """Since the daemon started."""

    samples: int = 0
    exceeded: int = 0
    # Of the samples that were not good.
    by_quality: Counter[str] = field(default_factory=Counter)
    raised: Counter[str] = field(default_factory=Counter)
    missed: int = 0
    # Samples that were not scored: `duplicate`, `late`, `thinned` or `failed`.
    skipped: Counter[str] = field(default_factory=Counter)
    restarts: int = 0
    # Those that have ended, by verdict.
    batches: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True, slots=True)
class Latest:
    """The last sample scored."""

    time: float
    quality: str
    mode: str | None
    statistics: dict[str, Statistic]
    suspects: list[Suspect]
    missing: list[str]
    estimates: list[Estimate]

    @classmethod
    def of(cls, block: ScoredBlock, time: float) -> "Latest":
        return cls(
            time,
            QUALITIES[block.quality[-1]],
            block.mode(-1),
            block.statistics(-1),
            block.suspects(-1),
            block.missing_tags(-1),
            block.estimates(-1),
        )

    @property
    def ratio(self) -> float | None:
        """The worst statistic over its limit."""
        return max((statistic.ratio for statistic in self.statistics.values()), default=None)


class Gauges:
    """Scoring only notes a block here. The figures are worked out when someone asks."""

    def __init__(self, statistics: int, counts: Counts) -> None:
        self.counts = counts
        self._latest: Latest | None = None
        self._unread: tuple[ScoredBlock, float] | None = None
        self._open_peak: Array | None = None
        self._recent = np.empty((0, 1 + statistics))

    def note(self, block: ScoredBlock, time: float) -> None:
        counts = self.counts
        counts.samples += len(block.quality)
        counts.exceeded += block.verdicts.count(OVER)
        if block.quality.strip(GOOD):
            for code, name in enumerate(QUALITIES[1:], 1):
                counts.by_quality[name] += block.quality.count(code)
        peak = np.fmax.reduce(block.ratios)
        self._open_peak = peak if self._open_peak is None else np.fmax(peak, self._open_peak)
        self._unread = block, time

    def close_point(self, now: float) -> None:
        """End the current tick's peak, and let go of the last block's arrays."""
        if self._open_peak is not None:
            self._recent = self._points(now)
            self._open_peak = None
            self.latest()

    def latest(self) -> Latest | None:
        if self._unread:
            self._latest, self._unread = Latest.of(*self._unread), None
        return self._latest

    def peaks(self, now: float) -> Array:
        """Each statistic's highest ratio to its limit of late; NaN where there was no sample."""
        peaks: Array = np.fmax.reduce(self._points(now)[:, 1:], initial=np.nan)
        return peaks

    def _points(self, now: float) -> Array:
        """A row per recent tick that had samples: the wall time, then each statistic's peak ratio."""
        recent: Array = self._recent[np.abs(self._recent[:, 0] - now) < PEAK_SECONDS]
        if self._open_peak is None:
            return recent
        return np.concatenate([recent, [[now, *self._open_peak.tolist()]]])

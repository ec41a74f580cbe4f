"""What a unit shows of itself: counts, its latest sample, and recent peaks."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field

import numpy as np

from monitor.alarms.delay import OVER
from monitor.alarms.events import Statistic, Suspect
from monitor.engine.results import GOOD, QUALITIES, Estimate, ScoredBlock
from monitor.records import Array

# Longer than any usual scrape interval, so that a spike shows in at least one scrape.
PEAK_SECONDS = 120.0
# Peaks are kept for spans of this length.
_SPAN_SECONDS = 10.0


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
        # For each span, the latest last: when it ends, and each statistic's highest ratio to its limit.
        self._ends: deque[float] = deque([math.inf])
        self._peaks: deque[Array] = deque([np.full(statistics, np.nan)])
        self._span_ends = -math.inf

    def note(self, block: ScoredBlock, time: float) -> None:
        counts = self.counts
        counts.samples += len(block.quality)
        counts.exceeded += block.verdicts.count(OVER)
        if block.quality.strip(GOOD):
            for code, name in enumerate(QUALITIES[1:], 1):
                counts.by_quality[name] += block.quality.count(code)
        ratios, peak = block.ratios, self._peaks[-1]
        np.fmax(peak, ratios[0] if len(ratios) == 1 else np.fmax.reduce(ratios), peak)
        self._unread = block, time

    def on_tick(self, now: float) -> None:
        """Begin the next span where one is due, and let go of a large block's arrays."""
        if self._unread and len(self._unread[0].quality) > 1:
            self.latest()
        if 0 < self._span_ends - now <= _SPAN_SECONDS:
            return
        self._span_ends, self._ends[-1] = now + _SPAN_SECONDS, now
        self._ends.append(math.inf)
        self._peaks.append(np.full_like(self._peaks[-1], np.nan))
        while len(self._ends) > 2 + PEAK_SECONDS / _SPAN_SECONDS:
            self._ends.popleft()
            self._peaks.popleft()

    @property
    def lacks_tags(self) -> bool:
        """Whether the last sample may have lacked a tag. It costs nothing to ask."""
        return not self._unread[0].complete if self._unread else bool(self._latest and self._latest.missing)

    def latest(self) -> Latest | None:
        if self._unread:
            self._latest, self._unread = Latest.of(*self._unread), None
        return self._latest

    def peaks(self, now: float) -> Array:
        """Each statistic's highest ratio to its limit of late; NaN where there was no sample."""
        recent = [peak for end, peak in zip(self._ends, self._peaks, strict=True) if end > now - PEAK_SECONDS]
        peaks: Array = np.fmax.reduce(recent)
        return peaks

"""A block as seen about one set of levels: the trained ones, accepted ones or drifted ones."""

from typing import NamedTuple

import numpy as np

from monitor.alarms.events import Suspect
from monitor.detectors.base import BlockStatistics
from monitor.engine.levels import Levels
from monitor.engine.results import Change, ScoredBlock, named_statistics
from monitor.engine.suspects import SUSPECTS_NAMED, rank
from monitor.records import Array, Mask

# The most tags that are left out at a time, to look for a new fault in the rest.
_MAX_EXPLAINING = 10


class View(NamedTuple):
    block: ScoredBlock
    # Of the block's rows from `first` on.
    reading: BlockStatistics
    # For each row of the whole block, its worst statistic over its limit; NaN where it was not scored.
    ratios: Array
    first: int = 0
    # None for the trained ones.
    levels: Levels | None = None

    def about(self, levels: Levels, first: int) -> "View":
        """The same rows, scored about other levels from row `first` on."""
        reading = levels.score(self.block.baseline.detector, self.values[first:])
        ratios = self._where_scored(0.0)
        ratios[first:] += np.fmax.reduce(reading.statistics / reading.limits, axis=1)
        return View(self.block, reading, ratios, first, levels)

    @property
    def values(self) -> Array:
        return self.block.values[:, : len(self.block.baseline.tags)]

    @property
    def offsets(self) -> Array:
        return self.levels.offsets if self.levels else np.zeros(len(self.block.baseline.tags))

    def columns(self, tags: list[str]) -> Mask:
        return np.array([tag in tags for tag in self.block.baseline.tags])

    def lacks(self, suspects: list[Suspect], span: slice) -> Mask:
        """For each of these rows, whether one of the suspects is missing."""
        values = self.values[span]
        if self.block.complete:
            return np.zeros(len(values), bool)
        return np.asarray(np.isnan(values[:, self.columns([it.tag for it in suspects])]).any(axis=1))

    def ratios_without(self, without: Mask, span: slice) -> Array:
        rows = np.arange(span.start, span.stop) - self.first
        ratios = self.reading.diagnose(rows, np.tile(without, (len(rows), 1))).ratios
        return self._where_scored(ratios, span)

    def suspects(self, row: int, without: Mask | None = None) -> list[Suspect]:
        rows, left_out = np.array([row - self.first]), None if without is None else without[None]
        ranking = rank(self.reading.diagnose, rows, self.values[row : row + 1], left_out, _MAX_EXPLAINING)
        return ranking.named(0, self.block.baseline)

    def change(self, row: int, active: bool, suspects: list[Suspect], onset: float | None = None) -> Change:
        """Of the process alarm."""
        statistics = named_statistics(self.reading, self.block.baseline.detector.statistics, row - self.first)
        offsets = self.levels.offsets if self.levels else None
        return Change("process", row, active, suspects[:SUSPECTS_NAMED], onset, statistics, offsets=offsets)

    def _where_scored(self, ratios: Array | float, span: slice = slice(None)) -> Array:
        return np.where(np.isnan(self.ratios[span]), np.nan, ratios)


def least_ratios(views: list[View]) -> Array:
    """For each row, how far it is from the levels that it fits best."""
    return views[0].ratios if len(views) == 1 else np.min([view.ratios for view in views], axis=0)

"""Limits from the scores of rows that the model has not seen, whatever the method."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.detectors import AnyDetector
from monitor.detectors.base import Method
from monitor.preprocess.rows import held_out_stretches
from monitor.records import Array, Indices
from monitor.stats.series import runs

# The tail is fitted to about this many scores.
_TAIL_ROWS = 50
# A limit is raised by this many standard errors of its statistic's level, taken between blocks.
_MARGIN, _MARGIN_BLOCKS = 1.5, 10


class HeldOut(NamedTuple):
    """Training rows, each scored by a detector that was fitted without the part that it is in."""

    # Positions in the table, rising. Of long data, a sample.
    rows: Indices
    # A column for each of the detector's statistics.
    statistics: Array

    def before(self, row: int) -> "HeldOut":
        end = self.rows.searchsorted(row)
        return HeldOut(self.rows[:end], self.statistics[:end])


def calibrate(method: Method, held_out: HeldOut, confidence: float, textbook: bool) -> AnyDetector:
    """The detector for all the method's rows, with its limits."""
    detector = method.fit(method.rows)
    if textbook:
        return replace(detector, limits=method.textbook_limits(confidence))
    least = method.textbook_limits(1 - (1 - confidence) / len(detector.statistics))
    limits = joint_limits(held_out.statistics, 1 - confidence).clip(least, method.widest_limits(least))
    return replace(detector, limits=limits)


def score_held_out(method: Method) -> HeldOut:
    scored, statistics = [], []
    for part, pieces in held_out_stretches(method.rows):
        detector = method.fit(method.rows.without([part]))
        for numbers, lead in pieces:
            reading = detector.score(detector.start(), method.rows.source.take(numbers), True)
            scored.append(numbers[lead:])
            statistics.append(reading.statistics[lead:])
    return HeldOut(np.concatenate(scored), np.concatenate(statistics))


def joint_limits(statistics: Array, false_rate: float) -> Array:
    """Limits of which one or more is exceeded on the share `false_rate` of samples like these.

    Each statistic has an equal chance. Its tail is taken as exponential, so that a limit can lie
    beyond the scores in hand and no single score sets it.
    """
    tail = min(max(2 * false_rate, min(0.1, _TAIL_ROWS / len(statistics))), 0.75)
    starts = np.quantile(statistics, 1 - tail, axis=0)
    # Statistics that rise together spend less of the false rate between them.
    each = false_rate * tail / max((statistics > starts).any(axis=1).mean(), tail)
    excess = statistics.clip(starts, np.quantile(statistics, 1 - each, axis=0)) - starts
    # The tail's length is known only as well as its separate episodes tell it. Add a standard error.
    episodes = np.array([max(len(runs(excess[:, at] > 0)[0]), 1) for at in range(len(starts))])
    lengths = excess.mean(axis=0) / (tail - each) * (1 + 1 / np.sqrt(episodes))
    limits = starts + lengths * np.log(tail / each)

    blocks = np.array_split(statistics, min(_MARGIN_BLOCKS, len(statistics)))
    levels = np.log([block.mean(axis=0) + 1e-3 * starts + 1e-12 for block in blocks])
    widened: Array = limits * np.exp(_MARGIN * levels.std(axis=0, ddof=1) / np.sqrt(len(blocks)))
    return widened

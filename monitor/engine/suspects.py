"""The fewest tags that explain a sample."""

from typing import NamedTuple

import numpy as np

from monitor.alarms.events import Suspect
from monitor.baseline import Baseline
from monitor.detectors.base import Diagnoser
from monitor.records import Array, Indices, Mask

SUSPECTS_NAMED = 3


class Ranking(NamedTuple):
    """For some rows, the suspect tags, the worst first. A share of 0 marks a place that is not used."""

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


def rank(
    diagnose: Diagnoser, rows: Indices, values: Array, without: Mask | None = None, most: int = SUSPECTS_NAMED
) -> Ranking:
    """Leave out the tag that contributes most, and then the next, until the rest are within their limits.

    `values` are those of `rows`. The suspects' expected values then come from the sound tags alone.
    """
    count, width = values.shape
    left_out = np.zeros((count, width), bool) if without is None else without.copy()
    columns, gains = np.zeros((count, most), np.intp), np.zeros((count, most))
    expected, rest = np.empty((count, most)), np.zeros(count)
    todo = np.arange(count)
    contributions = diagnose(rows, without).contributions
    for place in range(min(most, width)):
        worst = contributions.argmax(axis=1)
        columns[todo, place], gains[todo, place] = worst, contributions.max(axis=1)
        left_out[todo, worst] = True
        found = diagnose(rows[todo], left_out[todo])
        expected[todo] = np.take_along_axis(found.expected, columns[todo], axis=1)
        unexplained = found.ratios > 1
        todo, contributions = todo[unexplained], found.contributions[unexplained]
        if not len(todo):
            break
    rest[todo] = contributions.sum(axis=1)
    shares = gains / np.maximum(gains.sum(axis=1) + rest, np.finfo(float).tiny)[:, None]
    return Ranking(columns, np.take_along_axis(values, columns, axis=1), expected, shares)

"""Contributions and expected values of a table's rows. Scoring keeps none, so the table is scored again."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitor.detectors.base import Diagnosis
from monitor.engine.results import ScoredBlock
from monitor.engine.scorer import score_table
from monitor.engine.spec import UnitSpec
from monitor.records import Array, Indices, Mask


def overlaps(
    spec: UnitSpec, values: Array, times: Array | None, spans: Sequence[slice]
) -> Iterator[tuple[int, ScoredBlock, Indices, Indices]]:
    """Wherever a span meets a block: the span's position, the block, and the rows in it and in the table."""
    numbers, last = np.arange(len(values)), max((span.stop for span in spans), default=0)
    for places, block in score_table(spec, values, times):
        rows = numbers[places]
        if rows[0] >= last:
            return
        for position, span in enumerate(spans):
            if len(own := np.arange(*rows.searchsorted([span.start, span.stop]))):
                yield position, block, own, rows[own]


def diagnose(block: ScoredBlock, rows: Indices, without: Mask | None = None) -> Diagnosis:
    """NaN on a row that could not be scored. The tags `without` have no say in what is expected."""
    found = block.reading.diagnose(rows, None if without is None else np.tile(without, (len(rows), 1)))
    unscored = np.isnan(block.ratios[rows]).all(axis=1, keepdims=True)
    return found._replace(
        contributions=np.where(unscored, np.nan, found.contributions),
        expected=np.where(unscored, np.nan, found.expected),
    )


def expected_values(block: ScoredBlock, rows: Indices) -> Array:
    """A row's suspects have the values that its events give, which come from the sound tags alone."""
    expected = diagnose(block, rows).expected
    if len(over := np.flatnonzero(block.exceeded[rows])):
        ranking = block.rank(rows[over])
        at, place = np.nonzero(ranking.shares > 0)
        expected[over[at], ranking.columns[at, place]] = ranking.expected[at, place]
    return expected


def shares(contributions: Array) -> Array:
    total = contributions.sum(axis=-1, keepdims=True)
    return np.asarray(contributions / np.maximum(total, np.finfo(float).tiny))

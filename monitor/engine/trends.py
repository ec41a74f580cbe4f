"""What a model expects of its tags, for the trends of the status page and of the reports."""

import numpy as np

from monitor.baseline import Baseline
from monitor.engine.results import ScoredBlock
from monitor.engine.scorer import score_table
from monitor.engine.spec import UnitSpec
from monitor.records import Array, Indices


def expected_in(block: ScoredBlock, rows: Indices) -> Array:
    """A column for each of the detector's tags. Nothing is expected of a row that was not scored."""
    expected = block.reading.diagnose(rows).expected
    expected[np.isnan(block.ratios[rows]).all(axis=1)] = np.nan
    return expected


def expected_again(baseline: Baseline, values: Array, times: Array) -> Array:
    """For consecutive rows on which the unit ran, by scoring them once more."""
    expected = np.full(values.shape, np.nan)
    for places, block in score_table(UnitSpec("", baseline, "", baseline.rule, None), values, times):
        expected[places] = expected_in(block, np.arange(len(block.values)))
    return expected


def expected_apart(baseline: Baseline, values: Array) -> Array:
    """For rows that are far apart, each from its own tags alone."""
    missing = ~np.isfinite(values)
    return baseline.detector.expect(np.where(missing, np.nan, values), missing if missing.any() else None)

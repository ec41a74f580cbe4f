"""What a model expected of rows that were recorded."""

import numpy as np

from monitor.baseline import Baseline
from monitor.engine.diagnosis import expected_values, overlaps
from monitor.engine.spec import UnitSpec
from monitor.records import Array, Mask


def expected_again(baseline: Baseline, values: Array, times: Array, first: int) -> Array:
    """For consecutive rows on which the unit ran, by scoring them once more. Those before `first` get NaN."""
    expected, spec = np.full(values.shape, np.nan), UnitSpec("", baseline, "", baseline.rule, None)
    for _, block, own, rows in overlaps(spec, values, times, [slice(first, len(values))]):
        expected[rows] = expected_values(block, own)
    return expected


def expected_apart(baseline: Baseline, values: Array, suspected: Mask) -> Array:
    """For rows that are far apart, each from its own tags alone. `suspected` cells have no say."""
    missing = ~np.isfinite(values) | suspected
    return baseline.detector.expect(np.where(missing, np.nan, values), missing if missing.any() else None)

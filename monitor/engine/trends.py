"""What a model expected of rows that were recorded."""

import numpy as np

from monitor.baseline import Baseline
from monitor.batch.detector import BatchDetector
from monitor.engine.diagnosis import expected_values, overlaps
from monitor.engine.spec import UnitSpec
from monitor.records import Array, Mask

_LEAD_IN = 1000


def lead_in(baseline: Baseline) -> int:
    """How many earlier samples give a model its memory back. A batch must be seen from its start."""
    detector = baseline.detector
    return max(
        _LEAD_IN, int(2 * detector.trajectory.length.limit) if isinstance(detector, BatchDetector) else 0
    )


def scoring_again(baseline: Baseline) -> UnitSpec:
    """With no `running`: a recording says where the unit was stopped, by the config of the time."""
    return UnitSpec("", baseline, "", baseline.rule, None)


def expected_again(spec: UnitSpec, values: Array, times: Array, wanted: Mask) -> Array:
    """For the wanted ones of consecutive rows, by scoring them all once more."""
    expected = np.full((len(values), len(spec.baseline.tags)), np.nan)
    for _, block, own, rows in overlaps(spec, values, times, [slice(0, len(values))]):
        if (chosen := wanted[rows]).any():
            expected[rows[chosen]] = expected_values(block, own[chosen])
    return expected[wanted]


def expected_apart(baseline: Baseline, values: Array, suspected: Mask) -> Array:
    """For rows that are far apart, each from its own tags alone. `suspected` cells have no say."""
    missing = ~np.isfinite(values) | suspected
    return baseline.detector.expect(np.where(missing, np.nan, values), missing if missing.any() else None)

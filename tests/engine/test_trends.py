import numpy as np
import pytest

import monitor
from monitor.detectors import METHODS
from monitor.engine.trends import expected_apart
from testbed.synthetic import names, process


@pytest.mark.parametrize("modes", [1, 2])
@pytest.mark.parametrize("method", METHODS)
def test_rows_far_apart_are_expected_where_their_sound_tags_put_them(method, modes):
    rows = process(1200)
    spread = rows.std(axis=0)
    if modes == 2:
        rows[np.arange(1200) // 300 % 2 == 1] += 20 * spread
    baseline = monitor.train(rows, names(rows), method=method, modes=modes).baseline
    apart, suspected = rows[::97].copy(), np.zeros(rows[::97].shape, bool)
    apart[:, 3] += 4 * spread[3]
    suspected[:, 3] = True
    errors = (expected_apart(baseline, apart, suspected) - rows[::97]) / spread
    assert np.abs(errors[:, 3]).mean() < 1

import numpy as np
import pytest

from monitor.stats.moments import Moments
from testbed.synthetic import process


def test_pooled_moments_keep_a_small_spread_on_a_large_reading():
    rows = 1e9 + process(1000, 4)
    pooled = Moments.pool(map(Moments.of, np.split(rows, [0, 1, 300])))
    assert pooled.covariance(np.ones(4)) == pytest.approx(np.cov(rows.T), rel=1e-5)

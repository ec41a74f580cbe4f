import numpy as np

from monitor.stats.thinning import peaks, spread


def test_a_long_series_keeps_its_peaks_and_its_gaps():
    values = np.random.default_rng(0).normal(size=1_000_003)
    values[[0, 123_457, -1]] = 50, -60, 70
    values[500_000:510_000] = np.nan
    rows = peaks(values, 600)
    assert len(rows) <= 1200
    assert {0, 123_457, 1_000_002} <= set(rows)
    assert np.isnan(values[rows]).any()


def test_a_dense_cloud_keeps_the_points_that_stand_apart():
    x, y = np.random.default_rng(0).normal(size=(2, 1_000_000))
    x[77], y[88], x[99] = 9, -8, np.nan
    rows = spread(x, y, 1500)
    assert 500 < len(rows) <= 1500
    assert {77, 88} <= set(rows)
    assert 99 not in rows

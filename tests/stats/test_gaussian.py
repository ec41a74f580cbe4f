import numpy as np
import pytest

from monitor.stats.limits import q_limit, t2_limit
from monitor.stats.moments import Moments
from monitor.stats.precision import Precision
from testbed.synthetic import process


def test_the_t2_limit_is_that_for_a_new_sample():
    assert t2_limit(20, 3, 0.99) == pytest.approx(18.25, abs=0.005)


@pytest.mark.parametrize("residual", [[1] + 40 * [0.05], 10 * [0.3], [0.2]])
def test_the_q_limit_holds_even_where_jackson_and_mudholkar_fail(residual):
    q = np.random.default_rng(0).chisquare(1, (100_000, len(residual))) @ residual
    assert 0.005 < (q > q_limit(np.array(residual), 0.99)).mean() < 0.02


def test_pooled_moments_keep_a_small_spread_on_a_large_reading():
    rows = 1e9 + process(1000, 4)
    pooled = Moments.pool(map(Moments.of, np.split(rows, [0, 1, 300])))
    assert pooled.covariance(np.ones(4)) == pytest.approx(np.cov(rows.T), rel=1e-5)


def test_missing_tags_are_marginalised_exactly():
    rows = process(60, 6)
    rows -= rows.mean(axis=0)
    covariance = np.cov(rows.T)
    missing = np.random.default_rng(0).random(rows.shape) < 0.2
    missing[:, 2] = True
    precision = Precision(np.linalg.inv(covariance))
    filled = precision.fill(rows, missing)
    errors, variances = precision.surprises(rows, missing)
    for at, (row, present) in enumerate(zip(rows, ~missing, strict=True)):
        marginal = np.linalg.inv(covariance[np.ix_(present, present)])
        assert filled[at] == pytest.approx(covariance[:, present] @ marginal @ row[present])
        assert variances[at, present] == pytest.approx(1 / marginal.diagonal())
        assert errors[at, present] == pytest.approx(marginal @ row[present] / marginal.diagonal())

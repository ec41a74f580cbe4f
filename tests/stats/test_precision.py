import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from monitor.stats.precision import LowRankPrecision, Precision
from testbed.synthetic import process, train


@pytest.mark.parametrize("low_rank", [False, True])
def test_missing_tags_are_marginalised_exactly(low_rank):
    rows = process(60, 6)
    rows -= rows.mean(axis=0)
    covariance = np.cov(rows.T)
    missing = np.random.default_rng(0).random(rows.shape) < 0.2
    missing[:, 2] = True
    precision = Precision(np.linalg.inv(covariance))
    if low_rank:
        eigenvalues, vectors = np.linalg.eigh(covariance)
        precision = LowRankPrecision(vectors[:, 1:], 1 / eigenvalues[1:] - 1 / eigenvalues[0], eigenvalues[0])
    fill_variances = precision.fill_variances(missing)
    filled = precision.fill(rows, missing)
    errors, variances = precision.residuals(rows, missing)
    for at, (row, present) in enumerate(zip(rows, ~missing, strict=True)):
        marginal = np.linalg.inv(covariance[np.ix_(present, present)])
        assert filled[at] == pytest.approx(covariance[:, present] @ marginal @ row[present])
        assert variances[at, present] == pytest.approx(1 / marginal.diagonal())
        assert errors[at, present] == pytest.approx(marginal @ row[present] / marginal.diagonal())
        conditional = covariance - covariance[:, present] @ marginal @ covariance[present]
        assert fill_variances[at] == pytest.approx(conditional.diagonal(), abs=1e-9)


def test_threads_can_share_a_model_whatever_tags_are_missing():
    rows = process(2000, 12)
    model = train(rows, method="classic")
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = np.nan

    def q_of_each_row(_):
        detector = model.baseline.detector
        return [detector.score({}, row[None], False).statistics[0, 1] for row in rows]

    alone, interval = q_of_each_row(0), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            np.testing.assert_allclose(list(pool.map(q_of_each_row, range(8))), [alone] * 8)
    finally:
        sys.setswitchinterval(interval)

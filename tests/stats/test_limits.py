import numpy as np
import pytest

from monitor.stats.limits import q_limit, t2_limit


def test_the_t2_limit_is_that_for_a_new_sample():
    assert t2_limit(20, 3, 0.99) == pytest.approx(18.25, abs=0.005)


@pytest.mark.parametrize("residual", [[1] + 40 * [0.05], 10 * [0.3], [0.2]])
def test_the_q_limit_holds_even_where_jackson_and_mudholkar_fail(residual):
    q = np.random.default_rng(0).chisquare(1, (100_000, len(residual))) @ residual
    assert 0.005 < (q > q_limit(np.array(residual), 0.99)).mean() < 0.02

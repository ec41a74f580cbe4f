import numpy as np
import pytest

from monitor.errors import InputError
from monitor.preprocess.gaps import after_gaps, check_spacing

TIMES = np.array([0, 60, 240, 421, 421, 400, np.nan, 9000, 9060.0])


@pytest.mark.parametrize(("period", "rows"), [(60, [3, 5]), (None, [5])])
def test_a_gap_is_a_step_of_over_three_periods_or_a_step_back(period, rows):
    assert after_gaps(TIMES, period).tolist() == rows


@pytest.mark.parametrize("size", [1, 2, 3])
def test_any_split_into_blocks_has_the_same_gaps(size):
    found, previous = [], np.nan
    for start in range(0, len(TIMES), size):
        block = TIMES[start : start + size]
        found += (start + after_gaps(block, 60, previous)).tolist()
        previous = block[-1]
    assert found == [3, 5]


def test_no_rows_have_no_gap():
    assert not len(after_gaps(TIMES[:0], 60, 1e9))


@pytest.mark.parametrize("step", [53, 67])
def test_rows_over_a_tenth_off_the_period_are_refused(step):
    check_spacing(np.arange(10) * (60 + (step - 60) * 0.8), 60, "the model")
    with pytest.raises(InputError, match=f"{step}s apart, but the model .* --period 60s"):
        check_spacing(np.arange(10.0) * step, 60, "the model")

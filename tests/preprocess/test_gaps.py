import numpy as np
import pytest

from monitor.errors import InputError
from monitor.preprocess.gaps import after_gaps, check_spacing
from monitor.tables import write_csv
from testbed.support import pcamon
from testbed.synthetic import names, process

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


@pytest.mark.parametrize(("step", "status"), [(63, 0), (78, 2)])
def test_score_and_regress_ask_the_same_spacing_of_a_lagged_sensor(step, status, tmp_path):
    rows, model = process(200, 5), tmp_path / "model"
    for name, period in (("fit.csv", 60), ("new.csv", step)):
        write_csv(
            dict(zip(names(rows), rows.T, strict=True)), tmp_path / name, 1.7e9 + period * np.arange(200)
        )
    fit = ["regress", tmp_path / "fit.csv", "--target", "T0", "--lags", 2]
    pcamon(*fit, "-o", model)
    for command in ([*fit, "--test"], ["score", model]):
        said = pcamon(*command, tmp_path / "new.csv", status=status).stderr
        assert ("rows are 78s apart" in said) == bool(status)

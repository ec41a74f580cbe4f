"""`train`, `regress` and `analyze` agree on which far values are readings."""

import numpy as np
import pytest

from monitor.preprocess.outliers import find_outliers, sorted_sample
from monitor.tables import write_csv
from testbed.support import pcamon_json
from testbed.synthetic import names, process, train

ROWS = process(3000)
NOISE = np.random.default_rng(1).normal(size=(2, 3000))


def pump(starts, noise_at_rest=0.01):
    flow = noise_at_rest * NOISE[0]
    for start in starts:
        flow[start : start + 12] = 50 + NOISE[1, start : start + 12]
    return flow


@pytest.mark.parametrize("noise_at_rest", [0.01, 0])
def test_every_command_keeps_a_standby_pumps_runs_and_none_keeps_an_error_code(noise_at_rest, tmp_path):
    columns = dict(zip(names(ROWS), ROWS.T.copy(), strict=True))
    columns["PUMP"] = pump([300, 1100, 1900, 2600], noise_at_rest)
    columns["T1"][700] = -3.4e38
    write_csv(columns, path := tmp_path / "data.csv", None)
    trained = pcamon_json("train", path, "-o", tmp_path / "model")
    assert [(upset["first_row"], upset["last_row"]) for upset in trained["upsets"]] == [(701, 701)]
    regressed, analyzed = pcamon_json("regress", path, "--target", "T0"), pcamon_json("analyze", path)
    assert trained["rows_used"] == regressed["targets"]["T0"]["rows"] == 2999
    assert regressed["notes"][0] == analyzed["notes"][0] == "outliers taken as missing: 1, in T1 (-3.4e+38)"


def test_a_far_excursion_that_does_not_recur_is_an_upset():
    summary = train(np.column_stack([ROWS, pump([300, 1900])])).baseline.summary
    assert [(upset.first_row, upset.last_row) for upset in summary.upsets] == [(301, 312), (1901, 1912)]


def test_one_excursion_that_keeps_crossing_the_fence_is_not_routine():
    flow = pump([300, 313, 326])
    flow[[312, 325]] = 1
    found = find_outliers(flow, sorted_sample(flow))
    assert (len(found.errors), len(found.rare), len(found.routine)) == (0, 36, 0)

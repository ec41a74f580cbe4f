from dataclasses import replace

import numpy as np
import pytest

import monitor


def delayed(table, by):
    table.values[:, -1] = np.roll(table.values[:, -1], by)
    return table


@pytest.mark.parametrize(("dead_time", "lags"), [(0, 0), (3, 3), (20, 24)])
def test_the_fewest_lags_that_span_the_dead_time_are_chosen(plant, dead_time, lags):
    result = monitor.regress(delayed(plant(rows=600, inputs=4), dead_time), "y", lags="auto")
    assert result.sensor.lags == result.as_dict()["lags"] == lags
    assert result.targets["y"].figures["r2_cv"] > 0.9
    assert result.warnings == []


@pytest.mark.parametrize("method", ["pcr", "mlr", "network"])
def test_every_method_can_choose(plant, method):
    table = delayed(plant(rows=200, inputs=3), 2)
    assert monitor.regress(table, "y", lags="auto", method=method).sensor.lags == 2


def test_the_test_rows_have_no_say(plant):
    table = delayed(plant(rows=600, inputs=4), 3)
    alone = monitor.regress(replace(table, values=table.values[:300]), "y", lags="auto")
    tested = monitor.regress(table, "y", lags="auto", test_share=0.5)
    assert tested.lag_search.rmsecv == pytest.approx(alone.lag_search.rmsecv)


def test_short_runs_between_gaps_bound_the_search_and_that_is_told(plant):
    table = delayed(plant(rows=600, inputs=4, timed=True), 4)
    table.times += 3600 * (np.arange(600) // 45)
    result = monitor.regress(table, "y", lags="auto")
    assert result.lag_search.tried == [0, 1, 2, 3, 4]
    assert "no more than 4" in result.warnings[0]


@pytest.mark.parametrize("rows", [4, 5, 12])
def test_a_few_rows_are_enough(plant, rows):
    assert monitor.regress(plant(rows=rows), "y", lags="auto").sensor.lags <= 1


@pytest.mark.parametrize("lags", [-1, "many", 2.5])
def test_other_lags_are_refused(plant, lags):
    with pytest.raises(monitor.InputError, match="--lags must be"):
        monitor.regress(plant(), "y", lags=lags)

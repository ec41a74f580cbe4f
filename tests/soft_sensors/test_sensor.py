"""The stored soft sensor, as the daemon and `pcamon score` use it."""

import subprocess
import sys

import msgspec
import numpy as np
import pytest

from monitor.records import Table
from monitor.soft_sensors import SoftSensor
from monitor.soft_sensors.fitting import fit_soft_sensor
from monitor.soft_sensors.options import METHODS
from monitor.storage.model_file import read_model, write_model


def predict(sensor, rows):
    return sensor.predict(sensor.start(), rows)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_sensor_gives_the_fitted_values_in_any_blocks(plant, method, tmp_path):
    table = plant(rows=120)
    result = fit_soft_sensor(table, "y", method=method, lags=2)
    write_model(tmp_path / "model", result.sensor)
    sensor, _ = read_model(tmp_path / "model", SoftSensor)
    rows = table.values[:, :-1].copy()
    assert predict(sensor, rows).values[2:, 0] == pytest.approx(result.targets["y"].fitted.predicted)

    rows[10, 1] = rows[30] = np.nan
    rows[50, 0] = 1e6
    memory = sensor.start()
    blocks = [sensor.predict(memory, block) for block in np.split(rows, [0, 1, 2, 11, 31, 32, 51, 90])]
    for whole, parts in zip(predict(sensor, rows), zip(*blocks, strict=True), strict=True):
        np.testing.assert_allclose(np.concatenate(parts).astype(float), whole, rtol=1e-9)
    whole = predict(sensor, rows)
    assert np.flatnonzero(np.isnan(whole.values)).tolist() == [0, 1, 30, 31, 32]
    assert whole.outside[50:53].all()


@pytest.mark.parametrize("dead", [0, 1, 2])
def test_the_interval_holds_on_new_rows_even_with_dead_inputs(plant, dead):
    sensor, new = fit_soft_sensor(plant(rows=1000), "y").sensor, plant(rows=5000, seed=1).values
    new[:, :dead] = np.nan
    prediction = predict(sensor, new[:, :-1])
    assert 0.93 < (np.abs(prediction.values - new[:, -1:]) <= prediction.margins).mean() < 0.99
    assert prediction.outside.mean() < 0.005


def test_losing_an_input_that_nothing_can_replace_widens_the_interval(plant):
    table = plant()
    table.values[:, 0] = np.random.default_rng(5).normal(size=300)
    table.values[:, -1] += 10 * table.values[:, 0]
    sensor, row = fit_soft_sensor(table, "y").sensor, table.values[:1, :-1].copy()
    row[0, 0] = np.nan
    assert sensor.margins[0] < 1
    assert predict(sensor, row).margins[0, 0] == pytest.approx(19.6, rel=0.2)


def test_inputs_leave_the_domain_by_going_far_or_by_disagreeing(plant):
    table = plant()
    inputs, sensor = table.values[:, :-1], fit_soft_sensor(table, "y").sensor
    middle = inputs.mean(axis=0)
    disagreeing = middle + np.eye(8)[3] * inputs.std(axis=0)
    rows = np.array([middle, middle + 10 * (inputs[0] - middle), disagreeing, middle * 1e300])
    assert predict(sensor, rows).outside.tolist() == [False, True, True, True]


def test_one_far_input_among_many_unrelated_ones_is_outside():
    values = np.random.default_rng(0).normal(size=(2000, 46))
    sensor = fit_soft_sensor(Table([*map(str, range(45)), "y"], values), "y").sensor
    assert predict(sensor, np.eye(45)[:2] * [[3], [6]]).outside.tolist() == [False, True]


def test_arrays_of_the_wrong_shape_are_refused(plant):
    fields = msgspec.structs.asdict(fit_soft_sensor(plant(), "y").sensor)
    with pytest.raises(ValueError, match="do not match"):
        SoftSensor(**{**fields, "lags": 1})


def test_scoring_imports_no_heavy_library():
    code = "import sys, monitor.soft_sensors, monitor.engine.unit; "
    code += "print({'scipy', 'sklearn', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

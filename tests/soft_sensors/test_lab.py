from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import monitor
from monitor.soft_sensors.lab import BIAS_GAIN, BiasFilter, own_rows


def biases(errors):
    found, bias = [], BiasFilter()
    for error in errors:
        bias.update(error, 0.05, BIAS_GAIN)
        found.append(bias.bias)
    return np.array(found)


@pytest.mark.parametrize("offset", [0.15, -1e6])
def test_an_offset_of_any_size_is_removed_gradually(offset):
    shares = biases([offset] * 10) / offset
    assert shares[1] < 0.5
    assert 0.95 < shares[-1] < 1


@pytest.mark.parametrize("place", range(4))
def test_one_wild_result_moves_nothing(place):
    assert not biases(np.insert(np.zeros(5), place, -9999)).any()


def test_one_wild_result_leaves_a_learned_bias_alone():
    assert biases([1] * 30 + [0, 1, 1, 1, -9999, 1, 1])[30:] == pytest.approx(1, abs=1e-3)


def test_a_run_of_wild_results_is_undone_by_two_good_ones():
    assert biases([-9999] * 3 + [0.01, 0.02])[-1] == 0.01


def test_a_sample_belongs_to_the_first_row_from_its_time_but_not_across_a_gap():
    times = np.array([600.0, 660, 720, 3600])
    sampled = np.array([0, 590, 660, 661, 700, 800, 3590, 3700.0])
    assert own_rows(times, sampled, 60).tolist() == [-1, 0, 1, 1, 2, -1, 3, -1]
    assert own_rows(times, sampled, None).tolist() == [-1, -1, 1, 2, 2, 3, 3, -1]


@pytest.mark.parametrize("delay", ["45m", timedelta(minutes=45), 2700])
def test_a_lab_delay_puts_held_results_back_on_the_rows_of_their_samples(plant, delay):
    table = plant(rows=1000, timed=True)
    sparse, late = (replace(table, values=table.values.copy()) for _ in range(2))
    sparse.values[(np.arange(1000) % 20 != 0) | (np.arange(1000) >= 955), -1] = np.nan
    late.values[:, -1] = np.append([np.nan] * 45, table.values[::20, -1].repeat(20)[:-45])
    result = monitor.regress(late, "y", lab_delay=delay)
    assert result.targets["y"].coefficients == pytest.approx(
        monitor.regress(sparse, "y").targets["y"].coefficients
    )
    assert result.sensor.lab_delay == 2700


def test_a_lab_delay_needs_times(plant):
    with pytest.raises(monitor.InputError, match="--lab-delay needs times"):
        monitor.regress(plant(), "y", lab_delay="1h")

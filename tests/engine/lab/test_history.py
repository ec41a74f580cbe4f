import numpy as np
import pytest

from monitor import codec
from monitor.engine.lab.history import EstimateHistory
from monitor.soft_sensors import Prediction

DAY = 86400


def add(history, times):
    """Each estimate is its own time."""
    history.add(times, Prediction(times[:, None], np.ones((len(times), 1)), None))
    history.thin()


@pytest.mark.parametrize("period", [1, 60])
def test_a_week_stays_small_and_a_result_is_dated_to_a_256th_of_its_lateness(period):
    history, times = EstimateHistory.empty(1), 1.7e9 + np.arange(0, 8 * DAY, period)
    for part in np.array_split(times, 100):
        add(history, part)
    assert len(codec.encode(history)) < 100_000
    ages = period * np.unique(np.geomspace(1, 6.9 * DAY / period, 2000).round())
    found, _ = history.at(times[-1] - ages, 0, period)
    errors = found - (times[-1] - ages)
    assert ((errors >= 0) & (errors <= ages / 256)).all()
    assert not errors[ages <= 256 * period].any()
    assert np.isnan(history.at(times[:1], 0, period)[0])


def test_a_clock_that_is_set_back_drops_what_came_after_its_new_time():
    history = EstimateHistory.empty(1)
    add(history, np.arange(10.0))
    add(history, np.array([4.5]))
    assert history.rows[:, 0].tolist() == [0, 1, 2, 3, 4, 4.5]

"""Live samples at another spacing than the model's."""

import numpy as np
import pytest

from testbed import plant
from testbed.changes import changes_of, scored, send
from testbed.driver import Driver
from testbed.plant import PERIOD, START

ROWS = plant.shift((200, {}))


def sampling(unit):
    return [event for event in unit.events if event.alarm == "sampling"]


@pytest.mark.parametrize("times_faster", [5, 60])
@pytest.mark.parametrize("batch", [7, 100_000])
def test_faster_samples_are_thinned_to_the_models_period(times_faster, batch):
    rows = np.repeat(ROWS[:50], times_faster, axis=0)
    times = START + np.arange(len(rows)) * PERIOD / times_faster
    unit = Driver()
    for start in range(0, len(rows), batch):
        unit.feed(rows[start : start + batch], times[start : start + batch])
    assert np.diff(scored(unit, "times"))[1:] == pytest.approx(PERIOD)
    assert unit.counts.samples + unit.counts.skipped["thinned"] == len(rows)
    assert not unit.events


@pytest.mark.parametrize("steps", [[25], [45], [50], [70], [80], [120], [600], [60, 120]])
def test_a_spacing_that_cannot_be_mended_raises_sampling_until_it_is_right(steps):
    times = START + np.cumsum(np.resize(steps, 100))
    unit = Driver()
    unit.feed(ROWS[:100], times)
    (raised,) = sampling(unit)
    assert "trained on 1m" in raised.message
    unit.feed(ROWS[100:], times[-1] + PERIOD * np.arange(1, 101))
    assert [event.event for event in sampling(unit)] == ["raised", "cleared"]


def test_jitter_lost_samples_and_gaps_are_no_wrong_spacing():
    random = np.random.default_rng(0)
    numbers = np.flatnonzero(random.random(3000) > 0.03)
    times = START + PERIOD * (numbers + random.uniform(-0.1, 0.1, len(numbers)) + 100 * (numbers // 500))
    unit = Driver()
    unit.feed(np.resize(ROWS, (len(times), ROWS.shape[1])), times)
    assert unit.counts.samples == len(times)
    assert not sampling(unit)


@pytest.mark.parametrize(("sent_every", "too_slow"), [(7, False), (60, False), (120, True), (240, True)])
def test_a_period_does_not_hide_a_slow_sender(sent_every, too_slow):
    unit = Driver(period=PERIOD, no_data_after=300.0)
    changes = changes_of(ROWS, period=1, share=1)
    send(
        unit, [(time + (sent_every - 1) * np.ceil(time - START), tag, value) for time, tag, value in changes]
    )
    assert np.diff(scored(unit, "times")) == pytest.approx(PERIOD)
    assert len(sampling(unit)) == too_slow


def test_a_model_without_history_scores_every_sample():
    unit = Driver(plant.trained("classic"))
    unit.feed(ROWS, START + np.arange(len(ROWS)))
    assert unit.counts.samples == len(ROWS)
    assert not sampling(unit)

import numpy as np
import pytest

import monitor
from monitor.alarms.running import Running
from monitor.demo.reactor import TAGS
from monitor.engine.backtest import backtest
from monitor.tables import read_table
from testbed import plant
from testbed.driver import Driver

LEVEL = TAGS.index("LI102")


def story(driver):
    return [(event.event, event.time, event.message) for event in driver.events if event.alarm == "sensor"]


def told(rows, pieces):
    driver = Driver()
    for piece in np.array_split(rows, pieces):
        driver.feed(piece)
    return story(driver)


@pytest.mark.parametrize("null_every", [3, 10])
def test_an_occasional_null_does_not_hide_a_frozen_tag(null_every):
    rows = plant.shift((100, {}))
    rows[20:, LEVEL] = rows[20, LEVEL]
    rows[::null_every, LEVEL] = np.nan
    assert [message for *_, message in told(rows, 1)] == ["frozen: LI102"]


def test_a_frozen_tag_that_twitches_is_one_alarm():
    rows = plant.shift((700, {}))
    rows[20:600, LEVEL] = rows[20, LEVEL]
    rows[50:600:30, LEVEL] += 0.01
    assert [word for word, *_ in told(rows, 1)] == ["raised", "cleared"]


@pytest.mark.parametrize("seed", range(4))
def test_any_split_into_blocks_names_the_same_tags_at_the_same_times(seed):
    chance, rows = np.random.default_rng(seed), plant.shift((600, {}))
    for start, column in zip(chance.integers(0, 500, 8), chance.integers(0, 4, 8), strict=True):
        rows[start : start + chance.integers(10, 90), column] = chance.choice([np.nan, rows[start, column]])
    rows[chance.random(rows.shape) < 0.05] = np.nan
    assert told(rows, 1) == told(rows, 37) == told(rows, 600) != []


def test_a_dead_tag_that_only_running_reads_is_named():
    driver = Driver(tags=[*TAGS, "RUN"], running=Running.parse(["RUN == 1"]))
    driver.feed(np.c_[plant.shift((100, {})), np.repeat([1, np.nan], 50)])
    assert [message for *_, message in story(driver)] == ["no readings: RUN"]


def test_a_pressure_that_is_exported_more_coarsely_than_in_training_does_not_chatter(data):
    model = monitor.train(data / "batadal/BATADAL_dataset03.csv", exclude=["ATT_FLAG"])
    tested = backtest(model.baseline, model.id, read_table([data / "batadal/BATADAL_dataset04.csv"]))
    named = [
        e.active and "P_J280" in [s.tag for s in e.suspects] for e in tested.events if e.alarm == "sensor"
    ]
    assert 1 <= np.count_nonzero(np.diff([0, *named]) > 0) <= 5

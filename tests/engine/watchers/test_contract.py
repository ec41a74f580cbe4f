"""What holds for every kind of alarm. A new kind needs a story here that raises and clears it."""

from functools import cache

import numpy as np
import pytest

from monitor import codec
from monitor.demo.reactor import TAGS, Reactor
from monitor.engine.state import UnitState
from monitor.engine.watchers import WATCHERS
from monitor.records import Table
from monitor.soft_sensors.fitting import fit_soft_sensor
from monitor.storage.unit_state import decode_state
from testbed import plant
from testbed.driver import Driver

CALM = plant.shift((900, {}), seed=3)


def samples(rows, step=plant.PERIOD):
    def send(driver, pieces):
        for piece in np.array_split(rows, pieces):
            last = max(driver.unit.state.position.time, plant.START)
            driver.feed(piece, last + step * np.arange(1, len(piece) + 1))
            yield

    return send


def silence(driver, pieces):
    driver.wait(400)
    yield


def failure(driver, pieces):
    driver.events += driver.unit.on_failure("a fault of ours", driver.now).events
    yield


def lossy(driver, pieces):
    seqs = driver.next + 20 * np.arange(1, 11)
    driver.feed(
        CALM[:10], seqs=seqs, times=max(driver.unit.state.position.time, plant.START) + 60 * np.arange(1, 11)
    )
    driver.next = seqs[-1] + 1
    yield


def frozen():
    rows = plant.shift((200, {}))
    rows[20:, TAGS.index("LI102")] = rows[20, TAGS.index("LI102")]
    return rows


TROUBLE = {
    "process": samples(plant.shift((50, plant.FAULT))),
    "drift": samples(plant.shift((150, plant.FAULT))),
    "no_data": silence,
    "bad_data": samples(np.full((50, len(TAGS)), np.nan)),
    "data_loss": lossy,
    "sampling": samples(plant.shift((100, {})), 2 * plant.PERIOD),
    "sensor": samples(frozen()),
    "model_stale": samples(plant.shift((600, {"TI104": 0.6}))),
    "soft_sensor": samples(plant.shift((50, {"AI102": 0.05}))),
    "scoring": failure,
}
every_kind = pytest.mark.parametrize("watcher", WATCHERS, ids=lambda watcher: watcher.kind)


@cache
def soft_sensor():
    return fit_soft_sensor(Table(TAGS, Reactor(1).run(800)), ["AI102"]).sensor


def start(state=None):
    options = {"soft_sensors": {"outlet": soft_sensor()}, "stale_after": 200 * plant.PERIOD}
    options["hand_over_after"] = 0.0, 100
    return Driver(state=state, priority="urgent", **options)


def play(driver, *steps, pieces=1, restore=None):
    for step in steps:
        for _ in step(driver, pieces):
            if restore:
                seconds, driver.unit = driver.seconds, start(restore(driver.unit.state)).unit
                driver.unit.reception.heard_at = seconds
    return driver


def story(driver, watcher):
    own = watcher.alarms(driver.unit.spec)
    return [(event.event, event.time, event.message) for event in driver.events if event.alarm in own]


def whole_story(watcher, **options):
    driver = play(start(), samples(CALM[:50]), TROUBLE[watcher.kind], samples(CALM), samples(CALM), **options)
    return story(driver, watcher)


def test_normal_operation_raises_nothing():
    assert play(start(), samples(CALM)).events == []


@every_kind
def test_trouble_raises_it_once_and_normal_operation_clears_it(watcher):
    told = whole_story(watcher)
    assert [word for word, *_ in told if word != "updated"] == ["raised", "cleared"]
    assert all(message for *_, message in told)


@every_kind
def test_only_an_alarm_for_upkeep_has_a_low_priority(watcher):
    driver = play(start(), TROUBLE[watcher.kind])
    (alarm,) = watcher.alarms(driver.unit.spec)
    assert driver.unit.state.alarms[alarm].priority == (
        "low" if watcher.category == "attention" else "urgent"
    )


@every_kind
def test_any_split_into_blocks_with_checkpoints_between_tells_the_same_story(watcher):
    stored = whole_story(watcher, pieces=7, restore=lambda state: decode_state(codec.encode(state)))
    assert stored == whole_story(watcher)


@every_kind
def test_its_open_alarm_alone_restores_it(watcher):
    before = play(start(), TROUBLE[watcher.kind])
    after = start(UnitState(model=before.unit.state.model, alarms=before.unit.state.alarms))
    (alarm,) = watcher.alarms(after.unit.spec)
    assert after.unit.board.is_active(alarm)
    play(after, samples(CALM), samples(CALM))
    assert [word for word, *_ in story(after, watcher) if word != "updated"] == ["cleared"]

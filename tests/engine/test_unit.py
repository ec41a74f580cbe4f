"""A unit's alarms, told as an operator's shift."""

import numpy as np
import pytest

import monitor
from monitor import codec
from monitor.alarms.delay import AlarmRule
from monitor.alarms.running import Running
from monitor.demo.reactor import TAGS, Reactor
from monitor.engine.state import UnitState
from monitor.errors import InputError
from monitor.storage.unit_state import decode_state
from testbed import plant
from testbed.driver import Driver

NAN = float("nan")
RAISED, CLEARED = ("process", "raised"), ("process", "cleared")


def alarmed(**options):
    driver = Driver(**options)
    assert driver.feed(plant.shift((50, {}), (30, plant.FAULT))) == [RAISED]
    return driver


def test_a_lasting_fault_is_one_alarm_that_names_its_culprit():
    driver = alarmed()
    assert driver.feed(plant.shift((500, plant.FAULT))) == []
    (event,) = driver.events
    culprit = event.suspects[0]
    assert (event.state, event.priority, event.severity) == ("unacknowledged", "medium", "critical")
    assert culprit.tag == "TI104"
    assert culprit.value - culprit.expected == pytest.approx(plant.FAULT["TI104"], rel=0.35)
    assert driver.feed(plant.shift((150, {}))) == [CLEARED]


def test_a_spike_shorter_than_the_on_delay_raises_nothing():
    driver = Driver(plant.trained("classic"), rule=AlarmRule(on_delay=3))
    assert driver.feed(plant.shift((20, {}), (2, {"TI104": 30.0}), (20, {}))) == []
    assert driver.counts.exceeded >= 2


def test_losing_the_culprit_sensor_does_not_clear_its_alarm():
    driver = alarmed()
    assert driver.feed(plant.shift((200, {"TI104": NAN}))) == [("sensor", "raised")]
    assert driver.unit.gauges.latest().quality == "degraded"
    assert sorted(driver.feed(plant.shift((150, {})))) == [CLEARED, ("sensor", "cleared")]


def test_bad_data_and_silence_raise_their_own_alarms_and_clear_none():
    driver = alarmed(no_data_after=30)
    assert driver.feed(plant.shift((200, dict.fromkeys(TAGS[:6], NAN)))) == [("bad_data", "raised")]
    assert "FI101" in driver.events[-1].message
    assert driver.unit.gauges.latest().statistics == {}
    assert driver.wait(29) == []
    assert driver.wait(2) == [("no_data", "raised")]
    assert driver.wait(3600) == []
    assert driver.feed(plant.shift((100, plant.FAULT))) == [("no_data", "cleared"), ("bad_data", "cleared")]
    assert driver.unit.board.is_active("process")


@pytest.mark.parametrize("huge", [1e30, 1e200, -1.7e308])
def test_a_huge_value_exceeds_and_is_forgotten(huge):
    scores = plant.trained().score(plant.shift((20, {}), (1, {"TI102": huge}), (60, {})))
    assert scores.exceeded[20]
    assert scores.suspect[20] == "TI102"
    assert not scores.exceeded[-20:].any()


def test_a_frozen_tag_is_named_and_a_second_one_asks_for_attention_again():
    driver = Driver()
    rows = plant.shift((200, {}))
    for tag, start, end in (("LI102", 20, 150), ("TI102", 80, 120)):
        rows[start:end, TAGS.index(tag)] = rows[start, TAGS.index(tag)]
    rows[60:70, TAGS.index("LI102")] = NAN
    assert driver.feed(rows[:75]) == [("sensor", "raised")]
    driver.unit.board.acknowledge("sensor", "shift A", None, 0)
    driver.feed(rows[75:])
    story = [(e.event, e.state, [s.tag for s in e.suspects]) for e in driver.events if e.alarm == "sensor"]
    assert story == [
        ("raised", "unacknowledged", ["LI102"]),
        ("updated", "unacknowledged", ["LI102", "TI102"]),
        ("updated", "unacknowledged", ["LI102"]),
        ("cleared", "returned-unacknowledged", ["LI102"]),
    ]


def test_a_constant_tag_that_moves_is_reported():
    tags = [*TAGS, "SP102"]
    model = monitor.train(np.c_[Reactor(1).run(1000), np.full(1000, 14.62)], tags=tags)
    driver = Driver(model, tags=tags)
    set_point = np.repeat([np.float32(14.62), 15.0, 14.62], 40)
    assert driver.feed(np.c_[plant.shift((120, {})), set_point]) == [
        ("sensor", "raised"),
        ("sensor", "cleared"),
    ]
    (moved,) = driver.events[0].suspects
    assert (moved.tag, moved.value, moved.expected) == ("SP102", 15.0, 14.62)


def test_a_stop_suppresses_the_process_alarm_until_the_unit_has_settled():
    driver = alarmed(running=Running.parse(["FI101 > 20"], settle=10))
    standing = np.zeros((100, len(TAGS)))
    assert driver.feed(standing) == [("operation", "stopped"), CLEARED]
    assert "suppressed by design" in driver.events[-1].message
    assert driver.unit.gauges.latest().quality == "stopped"
    assert driver.feed(plant.shift((10, {"TI102": -20.0}))) == []
    assert driver.feed(plant.shift((50, {}))) == [("operation", "started")]
    assert driver.feed(plant.shift((25, {"FI101": NAN, **plant.FAULT}))) == [RAISED]


@pytest.mark.parametrize(
    "text", ["FI101", "FI101 > x", "__import__('os').getcwd()", "a > 1 and b < 2", "> 5"]
)
def test_a_running_condition_is_one_plain_comparison(text):
    with pytest.raises(InputError, match="not a comparison"):
        Running.parse([text])


def test_open_alarms_alone_restore_a_unit_that_raises_none_of_them_again():
    rows = plant.shift((50, {}), (150, plant.FAULT))
    rows[20:, TAGS.index("LI102")] = rows[20, TAGS.index("LI102")]
    before = Driver()
    before.feed(rows[:100])
    assert sorted(before.unit.state.active_alarms) == ["process", "sensor"]
    after = Driver(state=UnitState(model=before.unit.state.model, alarms=before.unit.state.alarms))
    assert after.feed(rows[100:]) == []
    assert sorted(after.feed(plant.shift((150, {})))) == [CLEARED, ("sensor", "cleared")]


def test_a_model_that_stays_off_goes_stale_and_a_new_one_ends_that():
    driver = Driver(stale_after=600 * plant.PERIOD)
    assert driver.feed(plant.shift((300, {}), (400, plant.FAULT))) == [RAISED]
    assert driver.feed(plant.shift((400, plant.FAULT))) == [("model_stale", "raised")]
    assert (driver.events[-1].priority, driver.events[-1].suspects[0].tag) == ("low", "TI104")
    renewed = Driver(plant.trained(seed=5), driver.unit.state)
    assert renewed.wait(1) == [("model", "changed"), ("model_stale", "cleared")]


def test_a_restart_during_a_start_up_does_not_cut_the_settling_short():
    running = Running.parse(["FI101 > 20"], settle=60)
    before = Driver(running=running)
    assert before.feed(np.zeros((5, len(TAGS)))) == [("operation", "stopped")]
    after = Driver(state=UnitState(model=before.unit.state.model, stopped=True), running=running)
    assert after.feed(plant.shift((60, {"TI102": -20.0}))) == []
    assert after.feed(plant.shift((50, {}))) == [("operation", "started")]


def test_a_burst_with_no_times_is_told_to_send_them():
    driver = Driver()
    assert driver.feed(plant.shift((30, {})), np.full(30, NAN)) == [("sampling", "raised")]
    assert "send each one's `time`" in driver.events[0].message


def test_stale_after_is_sample_time_also_for_a_model_that_has_no_period():
    driver = Driver(monitor.train(Reactor(1).run(2000), tags=TAGS), stale_after=600 * plant.PERIOD)
    assert ("model_stale", "raised") not in driver.feed(plant.shift((600, plant.FAULT)))
    assert ("model_stale", "raised") in driver.feed(plant.shift((200, plant.FAULT)))


def test_a_stored_state_waits_again_on_the_clock_that_takes_it_over():
    before = Driver(period=plant.PERIOD, no_data_after=300)
    before.seconds = 1e6
    before.feed(plant.shift((10, {})))
    before.feed(plant.shift((1, {})), plant.times(1, 10_000))
    state = decode_state(codec.encode(before.unit.state))
    state.rebase(0.0)
    after = Driver(state=state, period=plant.PERIOD, no_data_after=300)
    after.wait(301)
    after.wait(10)
    assert after.unit.gauges.latest().time >= plant.times(1, 10_000)[0]

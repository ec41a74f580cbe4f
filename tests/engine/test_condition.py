"""The process alarm's evidence, and its hand-over to the drift alarm."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import monitor
from monitor import codec
from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.running import Running
from monitor.demo.reactor import TAGS, Reactor
from monitor.detectors import METHODS
from monitor.storage.unit_state import decode_state
from testbed import plant
from testbed.driver import Driver
from testbed.support import pcamon, pcamon_json

NAN, FAULT, LEVEL = float("nan"), plant.FAULT, {"LI102": 40.0}
RAISED, UPDATED, CLEARED = (("process", word) for word in ("raised", "updated", "cleared"))
HANDED_OVER = [("drift", "raised"), CLEARED]
SOON = {"hand_over_after": (0.0, 100), "stale_after": math.inf}


def told(events):
    return [(e.alarm, e.event, e.time, e.onset, [s.tag for s in e.suspects]) for e in events]


def story(driver, *spells):
    """What the two alarms said of one unbroken run."""
    return [it for it in driver.feed(plant.shift(*spells)) if it[0] in ("process", "drift")]


def latest(driver, alarm):
    return next(event for event in reversed(driver.events) if event.alarm == alarm)


def drifted(*spells):
    driver = Driver(**SOON)
    assert story(driver, (50, {}), (150, FAULT), *spells)[:3] == [RAISED, *HANDED_OVER]
    return driver


@pytest.mark.parametrize("method", METHODS)
def test_a_gross_fault_alarms_on_its_third_sample_and_is_dated_from_its_first(method):
    driver = Driver(plant.trained(method), rule=replace(plant.trained(method).baseline.rule, on_delay=12))
    assert story(driver, (50, {}), (3, LEVEL)) == [RAISED]
    (event,) = driver.events
    assert (event.onset.timestamp(), event.time.timestamp()) == tuple(plant.times(3, 50)[::2])
    assert event.message.startswith("LI102 is 40 higher than expected; ")


def test_a_delay_set_in_the_config_is_a_plain_count():
    driver = Driver(rule=replace(plant.trained().baseline.rule, on_delay=12, exact_on_delay=True))
    assert story(driver, (50, {}), (12, LEVEL)) == [RAISED]
    assert driver.events[0].time.timestamp() == plant.times(1, 61)[0]


@pytest.mark.parametrize("null", [TAGS, ["TI104"]])
def test_every_fifth_sample_null_does_not_keep_a_small_fault_from_alarming(null):
    rows = plant.shift((50, {}), (200, {"TI104": 0.35}))
    rows[::5, np.isin(TAGS, null)] = NAN
    driver = Driver(rule=replace(plant.trained().baseline.rule, on_delay=15))
    assert [it for it in driver.feed(rows) if it[0] == "process"] == [RAISED]


def test_where_rows_are_a_day_apart_one_is_enough():
    model = monitor.train(Reactor(1).run(1000), TAGS, 86400.0 * np.arange(1000))
    scores = model.score(plant.shift((20, {}), (1, FAULT), (20, {})), 86400.0 * np.arange(41))
    assert scores.alarm.nonzero()[0].tolist() == [20]


@pytest.mark.parametrize(("exact", "alarms"), [(False, 3), (True, 12)])
def test_an_alarm_that_keeps_returning_becomes_one_episode(exact, alarms):
    driver = Driver(rule=replace(plant.trained().baseline.rule, exact_off_delay=exact))
    rows = np.tile(plant.shift((10, FAULT), (45, {})), (12, 1))
    calm = plant.shift((300, {}), seed=3)
    assert driver.feed(np.vstack([rows, calm])) == [RAISED, CLEARED] * alarms


@pytest.mark.parametrize("first", [{"TI101": 3.0}, {"TI104": 1.0, "FI102": 5.0}])
def test_a_fault_in_another_tag_asks_for_attention_again(first):
    driver, rows = Driver(), plant.shift((50, {}), (300, first), (100, first | LEVEL))
    assert driver.feed(rows[:350]) == [RAISED]
    driver.unit.act(OperatorAction("acknowledge", "process", "shift A", None), driver.now)
    assert driver.feed(rows[350:]) == [UPDATED]
    event = driver.events[-1]
    assert (event.state, [suspect.tag for suspect in event.suspects]) == ("unacknowledged", ["LI102"])
    assert event.time.timestamp() <= plant.times(1, 353)[0]


def test_a_fault_that_spreads_is_one_event():
    reactor = Reactor(2)
    rows, reactor.fouling = reactor.run(50), 0.3
    assert Driver().feed(np.vstack([rows, reactor.run(600)])) == [RAISED]


@pytest.mark.parametrize("method", METHODS)
def test_a_lasting_change_passes_to_drift_hides_no_later_fault_and_clears_on_its_return(method):
    driver = Driver(plant.trained(method), priority="high", **SOON)
    spells = (50, {}), (400, FAULT), (30, FAULT | LEVEL), (100, FAULT), (100, {})
    assert story(driver, *spells) == [RAISED, *HANDED_OVER, RAISED, CLEARED, ("drift", "cleared")]
    first, drift, _, second, *_ = driver.events
    assert (drift.priority, drift.onset) == ("high", first.onset)
    assert (drift.time - first.time).total_seconds() == 100 * plant.PERIOD
    assert [(it.tag, it.offset) for it in drift.suspects] == [("TI104", pytest.approx(3, abs=0.2))]
    assert [suspect.tag for suspect in second.suspects] == ["LI102"]
    assert np.concatenate([block.exceeded for block in driver.blocks])[52:580].all()


def test_by_default_the_hand_over_takes_a_day_and_48_samples_by_every_way_in(tmp_path):
    for period, samples in ((60.0, 1440), (7200.0, 48)):
        model = monitor.train(Reactor(1).run(2000), TAGS, period * np.arange(2000))
        rows, times = plant.shift((50, {}), (1600, FAULT)), plant.START + period * np.arange(1650)
        scores, stream = model.score(rows, times), model.stream()
        alarm = scores.alarm
        assert scores.drift.tolist() == [row >= 52 + samples for row in range(1650)]
        assert alarm[52 : 52 + samples].all()
        assert not alarm[52 + samples : 100 + samples].any()
        live = [stream.push(dict(zip(TAGS, row, strict=True))) for row in rows]
        assert [(it.alarm, it.drift) for it in live] == list(zip(alarm, scores.drift, strict=True))
    plant.trained().save(tmp_path / "model")
    episodes = pcamon_json("score", tmp_path / "model", plant.write(tmp_path / "rows.csv", rows))["episodes"]
    assert [(it["alarm"], it["first_row"], it["rows"]) for it in episodes] == [
        ("process", 53, 1440),
        ("drift", 1493, 158),
    ]


def test_a_second_lasting_change_joins_the_drift_and_either_may_return_alone():
    driver = drifted((200, FAULT | LEVEL), (200, LEVEL), (100, {}))
    assert [
        (e.alarm, e.event, [s.tag for s in e.suspects]) for e in driver.events[3:] if e.alarm != "sensor"
    ] == [
        (*RAISED, ["LI102"]),
        ("drift", "updated", ["LI102", "TI104"]),
        (*CLEARED, ["LI102"]),
        ("drift", "updated", ["LI102"]),
        ("drift", "cleared", ["LI102"]),
    ]


def test_an_unsteady_tag_is_handed_over_too():
    rows = plant.shift((700, {}))
    rows[50:350, -1] += np.resize([0.2, -0.2], 300)
    driver = Driver(**SOON)
    assert driver.feed(rows) == [RAISED, *HANDED_OVER, ("drift", "cleared")]
    assert driver.events[1].message.startswith("TI104 is unsteady, since ")


def test_a_dead_culprit_hides_no_later_fault_and_is_handed_over():
    dead, driver = {"TI104": NAN}, Driver(hand_over_after=(0.0, 200))
    spells = (50, {}), (20, FAULT), (30, dead), (10, dead | LEVEL), (300, dead), (100, {})
    assert story(driver, *spells) == [RAISED, UPDATED, *HANDED_OVER, ("drift", "cleared")]
    assert latest(driver, "drift").time.timestamp() > plant.times(1, 410)[0]
    assert "TI104" in [suspect.tag for suspect in latest(driver, "drift").suspects]


def test_a_drift_outlasts_a_stop_and_a_failure_but_not_its_model():
    driver = drifted()
    driver.unit.on_failure("a fault of ours", driver.now)
    assert story(driver, (200, FAULT)) == []
    assert Driver(plant.trained(seed=5), driver.unit.state).wait(1) == [
        ("model", "changed"),
        ("drift", "cleared"),
    ]


def test_only_a_drift_can_be_accepted():
    with pytest.raises(RefusedError, match="no active drift alarm"):
        Driver().unit.act(OperatorAction("accept", "drift", "shift A", None), Driver().now)


@settings(max_examples=20)
@given(cuts=st.sets(st.integers(1, 899), max_size=30), gaps=st.sampled_from([0, 0.02]))
def test_any_split_with_checkpoints_between_hands_over_alike(cuts, gaps):
    rows = plant.shift((50, {}), (60, FAULT), (240, FAULT | LEVEL), (200, LEVEL | {"FI101": 20.0}), (350, {}))
    rows[np.random.default_rng(0).random(rows.shape) < gaps] = NAN
    whole, split = Driver(**SOON), Driver(**SOON)
    assert {UPDATED, ("drift", "updated"), ("drift", "cleared")} <= set(whole.feed(rows))
    for piece in np.split(rows, sorted(cuts)):
        split.feed(piece)
        split.unit = Driver(state=decode_state(codec.encode(split.unit.state)), **SOON).unit
    assert told(split.events) == told(whole.events)


def test_drift_and_its_acceptance_outlast_a_kill_and_can_be_undone(daemon):
    live = daemon(units={"reactor": {"model": "reactor.model", "hand_over_after": "100m"}}).start()
    rows = plant.shift((50, {}), (650, FAULT), (100, {}))

    def restart_and_feed(first, end):
        live.stop(9)
        live.start().feed(rows[first:end], first)

    def accept(*options):
        pcamon(
            "alarms",
            "accept",
            "reactor",
            "--url",
            live.url,
            "--by",
            "shift A",
            "--reason",
            "new probe",
            *options,
        )
        return live.api.events()[-1]

    live.feed(rows[:100])
    restart_and_feed(100, 200)
    restart_and_feed(200, 400)
    assert live.story() == [RAISED, *HANDED_OVER]
    assert live.metric("pcamon_alarm_active", alarm="drift") == 1
    event = accept()
    assert (event.event, event.state, event.by, event.reason) == (
        "accepted",
        "normal",
        "shift A",
        "new probe",
    )
    restart_and_feed(400, 700)
    assert (accept("--undo").state, live.api.events()[-1].by) == ("unacknowledged", "shift A")
    restart_and_feed(700, 800)
    assert live.story()[3:] == [("drift", "accepted"), ("drift", "raised"), ("drift", "cleared")]


def test_never_keeps_the_process_alarm_standing(daemon):
    live = daemon(units={"reactor": {"model": "reactor.model", "hand_over_after": "never"}}).start()
    live.feed(plant.shift((50, {}), (1600, FAULT)))
    assert live.story() == [RAISED]


@pytest.mark.parametrize("jump", [30 * 86400.0, 7200.0])
def test_time_without_samples_does_not_count_towards_the_hand_over(jump):
    rows, times = plant.shift((50, {}), (1600, FAULT)), plant.times(1650)
    times[70:] += jump
    alarm = plant.trained().score(rows, times).alarm
    assert alarm[52:1485].all()
    assert not alarm[1495:].any()


def test_a_sender_slower_than_the_model_is_still_handed_over_after_a_day():
    scores = plant.trained("classic").score(plant.shift((50, {}), (400, FAULT)), 600.0 * np.arange(450))
    assert scores.alarm[50:].sum() == pytest.approx(144, abs=2)


def test_a_lasting_change_is_handed_over_though_the_unit_stops_every_shift():
    driver = Driver(running=Running.parse(["FI101 > 5"], 0), **SOON)
    shifts = [(40, FAULT), (20, {"FI101": -1e3})] * 4
    said = story(driver, (50, {}), *shifts)
    assert said == [RAISED, CLEARED] * 2 + [RAISED, *HANDED_OVER]
    drift = latest(driver, "drift")
    assert drift.onset == driver.events[0].onset
    assert [(it.tag, it.offset) for it in drift.suspects] == [("TI104", pytest.approx(3, abs=0.2))]


@pytest.mark.parametrize("method", METHODS)
def test_a_drifted_tag_that_swings_past_its_old_level_has_not_returned(method):
    driver = Driver(plant.trained(method), **SOON)
    said = story(driver, (50, {}), (200, FAULT), (200, {"TI104": -2.5}))
    assert said == [RAISED, *HANDED_OVER, RAISED, ("drift", "updated"), CLEARED]
    assert latest(driver, "drift").suspects[0].offset == pytest.approx(-2.5, abs=0.2)


def test_a_drifted_tag_may_return_alone_to_its_accepted_level():
    driver = drifted()
    driver.unit.act(OperatorAction("accept", "drift", "shift A", None), driver.now)
    said = story(driver, (200, {"TI104": 9.0} | LEVEL), (90, FAULT | LEVEL))
    assert said == [RAISED, *HANDED_OVER, ("drift", "updated")]
    assert [it.tag for it in latest(driver, "drift").suspects] == ["LI102"]


def test_a_hand_over_that_a_failure_kept_from_being_told_is_not_kept():
    driver, rows = Driver(**SOON), plant.shift((50, {}), (200, FAULT))
    driver.feed(rows[:100])
    driver.unit.state.engine.scorer.condition.drift = drifted().unit.state.engine.scorer.condition.drift
    driver.unit.on_failure("a fault of ours", driver.now)
    assert [it for it in driver.feed(rows[100:]) if it[0] != "scoring"] == HANDED_OVER


def test_a_small_drift_is_still_named_after_another_tag_turns_unsteady():
    small = {"TI104": 0.4}
    bursts = [(10, small | {"LI102": 3.0}), (40, small)] * 14
    driver = Driver(hand_over_after=(0.0, 400), stale_after=math.inf)
    assert story(driver, (50, {}), (500, small), *bursts).count(("drift", "updated")) == 1
    assert {it.tag for it in latest(driver, "drift").suspects} == {"TI104", "LI102"}


def test_a_tag_that_joined_an_alarm_and_returned_asks_for_attention_when_it_fails_again():
    spells = (50, {}), (100, FAULT), (5, FAULT | LEVEL), (200, FAULT), (30, FAULT | LEVEL)
    whole, split = Driver(), Driver()
    assert story(whole, *spells) == [RAISED, UPDATED, UPDATED]
    for piece in np.array_split(plant.shift(*spells), 55):
        split.feed(piece)
        split.restart()
    assert told(split.events) == told(whole.events)


def test_a_drift_that_ends_an_episode_is_dated_from_its_own_onset():
    driver = Driver(hand_over_after=(0.0, 500))
    story(driver, *[(10, FAULT), (90, {})] * 8, (600, LEVEL))
    rise, drift, _ = driver.events[-3:]
    assert (drift.alarm, drift.onset) == ("drift", rise.onset)
    assert [it.tag for it in drift.suspects] == ["LI102"]

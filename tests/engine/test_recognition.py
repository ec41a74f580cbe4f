from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.events import UNKNOWN, Resemblance
from monitor.demo.reactor import TAGS
from monitor.faults.recogniser import Recogniser
from testbed import plant
from testbed.driver import Driver
from testbed.known_faults import FLOW, HIGH, NOTES, SWINGING, recogniser, rows

STORY = np.vstack(
    [
        rows(HIGH, 60, 20, normal_rows=30),
        rows(SWINGING, 90, 21),
        rows(FLOW, 50, 22, normal_rows=80),
        plant.shift((60, {})),
    ]
)


def unit(**options):
    return Driver(faults=recogniser(HIGH, SWINGING), **options)


def names(driver):
    return [(event.event, event.fault) for event in driver.events if event.alarm == "process"]


def test_an_alarm_rises_unknown_is_named_is_revised_and_the_next_begins_afresh():
    driver = unit()
    driver.feed(STORY)
    assert names(driver) == [
        ("raised", UNKNOWN),
        ("updated", HIGH),
        ("updated", SWINGING),
        ("cleared", SWINGING),
        ("raised", UNKNOWN),
        ("cleared", UNKNOWN),
    ]
    raised, named, revised = driver.events[:3]
    assert (named.time - raised.time).total_seconds() == 19 * plant.PERIOD
    assert (named.fault_note, revised.fault_note) == (NOTES[HIGH], None)
    assert 0.82 <= named.fault_similarity <= 1
    assert named.summary().endswith(f"; resembles: {HIGH}")
    assert "resembles" not in raised.summary()


@settings(max_examples=15)
@given(st.sets(st.integers(1, len(STORY) - 1), max_size=30), st.booleans())
def test_any_split_into_blocks_and_any_restart_give_the_same_events(cuts, restart):
    times = plant.times(len(STORY)) + 3600 * (np.arange(len(STORY)) >= 103)
    whole, split = unit(), unit()
    whole.feed(STORY, times)
    for start, end in pairwise([0, *sorted(cuts), len(STORY)]):
        split.feed(STORY[start:end], times[start:end])
        if restart:
            split.restart()
    ours, theirs = (
        [(e.time, e.event, e.fault, e.fault_similarity) for e in it.events] for it in (whole, split)
    )
    assert ours == theirs
    assert {HIGH, SWINGING} < {event.fault for event in whole.events}


def test_a_name_does_not_ask_again_for_an_alarm_that_is_acknowledged():
    driver = unit()
    driver.feed(STORY[:40])
    driver.unit.act(OperatorAction("acknowledge", "process", "ann", None), driver.now)
    driver.feed(STORY[40:80])
    assert (driver.events[-1].fault, driver.events[-1].state) == (HIGH, "acknowledged")
    assert driver.events[-1].by == "ann"


def test_a_name_that_comes_while_an_operator_types_does_not_make_the_action_stale():
    driver = unit()
    for number, rows_now in enumerate((STORY[:40], STORY[40:80]), 1):
        driver.feed(rows_now)
        driver.events[-1].id = number
    assert names(driver) == [("raised", UNKNOWN), ("updated", HIGH)]
    driver.unit.act(OperatorAction("acknowledge", "process", "ann", None, event=1), driver.now)
    with pytest.raises(RefusedError, match="has changed"):
        driver.unit.act(OperatorAction("shelve", "process", "bob", None, 60, event=1), driver.now)


def test_nothing_is_judged_or_kept_while_the_unit_is_normal(monkeypatch):
    driver = unit()
    monkeypatch.delattr(Recogniser, "judge")
    assert driver.feed(plant.shift((300, {}))) == []
    assert driver.unit.state.engine.recognition is None


def test_a_unit_with_no_library_names_nothing():
    driver = Driver()
    driver.feed(STORY)
    assert {event.fault for event in driver.events} == {None}


@pytest.mark.parametrize(("spell", "most"), [(1, 1), (3, 2), (7, 3)])
def test_judgements_that_waver_do_not_chatter(monkeypatch, spell, most):
    judged = []

    def waver(*_):
        judged.append((HIGH, SWINGING)[len(judged) // spell % 2])
        return Resemblance(judged[-1], 0.9)

    monkeypatch.setattr(Recogniser, "judge", waver)
    driver = unit()
    driver.feed(rows(HIGH, 1000, 20, normal_rows=30))
    assert len(judged) > 90
    assert len(names(driver)) == 1 + most


def test_a_name_that_leaves_the_library_leaves_the_alarm():
    driver = unit()
    driver.feed(STORY[:70])
    driver.unit.recogniser = recogniser(FLOW)
    driver.feed(STORY[70:80])
    assert names(driver)[1:] == [("updated", HIGH), ("updated", UNKNOWN)]


def test_a_fault_on_top_of_a_drift_is_judged_about_the_new_levels():
    values = rows(HIGH, 40, 20, normal_rows=250)
    values[30:, TAGS.index("FI102")] += 12
    driver = unit(hand_over_after=(0.0, 100))
    driver.feed(values)
    assert "drift" in driver.unit.state.active_alarms
    assert names(driver)[-2:] == [("raised", UNKNOWN), ("updated", HIGH)]

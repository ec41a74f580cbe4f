from dataclasses import replace

import pytest

from monitor import codec
from monitor.alarms.board import Board
from monitor.alarms.events import Finding, Statistic
from monitor.engine.spec import UnitSpec
from monitor.engine.state import UnitState
from monitor.plant.incidents import Incidents
from monitor.storage.unit_state import decode_state
from testbed import plant

AREAS = {"feed": "north", "reactor": "north", "north.area": "north", "boiler": "south", "pump": None}


class Shift:
    """Times are in samples."""

    def __init__(self, **options):
        spec = UnitSpec.of(plant.trained().baseline)
        self.specs = {name: replace(spec, name=name, area=area) for name, area in AREAS.items()}
        self.states = {name: UnitState() for name in AREAS}
        self.incidents = Incidents(self.specs, self.states, **options)

    def board(self, unit):
        return Board(unit, "", self.states[unit].alarms, {})

    def note(self, event):
        self.incidents.assign([event])
        return event.incident

    def rise(self, unit, at, onset=None, ratio=2.0):
        statistics, onset = {"q": Statistic(ratio, 1)}, 60.0 * (at if onset is None else onset)
        return self.note(
            self.board(unit).apply(Finding("process", True, 60.0 * at, "", statistics, onset=onset))
        )

    def clear(self, unit, at):
        return self.note(self.board(unit).apply(Finding("process", False, 60.0 * at, "")))

    def restart(self):
        self.states = {name: decode_state(codec.encode(state)) for name, state in self.states.items()}
        self.incidents = Incidents(self.specs, self.states)

    def orders(self):
        return [[each.unit for each in incident.units] for incident in self.incidents.listed()]


def test_the_unit_that_began_first_leads_even_if_it_alarms_last():
    shift = Shift()
    assert shift.rise("reactor", 105, onset=103) == shift.rise("feed", 112, onset=100)
    (incident,) = shift.incidents.listed()
    assert incident.message == "first seen in feed, then in reactor"
    assert incident.onset.timestamp() == 6000


def test_of_two_that_begin_together_the_stronger_leads():
    shift = Shift()
    shift.rise("feed", 100, ratio=2), shift.rise("reactor", 100, ratio=9)
    assert shift.orders() == [["reactor", "feed"]]


@pytest.mark.parametrize(("onset", "orders"), [(130, [["feed", "reactor"]]), (131, [["feed"], ["reactor"]])])
def test_an_alarm_joins_within_twenty_samples_of_the_end(onset, orders):
    shift = Shift()
    assert shift.rise("feed", 100) == shift.clear("feed", 110)
    shift.restart()
    shift.rise("reactor", 140, onset)
    assert shift.orders() == orders


def test_other_areas_and_units_without_one_stay_apart():
    shift = Shift()
    assert shift.rise("feed", 100) != shift.rise("boiler", 100)
    assert shift.rise("pump", 100) is None
    assert shift.orders() == [["feed"], ["boiler"]]


def test_an_alarm_that_returns_keeps_its_first_onset():
    shift = Shift()
    shift.rise("feed", 100), shift.rise("reactor", 105), shift.clear("feed", 110), shift.rise("feed", 200)
    assert shift.orders() == [["feed", "reactor"]]


def test_a_unit_whose_samples_come_late_is_placed_by_their_time():
    shift = Shift()
    first = shift.rise("feed", 100)
    shift.clear("feed", 110)
    second = shift.rise("feed", 500)
    assert shift.rise("reactor", 20) not in (first, second)
    shift.clear("reactor", 30)
    assert shift.rise("reactor", 105) == first


def test_a_second_replay_is_a_second_incident():
    shift = Shift()
    first = shift.rise("feed", 100)
    shift.rise("reactor", 105), shift.clear("feed", 110), shift.clear("reactor", 115)
    assert shift.rise("feed", 100) == shift.rise("reactor", 105) == f"{first}.2"


def test_the_whole_area_is_named_only_until_a_unit_alarms():
    shift = Shift()
    shift.rise("north.area", 100)
    assert shift.incidents.listed()[0].message == "seen only in north as a whole"
    shift.rise("reactor", 120)
    assert shift.orders() == [["reactor"]]


def test_a_shelved_alarm_holds_no_incident_open():
    shift = Shift()
    shift.rise("feed", 100)
    shift.note(shift.board("feed").shelve("process", "ann", None, 60.0 * 110, 1e6))
    shift.rise("reactor", 300)
    assert [(it.state, len(it.units)) for it in shift.incidents.listed()] == [
        ("normal", 1),
        ("unacknowledged", 1),
    ]


def test_a_standing_alarm_gets_an_incident_when_its_unit_gets_an_area():
    shift = Shift()
    shift.rise("pump", 100)
    shift.specs["pump"] = replace(shift.specs["pump"], area="south")
    shift.restart()
    assert shift.rise("boiler", 400) == shift.states["pump"].alarms["process"].incident


def test_old_incidents_are_forgotten_once_they_are_acknowledged():
    shift = Shift(kept=3)
    waiting = shift.rise("reactor", 0)
    shift.clear("reactor", 10)
    for at in range(100, 1000, 100):
        shift.rise("feed", at), shift.clear("feed", at + 10)
    assert shift.orders() == [["reactor"], *[["feed"]] * 3]
    assert shift.incidents.unacknowledged(waiting) == ["reactor"]
    assert len(shift.states["feed"].incidents) == 3

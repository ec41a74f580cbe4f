import numpy as np

from monitor.daemon.units import Units
from monitor.engine.state import UnitState
from monitor.records import Arrivals
from monitor.times import Now
from testbed import plant
from testbed.driver import Driver


def test_a_fault_in_one_unit_raises_an_alarm_and_never_stops_the_others():
    units, now = Units(lambda unit, outcome: None), Now(plant.START, 0)
    spec = Driver().unit.spec
    units.adopt({"broken": spec, "sound": spec}, {"broken": UnitState(), "sound": UnitState()}, now)
    good = Arrivals(plant.times(5), np.arange(5.0), plant.shift((5, {})))
    units.score([("broken", good._replace(values=good.values[:, :3]), None), ("sound", good, None)], now)
    assert [(event.alarm, event.event) for event in units.take(0.0)[0]] == [("scoring", "raised")]
    assert [unit.gauges.counts.samples for unit in units.by_name.values()] == [0, 5]
    units.score([("broken", good._replace(times=plant.times(5, 5), seqs=good.seqs + 5), None)], now)
    assert [(event.alarm, event.event) for event in units.take(0.0)[0]] == [("scoring", "cleared")]


def test_a_removed_units_alarm_clears_at_the_priority_that_it_rose_with():
    driver = Driver(priority="urgent")
    driver.feed(plant.shift((50, {}), (30, plant.FAULT)))
    units = Units(lambda unit, outcome: None)
    units.adopt({}, {"reactor": driver.unit.state}, driver.now)
    assert [(event.event, event.priority) for event in units.take(0.0)[0]] == [("cleared", "urgent")]

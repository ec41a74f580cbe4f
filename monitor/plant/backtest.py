"""The backtests of many units, as one story with incidents."""

import heapq
import sys
from collections.abc import Mapping
from typing import NamedTuple

from monitor.alarms.events import Event
from monitor.engine.spec import UnitSpec
from monitor.engine.state import UnitState
from monitor.plant.incidents import Incident, Incidents


class PlantStory(NamedTuple):
    # In order of time, and numbered.
    events: list[Event]
    incidents: list[Incident]


def join_events(specs: Mapping[str, UnitSpec], by_unit: Mapping[str, list[Event]]) -> PlantStory:
    events = list(heapq.merge(*by_unit.values(), key=lambda event: event.time))
    states = {name: UnitState() for name in specs}
    incidents = Incidents(specs, states, kept=sys.maxsize)
    incidents.assign(events)
    for number, event in enumerate(events, 1):
        event.id = number
        states[event.unit].alarms[event.alarm] = event
    return PlantStory(events, incidents.listed())

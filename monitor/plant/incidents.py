"""Process alarms of one area that overlap, or follow closely, as one incident.

An incident is the sum of its units' parts in it. Each part is kept in its unit's state, so a store persists
it together with the event that changed it.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import count, islice
from typing import get_args

import msgspec

from monitor.alarms.events import Event, Priority, State, Suspect
from monitor.engine.spec import NOMINAL_PERIOD, UnitSpec
from monitor.engine.state import IncidentPart, UnitState
from monitor.records import name_some
from monitor.times import to_datetime

# An alarm joins an incident that ended no more than this many samples before its onset.
JOIN_WITHIN = 20
# Of each area. Older ones are left to the journal, whose events name them.
INCIDENTS_KEPT = 50
UNACKNOWLEDGED = ("unacknowledged", "returned-unacknowledged")
_STATES: dict[tuple[bool, bool], State] = {
    (True, True): "unacknowledged",
    (True, False): "acknowledged",
    (False, True): "returned-unacknowledged",
    (False, False): "normal",
}


class IncidentUnit(msgspec.Struct):
    unit: str
    onset: datetime
    suspects: list[Suspect]
    # When its alarm first rose.
    since: datetime
    active: bool


class Incident(msgspec.Struct):
    id: str
    area: str
    onset: datetime
    # In order of onset. The monitor of the whole area is listed only where no unit has an alarm of its own.
    units: list[IncidentUnit]
    message: str
    state: State
    active: bool
    priority: Priority
    # When its first alarm rose, and when its last cleared.
    since: datetime
    ended: datetime | None


def area_of(incident: str) -> str:
    return incident.rpartition("-")[0]


class Incidents:
    """It keeps the units' states up to date in place. `kept` is the number of incidents for each area."""

    def __init__(
        self, specs: Mapping[str, UnitSpec], states: Mapping[str, UnitState], kept: int = INCIDENTS_KEPT
    ) -> None:
        self._specs, self._states, self._kept = specs, states, kept
        self._windows: dict[str, float] = defaultdict(float)
        # By area, then incident, then unit. The newest incident is last.
        self._parts: dict[str, dict[str, dict[str, IncidentPart]]] = defaultdict(dict)
        found = []
        for name, spec in specs.items():
            state = states[name]
            state.incidents = [part for part in state.incidents if area_of(part.incident) == spec.area]
            found += [(part, name) for part in state.incidents]
            if spec.area:
                window = spec.join_within or JOIN_WITHIN * (spec.sampling_period or NOMINAL_PERIOD)
                self._windows[spec.area] = max(self._windows[spec.area], window)
        for part, name in sorted(found, key=lambda each: each[0].number):
            self._parts[area_of(part.incident)].setdefault(part.incident, {})[name] = part
        # An alarm may be older than its unit's area, or have outlasted damage to the state.
        self.assign(alarm for name in specs if (alarm := states[name].alarms.get("process")))

    @property
    def areas(self) -> list[str]:
        return list(self._windows)

    def assign(self, events: Iterable[Event]) -> None:
        """Give each process event its area and incident. Only each unit's own events need be in order."""
        by_unit = defaultdict(list)
        for event in events:
            if event.alarm == "process" and event.unit in self._specs:
                by_unit[event.unit].append(event)
        for event in heapq.merge(*by_unit.values(), key=lambda event: event.time):
            event.area = self._specs[event.unit].area
            event.incident = self._follow(event, event.area) if event.area else None
            parts = self._parts[event.area].get(event.incident or "") if event.area else None
            event.first_seen_in = self._by_onset(parts)[0][0] if parts else None

    def listed(self, normal_too: bool = True) -> list[Incident]:
        """Oldest first."""
        incidents = [
            self._describe(name, parts)
            for known in self._parts.values()
            for name, parts in known.items()
            if normal_too or not self._is_normal(name, parts)
        ]
        return sorted(incidents, key=lambda incident: incident.since)

    def unacknowledged(self, incident: str) -> list[str]:
        """The units whose alarms wait for an operator. Raises KeyError for no such incident."""
        alarms = (
            self._states[name].alarms.get("process")
            for name in self._parts.get(area_of(incident), {})[incident]
        )
        return [it.unit for it in alarms if it and it.incident == incident and it.state in UNACKNOWLEDGED]

    def _follow(self, event: Event, area: str) -> str | None:
        """A shelved alarm asks for no attention, so it neither opens an incident nor holds one open."""
        state = self._states[event.unit]
        part = state.incidents[-1] if state.incidents else None
        standing = event.active and event.state != "shelved"
        if part and part.cleared is None:
            if not standing:
                # An operator acts by the wall's clock, and samples may go by another.
                last_sample = state.engine and state.engine.scorer.clock
                part.cleared = min(event.time.timestamp(), last_sample or math.inf)
            return part.incident
        if standing:
            return self._join(event, area).incident
        return part.incident if part and event.since and event.event != "updated" else None

    def _join(self, event: Event, area: str) -> IncidentPart:
        raised = (event.since or event.time).timestamp()
        onset = event.onset.timestamp() if event.onset else raised
        known, own = self._parts[area], self._states[event.unit].incidents
        near = (
            name
            for name in islice(reversed(known), INCIDENTS_KEPT)
            if self._is_near(known[name], event, onset, raised)
        )
        name = next(near, None) or _new_id(area, raised, known)
        if part := known.get(name, {}).get(event.unit):
            part.cleared = None
            own.remove(part)
        else:
            latest = known.get(name) or next(reversed(known.values()), {})
            number = max((it.number for it in latest.values()), default=0) + (name not in known)
            ratio = max((statistic.ratio for statistic in event.statistics.values()), default=0.0)
            part = IncidentPart(name, number, onset, raised, ratio, event.suspects)
            known.setdefault(name, {})[event.unit] = part
        own.append(part)
        self._forget_old(known)
        return part

    def _is_near(self, parts: dict[str, IncidentPart], event: Event, onset: float, raised: float) -> bool:
        own = parts.get(event.unit)
        if own and event.event == "raised" and raised <= (own.cleared or own.raised):
            # The unit's clock has gone back, as in a second replay.
            return False
        window = self._windows[event.area or ""]
        start = min(part.onset for part in parts.values())
        end = max(math.inf if part.cleared is None else part.cleared for part in parts.values())
        return start - window <= raised and onset <= end + window

    def _is_normal(self, name: str, parts: dict[str, IncidentPart]) -> bool:
        return all(part.cleared is not None for part in parts.values()) and not self.unacknowledged(name)

    def _forget_old(self, known: dict[str, dict[str, IncidentPart]]) -> None:
        for name in list(known)[: -self._kept] if len(known) > self._kept else ():
            if self._is_normal(name, known[name]):
                for unit, part in known.pop(name).items():
                    self._states[unit].incidents.remove(part)

    def _by_onset(self, parts: dict[str, IncidentPart]) -> list[tuple[str, IncidentPart]]:
        own = {unit: part for unit, part in parts.items() if not self._specs[unit].whole_area}
        # Of two that began on one sample, the stronger is nearer the source.
        return sorted((own or parts).items(), key=lambda it: (it[1].onset, it[1].raised, -it[1].ratio))

    def _describe(self, name: str, parts: dict[str, IncidentPart]) -> Incident:
        order = self._by_onset(parts)
        units = [
            IncidentUnit(unit, to_datetime(it.onset), it.suspects, to_datetime(it.raised), it.cleared is None)
            for unit, it in order
        ]
        message = f"first seen in {units[0].unit}"
        if self._specs[units[0].unit].whole_area:
            message = f"seen only in {area_of(name)} as a whole"
        elif len(units) > 1:
            message += f", then in {name_some([each.unit for each in units[1:]])}"
        ends = [part.cleared for part in parts.values() if part.cleared is not None]
        active = len(ends) < len(parts)
        return Incident(
            id=name,
            area=area_of(name),
            onset=units[0].onset,
            units=units,
            message=message,
            state=_STATES[active, bool(self.unacknowledged(name))],
            active=active,
            priority=max((self._specs[unit].priority for unit, _ in order), key=get_args(Priority).index),
            since=to_datetime(min(part.raised for part in parts.values())),
            ended=None if active else to_datetime(max(ends)),
        )


def _new_id(area: str, raised: float, taken: Mapping[str, object]) -> str:
    """From the data alone, so that a backtest, a daemon and its successor all give the same."""
    plain = f"{area}-{to_datetime(raised):%Y%m%dT%H%M%SZ}"
    return next(name for n in count(1) if (name := plain if n == 1 else f"{plain}.{n}") not in taken)

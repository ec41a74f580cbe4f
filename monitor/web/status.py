"""The status page, and what it polls. Units are ranked and cut short here, so the answer stays small."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, get_args

import msgspec
from flask import Blueprint, Response, current_app, request

from monitor.alarms.events import Event, Priority
from monitor.alarms.load import AlarmLoad
from monitor.engine.spec import NOMINAL_PERIOD
from monitor.engine.watchers import WATCHERS
from monitor.plant.incidents import UNACKNOWLEDGED, Incident
from monitor.service import Service
from monitor.times import Now
from monitor.web.api import json_response
from monitor.web.unit_metrics import SKIPPED
from monitor.web.views import CONDITIONS, Figures, HealthSnapshot, Snapshot, condition_of

_PRIORITIES = get_args(Priority)
# The page has one condition more than the metrics: a unit that has no alarm to say that its data is old.
_STALE_AT = CONDITIONS.index("unwatched")
_CONDITIONS = (*CONDITIONS[:_STALE_AT], "stale", *CONDITIONS[_STALE_AT:])


class _Query(msgspec.Struct):
    # Part of a unit's name.
    find: str = ""
    # The unit to show in full; otherwise the worst.
    unit: str | None = None
    units: Annotated[int, msgspec.Meta(ge=1)] = 25
    alarms: Annotated[int, msgspec.Meta(ge=1)] = 5
    incidents: Annotated[int, msgspec.Meta(ge=1)] = 3


class _Seen(NamedTuple):
    """A unit as the page shows it."""

    snapshot: Snapshot
    # Whether its last sample no longer speaks for the present.
    stale: bool
    condition: str

    @classmethod
    def of(cls, snapshot: Snapshot, now: Now, blind: bool) -> "_Seen":
        last = snapshot.last_time
        silent = blind or any(alarm.alarm == "no_data" and alarm.active for alarm in snapshot.alarms)
        stale = last is not None and (silent or abs(now.wall - last) > snapshot.spec.current_for)
        aged = "stale" if blind or snapshot.news_expected else "waiting"
        conditions = [snapshot.condition, aged] if stale else [snapshot.condition]
        return cls(snapshot, stale, max(conditions, key=_CONDITIONS.index))

    @property
    def name(self) -> str:
        return self.snapshot.spec.name


def status_page(service: Service) -> Blueprint:
    page = Blueprint("status", __name__)

    @page.get("/")
    def index() -> Response:
        return current_app.send_static_file("index.html")

    @page.get("/api/status")
    def status() -> Response:
        query = msgspec.convert(request.args.to_dict(), _Query, strict=False)
        return json_response(_status(service, query))

    return page


def _status(service: Service, query: _Query) -> dict[str, Any]:
    now, health, incidents, snapshots = service.call(
        lambda now: (
            now,
            HealthSnapshot.of(service, now),
            service.incidents.listed(normal_too=False),
            [Snapshot.of(unit) for unit in service.units.values()],
        )
    )
    blind = not any(health.inputs.values())
    units = [_Seen.of(snapshot, now, blind) for snapshot in snapshots]
    find = query.find.strip().casefold()
    by_id = {it.id: it for it in incidents}
    found = sorted((it for it in units if find in it.name.casefold()), key=lambda it: _rank(it, find, by_id))
    alarms = sorted(
        ((a, it) for it in found for a in it.snapshot.alarms), key=lambda it: _alarm_rank(it[0], by_id)
    )
    incidents = [it for it in incidents if _mentions(it, find)]
    incidents.sort(key=lambda it: (it.state not in UNACKNOWLEDGED, not it.active, -it.since.timestamp()))
    waiting = [a for it in units for a in it.snapshot.alarms if a.state in UNACKNOWLEDGED]
    shown = next(iter(found if query.unit is None else [it for it in units if it.name == query.unit]), None)
    # What takes longer to work out is asked of the loop only for the units that are shown.
    rows, in_full = service.call(
        lambda now: (
            [_row(it) | {"load": _load(service, it.name, now)} for it in found[: query.units]],
            shown and _in_full(service, shown.name, now, blind),
        )
    )
    return {
        "now": now.wall,
        "needs_token": service.config.http.token is not None,
        "kinds": [watcher.kind for watcher in WATCHERS],
        "conditions": Counter(it.condition for it in units),
        "unacknowledged": len(waiting),
        "incidents_found": len(incidents),
        "incidents": [
            {"incident": it, "waiting": [alarm for alarm in waiting if alarm.incident == it.id]}
            for it in incidents[: query.incidents]
        ],
        "units_found": len(found),
        "units": rows,
        "alarms_found": Counter(a.state.removeprefix("returned-") for a, _ in alarms),
        "alarms": [_card(*pair) for pair in alarms[: query.alarms]],
        "unit": in_full,
        "service": {
            **health._asdict(),
            "blind": blind,
            "outputs": [output._asdict() for output in health.outputs],
        },
    }


def _mentions(incident: Incident, find: str) -> bool:
    return any(find in name.casefold() for name in [incident.area, *(it.unit for it in incident.units)])


def _rank(unit: _Seen, find: str, incidents: Mapping[str, Incident]) -> tuple[Any, ...]:
    """Not by the statistics, or the rows would never hold still."""
    worst_alarm = min((_alarm_rank(alarm, incidents) for alarm in unit.snapshot.alarms), default=())
    return unit.name.casefold() != find, -_CONDITIONS.index(unit.condition), worst_alarm, unit.name


def _alarm_rank(alarm: Event, incidents: Mapping[str, Incident]) -> tuple[Any, ...]:
    """The newest leads, but an incident's alarms go by onset, or its last unit gets the blame."""
    incident = incidents.get(alarm.incident or "")
    order = [it.unit for it in incident.units] if incident else []
    return (
        alarm.state == "shelved",
        alarm.state not in UNACKNOWLEDGED,
        not alarm.active,
        -_PRIORITIES.index(alarm.priority),
        -CONDITIONS.index(condition_of(alarm)),
        -(incident.since if incident else alarm.since or alarm.time).timestamp(),
        order.index(alarm.unit) if alarm.unit in order else len(order),
    )


def _row(unit: _Seen) -> dict[str, Any]:
    snapshot = unit.snapshot
    return {
        "name": unit.name,
        "condition": unit.condition,
        "last": snapshot.last_time,
        "stale": unit.stale,
        # It is against the trained levels, which say little once others are in force.
        "ratio": None if unit.stale or snapshot.new_levels else snapshot.ratio,
    }


def _load(service: Service, name: str, now: Now) -> dict[str, Any]:
    unit = service.units.get(name)
    return (unit.state.load if unit else AlarmLoad()).figures(now.wall)._asdict()


def _card(alarm: Event, unit: _Seen) -> dict[str, Any]:
    card = {"event": alarm, "condition": condition_of(alarm), "unit": _row(unit)}
    snapshot, latest = unit.snapshot, unit.snapshot.latest
    if alarm.alarm == "process" and alarm.active and latest and latest.statistics and not unit.stale:
        card["suspects_now"] = snapshot.suspects
    return card


def _in_full(service: Service, name: str, now: Now, blind: bool) -> dict[str, Any] | None:
    # A reload may have taken it away since it was ranked.
    if (unit := service.units.get(name)) is None:
        return None
    snapshot, figures, baseline = Snapshot.of(unit), Figures.of(unit, now), unit.spec.baseline
    counts = figures.counts
    return {
        **_row(_Seen.of(snapshot, now, blind)),
        "load": _load(service, name, now),
        "latest": snapshot.latest,
        "alarms": snapshot.alarms,
        "accepted": snapshot.accepted,
        "new_levels": snapshot.new_levels,
        "stopped": snapshot.stopped,
        "faulty_tags": snapshot.faulty_tags,
        "period": float(unit.spec.sampling_period or NOMINAL_PERIOD),
        "tags": unit.spec.tags,
        "tag_units": baseline.units,
        "model": {
            "id": unit.spec.model_id,
            "method": baseline.settings.method,
            "trained": baseline.summary.trained_at,
        },
        "exceedance_rate": figures.exceedance_rate,
        "drift": figures.drift,
        "samples": counts.samples,
        "lost": {"missed": counts.missed, **{reason: counts.skipped[reason] for reason in SKIPPED}},
        "restarts": counts.restarts,
    }

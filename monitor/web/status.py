"""The status page, and what it polls. Units are ranked and cut short here, so the answer stays small."""

from collections import Counter
from typing import Annotated, Any, get_args

import msgspec
from flask import Blueprint, Response, current_app, request

from monitor.alarms.events import Event, Priority
from monitor.records import Array
from monitor.service import Service
from monitor.times import Now
from monitor.web.api import json_response
from monitor.web.unit_metrics import SKIPPED
from monitor.web.views import CONDITIONS, Figures, HealthSnapshot, Snapshot, condition_of

_PRIORITIES = get_args(Priority)


class _Query(msgspec.Struct):
    # Part of a unit's name.
    find: str = ""
    # The unit to show in full; otherwise the worst.
    unit: str | None = None
    units: Annotated[int, msgspec.Meta(ge=1)] = 25
    alarms: Annotated[int, msgspec.Meta(ge=1)] = 5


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
    now, health, snapshots = service.call(
        lambda now: (
            now,
            HealthSnapshot.of(service, now),
            [Snapshot.of(unit) for unit in service.units.values()],
        )
    )
    found = sorted(
        (it for it in snapshots if query.find.strip().casefold() in it.spec.name.casefold()), key=_rank
    )
    alarms = sorted(((a, it) for it in found for a in it.alarms), key=lambda pair: _alarm_rank(pair[0]))
    shown = next((it for it in snapshots if it.spec.name == query.unit), found[0] if found else None)
    return {
        "now": now.wall,
        "needs_token": service.config.http.token is not None,
        "conditions": Counter(snapshot.condition for snapshot in snapshots),
        "units_found": len(found),
        "units": [_row(snapshot) for snapshot in found[: query.units]],
        "alarms_found": len(alarms),
        "alarms": [_card(*pair) for pair in alarms[: query.alarms]],
        "unit": shown and service.call(lambda now: _in_full(service, shown.spec.name, now)),
        "service": {**health._asdict(), "outputs": [output._asdict() for output in health.outputs]},
    }


def _rank(snapshot: Snapshot) -> tuple[Any, ...]:
    """Not by the statistics, or the rows would never hold still."""
    worst_alarm = min(map(_alarm_rank, snapshot.alarms), default=())
    return -CONDITIONS.index(snapshot.condition), worst_alarm, snapshot.spec.name


def _alarm_rank(alarm: Event) -> tuple[Any, ...]:
    return (
        alarm.state == "shelved",
        not alarm.active,
        alarm.state == "acknowledged",
        -_PRIORITIES.index(alarm.priority),
        -CONDITIONS.index(condition_of(alarm)),
        -(alarm.since or alarm.time).timestamp(),
    )


def _row(snapshot: Snapshot) -> dict[str, Any]:
    return {"name": snapshot.spec.name, "condition": snapshot.condition, "ratio": snapshot.ratio}


def _card(alarm: Event, snapshot: Snapshot) -> dict[str, Any]:
    suspects = snapshot.suspects if alarm.alarm == "process" and alarm.active else alarm.suspects
    return {"event": alarm, "condition": condition_of(alarm), "suspects": suspects}


def _in_full(service: Service, name: str, now: Now) -> dict[str, Any] | None:
    # A reload may have taken it away since it was ranked.
    if (unit := service.units.get(name)) is None:
        return None
    snapshot, figures, baseline = Snapshot.of(unit), Figures.of(unit, now), unit.spec.baseline
    counts = figures.counts
    return {
        **_row(snapshot),
        "latest": snapshot.latest,
        "stopped": snapshot.stopped,
        "faulty_tags": snapshot.faulty_tags,
        "trend": _series(baseline.detector.statistics, unit.gauges.trend(now.wall)),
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


def _series(statistics: tuple[str, ...], trend: Array) -> dict[str, Any]:
    times, *ratios = trend.T.tolist()
    return {"times": times, "ratios": dict(zip(statistics, ratios, strict=True))}

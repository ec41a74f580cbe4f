"""Incidents over HTTP and as metrics."""

from typing import Annotated

import msgspec
from flask import Blueprint, Response, abort, request

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.events import Verdict
from monitor.plant.incidents import Incident, area_of
from monitor.service import Service
from monitor.web.api import check_name, json_response
from monitor.web.exposition import Exposition, label

FAMILIES = {
    "incidents_active": "The area's incidents in which an alarm still stands.",
    "incident_info": "1 for an incident that is not normal, with its state and its first unit.",
    "incident_unit_order": "A unit's place in an incident that is not normal, by onset; 1 is the first.",
}


class _Acknowledgement(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    by: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    reason: Annotated[str, msgspec.Meta(max_length=2000)] | None = None
    verdict: Verdict | None = None

    def __post_init__(self) -> None:
        check_name(self.by)


def incident_api(service: Service) -> Blueprint:
    api = Blueprint("incidents", __name__, url_prefix="/api")

    @api.get("/incidents")
    def incidents() -> Response:
        return json_response(service.call(lambda _: service.incidents.listed()))

    @api.post("/incidents/ack")
    def acknowledge() -> Response:
        asked = msgspec.json.decode(request.get_data(), type=_Acknowledgement)
        action = OperatorAction(
            "acknowledge", "process", asked.by.strip(), asked.reason, incident=asked.id, verdict=asked.verdict
        )
        # Any unit of the area leads to the worker that has them all.
        units = (name for name, unit in service.config.units.items() if unit.area == area_of(asked.id))
        try:
            return json_response(service.act(next(units, ""), action))
        except KeyError:
            abort(404, f"there is no incident {asked.id!r}")
        except RefusedError as error:
            abort(409, str(error))

    return api


def add_incidents(page: Exposition, areas: list[str], incidents: list[Incident]) -> None:
    active = dict.fromkeys(areas, 0)
    for incident in incidents:
        active[incident.area] += incident.active
        own = f"{label('area', incident.area)},{label('incident', incident.id)}"
        first = label("first_seen_in", incident.units[0].unit)
        page.add("incident_info", f"{own},{first},{label('state', incident.state)}", 1)
        for place, each in enumerate(incident.units, 1):
            page.add("incident_unit_order", f"{own},{label('unit', each.unit)}", place)
    for area, count in active.items():
        page.add("incidents_active", label("area", area), count)

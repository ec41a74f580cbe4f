"""Alarms and events over HTTP, and what operators do with them."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from flask import Blueprint, Response, abort, request

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.errors import InputError
from monitor.service import Service
from monitor.storage.store import UnavailableError
from monitor.times import parse_duration

MAX_EVENTS = 10_000
LONGEST_SHELF = 30 * 86400

T = TypeVar("T")


class _Action(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    unit: str
    alarm: str = "process"
    by: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    reason: Annotated[str, msgspec.Meta(max_length=2000)] | None = None


class _Shelf(_Action):
    duration: str | float = msgspec.field(name="for")


class _Acceptance(_Action, kw_only=True):
    alarm: Literal["drift"] = "drift"
    undo: bool = False


class _EventQuery(msgspec.Struct):
    after: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_EVENTS)] = MAX_EVENTS
    newest: bool = False


def json_response(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def alarm_api(service: Service) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")

    def act(asked: _Action, action: OperatorAction) -> Response:
        try:
            return json_response(service.act(asked.unit, action))
        except KeyError:
            abort(404, f"there is no alarm {asked.alarm!r} of a unit {asked.unit!r}")
        except RefusedError as error:
            abort(409, str(error))

    @api.get("/alarms")
    def alarms() -> Response:
        return json_response(
            service.call(lambda _: [a for unit in service.units.values() for a in unit.alarms()])
        )

    @api.get("/events")
    def events() -> Response:
        query = msgspec.convert(request.args.to_dict(), _EventQuery, strict=False)
        bodies = service.store.events(query.after, query.limit, request.args.get("unit"), query.newest)
        return json_response([msgspec.Raw(body) for body in bodies])

    @api.post("/alarms/ack")
    def acknowledge() -> Response:
        asked = _body(_Action)
        return act(asked, OperatorAction("acknowledge", asked.alarm, asked.by, asked.reason))

    @api.post("/alarms/shelve")
    def shelve() -> Response:
        asked = _body(_Shelf)
        seconds = parse_duration(asked.duration)
        if not 0 < seconds <= LONGEST_SHELF:
            abort(400, "a shelf lasts longer than 0s and at most 30d")
        return act(asked, OperatorAction("shelve", asked.alarm, asked.by, asked.reason, seconds))

    @api.post("/alarms/unshelve")
    def unshelve() -> Response:
        asked = _body(_Action)
        return act(asked, OperatorAction("unshelve", asked.alarm, asked.by, asked.reason))

    @api.post("/alarms/accept")
    def accept() -> Response:
        asked = _body(_Acceptance)
        return act(
            asked, OperatorAction("unaccept" if asked.undo else "accept", asked.alarm, asked.by, asked.reason)
        )

    @api.app_errorhandler(InputError)
    @api.app_errorhandler(msgspec.DecodeError)
    @api.app_errorhandler(UnicodeDecodeError)
    def bad_request(error: Exception) -> Response:
        return json_response({"error": str(error)}, 400)

    @api.app_errorhandler(UnavailableError)
    def unavailable(error: Exception) -> Response:
        return json_response({"error": str(error)}, 503)

    return api


def _body(kind: type[T]) -> T:
    return msgspec.json.decode(request.get_data(), type=kind)

"""Alarms and events over HTTP, and what operators do with them."""

import heapq
import math
import re
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from flask import Blueprint, Response, abort, request
from msgspec.structs import replace
from werkzeug.exceptions import HTTPException

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.events import Event, Verdict
from monitor.errors import InputError
from monitor.faults.library import checked_name, checked_note
from monitor.service import Service
from monitor.storage import runs
from monitor.storage.store import EventFilter, UnavailableError
from monitor.times import Now, parse_duration, read_time

MAX_EVENTS = 10_000
LONGEST_SHELF = 30 * 86400

T = TypeVar("T")


def check_name(by: str) -> None:
    if not any(letter.isprintable() and not letter.isspace() for letter in by):
        raise ValueError("`by` is blank; say who acts")


class _Target(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    unit: str
    alarm: str = "process"
    # The id of the event that the action is meant for.
    event: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] | None = None


class _Action(_Target, kw_only=True):
    by: Annotated[str, msgspec.Meta(max_length=200)]
    reason: Annotated[str, msgspec.Meta(max_length=2000)] | None = None

    def __post_init__(self) -> None:
        check_name(self.by)

    def action(self, verb: Any, **details: Any) -> OperatorAction:
        return OperatorAction(verb, self.alarm, self.by.strip(), self.reason, event=self.event, **details)


class _Acknowledgement(_Action, kw_only=True):
    unit: str = ""
    verdict: Verdict | None = None
    # In place of `unit`, `alarm` and `event`.
    alarms: list[_Target] | None = None
    fault: str | None = None
    fault_note: str | None = None

    def findings(self) -> dict[str, Any]:
        """An alarm that is named as a fault was real."""
        if self.fault is None:
            if self.fault_note is not None:
                raise InputError("a note goes with a fault's name")
            return {"verdict": self.verdict}
        if self.verdict == "false" or self.alarms is not None:
            raise InputError("a fault's name goes with one alarm, and not with the verdict `false`")
        note = checked_note(self.fault_note or "")
        return {"verdict": "real", "fault": checked_name(self.fault), "fault_note": note}


class _Shelf(_Action):
    duration: str | float = msgspec.field(name="for")


class _Acceptance(_Action, kw_only=True):
    alarm: Literal["drift"] = "drift"
    undo: bool = False


class _EventQuery(msgspec.Struct):
    after: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=MAX_EVENTS)] = MAX_EVENTS
    newest: bool = False
    # Whether to put the daemon's own starts and stops among them.
    daemon: bool = False


def json_response(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def asked_span() -> tuple[float, float]:
    """The request's `from` and `to`, each without bound where it is not given."""

    def read(name: str, default: float) -> float:
        if not (text := request.args.get(name, "").strip()):
            return default
        # In a query, the + of a zone that was not escaped has become a space.
        return read_time(re.sub(r"(:\d\d:\d\d[.\d]*) (\d\d:\d\d)$", r"\1+\2", text))

    start, end = read("from", -math.inf), read("to", math.inf)
    if start > end:
        raise InputError("`from` is later than `to`")
    return start, end


def alarm_api(service: Service) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")

    def apply(asked: _Target, action: OperatorAction) -> Event:
        try:
            return service.act(asked.unit, action)
        except KeyError:
            abort(404, f"there is no alarm {asked.alarm!r} of a unit {asked.unit!r}")
        except RefusedError as error:
            abort(409, str(error))

    def act(asked: _Action, action: OperatorAction) -> Response:
        return json_response(apply(asked, action))

    @api.get("/alarms")
    def alarms() -> Response:
        return json_response(
            service.call(lambda _: [a for unit in service.units.values() for a in unit.alarms()])
        )

    @api.get("/events")
    def events() -> Response:
        query = msgspec.convert(request.args.to_dict(), _EventQuery, strict=False)
        only = EventFilter(*asked_span(), tuple(filter(None, request.args.getlist("kind"))))
        bodies = service.store.events(query.after, query.limit, request.args.get("unit"), query.newest, only)
        if not (query.daemon or runs.KIND in only.kinds):
            return json_response([msgspec.Raw(body) for body in bodies])
        own = filter(only._replace(kinds=()).passes, runs.run_events(service.store.runs()))
        found = (msgspec.json.decode(body, type=Event) for body in bodies)
        merged = list(heapq.merge(own, found, key=lambda event: event.time))
        return json_response(merged[-query.limit :] if query.newest else merged[: query.limit])

    @api.get("/load")
    def load() -> Response:
        def gather(now: Now) -> dict[str, Any]:
            return {name: it.state.load.figures(now.wall)._asdict() for name, it in service.units.items()}

        return json_response(service.call(gather))

    @api.post("/alarms/ack")
    def acknowledge() -> Response:
        asked = _body(_Acknowledgement)
        action = asked.action("acknowledge", **asked.findings())
        if bool(asked.unit) == (asked.alarms is not None):
            abort(400, "give either `unit`, or a list of `alarms`")
        if asked.alarms is None:
            return act(asked, action)
        done, refused = [], []
        for it in asked.alarms:
            try:
                done.append(apply(it, replace(action, alarm=it.alarm, event=it.event)))
            except (HTTPException, UnavailableError) as error:
                why = error.description if isinstance(error, HTTPException) else str(error)
                refused.append({"unit": it.unit, "alarm": it.alarm, "error": why})
        return json_response({"acknowledged": done, "refused": refused})

    @api.post("/alarms/shelve")
    def shelve() -> Response:
        asked = _body(_Shelf)
        seconds = parse_duration(asked.duration)
        if not 0 < seconds <= LONGEST_SHELF:
            abort(400, "a shelf lasts longer than 0s and at most 30d")
        return act(asked, asked.action("shelve", seconds=seconds))

    @api.post("/alarms/unshelve")
    def unshelve() -> Response:
        asked = _body(_Action)
        return act(asked, asked.action("unshelve"))

    @api.post("/alarms/accept")
    def accept() -> Response:
        asked = _body(_Acceptance)
        return act(asked, asked.action("unaccept" if asked.undo else "accept"))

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

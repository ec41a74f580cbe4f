"""A daemon's HTTP API."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

import msgspec
import urllib3

from monitor.alarms.events import Event, Verdict
from monitor.errors import InputError, PcamonError
from monitor.plant.incidents import Incident
from monitor.times import read_time

T = TypeVar("T")
Time = float | str | datetime | None
# So that a request stays within the size and the time that it may take.
_ACKNOWLEDGED_AT_ONCE = 100


class UnreachableError(PcamonError):
    """The daemon did not answer."""


class _Refusal(msgspec.Struct):
    error: str


class Refused(msgspec.Struct):
    unit: str
    alarm: str
    error: str


class Acknowledgements(msgspec.Struct):
    acknowledged: list[Event] = []
    refused: list[Refused] = []


class Api:
    def __init__(self, url: str = "http://127.0.0.1:9464", token: str | None = None) -> None:
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("the token must be one line of ASCII text")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = urllib3.PoolManager(headers=headers, retries=False, timeout=15)

    def alarms(self) -> list[Event]:
        """The latest event of each alarm that is not normal."""
        return self._ask("GET", "alarms", list[Event])

    def events(
        self,
        after: int = 0,
        limit: int = 1000,
        unit: str | None = None,
        newest: bool = False,
        *,
        start: Time = None,
        end: Time = None,
        kinds: Iterable[str] = (),
        daemon: bool = False,
    ) -> list[Event]:
        """Oldest first: the first `limit` after that id, or the newest.

        `daemon` adds the daemon's own starts and stops, which have the id 0.
        """
        query = {"after": after, "limit": limit, "newest": int(newest), **({"unit": unit} if unit else {})}
        fields = [*query.items(), *_span(start, end), *(("kind", kind) for kind in kinds)]
        return self._ask("GET", "events", list[Event], fields=fields + [("daemon", 1)] * daemon)

    def trend(
        self, unit: str, tags: Iterable[str] = (), start: Time = None, end: Time = None
    ) -> dict[str, Any]:
        """A unit's statistics, and these tags' values and expected values, from its history."""
        fields = [("unit", unit), *_span(start, end), *(("tag", tag) for tag in tags)]
        return self._ask("GET", "trend", dict[str, Any], fields=fields)

    def incidents(self) -> list[Incident]:
        """The latest of each area, oldest first."""
        return self._ask("GET", "incidents", list[Incident])

    def acknowledge_incident(
        self, incident: str, by: str, reason: str | None = None, *, verdict: Verdict | None = None
    ) -> Event:
        """Acknowledge all its alarms. Gives the event of the last."""
        body = {"id": incident, "by": by, "reason": reason, "verdict": verdict}
        return self._ask("POST", "incidents/ack", Event, json=body)

    def last_id(self) -> int:
        return next((event.id for event in self.events(limit=1, newest=True)), 0)

    def acknowledge(
        self,
        unit: str,
        alarm: str,
        by: str,
        reason: str | None = None,
        *,
        verdict: Verdict | None = None,
        event: int | None = None,
        fault: str | None = None,
        fault_note: str | None = None,
    ) -> Event:
        """With `event`, any action is refused unless that is the id of the alarm's latest event."""
        found = {"verdict": verdict, "fault": fault, "fault_note": fault_note}
        return self._act("ack", unit=unit, alarm=alarm, by=by, reason=reason, event=event, **found)

    def learn_fault(self, unit: str, fault: str, start: Time, end: Time, note: str | None = None) -> str:
        """Keep a span of the unit's history in its library of faults. Gives what was done, in words."""
        body = {"unit": unit, "fault": fault, "fault_note": note, **dict(_span(start, end))}
        return self._ask("POST", "faults", dict[str, str], json=body)["message"]

    def acknowledge_many(
        self, alarms: Iterable[Event], by: str, reason: str | None = None, *, verdict: Verdict | None = None
    ) -> Acknowledgements:
        """Takes events from `alarms()`. One whose alarm has changed since is refused, and the rest go on."""
        targets, result = (
            [{"unit": it.unit, "alarm": it.alarm, "event": it.id} for it in alarms],
            Acknowledgements(),
        )
        for first in range(0, len(targets), _ACKNOWLEDGED_AT_ONCE):
            some = targets[first : first + _ACKNOWLEDGED_AT_ONCE]
            body = {"alarms": some, "by": by, "reason": reason, "verdict": verdict}
            answer = self._ask("POST", "alarms/ack", Acknowledgements, json=body)
            result.acknowledged += answer.acknowledged
            result.refused += answer.refused
        return result

    def shelve(
        self,
        unit: str,
        alarm: str,
        by: str,
        duration: str | float,
        reason: str | None = None,
        *,
        event: int | None = None,
    ) -> Event:
        return self._act(
            "shelve", unit=unit, alarm=alarm, by=by, reason=reason, event=event, **{"for": duration}
        )

    def unshelve(
        self, unit: str, alarm: str, by: str, reason: str | None = None, *, event: int | None = None
    ) -> Event:
        return self._act("unshelve", unit=unit, alarm=alarm, by=by, reason=reason, event=event)

    def accept(self, unit: str, by: str, reason: str | None = None, undo: bool = False) -> Event:
        """Take the levels of the unit's drift alarm as normal, or take that back."""
        return self._act("accept", unit=unit, by=by, reason=reason, undo=undo)

    def _act(self, action: str, **body: Any) -> Event:
        # An older daemon refuses a key that it does not know.
        given = {key: value for key, value in body.items() if value is not None}
        return self._ask("POST", f"alarms/{action}", Event, json=given)

    def _ask(self, method: str, path: str, kind: type[T], **request: Any) -> T:
        try:
            response = self._http.request(method, f"{self.url}/api/{path}", **request)
        except urllib3.exceptions.HTTPError as error:
            raise UnreachableError(f"no daemon answers at {self.url}: {error.__cause__ or error}") from error
        try:
            if response.status == 200:
                return msgspec.json.decode(response.data, type=kind)
            problem = msgspec.json.decode(response.data, type=_Refusal).error
        except msgspec.DecodeError:
            raise UnreachableError(f"{self.url} answers {response.status}, and not as pcamon does") from None
        raise (InputError if response.status < 500 else UnreachableError)(problem)


def _span(start: Time, end: Time) -> list[tuple[str, float]]:
    return [(name, read_time(time)) for name, time in (("from", start), ("to", end)) if time is not None]

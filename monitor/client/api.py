"""A daemon's HTTP API."""

from typing import Any, TypeVar

import msgspec
import urllib3

from monitor.alarms.events import Event
from monitor.errors import InputError, PcamonError
from monitor.plant.incidents import Incident

T = TypeVar("T")


class UnreachableError(PcamonError):
    """The daemon did not answer."""


class _Refusal(msgspec.Struct):
    error: str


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
        self, after: int = 0, limit: int = 1000, unit: str | None = None, newest: bool = False
    ) -> list[Event]:
        """Oldest first: the first `limit` after that id, or the newest."""
        query = {"after": after, "limit": limit, "newest": int(newest), **({"unit": unit} if unit else {})}
        return self._ask("GET", "events", list[Event], fields=query)

    def incidents(self) -> list[Incident]:
        """The latest of each area, oldest first."""
        return self._ask("GET", "incidents", list[Incident])

    def acknowledge_incident(self, incident: str, by: str, reason: str | None = None) -> Event:
        """Acknowledge all its alarms. Gives the event of the last."""
        return self._ask("POST", "incidents/ack", Event, json={"id": incident, "by": by, "reason": reason})

    def last_id(self) -> int:
        return next((event.id for event in self.events(limit=1, newest=True)), 0)

    def acknowledge(self, unit: str, alarm: str, by: str, reason: str | None = None) -> Event:
        return self._act("ack", unit=unit, alarm=alarm, by=by, reason=reason)

    def shelve(
        self, unit: str, alarm: str, by: str, duration: str | float, reason: str | None = None
    ) -> Event:
        return self._act("shelve", unit=unit, alarm=alarm, by=by, reason=reason, **{"for": duration})

    def unshelve(self, unit: str, alarm: str, by: str, reason: str | None = None) -> Event:
        return self._act("unshelve", unit=unit, alarm=alarm, by=by, reason=reason)

    def accept(self, unit: str, by: str, reason: str | None = None, undo: bool = False) -> Event:
        """Take the levels of the unit's drift alarm as normal, or take that back."""
        return self._act("accept", unit=unit, by=by, reason=reason, undo=undo)

    def _act(self, action: str, **body: Any) -> Event:
        return self._ask("POST", f"alarms/{action}", Event, json=body)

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

"""Alarms as alerts, through Alertmanager's API v2.

The journal says which alarms have changed. What is sent of them is their present state, so a backlog
never pages for an alarm that has since been shelved.

Alertmanager notifies of what is firing when a group's timer runs out. So an alarm that ends with nobody
having seen it is held firing until that must have happened.
"""

import math
import re
import time
from collections.abc import Mapping
from datetime import datetime

import msgspec
from msgspec.structs import replace

from monitor.alarms.events import Event, Suspect
from monitor.config.receivers import AlertmanagerOutput
from monitor.engine.unit import Unit
from monitor.errors import PcamonError
from monitor.outputs.posting import Poster
from monitor.outputs.retrying import Entry, RetryingOutput
from monitor.records import name_some
from monitor.storage.store import Store
from monitor.times import Now, parse_duration, to_datetime

_ALERTS, _STATUS = "/api/v2/alerts", "/api/v2/status"
# As Prometheus does it: a firing alert outlives three lost sends, and a resolved one is sent for a while.
_LASTS_RESENDS = 4
_RESOLVED_SENT_FOR = 300.0
_MISSED_FIRES_FOR = 300.0
# Alertmanager's own defaults.
_GROUP_TIMERS = {"group_wait": "30s", "group_interval": "5m"}
# A route with longer timers is a digest, for which no pager should wait to hear that all is well.
_MAX_HOLD = 900.0
_HOLD_MARGIN = 3.0
_RETURNED = "returned-unacknowledged"

_Identity = tuple[str, ...]


class _Alert(msgspec.Struct, rename="camel"):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime
    ends_at: datetime

    @property
    def identity(self) -> _Identity:
        return tuple(self.labels.values())

    @property
    def alarm(self) -> tuple[str, str]:
        return self.labels["unit"], self.labels["alarm"]


class Alertmanager(RetryingOutput):
    def __init__(self, config: AlertmanagerOutput, store: Store) -> None:
        super().__init__(config.name, store)
        self._poster = Poster(config)
        self._root = (config.address.path or "").rstrip("/").removesuffix(_ALERTS)
        self._resend = config.resend
        self._labels = {label: str(value) for label, value in config.labels.items()}
        # By unit and alarm. The loop's thread replaces it whole.
        self._latest: dict[tuple[str, str], Event] = {}
        # By incident: its first unit, as its latest event has it.
        self._first_seen: dict[str | None, str | None] = {}
        # By identity, as Alertmanager last took them.
        self._firing: dict[_Identity, _Alert] = {}
        self._resolved: dict[_Identity, _Alert] = {}
        # Since when it has had each that is firing, and how long it may take to notify of one.
        self._heard: dict[_Identity, float] = {}
        self._hold = 0.0
        # Alertmanager never brings a firing alert's end forward, so the end of each hold must be sent.
        self._next_end = math.inf
        # None once any hold that began before this output was opened has been ended.
        self._opened: float | None = time.time()
        self._resend_at = 0.0

    def on_events(self, events: list[Event]) -> None:
        self._latest = self._latest | {(event.unit, event.alarm): event for event in events}
        super().on_events(events)

    def on_tick(self, units: Mapping[str, Unit], now: Now) -> None:
        self._latest = {(e.unit, e.alarm): e for unit in units.values() for e in unit.alarms()}
        super().on_tick(units, now)

    def wants(self, entry: Entry) -> bool:
        """A notice, such as a change of model, was never raised."""
        return entry.since is not None

    def attempt(self, entries: list[Entry]) -> None:
        resend = time.monotonic() >= self._resend_at
        if not (entries or resend or time.time() >= self._next_end):
            return
        if resend:
            self._hold = min(longest_group_timer(self._their_config()), _MAX_HOLD) + _HOLD_MARGIN
        now, current = time.time(), self._latest
        in_incidents = sorted((e for e in current.values() if e.incident), key=lambda event: event.id)
        self._first_seen = {event.incident: event.first_seen_in for event in in_incidents}
        for entry in entries:
            if entry.event == "raised":
                self._heard.pop(self._alert(entry, now, now).identity, None)
        until = now + _LASTS_RESENDS * self._resend
        active = [self._alert(e, now, until) for e in current.values() if e.active and e.state != "shelved"]
        held = self._held(entries, current, now)
        firing = {alert.identity: alert for alert in (*held, *active)}
        ended = [replace(alert, ends_at=to_datetime(now)) for alert in self._firing.values()]
        inherited_end = math.inf if self._opened is None else self._opened + self._hold
        returned = [e for e in current.values() if now >= inherited_end and e.state == _RETURNED]
        ended += [self._alert(event, now, now) for event in (*returned, *entries)]
        resolved = {
            alert.identity: alert
            for alert in (*self._resolved.values(), *ended)
            if alert.identity not in firing and alert.ends_at.timestamp() > now - _RESOLVED_SENT_FOR
        }
        grown = {entry.incident for entry in entries}
        beside = [event for event in in_incidents if event.incident in grown]
        changed = {(event.unit, event.alarm) for event in (*returned, *entries, *beside)}
        sent = [
            alert
            for identity, alert in (firing | resolved).items()
            if resend or alert.alarm in changed or (identity in firing) != (identity in self._firing)
        ]
        # A receiver that fails may come back empty, so it is then sent everything, and holds begin again.
        due, self._resend_at = self._resend_at, 0.0
        heard, self._heard = self._heard, {i: at for i, at in self._heard.items() if at + self._hold <= now}
        self._poster.post(msgspec.json.encode(sent), path=self._root + _ALERTS)
        self._resend_at = time.monotonic() + self._resend if resend else due
        self._firing, self._resolved = firing, resolved
        self._heard = {identity: heard.get(identity, now) for identity in firing}
        if now >= inherited_end:
            self._opened, inherited_end = None, math.inf
        self._next_end = min([inherited_end, *(alert.ends_at.timestamp() for alert in held)])

    def _held(
        self, entries: list[Entry], current: Mapping[tuple[str, str], Event], now: float
    ) -> list[_Alert]:
        """The alerts of alarms that have ended unacknowledged, and of which nobody may have been told."""
        alerts, known = dict(self._firing), self._firing.keys() | self._resolved.keys()
        for entry in entries:
            alert = self._alert(entry, now, now)
            if entry.event == "raised" and alert.identity not in self._firing:
                known.add(alert.identity)
                alert.labels["missed"] = "true"
                alerts[alert.identity] = alert
            elif entry.event == "cleared" and alert.identity not in known:
                # It was sent before a restart, at a time that is forgotten.
                alerts[alert.identity] = alert
        held = []
        for identity, alert in alerts.items():
            latest = current.get(alert.alarm)
            hold = max(self._hold, _MISSED_FIRES_FOR) if "missed" in alert.labels else self._hold
            until = self._heard.get(identity, now) + hold
            if latest and latest.state == _RETURNED and until > now:
                annotations = alert.annotations | {"state": latest.state}
                held.append(replace(alert, annotations=annotations, ends_at=to_datetime(until)))
        return held

    def _their_config(self) -> str:
        """Empty where it is not given, as behind a proxy that passes only alerts."""
        try:
            return str(msgspec.json.decode(self._poster.get(self._root + _STATUS))["config"]["original"])
        except (PcamonError, msgspec.DecodeError, LookupError, TypeError):
            return ""

    def _alert(self, event: Event, now: float, until: float) -> _Alert:
        labels = {"alertname": "PcamonAlarm", "unit": event.unit, "alarm": event.alarm}
        annotations = {
            "summary": f"{event.unit}: {event.message}",
            "state": event.state,
            "model": event.model,
        }
        if event.area and event.incident:
            labels |= {"area": event.area, "incident": event.incident}
            annotations["first_seen_in"] = self._first_seen.get(event.incident) or event.first_seen_in or ""
        if event.severity:
            annotations["severity"] = event.severity
        if event.fault:
            annotations["fault"] = event.fault
        if event.resembles:
            annotations["summary"] += f"; {event.resembles}"
            annotations["fault_similarity"] = f"{event.fault_similarity:.2f}"
        if event.fault_note:
            annotations["fault_note"] = event.fault_note
        if event.suspects:
            annotations["suspects"] = name_some([_describe(suspect) for suspect in event.suspects])
        # An alarm's own times are sample times, which may be ahead of the clock.
        since = min(event.since.timestamp(), now) if event.since else now
        labels |= {"priority": event.priority, **self._labels}
        return _Alert(labels, annotations, to_datetime(since), to_datetime(until))


def longest_group_timer(config: str) -> float:
    """In seconds, over all routes. In the config that Alertmanager gives, the top one is two spaces in."""
    timers = re.findall(
        r"^([ -]+)(group_wait|group_interval): ((?:\d+(?:ms|[smhd]))+)$", config, re.MULTILINE
    )
    top = _GROUP_TIMERS | {name: value for indent, name, value in timers if indent == "  "}
    return max(map(parse_duration, [*top.values(), *(value for _, _, value in timers)]))


def _describe(suspect: Suspect) -> str:
    if suspect.value is None:
        return f"{suspect.tag} (no readings)"
    expected = "" if suspect.expected is None else f" (expected {suspect.expected:.5g})"
    return f"{suspect.tag} {suspect.value:.5g} {suspect.units or ''}".rstrip() + expected

"""Alarms as alerts, through Alertmanager's API v2.

The journal says which alarms have changed. What is sent of them is their present state, so a backlog
never pages for an alarm that has since been shelved.
"""

import time
from collections.abc import Mapping
from datetime import datetime

import msgspec
from msgspec.structs import replace

from monitor.alarms.events import Event, Suspect
from monitor.config.receivers import AlertmanagerOutput
from monitor.engine.unit import Unit
from monitor.outputs.posting import Poster
from monitor.outputs.retrying import Entry, RetryingOutput
from monitor.records import name_some
from monitor.storage.store import Store
from monitor.times import Now, to_datetime

_PATH = "/api/v2/alerts"
# As Prometheus does it: a firing alert outlives three lost sends, and a resolved one is sent for a while.
_LASTS_RESENDS = 4
_RESOLVED_SENT_FOR = 300.0
# Longer than a usual `group_wait`, so that it is notified.
_MISSED_FIRES_FOR = 300.0


class _Alert(msgspec.Struct, rename="camel"):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime
    ends_at: datetime

    @property
    def identity(self) -> tuple[str, ...]:
        return tuple(self.labels.values())


class Alertmanager(RetryingOutput):
    def __init__(self, config: AlertmanagerOutput, store: Store) -> None:
        super().__init__(config.name, store)
        self._poster = Poster(config, (config.address.path or "").rstrip("/").removesuffix(_PATH) + _PATH)
        self._resend = config.resend
        self._labels = {label: str(value) for label, value in config.labels.items()}
        # By unit and alarm. The loop's thread replaces it whole.
        self._latest: dict[tuple[str, str], Event] = {}
        # By identity, as Alertmanager last took them.
        self._firing: dict[tuple[str, ...], _Alert] = {}
        self._resolved: dict[tuple[str, ...], _Alert] = {}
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
        if not (entries or resend):
            return
        now, current = time.time(), self._latest
        until = now + _LASTS_RESENDS * self._resend
        alerts = (self._alert(e, now, until) for e in current.values() if e.active and e.state != "shelved")
        firing = {alert.identity: alert for alert in alerts}
        ended = self._ended(entries, current, now)
        resolved = {
            identity: alert
            for identity, alert in (self._resolved | ended).items()
            if identity not in firing and alert.ends_at.timestamp() > now - _RESOLVED_SENT_FOR
        }
        changed = {(entry.unit, entry.alarm) for entry in entries}
        sent = [
            alert
            for alert in (firing | resolved).values()
            if resend or (alert.labels["unit"], alert.labels["alarm"]) in changed
        ]
        # A receiver that fails may come back empty, so after a failure it is sent everything.
        due, self._resend_at = self._resend_at, 0.0
        self._poster.post(msgspec.json.encode(sent))
        self._resend_at = time.monotonic() + self._resend if resend else due
        self._firing, self._resolved = firing, resolved

    def _ended(
        self, entries: list[Entry], current: Mapping[tuple[str, str], Event], now: float
    ) -> dict[tuple[str, ...], _Alert]:
        """The end of every alert that was firing or has changed. The caller keeps those that did end."""
        alerts = [replace(alert, ends_at=to_datetime(now)) for alert in self._firing.values()]
        for entry in entries:
            alerts.append(self._alert(entry, now, now))
            latest = current.get((entry.unit, entry.alarm))
            unsent = entry.event == "raised" and alerts[-1].identity not in self._firing
            # Alertmanager notifies nobody of an alert that it first meets resolved.
            if unsent and latest and latest.state == "returned-unacknowledged":
                alerts.append(self._alert(entry, now, now + _MISSED_FIRES_FOR))
                alerts[-1].labels["missed"] = "true"
        for alert in self._resolved.values():
            latest = current.get((alert.labels["unit"], alert.labels["alarm"]))
            handled = not latest or latest.state != "returned-unacknowledged"
            if handled and alert.ends_at.timestamp() > now:
                alerts.append(replace(alert, ends_at=to_datetime(now)))
        return {alert.identity: alert for alert in alerts}

    def _alert(self, event: Event | Entry, now: float, until: float) -> _Alert:
        labels = {"alertname": "PcamonAlarm", "unit": event.unit, "alarm": event.alarm}
        annotations = {"summary": f"{event.unit}: {event.message}", "state": event.state}
        if isinstance(event, Event):
            annotations["model"] = event.model
            if event.severity:
                annotations["severity"] = event.severity
            if event.suspects:
                annotations["suspects"] = name_some([_describe(suspect) for suspect in event.suspects])
        # An alarm's own times are sample times, which may be ahead of the clock.
        since = min(event.since.timestamp(), now) if event.since else now
        labels |= {"priority": event.priority, **self._labels}
        return _Alert(labels, annotations, to_datetime(since), to_datetime(until))


def _describe(suspect: Suspect) -> str:
    expected = "" if suspect.expected is None else f" (expected {suspect.expected:.5g})"
    return f"{suspect.tag} {suspect.value:.5g} {suspect.units or ''}".rstrip() + expected

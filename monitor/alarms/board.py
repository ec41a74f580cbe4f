"""The life of a unit's alarms, in the manner of ISA-18.2."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from monitor.alarms.events import Event, Finding, Priority, Resemblance, State, Verdict
from monitor.errors import InputError
from monitor.times import to_datetime

Action = Literal["trip", "clear", "acknowledge"]

# A pair that is not here leaves the state as it is; a shelf outlasts all three actions.
NEXT: dict[tuple[State, Action], State] = {
    ("normal", "trip"): "unacknowledged",
    ("unacknowledged", "acknowledge"): "acknowledged",
    ("unacknowledged", "clear"): "returned-unacknowledged",
    ("acknowledged", "trip"): "unacknowledged",
    ("acknowledged", "clear"): "normal",
    ("returned-unacknowledged", "trip"): "unacknowledged",
    ("returned-unacknowledged", "acknowledge"): "normal",
}
_MAX_RENAMED = 8


class RefusedError(InputError):
    """The alarm's state does not allow what an operator asked for."""


class Board:
    """Turns findings and operators' actions into events. `latest` and `ended` are all its state."""

    def __init__(
        self,
        unit: str,
        model: str,
        latest: dict[str, Event],
        priorities: Mapping[str, Priority],
        ended: dict[str, Event] | None = None,
    ) -> None:
        """An alarm that is not in `priorities` keeps the priority that it had."""
        self.unit = unit
        self.model = model
        self.priorities = priorities
        self.latest = latest
        # The last event of each alarm that is normal again, which can still be given a verdict.
        self.ended = {} if ended is None else ended
        # Events that only a change of name has followed. An action that was meant for one still holds.
        self._renamed: dict[str, list[Event]] = {}

    def is_active(self, alarm: str) -> bool:
        return alarm in self.latest and self.latest[alarm].active

    def last(self, alarm: str) -> Event:
        """Its latest event, though it may be normal again."""
        return self.latest.get(alarm) or self.ended.get(alarm) or self._current(alarm)

    def apply(self, finding: Finding) -> Event:
        """While an alarm is shelved, its changes are `updated` events, which ask for no attention."""
        old = self._current(finding.alarm)
        flipped = finding.active != old.active
        state = old.state
        if flipped or finding.worse:
            state = NEXT.get((state, "trip" if finding.active else "clear"), state)
        word = "updated" if state == "shelved" or not flipped else "raised" if finding.active else "cleared"
        operator = {} if state == "shelved" else {"by": None, "reason": None}
        if flipped and finding.active:
            old = replace(old, fault=finding.fault, fault_similarity=None, fault_note=None, named_fault=None)
        onset = old.onset
        if finding.active and (flipped or finding.onset is not None):
            onset = to_datetime(finding.time if finding.onset is None else finding.onset)
        return self._record(
            old,
            word,
            state,
            finding.time,
            active=finding.active,
            message=finding.message,
            statistics=finding.statistics,
            suspects=finding.suspects or old.suspects,
            severity=finding.severity or old.severity,
            mode=finding.mode,
            since=to_datetime(finding.time) if flipped and finding.active else old.since,
            onset=onset,
            verdict=None if finding.active and (flipped or finding.worse) else old.verdict,
            **operator,
        )

    def check_unchanged(self, alarm: str, event_id: int) -> None:
        """Refuse an action that was meant for another event than the alarm's latest."""
        old = self._current(alarm)
        same = [old, *self._renamed.get(alarm, ())]
        if all(event_id != it.id for it in same) and not (
            old.state == "normal" and event_id == self.ended.get(alarm, old).id
        ):
            raise RefusedError(f"{self.unit} {alarm} has changed since you saw it, and is now {old.state}")

    def recognise(self, alarm: str, resemblance: Resemblance, time: float) -> Event:
        """A name asks for no attention, so the alarm's state stays as it is."""
        old = self._current(alarm)
        renamed = [*self._renamed.get(alarm, ()), old]
        named = replace(
            old, fault=resemblance.fault, fault_similarity=resemblance.similarity, fault_note=resemblance.note
        )
        event = self._record(named, "updated", old.state, time)
        self._renamed[alarm] = renamed[-_MAX_RENAMED:]
        return event

    def acknowledge(
        self,
        alarm: str,
        by: str,
        reason: str | None,
        now: float,
        verdict: Verdict | None = None,
        named_fault: str | None = None,
    ) -> Event:
        """A verdict often takes time to reach, so it may come in any state, until the alarm next rises."""
        old = self.last(alarm)
        state = NEXT.get((old.state, "acknowledge"))
        if state is None and not (old.since and verdict and (named_fault or verdict != old.verdict)):
            raise RefusedError(f"{self.unit} {alarm} is {old.state}, so there is nothing to acknowledge")
        old = replace(old, named_fault=None if verdict == "false" else named_fault or old.named_fault)
        return self._record(
            old, "acknowledged", state or old.state, now, by=by, reason=reason, verdict=verdict or old.verdict
        )

    def shelve(self, alarm: str, by: str, reason: str | None, now: float, seconds: float) -> Event:
        until = to_datetime(now + seconds)
        return self._record(
            self._current(alarm), "shelved", "shelved", now, by=by, reason=reason, until=until
        )

    def unshelve(self, alarm: str, by: str | None, reason: str | None, now: float) -> Event:
        old = self._current(alarm)
        if old.state != "shelved":
            raise RefusedError(f"{self.unit} {alarm} is {old.state}, not shelved")
        state: State = "unacknowledged" if old.active else "normal"
        return self._record(old, "unshelved", state, now, by=by, reason=reason, until=None)

    def expire_shelves(self, now: float) -> list[Event]:
        due = [name for name, old in self.latest.items() if old.until and old.until.timestamp() <= now]
        return [self.unshelve(alarm, None, "the shelf expired", now) for alarm in due]

    def accept(self, alarm: str, by: str, reason: str | None, now: float) -> Event:
        """End an alarm whose condition a person has taken as normal."""
        return self._record(
            self._current(alarm), "accepted", "normal", now, active=False, by=by, reason=reason, until=None
        )

    def retire(self, alarm: str, message: str, now: float) -> Event:
        """End an alarm that nothing watches any more, whatever its state."""
        gone: dict[str, Any] = {"active": False, "by": None, "reason": None, "until": None}
        return self._record(self._current(alarm), "cleared", "normal", now, message=message, **gone)

    def notice(self, subject: str, word: str, message: str, time: float) -> Event:
        """An entry for the journal that is no alarm, such as a change of model."""
        return self._record(self._current(subject), word, "normal", time, message=message)

    def _current(self, alarm: str) -> Event:
        return self.latest.get(alarm) or Event(
            id=0,
            unit=self.unit,
            alarm=alarm,
            event="",
            state="normal",
            active=False,
            time=to_datetime(0),
            priority="low",
            model="",
            message="",
            statistics={},
            suspects=[],
        )

    def _record(self, old: Event, word: str, state: State, time: float, **changes: Any) -> Event:
        self._renamed.pop(old.alarm, None)
        priority = self.priorities.get(old.alarm, old.priority)
        event = replace(
            old, id=0, event=word, state=state, time=to_datetime(time), priority=priority, model=self.model
        )
        event = replace(event, **changes)
        if event.active != old.active:
            event.ended = None if event.active else event.time
        if state == "normal":
            self.latest.pop(event.alarm, None)
            if event.since:
                self.ended[event.alarm] = event
        else:
            self.latest[event.alarm] = event
        return event

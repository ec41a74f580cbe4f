"""A unit's alarm load: how many alarms it has raised of late, and what they turned out to be."""

from typing import NamedTuple

import msgspec

from monitor.alarms.events import Event, Verdict

_HOUR, _DAY_HOURS, _KEPT_HOURS = 3600, 24, 30 * 24


class LoadFigures(NamedTuple):
    last_day: int
    # The rest are of the last 30 days.
    last_30_days: int
    false: int
    real: int
    # Of the alarms that have a verdict.
    false_share: float | None


class _Hour(msgspec.Struct, array_like=True):
    raised: int = 0
    false: int = 0
    real: int = 0


class AlarmLoad(msgspec.Struct):
    """Counted by the hour, on the daemon's clock."""

    hours: dict[int, _Hour] = {}
    # For each alarm, the hour in which it last rose, and the verdict that is counted there.
    latest: dict[str, tuple[int, Verdict | None]] = {}

    def note(self, event: Event, wall: float) -> None:
        now = int(wall // _HOUR)
        if event.event == "raised":
            self.hours = {hour: counts for hour, counts in self.hours.items() if hour > now - _KEPT_HOURS}
            self.hours.setdefault(now, _Hour()).raised += 1
        if event.active and event.since == event.time and not event.verdict:
            self.latest[event.alarm] = now, None
        elif event.verdict:
            # An alarm that is judged again counts once, with its last verdict.
            hour, before = self.latest.get(event.alarm, (now, None))
            counts = self.hours.setdefault(hour, _Hour())
            counts.false += (event.verdict == "false") - (before == "false")
            counts.real += (event.verdict == "real") - (before == "real")
            self.latest[event.alarm] = hour, event.verdict

    def figures(self, wall: float) -> LoadFigures:
        now = int(wall // _HOUR)
        last_day = raised = false = real = 0
        for hour, counts in self.hours.items():
            if hour > now - _KEPT_HOURS:
                last_day += counts.raised * (hour > now - _DAY_HOURS)
                raised, false, real = raised + counts.raised, false + counts.false, real + counts.real
        return LoadFigures(last_day, raised, false, real, false / (false + real) if false + real else None)

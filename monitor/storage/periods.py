"""What became known of a recording's rows after they were scored: drifts, and operators' verdicts."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from monitor.alarms.events import Event, Verdict
from monitor.engine.state import UnitState
from monitor.errors import TableError
from monitor.records import Array, Mask
from monitor.storage.atomic import atomic_write
from monitor.storage.recorded import RecordedBlock

PERIODS = ".periods.json"
# Times are kept to the microsecond.
_ROUNDING = 2e-6


class Period(msgspec.Struct):
    """Of a `process` or `drift` alarm, or of `accepted` levels, in sample time.

    It always has an end, which is moved on while the alarm stands. So a crash cannot leave a verdict to
    cover later alarms.
    """

    alarm: str
    onset: float
    since: float
    end: float
    # Accepted levels count as a false drift.
    verdict: Verdict | None

    @property
    def key(self) -> tuple[str, float]:
        return self.alarm, self.since

    def covers(self, times: Array) -> Mask:
        return (times >= self.onset - _ROUNDING) & (times <= self.end + _ROUNDING)


def period_of(state: UnitState, event: Event) -> Period | None:
    """For a drift, and for a process alarm that has a verdict: up to its end, or the unit's last sample."""
    if not (event.since and (event.alarm == "drift" or (event.alarm == "process" and event.verdict))):
        return None
    last = state.engine.scorer.clock if state.engine else 0.0
    end = min(last or math.inf, event.ended.timestamp() if event.ended else math.inf)
    verdict = "false" if event.event == "accepted" else event.verdict
    onset = (event.onset or event.since).timestamp()
    return Period(event.alarm, onset, event.since.timestamp(), end, verdict) if end < math.inf else None


def standing_periods(state: UnitState) -> Iterator[Period]:
    """Those that each further sample lengthens."""
    if state.engine and (accepted := state.engine.scorer.condition.accepted):
        yield Period("accepted", accepted.onset, accepted.onset, state.engine.scorer.clock, "false")
    for event in state.alarms.values():
        if event.active and (period := period_of(state, event)):
            yield period


def read_periods(folder: Path) -> list[Period]:
    try:
        return msgspec.json.decode((folder / PERIODS).read_bytes(), type=list[Period])
    except FileNotFoundError:
        return []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TableError(
            f"{folder / PERIODS} is damaged ({error}); remove it, which forgets the verdicts"
        ) from None


def note_periods(folder: Path, periods: Iterable[Period], keep: float) -> None:
    """Each replaces the earlier account of its alarm."""
    latest = {it.key: it for it in (*read_periods(folder), *periods)}.values()
    oldest = max(it.end for it in latest) - 2 * keep
    with atomic_write(folder / PERIODS) as file:
        file.write(msgspec.json.encode([it for it in latest if it.end >= oldest]))


def judge(block: RecordedBlock, periods: list[Period]) -> tuple[Mask, Mask]:
    """The rows that are abnormal for all that is known, and those that a person has called normal."""
    times, alarm = block.times, block.alarm.copy()
    drifting, normal, false_alarm = np.zeros((3, len(times)), bool)
    first, last = times.min(initial=np.inf), times.max(initial=-np.inf)
    near = [
        it for it in periods if it.end + _ROUNDING >= first and min(it.onset, it.since) - _ROUNDING <= last
    ]
    for it in near:
        if it.alarm == "process" and it.verdict == "false":
            false_alarm |= it.covers(times)
    for it in near:
        rows = it.covers(times)
        if it.alarm == "drift" and not it.verdict:
            # Its onset is that of the process alarm that it took over, whose verdict stands until then.
            rows &= ~false_alarm | (times >= it.since - _ROUNDING)
        normal[rows] = it.verdict == "false"
        if it.alarm == "accepted":
            continue
        if it.alarm == "drift":
            drifting[rows] = it.verdict != "false"
        elif it.verdict == "false":
            # Its onset may reach back into another alarm, of which the verdict says nothing.
            alarm[rows & (times >= it.since - _ROUNDING)] = False
        else:
            alarm[rows] = True
    return alarm | drifting, normal & ~(alarm | drifting)

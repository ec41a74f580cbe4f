"""What became known of a recording's rows after they were scored: drifts, and operators' verdicts."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from monitor.alarms.events import Verdict
from monitor.errors import TableError
from monitor.records import Mask
from monitor.storage.atomic import atomic_write
from monitor.storage.recorded import RecordedBlock

PERIODS = ".periods.json"
# Times are kept to the microsecond.
_ROUNDING = 2e-6


class Period(msgspec.Struct):
    """Of a `process` or `drift` alarm, in sample time.

    It always has an end, which is moved on while the alarm stands. So a crash cannot leave a verdict to
    cover later alarms.
    """

    alarm: str
    onset: float
    since: float
    end: float
    # Accepted levels count as a false drift.
    verdict: Verdict | None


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
    latest = {(it.alarm, it.since): it for it in (*read_periods(folder), *periods)}.values()
    oldest = max(it.end for it in latest) - 2 * keep
    with atomic_write(folder / PERIODS) as file:
        file.write(msgspec.json.encode([it for it in latest if it.end >= oldest]))


def judge(block: RecordedBlock, periods: list[Period]) -> tuple[Mask, Mask]:
    """The rows that are abnormal for all that is known, and those that a person has called normal."""
    times, alarm = block.times, block.alarm.copy()
    drifting, normal = np.zeros((2, len(times)), bool)
    first, last = times.min(initial=np.inf), times.max(initial=-np.inf)
    for it in periods:
        if it.end + _ROUNDING < first or min(it.onset, it.since) - _ROUNDING > last:
            continue
        rows = (times >= it.onset - _ROUNDING) & (times <= it.end + _ROUNDING)
        normal[rows] = it.verdict == "false"
        if it.alarm == "drift":
            drifting[rows] = it.verdict != "false"
        elif it.verdict == "false":
            # Its onset may reach back into another alarm, of which the verdict says nothing.
            alarm[rows & (times >= it.since - _ROUNDING)] = False
        else:
            alarm[rows] = True
    return alarm | drifting, normal & ~(alarm | drifting)

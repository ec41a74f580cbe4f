"""Where the rows of a table lie in time, and how times are written for a reader."""

import re
from datetime import datetime, tzinfo

import numpy as np

from monitor.records import Array, Indices, Table
from monitor.times import GAP_PERIODS, format_duration, format_time

DAY = 86400
UTC_TIME = re.compile(r"\b[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z\b")


class Timeline:
    """A row lies at its time, or else at its number."""

    def __init__(self, table: Table) -> None:
        self.times, self.zone, self.skipped = table.times, table.zone, table.skipped
        self.timed = table.times is not None
        # Matplotlib counts days from the same epoch.
        self.x: Array = np.arange(1.0, len(table.values) + 1) if table.times is None else table.times / DAY

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.times is None else format_time(self.times[row])

    def length(self, start: int, stop: int) -> str:
        """From one row to another, or to the last."""
        if self.times is None:
            return f"{stop - start:,} row{'s' * (stop - start != 1)}"
        return format_duration(self.times[min(stop, len(self.times) - 1)] - self.times[start])


def rows_after_gaps(x: Array, columns: float = np.inf) -> Indices:
    """Of the gaps that would show in a chart with so many columns."""
    steps = np.diff(x)
    if not steps.any():
        return np.empty(0, np.intp)
    # The margin is for the rounding of times to days.
    longest = max(1.001 * GAP_PERIODS * float(np.median(steps[steps > 0])), float(np.ptp(x)) / columns)
    return np.flatnonzero(steps > longest) + 1


def in_zone(text: str, zone: tzinfo) -> str:
    """Notes, messages and tables have their times from `format_time`. A report shows them by the clock."""

    def local(found: re.Match[str]) -> str:
        try:
            moment = datetime.fromisoformat(found[0]).astimezone(zone)
        except (ValueError, OverflowError):
            return found[0]
        precision = "milliseconds" if moment.microsecond else "seconds" if moment.second else "minutes"
        return f"{moment.replace(tzinfo=None).isoformat(' ', precision)} {moment.tzname()}"

    return UTC_TIME.sub(local, text)

"""Times written as a count since some moment."""

import re
from datetime import datetime

import numpy as np

from monitor.errors import TableError
from monitor.records import Array
from monitor.times import format_time, to_seconds

DAY = 86400.0
_UNITS = {
    "days": DAY,
    "hours": 3600,
    "minutes": 60,
    "seconds": 1,
    "milliseconds": 1e-3,
    "microseconds": 1e-6,
    "ticks": 1e-7,
    "nanoseconds": 1e-9,
}
# As NetCDF's conventions write it.
SINCE = re.compile(
    rf"({'|'.join(_UNITS)}) since (\d{{4}})(-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)?", re.IGNORECASE
)
_SPREADSHEET = "days since 1899-12-30"
# Counts since 1900 or 1904 land after 2040, and .NET's ticks pass for nanoseconds in 1990.
_LATEST, _EARLIEST_IN_NANOSECONDS = 2.21e9, 6.6e8


def usual_count(numbers: Array) -> str | None:
    """What the numbers count, where they could be times since 1970 or a spreadsheet's day numbers."""
    middle = float(np.median(numbers))
    if 20_000 < middle < 80_000:
        return _SPREADSHEET
    units = ("seconds", "milliseconds", "microseconds", "nanoseconds")
    return next((f"{unit} since 1970" for unit in units if 3e8 < middle * _UNITS[unit] < 5e9), None)


def from_count(numbers: Array, stated: str | None, place: str, notes: list[str]) -> tuple[Array, bool]:
    """Epoch seconds, and whether they are UTC. Days are counted on the wall clock."""
    known = numbers[np.isfinite(numbers)]
    count = stated or usual_count(known) or "seconds since 1970"
    match = SINCE.search(count)
    assert match
    unit = _UNITS[match[1].lower()]
    try:
        origin = to_seconds(datetime.fromisoformat(match[2] + (match[3] or "-01-01")))
    except ValueError:
        raise TableError(f"{place}: {match[0]!r} does not name a date") from None
    seconds = origin + (numbers * unit if unit > 1 else numbers / round(1 / unit))
    middle = float(np.nanmedian(seconds))
    if not stated and (middle > _LATEST or (unit == 1e-9 and middle < _EARLIEST_IN_NANOSECONDS)):
        year = f", is in the year {format_time(middle)[:4]}" if middle < 1e11 else ", is far in the future"
        raise TableError(
            f"{place}: {known[0]:.15g}, read as {count}{year}; say what it counts, "
            "such as --time-format 'seconds since 1904-01-01', or give its digits, such as '%y%m%d%H%M'"
        )
    if not stated:
        notes.append(f"Read the times as {count}. If they count from another day, pass --time-format.")
    if unit == DAY:
        # Day numbers are often saved to five or six decimals, which is not quite to the second.
        steps = np.abs(np.diff(known)) * DAY
        seconds = np.round(seconds, 3 if ((steps > 0) & (steps < 0.8)).any() else 0)
    return seconds, unit != DAY

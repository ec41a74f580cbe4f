"""Wall-clock times to UTC: the zones that files state, and the changes of daylight saving."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Indices, Mask
from monitor.times import format_time, to_datetime

# The abbreviations that have one usual meaning, with a place that uses them. CST, IST and AST have several.
_PLACES = {
    name: place
    for names, place in {
        "WET WEST": "Europe/Lisbon",
        "BST": "Europe/London",
        "CET CEST": "Europe/Berlin",
        "EET EEST": "Europe/Helsinki",
        "MSK": "Europe/Moscow",
        "EST EDT": "America/New_York",
        "CDT": "America/Chicago",
        "MST MDT": "America/Denver",
        "PST PDT": "America/Los_Angeles",
        "AKST AKDT": "America/Anchorage",
        "HST": "Pacific/Honolulu",
        "SAST": "Africa/Johannesburg",
        "JST": "Asia/Tokyo",
        "KST": "Asia/Seoul",
        "HKT": "Asia/Hong_Kong",
        "WIB": "Asia/Jakarta",
        "AWST": "Australia/Perth",
        "ACST ACDT": "Australia/Adelaide",
        "AEST AEDT": "Australia/Sydney",
        "NZST NZDT": "Pacific/Auckland",
    }.items()
    for name in names.split()
}
_GERMAN = {"MEZ": "CET", "MESZ": "CEST"}
_NAMES = "|".join([*_PLACES, *_GERMAN, "CST", "IST", "AST", "ADT", "SGT", "BRT", "GST", "ICT", "MYT"])
_OFFSET = re.compile(r"(?:UTC|GMT|Z)? ?(?:([-+−]) ?(1[0-4]|0?\d)(?::?([0-5]\d))?)?", re.IGNORECASE)
_REGION = r"(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|Etc|US)/[A-Za-z_/]+(?:[-+]\w+)*"
ZONE = re.compile(rf"{_REGION}|(?i:UTC|GMT)(?: ?[-+−] ?\d\d?(?::?\d\d)?)?|[-+]\d\d:\d\d|{_NAMES}")
_IN_TEXT = re.compile(rf"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))({ZONE.pattern})(?![A-Za-z])")
_IN_WORDS = re.compile(
    r"(?:[A-Z][\w.]* )+(?:Standard|Daylight|Summer) Time|(?:Eastern|Central|Pacific|Mountain) Time"
)
_ZONE_LABEL = re.compile(r"(?i)(?:time[ _]?zone|zeitzone|\btz\b|utc[ _]?offset)[\s:=]*(.*)")


def zone_in(text: str) -> str | None:
    """The zone that a column's name states."""
    # Windows names a zone by its winter offset and its cities, so that is no fixed offset.
    if found := re.search(r"\(UTC[-+\d:]*\) [A-Z][a-z]+.*", text) or _IN_WORDS.search(text):
        return found[0]
    found = _IN_TEXT.search(text) or re.search(r"[(\[]([-+]\d{4}|[A-Z]{1,3}[SD]T)[)\]]", text)
    return found[1] if found else None


def zone_in_title(lines: list[str]) -> str | None:
    for line in lines:
        if (label := _ZONE_LABEL.search(line)) and label[1] and "local" not in label[1].lower():
            return zone_in(label[1]) or label[1]
        if re.search(r"(?i)\b(times|timestamps|dates|zeiten)\b", line) and (zone := zone_in(line)):
            return zone
    return None


def to_utc(
    wall: Array, stated: str | None, given: str | None, keys: Indices | None, place: str, notes: list[str]
) -> Array:
    """For a zone that is `stated` once for a whole column. The one `given` says what a vague name means."""
    if stated and not (given and not _is_exact(stated)):
        notes.append(
            f"Read the times as {stated}, as the file says" + f", and not as {given}" * bool(given) + "."
        )
        seconds = from_named(wall, stated, None, keys, place)
        region = _PLACES.get(_GERMAN.get(stated, stated))
        if region and not np.array_equal(seconds[[0, -1]], from_local(wall[[0, -1]], region, None, place)):
            raise TableError(
                f"{place} is said to be in {stated}, but the clocks of {region} were not on it at that time; "
                f"pass --timezone {region}, or one like Etc/GMT-1 if the source ignores daylight saving"
            )
        return seconds
    assert given
    return from_local(wall, given, keys, place)


def from_named(wall: Array, name: str, given: str | None, keys: Indices | None, place: str) -> Array:
    """Times that the file says are in the zone `name`. The `given` zone settles an abbreviation."""
    if offset := _OFFSET.fullmatch(name):
        seconds = 3600 * int(offset[2] or 0) + 60 * int(offset[3] or 0)
        return wall - (seconds if offset[1] == "+" else -seconds)
    if _is_exact(name):
        return from_local(wall, name, keys, place)
    name = _GERMAN.get(name, name)
    for zone in filter(None, (given, _PLACES.get(name))):
        for month in (1, 7):
            moment = datetime(to_datetime(wall[0]).year, month, 15, tzinfo=ZoneInfo(zone))
            if moment.tzname() == name and (ahead := moment.utcoffset()) is not None:
                return wall - ahead.total_seconds()
    if given:
        return from_local(wall, given, keys, place)
    raise TableError(
        f"{place}: the times are in {name[:60]!r}, which could mean several zones or none that pcamon knows; "
        "pass --timezone with a name such as America/Chicago"
    )


def _is_exact(name: str) -> bool:
    try:
        return bool(_OFFSET.fullmatch(name) or ("/" in name and ZoneInfo(name)))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False


def from_local(wall: Array, zone: str, keys: Indices | None, place: str) -> Array:
    """`wall` is in file order, which tells the two passes of the repeated autumn hour apart."""
    moments = pl.Series(np.round(wall * 1e6).astype(np.int64)).cast(pl.Datetime("us"))
    early, late = (
        moments.dt.replace_time_zone(zone, ambiguous=choice, non_existent="null").dt.epoch("us").to_numpy()
        / 1e6
        for choice in ("earliest", "latest")
    )
    if (absent := np.isnan(early)).any():
        raise TableError(
            f"{place}: {format_time(wall[absent][0]).removesuffix('Z')} never was in {zone}, where the "
            "clocks went forward; if the source ignores daylight saving, pass a --timezone like Etc/GMT-1"
        )
    twice = np.flatnonzero(early != late)
    if np.sign(np.diff(wall)).sum() < 0:
        twice = twice[::-1]
    # One group for each autumn and series.
    groups = wall[twice] // (30 * 86400) + (0 if keys is None else 1j * keys[twice])
    for group in np.unique(groups):
        rows = twice[groups == group]
        second = rows[_second_pass(wall[rows])]
        early[second] = late[second]
    return np.asarray(early)


def _second_pass(wall: Array) -> Mask:
    steps = np.diff(wall, prepend=wall[0])
    if steps.min() < 0:
        return np.arange(len(wall)) >= steps.argmin()
    # Hourly data, or rows sorted by the wall clock: each time comes twice running.
    return np.append(False, steps[1:] == 0)

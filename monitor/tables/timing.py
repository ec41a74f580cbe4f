"""The time of each row, from the columns of its clock."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Indices, name_some
from monitor.tables.content import Content
from monitor.tables.dates import MIDNIGHT, NO_DAY, TIME_OF_DAY, AmbiguousDates, Times, read_times
from monitor.tables.epochs import SINCE
from monitor.tables.options import ReadOptions
from monitor.tables.words import counted
from monitor.tables.zones import to_utc, zone_in

_SECONDS = {"hour": 3600, "minute": 60, "second": 1, "millisecond": 1e-3}
_MOST = {"hour": 24, "minute": 60, "second": 61, "millisecond": 999}


def written_times(contents: list[Content]) -> list[Times | None]:
    """A file whose dates could be read both ways follows the files that leave no doubt."""
    found: dict[int, Times] = {}
    doubtful: dict[int, AmbiguousDates] = {}
    for at, content in enumerate(contents):
        if content.roles.clocks:
            try:
                found[at] = _times(content, content.sheet.options)
            except AmbiguousDates as error:
                doubtful[at] = error
    orders = {times.day_first for times in found.values()} - {None}
    for at, doubt in doubtful.items():
        if len(orders) != 1:
            raise doubt
        found[at] = _times(contents[at], replace(contents[at].sheet.options, day_first=next(iter(orders))))
    return [found.get(at) for at in range(len(contents))]


def in_utc(content: Content, times: Times, series: Indices | None = None) -> Array:
    """`series` tells apart the tags that a long file interleaves."""
    sheet, local = content.sheet, ~times.zoned
    stated = next(filter(None, map(zone_in, _headings(content))), sheet.zone)
    if local.any() and (stated or sheet.options.timezone):
        keys = None if series is None else series[local]
        times.seconds[local] = to_utc(
            times.seconds[local], stated, sheet.options.timezone, keys, _place(content), content.notes
        )
    return times.seconds


def _place(content: Content) -> str:
    columns = content.roles.clocks[0].columns
    names = ", ".join(repr(content.name(at)) for at in columns)
    return f"{content.sheet.place}, column{'s' * (len(columns) > 1)} {names}"


def _headings(content: Content) -> list[str]:
    sheet = content.sheet
    return [f"{sheet.names[at]} {sheet.units.get(at, '')}" for at in content.roles.clocks[0].columns]


def _times(content: Content, options: ReadOptions) -> Times:
    """Also takes the rows that have no time out of `content`."""
    clock, place = content.roles.clocks[0], _place(content)
    cells, later, undated = content.cells[clock.columns[0]], None, np.zeros(len(content.values), bool)
    if len(clock.parts) > 1:
        parts = {
            part: content.cells[at].cast(pl.String).str.strip_chars().replace("", None)
            for part, at in clock.parts.items()
        }
        date = parts["date"].str.replace(MIDNIGHT, "") if "date" in parts else _date(parts)
        if (hour := parts.get("clock", parts.get("hour"))) is not None:
            # A log sheet gives the date on each day's first row only.
            absent = date.is_null() & hour.str.contains("^[0-9]").fill_null(False)
            date, undated = date.forward_fill().zip_with(absent, date), absent.to_numpy()
        elif "date" in parts:
            date = parts["date"]
        cells, later = _joined(date, parts, place, options)
        content.notes.append(f"Made the time from {name_some([content.name(at) for at in clock.columns])}.")
    if not options.time_format and (count := SINCE.search(_headings(content)[0])):
        options = replace(options, time_format=count[0])
    times = read_times(cells, place, options, content.notes)
    if later is not None:
        times.seconds[:] += later
    for row in np.flatnonzero(undated[1:] & (np.diff(times.seconds) < 0)) + 2:
        raise TableError(
            f"{place}: data row {row} has no date, and its clock is behind the row above; add one"
        )
    if (known := np.isfinite(times.seconds)).all():
        return times

    as_written = [content.cells[at].filter(~known).cast(pl.String) for at in clock.columns]
    written = pl.select(pl.concat_str(as_written, separator=" ", ignore_nulls=True)).to_series()
    has_numbers = np.isfinite(content.values[~known]).any(axis=1)
    faulty = written.str.contains("[0-9]").to_numpy() & has_numbers
    if faulty.any() or not (known.any() or clock.tags) or not content.sheet.is_file:
        first = int(faulty.argmax())
        row = np.flatnonzero(~known)[first] + 1
        like = f"like {cells[int(known.argmax())]!s:.40}" if known.any() else "that pcamon can read so"
        raise TableError(
            f"{place}: {written[first]!r} in data row {row} is not a time {like}; "
            "correct it, or see --day-first, --month-first and --time-format"
        )
    if clock.tags:
        # This tag's readings have ended before another's.
        written = written.filter(has_numbers | (written != "").to_numpy())
    if len(written):
        examples = name_some([repr(text[:40]) for text in written.unique(maintain_order=True)], 3)
        content.notes.append(f"Left out {counted(len(written), 'row')} without a time: {examples}.")
    content.keep(known)
    return Times(times.seconds[known], times.zoned[known], times.day_first)


def _date(parts: dict[str, pl.Series]) -> pl.Series:
    year, *others = (
        parts[part].str.replace(r"\.0$", "")
        for part in ("year", "month", "day", "day_of_year")
        if part in parts
    )
    year = year.str.replace(r"^([7-9]\d)$", "19$1").str.replace(r"^(\d\d)$", "20$1")
    if "day_of_year" in parts:
        return (year + "-" + others[0]).str.to_date("%Y-%j", strict=False).cast(pl.String)
    return year + "-" + others[0] + "-" + others[1]


def _joined(
    date: pl.Series, parts: dict[str, pl.Series], place: str, options: ReadOptions
) -> tuple[pl.Series, Array | None]:
    """The parts that are text as one text, and the seconds that those which are numbers add to it."""
    texts, later = [date, *(cells for part, cells in parts.items() if part.startswith("text"))], []
    clock, half = parts.get("clock"), parts.get("half")
    if clock is not None and (options.time_format or not _is_count(clock)):
        texts.append(clock.str.replace(NO_DAY, "").str.replace(r"^(\d\d?:\d\d) ?[-–] ?\d\d?:\d\d$", "$1"))
    elif clock is not None:
        later.append(_seconds_of_day(_numbers(clock), place))
    for part in _SECONDS.keys() & parts.keys():
        count = _numbers(parts[part])
        most = 86400 / _SECONDS[part] if len(parts) == 2 and part != "millisecond" else _MOST[part]
        later.append(np.where((count >= 0) & (count <= most), count * _SECONDS[part], np.nan))
    seconds = np.sum(later, axis=0) if later else None
    if len(texts) == 1 and seconds is not None and ("hour" in parts or clock is not None):
        if half is not None:
            seconds, half = (
                seconds % 43200 + 43200 * half.str.contains("(?i)p|후|下|後").fill_null(False).to_numpy(),
                None,
            )
        if "zone" in parts:
            texts[0] = date + " 00:00"
    texts += [] if half is None else [half]
    if "zone" in parts:
        texts.append(parts["zone"].str.replace(r"^(\d)", "+$1").str.replace(r"^([-+]\d+?)(\.0)?$", "UTC$1"))
    return pl.select(pl.concat_str(texts, separator=" ")).to_series(), seconds


def _is_count(clock: pl.Series) -> bool:
    """Whether a time of day is written as a number. 22.30 is half past ten."""
    cells = clock.drop_nulls().head(200).to_list()
    dotted = all(re.fullmatch(r"\d\d?\.[0-5]\d", cell) for cell in cells)
    return (
        not dotted and not any(map(TIME_OF_DAY.fullmatch, cells)) and bool(np.isfinite(_numbers(clock)).any())
    )


def _numbers(cells: pl.Series) -> Array:
    return np.asarray(cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy())


def _seconds_of_day(numbers: Array, place: str) -> Array:
    """From a spreadsheet's fraction of a day, hours, HHMM or HHMMSS."""
    known = numbers[np.isfinite(numbers)]
    whole, most = not (known % 1).any(), known.max()
    if known.min() >= 0 and most <= 24:
        return np.round(numbers * (86400 if most <= 1 and not whole else 3600))
    digits, known = (numbers * 100, known * 100) if most <= 2400 else (numbers, known)
    if (
        not whole
        or known.min() < 0
        or most > 240_000
        or (known % 100 > 59).any()
        or (known % 10_000 > 5959).any()
    ):
        raise TableError(
            f"{place}: the time of day runs up to {most:g}, which is not hours, HHMM or HHMMSS; "
            "write it like 22:30, or rename the column if it is a tag"
        )
    return np.asarray(digits // 10_000 * 3600 + digits // 100 % 100 * 60 + digits % 100)

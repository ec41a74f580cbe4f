"""From sheets to one table."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Table, name_some
from monitor.tables.content import Content, read_content
from monitor.tables.dates import AmbiguousDates, Times, read_times
from monitor.tables.long import long_table, tag_numbers
from monitor.tables.options import ReadOptions
from monitor.tables.ordering import combine, put_in_order
from monitor.tables.selection import select
from monitor.tables.sheet import RawSheet
from monitor.tables.wide import wide_table
from monitor.tables.words import counted


def read_sheets(sheets: Iterable[RawSheet], options: ReadOptions) -> Table:
    contents = [read_content(sheet) for sheet in sheets]
    parts = list(zip(contents, _all_times(contents), strict=True))
    long = [
        (content, times) for content, times in parts if content.roles.tag is not None and times is not None
    ]
    if len(long) == len(parts):
        return select(long_table(long, options), replace(options, period=None, max_age=None), own=True)
    wide = [(content, times) for content, times in parts if content.roles.tag is None]
    tables = [wide_table(content, times) for content, times in wide]
    places = [content.sheet.place for content, _ in wide]
    if long:
        tables.append(long_table(long, options))
        places.append(long[0][0].sheet.place)
    if len(tables) == 1 and not contents[0].sheet.is_file:
        # A caller expects a result for each row that it gave.
        tables[0].source_rows = np.arange(len(tables[0].values))
        return select(put_in_order(tables[0]), options, own=True)
    return select(combine(tables, places), options, own=True)


def _all_times(contents: list[Content]) -> list[Array | None]:
    """A file whose dates could be read both ways follows the files that leave no doubt."""
    found: dict[int, Times] = {}
    doubtful: dict[int, AmbiguousDates] = {}
    for at, content in enumerate(contents):
        if content.roles.time:
            try:
                found[at] = _times(content, content.sheet.options)
            except AmbiguousDates as error:
                doubtful[at] = error
    orders = {times.day_first for times in found.values()} - {None}
    for at, doubt in doubtful.items():
        if len(orders) != 1:
            raise doubt
        found[at] = _times(contents[at], replace(contents[at].sheet.options, day_first=next(iter(orders))))
    return [found[at].seconds if at in found else None for at in range(len(contents))]


def _times(content: Content, options: ReadOptions) -> Times:
    """Also takes the rows that have no time out of `content`."""
    cells, *clock = (content.cells[at] for at in content.roles.time)
    undated = np.zeros(len(cells), bool)
    if clock:
        date = cells.cast(pl.String).str.strip_chars().str.replace(r" 00:00:00(\.0+)?$", "")
        date, hour = date.replace("", None), clock[0].str.strip_chars()
        # A log sheet gives the date on each day's first row only.
        absent = date.is_null() & hour.str.contains("[0-9]:").fill_null(False)
        cells, undated = date.forward_fill().zip_with(absent, date) + " " + hour, absent.to_numpy()
    place = f"{content.sheet.place}, column {content.name(content.roles.time[0])!r}"
    keys = tag_numbers(content)[1] if options.timezone and content.roles.tag is not None else None
    times = read_times(cells, place, options, keys)
    for row in np.flatnonzero(undated[1:] & (np.diff(times.seconds) < 0)) + 2:
        raise TableError(
            f"{place}: data row {row} has no date, and its clock is behind the row above; add one"
        )
    if (known := np.isfinite(times.seconds)).all():
        return times

    written = cells.filter(~known).cast(pl.String).fill_null("")
    has_numbers = np.isfinite(content.values[~known]).any(axis=1)
    faulty = written.str.contains("[0-9]").to_numpy() & has_numbers
    if faulty.any() or not known.any() or not content.sheet.is_file:
        first = int(faulty.argmax())
        row = np.flatnonzero(~known)[first] + 1
        like = f"like {cells[int(known.argmax())]!s:.40}" if known.any() else "that pcamon can read so"
        raise TableError(
            f"{place}: {written[first]!r} in data row {row} is not a time {like}; "
            "correct it, or see --day-first, --month-first and --time-format"
        )
    examples = name_some([repr(text[:40]) for text in written.unique(maintain_order=True)], 3)
    content.notes.append(f"Left out {counted(len(written), 'row')} without a time: {examples}.")
    content.keep(known)
    return times._replace(seconds=times.seconds[known])

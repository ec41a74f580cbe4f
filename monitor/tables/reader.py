"""From sheets to one table."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from monitor.records import Table
from monitor.tables.content import Content, by_clock, read_content
from monitor.tables.dates import Times
from monitor.tables.long import long_table
from monitor.tables.options import ReadOptions
from monitor.tables.ordering import combine, put_in_order
from monitor.tables.selection import select
from monitor.tables.sheet import RawSheet
from monitor.tables.timing import in_utc, written_times
from monitor.tables.wide import wide_table
from monitor.tables.words import counted


def read_sheets(sheets: Iterable[RawSheet], options: ReadOptions) -> Table:
    contents = [part for sheet in sheets for part in by_clock(read_content(sheet))]
    parts = list(zip(contents, written_times(contents), strict=True))
    table = _assemble(parts, options)
    n_bad = 0
    for content, times in parts:
        # Assembling has put the times in UTC.
        chosen = options.chosen(times.seconds) if times and options.chooses_period else True
        n_bad += sum(int((bad & chosen).sum()) for bad in content.bad_quality.values())
    if n_bad:
        table.notes.append(f"Read {counted(n_bad, 'value')} of bad quality as missing.")
    return table


def _assemble(parts: list[tuple[Content, Times | None]], options: ReadOptions) -> Table:
    long = [(content, times) for content, times in parts if content.roles.tags and times is not None]
    if len(long) == len(parts):
        return select(long_table(long, options), replace(options, period=None, max_age=None), own=True)
    wide = [(content, times) for content, times in parts if not content.roles.tags]
    tables = [wide_table(content, times and in_utc(content, times)) for content, times in wide]
    places = [content.sheet.place for content, _ in wide]
    if long:
        tables.append(long_table(long, options))
        places.append(long[0][0].sheet.place)
    if len(tables) == 1 and not parts[0][0].sheet.is_file:
        # A caller expects a result for each row that it gave.
        tables[0].source_rows = np.arange(len(tables[0].values))
        return select(put_in_order(tables[0]), options, own=True)
    return select(combine(tables, places), options, own=True)

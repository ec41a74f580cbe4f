"""A sheet laid out for a page, so that no cell is cut off on a phone or on paper."""

import math
from collections.abc import Sequence
from datetime import tzinfo
from typing import Any, NamedTuple

from rich.cells import cell_len

from monitor.reports.sheet import Sheet
from monitor.reports.timeline import UTC_TIME, in_zone

MAX_COLUMNS = 13
# In digits: what fits across a phone or half a sheet of A4, and across a whole one.
_NARROW, _WIDE = 46, 96
_PADDING = 2
# A longer word may be broken.
_LONGEST_WORD = 13


class Link(str):
    """A cell's text that leads to the section with this `anchor`, or with a slash in it to another file."""

    anchor: str

    def __new__(cls, text: object, anchor: str) -> "Link":
        link = super().__new__(cls, text)
        link.anchor = anchor
        return link


class Cell(NamedTuple):
    text: str
    anchor: str | None = None
    # In percent of the longest bar, and with the value's sign.
    bar: int | None = None
    is_time: bool = False


class Column(NamedTuple):
    name: str
    numeric: bool
    # The least that it needs, in digits.
    width: int
    cells: list[Cell]


class Grid(NamedTuple):
    # One table, or several where the columns would not fit on paper. Each begins with the first column.
    tables: list[list[Column]]
    narrow: bool
    # Words for what is left out.
    cut: str


def lay_out(sheet: Sheet, max_rows: int, bars: Sequence[int], zone: tzinfo) -> Grid:
    """The columns at the positions `bars` are drawn as bars, on one scale."""
    header, rows, cut = sheet.excerpt(max_rows, MAX_COLUMNS)
    sizes = [abs(row[bar]) for row in rows for bar in bars if bar < len(row) and math.isfinite(row[bar])]
    longest = float(max(sizes, default=0) or 1)

    def cell(value: Any, as_bar: bool) -> Cell:
        if as_bar and math.isfinite(value):
            return Cell(cell_text(value, longest), bar=round(100 * value / longest))
        text = cell_text(value)
        return Cell(
            in_zone(text, zone), getattr(value, "anchor", None), is_time=bool(UTC_TIME.fullmatch(text))
        )

    columns = []
    for at, name in enumerate(header):
        cells = [cell(row[at], at in bars) for row in rows]
        numeric = any(isinstance(row[at], int | float) for row in rows)
        words = [*name.split(), *(word for it in cells for word in it.text.split())]
        width = min(max(map(cell_len, words), default=0), _LONGEST_WORD) + 1
        columns.append(Column(name, numeric, width, cells))
    tables = [columns[:1]]
    for column in columns[1:]:
        if _width([*tables[-1], column]) > _WIDE:
            tables.append(columns[:1])
        tables[-1].append(column)
    return Grid(tables, _width(columns) <= _NARROW, cut)


def cell_text(value: Any, largest: float = 0) -> str:
    """Numbers that are compared with a `largest` share their decimals, so that they line up."""
    if value is None or value != value:
        return ""
    if 0.01 <= largest < 1000:
        return f"{value:.{3 if largest < 10 else 1}f}"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return str(value)


def _width(columns: list[Column]) -> int:
    return sum(column.width + _PADDING for column in columns)

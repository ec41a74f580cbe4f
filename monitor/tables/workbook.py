"""The sheet of a workbook that holds the data."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, BinaryIO

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from monitor.errors import TableError
from monitor.records import name_some
from monitor.tables.layout import HEAD_ROWS, find_layout
from monitor.tables.lines import read_lines
from monitor.tables.markup import markup_tables
from monitor.tables.options import ReadOptions
from monitor.tables.sheet import RawSheet

_CELLS_AT_ONCE = 500_000
_LIKE_THOUSANDS = re.compile(r"-?\d{1,3}\.\d{3}")


def workbook_sheet(file: BinaryIO, place: str, options: ReadOptions) -> RawSheet:
    try:
        book = CalamineWorkbook.from_filelike(file)
        titles = [
            about.name
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
            and (options.sheet or about.visible == SheetVisibleEnum.Visible)
        ]
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False)
            for title in _wanted(titles, place, options)
        }
    except CalamineError as error:
        raise TableError(f"{place} is not a workbook that can be read: {error}") from error
    sheet = sheets[
        _with_data({title: sheet.to_python(nrows=HEAD_ROWS) for title, sheet in sheets.items()}, place)
    ]
    # The cells come without the empty rows above them, which a user counts.
    above: list[list[Any]] = [[""] * sheet.width] * (sheet.start or (0, 0))[0]
    return _sheet(above + sheet.to_python(preserve_errors=True), place, options)


def markup_sheet(file: BinaryIO, place: str, options: ReadOptions) -> RawSheet:
    notes: list[str] = []
    try:
        tables = markup_tables(read_lines(file, place, options.encoding, notes))
    except ValueError as error:
        raise TableError(f"{place} is not a table: {error}") from None
    if not tables:
        raise TableError(f"{place} is HTML or XML with no table in it; save it as CSV or xlsx")
    heads = {title: tables[title][:HEAD_ROWS] for title in _wanted(list(tables), place, options)}
    sheet = _sheet(tables[_with_data(heads, place)], place, options)
    sheet.notes += notes
    return sheet


def _wanted(titles: list[str], place: str, options: ReadOptions) -> list[str]:
    wanted = [title for title in titles if title.casefold() == (options.sheet or title).casefold()]
    if not wanted:
        raise TableError(f"{place} has no sheet {options.sheet or ''!r}; it has {name_some(titles)}")
    return wanted


def _with_data(heads: Mapping[str, list[list[Any]]], place: str) -> str:
    """Notes and summaries have few numbers beside the data."""
    sizes = {
        title: sum(isinstance(cell, int | float) or str(cell)[:1].isdigit() for row in rows for cell in row)
        for title, rows in heads.items()
    }
    titles = [title for title, size in sizes.items() if 10 * size >= max(sizes.values())]
    if len(titles) > 1 and any(sizes.values()):
        raise TableError(f"{place} has data on the sheets {name_some(titles)}; choose one with --sheet")
    return titles[0]


def _sheet(rows: list[list[Any]], place: str, options: ReadOptions) -> RawSheet:
    header = options.header()
    head = rows[: HEAD_ROWS + (header.start if header else 0)]
    layout = find_layout([[_text(cell) or "" for cell in row] for row in head], place, header)
    return RawSheet.of(place, layout, _blocks(rows[layout.start :]), len(rows))


def _blocks(rows: list[list[Any]]) -> Iterator[pl.DataFrame]:
    step = max(_CELLS_AT_ONCE // len(rows[0]), 1)
    for start in range(0, len(rows), step):
        columns = zip(*rows[start : start + step], strict=True)
        yield pl.DataFrame(
            [pl.Series(str(at), list(map(_text, cells)), pl.String) for at, cells in enumerate(columns)]
        )


def _text(cell: Any) -> str | None:
    """A column may mix numbers, words and dates, so all become text, with nothing lost."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # Beside numbers typed with a decimal comma, 1.234 would pass for a thousand and more.
        return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(cell, datetime):
        # Times are fractions of a day, and a column filled by adding drifts off the second.
        nudged = cell + timedelta(milliseconds=5)
        return str(nudged.replace(microsecond=0) if nudged.microsecond <= 10_000 else cell)
    return cell.value if isinstance(cell, CellError) else str(cell) or None

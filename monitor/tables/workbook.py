"""The sheet of a workbook that holds the data."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, BinaryIO

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from monitor.errors import TableError
from monitor.records import name_some
from monitor.tables.layout import HEAD_ROWS, find_layout
from monitor.tables.sheet import RawSheet

_CELLS_AT_ONCE = 500_000
_LIKE_THOUSANDS = re.compile(r"-?\d{1,3}\.\d{3}")


def workbook_sheet(file: BinaryIO, place: str, wanted: str | None) -> RawSheet:
    try:
        book = CalamineWorkbook.from_filelike(file)
        every = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            titles = [about.name for about in every if about.visible == SheetVisibleEnum.Visible]
        else:
            titles = [about.name for about in every if about.name.casefold() == wanted.casefold()]
        if not titles:
            raise TableError(f"{place} has no sheet {wanted or ''!r}; it has {name_some(book.sheet_names)}")
        sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
    except CalamineError as error:
        raise TableError(f"{place} is not a workbook that can be read: {error}") from error

    sizes = [_count_numbers(sheet) for sheet in sheets]
    # Notes and summaries have few numbers beside the data.
    tables = [sheet for sheet, size in zip(sheets, sizes, strict=True) if 10 * size >= max(sizes)]
    if len(tables) > 1 and any(sizes):
        titles = [sheet.name for sheet in tables]
        raise TableError(f"{place} has data on the sheets {name_some(titles)}; choose one with --sheet")
    rows = tables[0].to_python(preserve_errors=True)
    layout = find_layout([[_text(cell) or "" for cell in row] for row in rows[:HEAD_ROWS]], place)
    return RawSheet(
        place, layout.names, _blocks(rows[layout.start :]), layout.units, layout.has_header, len(rows)
    )


def _count_numbers(sheet: CalamineSheet) -> int:
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return sum(isinstance(cell, int | float) or str(cell)[:1].isdigit() for row in rows for cell in row)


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

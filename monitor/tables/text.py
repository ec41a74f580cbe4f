"""Delimited text to blocks of cells."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

import polars as pl

from monitor.errors import TableError
from monitor.tables.dates import SPACED_DATE
from monitor.tables.decoration import new_header
from monitor.tables.layout import HEAD_ROWS, find_layout
from monitor.tables.lines import read_lines
from monitor.tables.numbers import is_number
from monitor.tables.options import ReadOptions
from monitor.tables.sheet import RawSheet
from monitor.tables.wrapping import find_unwrapper

if TYPE_CHECKING:
    from _csv import Reader

# Any run of spaces and tabs.
_SPACES = " "
# It starts with the quote, and then looks back, because a search for one character is far quicker.
_QUOTED = re.compile(r'"(?<![^,;|\s]")(?:[^"]|"")*"')
# Each column of a block has a fixed cost, so wide files come in larger blocks.
_COLUMNS_PER_BLOCK = 120


def text_sheet(file: BinaryIO, place: str, size: int, options: ReadOptions) -> RawSheet:
    notes: list[str] = []
    blocks = read_lines(file, place, options.encoding, notes)
    # Two, because a last line without a line end is a block of its own.
    first = b"".join(itertools.islice(blocks, 2)).removeprefix(codecs.BOM_UTF8)
    if unwrap := find_unwrapper(first):
        first, blocks = unwrap(first), map(unwrap, blocks)
        notes.append(
            "Each line was saved as one cell of a spreadsheet, and was read as the row that it holds."
        )
    header = options.header()
    top = header.start if header else 0
    lines = list(itertools.islice(io.BytesIO(first), top + HEAD_ROWS))
    separator = _separator([line.decode(errors="replace") for line in lines[top:]])
    to_tabs = (
        _dates_and_spaces_to_tabs if separator == _SPACES and _has_spaced_dates(lines) else _spaces_to_tabs
    )
    reader = _split(map(to_tabs, lines[top:]) if separator == _SPACES else lines[top:], separator)
    head = [([line.decode(errors="replace")], at + 1) for at, line in enumerate(lines[:top])]
    try:
        head += [(row, top + reader.line_num) for row in reader]
    except csv.Error as error:
        raise TableError(f"{place} is not a table: {error}") from None
    layout = find_layout([row for row, _ in head], place, header)
    skipped = head[layout.start - 1][1] if layout.start else 0
    sheet = RawSheet.of(place, layout, iter(()), size * first.count(b"\n") // len(first))
    notes += sheet.notes
    sheet.notes, sheet.usual_decimal = notes, "," if separator == ";" else None
    later = _joined(blocks, len(layout.names) // _COLUMNS_PER_BLOCK + 1)
    body = itertools.chain([first[sum(map(len, lines[:skipped])) :]], later)
    sheet.blocks = _frames(map(to_tabs, body) if separator == _SPACES else body, separator, skipped, sheet)
    return sheet


def _joined(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    while block := b"".join(itertools.islice(blocks, count)):
        yield block


def _delimiter(separator: str) -> str:
    return "\t" if separator == _SPACES else separator


def _split(lines: Iterable[bytes], separator: str) -> "Reader":
    text = (line.decode(errors="replace") for line in lines)
    return csv.reader(text, delimiter=_delimiter(separator), skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """A comma may be a decimal mark and a space may be padding, so they are tried last."""
    filled = [line for line in _QUOTED.sub("0", "".join(lines)).split("\n") if line.strip()]
    # The later half is past most titles, and the last lines of values are past the longest.
    last = [line for line in filled[-10:] if len(re.findall(r"[,;\t|] *[-+]?\d", line)) > 1]
    for body in (filled[len(filled) // 2 :][:30], last if len(last) > 2 else []):
        for separator in ";\t|,":
            if 2 * sum(separator in line for line in body) > len(body):
                example = next(line for line in body if separator in line)
                return _SPACES if separator == "," and _is_spaced(example) else separator
    return _SPACES


def _is_spaced(line: str) -> bool:
    """Whether its commas are all decimal marks."""
    cells = line.split()
    numbers = [cell for cell in cells if cell == cell.strip(",") and is_number(cell)]
    return len(numbers) > 1 and all(cell in numbers for cell in cells if "," in cell)


def _spaces_to_tabs(block: bytes) -> bytes:
    split = re.compile(rb'"[^"]*"|\S+').findall if b'"' in block else bytes.split
    return b"\n".join(b"\t".join(split(line)) for line in block.split(b"\n"))


def _has_spaced_dates(lines: list[bytes]) -> bool:
    """Whether the rows have dates such as `13 Mar 2026`, and no header names each of their parts."""
    rows = [line.decode(errors="replace") for line in lines if line.strip()]
    # A time stands near the start of its row, and a row may be very long.
    dated = [row for row in rows if SPACED_DATE.search(row[:200]) and '"' not in row]
    if 2 * len(dated) < max(len(rows), 1):
        return False
    width = len(dated[len(dated) // 2].split())
    return not any(
        len(row.split()) == width and re.search(r"(?i)\bmon(th|at)?\b", row)
        for row in rows
        if row not in dated
    )


def _dates_and_spaces_to_tabs(block: bytes) -> bytes:
    return _spaces_to_tabs(SPACED_DATE.sub(r'"\g<0>"', block.decode(errors="replace")).encode())


def _frames(blocks: Iterator[bytes], separator: str, line: int, sheet: RawSheet) -> Iterator[pl.DataFrame]:
    width = len(sheet.names)
    for block in blocks:
        if not block.endswith(b"\n"):
            block = _without_cut_cell(block, _delimiter(separator).encode(), sheet)
        frame = _parse(block, separator, line, sheet)
        spare = frame.drop_in_place(str(width))
        if spare.count() and len(over := (spare.str.strip_chars() != "").arg_true()):
            cells = [cell.strip() for cell in (*frame.cast(pl.String).row(over[0]), spare[over[0]]) if cell]
            if 2 * len(set(sheet.names) & set(cells)) >= width and not any(map(is_number, cells)):
                raise new_header(sheet.place, cells)
            raise TableError(
                f"{sheet.place}: line {line + over[0] + 1} has more than the {width} columns of the header; "
                f"a value that holds {separator!r} needs quotes"
            )
        if separator == _SPACES and width > 1:
            has_number = frame.to_series(1).cast(pl.String).str.contains(r"^[-+.]?[0-9]")
            short = (has_number & frame.to_series(width - 1).is_null()).arg_true()
            if len(short) and (block.endswith(b"\n") or short[0] < frame.height - 1):
                raise TableError(
                    f"{sheet.place}: line {line + short[0] + 1} has fewer than {width} values, and spaces "
                    "do not show which is absent; write NaN in its place"
                )
        line += frame.height
        yield frame


def _without_cut_cell(block: bytes, delimiter: bytes, sheet: RawSheet) -> bytes:
    """A file that is still being written may end in the middle of a number."""
    *earlier, last = block.rsplit(b"\n", 2)
    usual = min(len(sheet.names) - 1, earlier[-1].count(delimiter) if earlier else len(sheet.names))
    if not 0 < last.count(delimiter) < usual:
        return block
    sheet.notes.append("The last line is cut short, so its last value was read as missing.")
    return block[: block.rindex(delimiter)]


def _parse(block: bytes, separator: str, line: int, sheet: RawSheet) -> pl.DataFrame:
    """With one column more than there are names, to show rows that overflow."""
    texts = dict.fromkeys(map(str, range(len(sheet.names) + 1)), pl.String)

    def read(block: bytes, floats: Iterable[str] = ()) -> pl.DataFrame:
        return pl.read_csv(
            block,
            has_header=False,
            separator=_delimiter(separator),
            quote_char='"' if b'"' in block else None,
            schema={**texts, **dict.fromkeys(floats, pl.Float64)},
            decimal_comma=sheet.decimal_comma,
            encoding="utf8-lossy",
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )

    # Polars takes only strict CSV: no space beside a quoted cell, and no inch sign in a bare one.
    if b'"' not in block or f'{separator} "'.encode() not in block:
        for floats in (sheet.plain_numbers, ()):
            with suppress(pl.exceptions.PolarsError):
                frame = read(block, floats)
                # Polars takes a point for a decimal mark even where it groups thousands.
                if not (floats and sheet.decimal_comma) or _points_in_text(frame) == block.count(b"."):
                    return frame
    return read(_strict(block, separator, line, sheet.place))


def _points_in_text(frame: pl.DataFrame) -> int:
    return sum(frame.select(pl.col(pl.String).str.count_matches(".", literal=True).sum()).row(0))


def _strict(block: bytes, separator: str, line: int, place: str) -> bytes:
    text, reader, last = io.StringIO(), _split(io.BytesIO(block), separator), 0
    writer = csv.writer(text, delimiter=_delimiter(separator))
    try:
        for row in reader:
            # A quote left open swallows the rows after it.
            if any(
                "\n" in cell and cell.count(_delimiter(separator)) >= max(len(row) - 1, 1) for cell in row
            ):
                raise csv.Error
            writer.writerow(row)
            last = reader.line_num
    except csv.Error:
        raise TableError(f"{place}: a quote in line {line + last + 1} is not closed") from None
    return text.getvalue().encode()

"""One pass over a sheet's blocks: numbers into one matrix, and the few columns of text that matter."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Mask
from monitor.tables.dates import lacks_year, looks_like_time
from monitor.tables.decoration import Decoration
from monitor.tables.matrix import GrowingMatrix, keep_rows
from monitor.tables.numbers import BAD, NumberReader, readings
from monitor.tables.preview import Preview
from monitor.tables.qualifiers import read_bounds
from monitor.tables.qualities import bad_readings
from monitor.tables.roles import Roles, find_roles
from monitor.tables.sheet import RawSheet
from monitor.tables.words import LABEL_NAME, refuse_repeats

# Each column costs some kilobytes before its first row is read.
MAX_COLUMNS = 50_000


@dataclass
class Content:
    sheet: RawSheet
    roles: Roles
    # The column of the sheet that each column of `values` comes from.
    columns: list[int]
    # By column number, as `NumberReader` has them.
    words: dict[int, pl.DataFrame]
    # NaN is an empty cell, and infinity a bad reading.
    values: Array
    # Cells as they were written, by column number.
    cells: dict[int, pl.Series]
    notes: list[str]
    # By column number: the rows whose value was of bad quality.
    bad_quality: dict[int, Mask]

    def name(self, column: int) -> str:
        return self.sheet.name(column)

    def keep(self, rows: Mask) -> None:
        self.values = keep_rows(self.values, rows)
        self.cells = {at: cells.filter(rows) for at, cells in self.cells.items()}
        self.bad_quality = {at: bad[rows] for at, bad in self.bad_quality.items()}
        moved = np.cumsum(rows) - 1
        for at, words in self.words.items():
            old = words["row"].to_numpy()
            self.words[at] = words.with_columns(row=moved[old]).filter(rows[old])


def read_content(sheet: RawSheet) -> Content:
    options = sheet.options
    if len(sheet.names) > MAX_COLUMNS:
        raise TableError(
            f"{sheet.place} has {len(sheet.names):,} columns, and a table may have {MAX_COLUMNS:,}; "
            "export fewer tags, or if each row is a tag, swap rows and columns"
        )
    first = next(sheet.blocks, None)
    if first is None or first.is_empty():
        raise TableError(f"{sheet.place} has no rows of numbers")
    roles = find_roles(view := Preview(sheet, first))
    if sheet.is_file and not roles.clocks and options.header_row is None:
        _refuse_times_across(sheet)
    if roles.tags:
        columns = roles.values
        kept = {*roles.time, *roles.tags, *roles.sources, *([] if roles.unit is None else [roles.unit])}
    else:
        coded = {at for at, name in enumerate(sheet.names) if options.text_tags and options.is_text(name)}
        # Whether words are status words is known only at the end, so their columns are read too.
        unused = {
            *roles.time,
            *roles.other_times,
            *roles.qualifiers,
            *(each.column for each in roles.qualities if not each.doubtful),
        }
        unused |= {at for at in roles.texts if at not in coded and _plainly_text(first.to_series(at))}
        columns = [at for at in range(first.width) if at not in unused]
        kept = {*roles.time, *roles.texts[:3], *coded, *view.named(LABEL_NAME)[:3]}
    if not columns:
        raise TableError(f"{sheet.place} has no column of numbers")
    names = {str(at): sheet.name(at) for at in columns}
    numbers = NumberReader(sheet.place, names, options.decimal, sheet.usual_decimal)
    matrix = GrowingMatrix(len(columns), sheet.n_rows)
    texts: dict[int, list[pl.Series]] = {at: [] for at in kept}
    sheet.plain_numbers.update(str(at) for at in columns if at not in kept)
    words: dict[int, list[pl.DataFrame]] = {}
    lost: dict[int, list[Mask]] = {}
    decoration = Decoration(sheet, roles, columns)
    positions = {at: position for position, at in enumerate(columns)}
    for block in itertools.chain([first], sheet.blocks):
        if sheet.decorated:
            block = decoration.remove(block)
        values = numbers.read(block)
        sheet.plain_numbers -= numbers.irregular
        sheet.decimal_comma = numbers.mark == ","
        for at, owner in roles.qualifiers.items():
            own, met = values[:, positions[owner]], numbers.words.get(str(owner))
            if (met := read_bounds(own, block.to_series(owner), block.to_series(at), met)) is not None:
                numbers.words[str(owner)] = met
        newly_bad: dict[int, Mask] = {}
        for quality in roles.qualities:
            bad = bad_readings(quality, block.to_series(quality.column), sheet)
            for owner in positions.keys() & quality.owners:
                newly_bad[owner] = newly_bad.get(owner, False) | (bad & (values[:, positions[owner]] != BAD))
                values[bad, positions[owner]] = BAD
                if (met := numbers.words.get(str(owner))) is not None:
                    numbers.words[str(owner)] = met.filter(~bad[met["row"].to_numpy()])
        for owner, bad in newly_bad.items():
            lost.setdefault(owner, []).append(bad)
        for name, met in numbers.words.items():
            words.setdefault(int(name), []).append(met.with_columns(pl.col("row") + matrix.n_rows))
        matrix.append(values)
        for at, pieces in texts.items():
            pieces.append(block.to_series(at))
    if not matrix.n_rows:
        raise TableError(f"{sheet.place} has no rows of numbers")
    notes = sheet.notes + decoration.notes()
    if not roles.clocks and (dates := [at for at in roles.texts if lacks_year(view.middle(at))]):
        notes.append(
            f"The rows have no times, since the dates in {sheet.name(dates[0])}, such as "
            f"{view.middle(dates[0])!r}, have no year. Add it to have them read."
        )
    cells = {at: pl.concat(pieces) for at, pieces in texts.items()}
    all_words = {at: pl.concat(pieces) for at, pieces in words.items()}
    bad_quality = {at: np.concatenate(pieces) for at, pieces in lost.items()}
    return Content(sheet, roles, columns, all_words, matrix.finish(), cells, notes, bad_quality)


def by_clock(content: Content) -> list[Content]:
    """Tags with times of their own are read as if each group were a file."""
    roles, sheet = content.roles, content.sheet
    if len(roles.clocks) < 2:
        return [content]
    tags = {at: tag for clock in roles.clocks for at, tag in clock.tags.items()}
    sheet = replace(sheet, names=[tags.get(at, name) for at, name in enumerate(sheet.names)])
    refuse_repeats((sheet.name(at) for at in content.columns if at not in roles.texts), sheet.place)
    content.notes.append("Each tag has times of its own, and they were joined by time.")
    parts = []
    for clock in roles.clocks:
        positions = [position for position, at in enumerate(content.columns) if at in clock.tags]
        parts.append(
            Content(
                sheet,
                replace(roles, clocks=[clock]),
                [content.columns[position] for position in positions],
                {at: words for at, words in content.words.items() if at in clock.tags},
                content.values.take(positions, axis=1),
                {at: cells for at, cells in content.cells.items() if at in clock.tags or at in clock.columns},
                list(content.notes),
                {at: bad for at, bad in content.bad_quality.items() if at in clock.tags},
            )
        )
    return parts


def _refuse_times_across(sheet: RawSheet) -> None:
    """Each time would be taken for a tag, and each tag for a sample."""
    last = sheet.names[1:][-10:]
    if len(last) > 2 and all(map(looks_like_time, last)):
        raise TableError(
            f"{sheet.place} has a column for each time, such as {last[0]}; swap its rows and columns, "
            "or if these are meant as the tags' names, pass --header-row"
        )


def _plainly_text(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return True
    distinct = column.head(2000).drop_nulls().unique(maintain_order=True).head(50).to_list()
    return len(distinct) == 50 and not any(map(readings, distinct))

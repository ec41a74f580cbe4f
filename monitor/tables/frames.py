"""DataFrames and other Python objects to sheets. Neither pandas nor PyArrow is needed."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Table
from monitor.tables.meanings import interpret, tell
from monitor.tables.numbers import NumberReader
from monitor.tables.options import ReadOptions
from monitor.tables.sheet import RawSheet, numbered
from monitor.tables.words import TIME_NAME, plain, tidy

_CELLS_AT_ONCE = 2_000_000


def frame_sheet(data: Any, tags: Sequence[str] | None, times: Any, options: ReadOptions) -> RawSheet:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    names = [tidy(str(name)) for name in data.columns]
    if tags is not None and list(data.columns) == list(range(len(tags))):
        # pandas numbers the columns that were given no names.
        names = list(tags)
    timed = times is not None
    if isinstance(data, pl.DataFrame):
        columns = data.get_columns()
    else:
        columns = [as_series(column) for _, column in data.items()]
        for level in reversed(range(data.index.nlevels)):
            index = data.index.get_level_values(level)
            name = str(index.name or "")
            if index.dtype.kind not in "iuf" or TIME_NAME.fullmatch(plain(name)):
                names.insert(0, name)
                columns.insert(0, as_series(index))
        timed |= data.index.dtype.kind == "M" and not options.time_column
    if times is not None:
        if len(times) != len(data):
            raise TableError(f"there are {len(data)} rows, but {len(times)} times")
        names.insert(0, "times")
        given = as_series(times)
        if given.dtype.is_numeric():
            given = (
                (given.cast(pl.Float64) * 1e6)
                .round()
                .cast(pl.Int64, strict=False)
                .cast(pl.Datetime("us", "UTC"))
            )
        columns.insert(0, given)
    frame = numbered(pl.DataFrame({str(at): column for at, column in enumerate(columns)}))
    blocks = frame.iter_slices(max(_CELLS_AT_ONCE // max(len(names), 1), 1))
    return RawSheet(
        "the DataFrame",
        names,
        blocks,
        n_rows=frame.height,
        decorated=False,
        is_file=False,
        time_column=0 if timed else None,
        options=options,
    )


def as_series(column: Any) -> pl.Series:
    """From a list, an array, or a pandas Series or Index."""
    if isinstance(column, pl.Series):
        return column
    kind = getattr(column, "dtype", None)
    if kind is not None and kind.kind == "M":
        moments = pl.Series(np.asarray(column, "datetime64[us]"))
        return moments.dt.replace_time_zone("UTC") if getattr(kind, "tz", None) else moments
    if isinstance(kind, np.dtype) and kind.kind in "iufb":
        return pl.Series(np.asarray(column))
    if kind is not None and kind.kind in "iufb":
        return pl.Series(column.to_numpy(float, na_value=np.nan))
    cells = list(column)
    if all(isinstance(cell, int | float) for cell in cells):
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    return pl.Series([_text(cell) for cell in cells], dtype=pl.String)


def _text(cell: Any) -> str | None:
    text = cell.isoformat() if isinstance(cell, datetime) else str(cell)
    return None if text in ("None", "nan", "<NA>", "NaT") else text


def cell_table(cells: Any, tags: list[str], options: ReadOptions) -> Table:
    """From a 2-D array of numbers, words and None."""
    frame = pl.DataFrame(
        [as_series(column.tolist()).alias(tag) for tag, column in zip(tags, cells.T, strict=True)]
    )
    numbers = NumberReader("the rows", {tag: tag for tag in tags}, options.decimal, None)
    table = Table(tags, numbers.read(frame))
    columns = zip(tags, table.values.T, strict=True)
    tell(
        table,
        {
            tag: interpret(values, numbers.words.get(tag), tag, options.is_text(tag), options.is_label(tag))
            for tag, values in columns
        },
    )
    return table

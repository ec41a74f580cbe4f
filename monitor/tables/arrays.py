"""Rows of numbers as a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.errors import TableError
from monitor.records import Array, Table
from monitor.tables.options import ReadOptions
from monitor.tables.ordering import put_in_order
from monitor.tables.selection import select
from monitor.tables.words import default_name, refuse_repeats


def array_table(data: Any, tags: Sequence[str] | None, times: Any, options: ReadOptions) -> Table:
    cells = _cells(data)
    names = [default_name(i) for i in range(cells.shape[1])] if tags is None else [str(tag) for tag in tags]
    if len(names) != cells.shape[1]:
        raise TableError(f"the rows have {cells.shape[1]} columns, but there are {len(names)} tags")
    refuse_repeats(names, "tags")
    try:
        table = Table(names, cells.astype(np.float64, copy=False))
    except (TypeError, ValueError):
        from monitor.tables.frames import cell_table

        table = cell_table(cells, names, options)
    table.times = None if times is None else _seconds(times, len(cells), options)
    table.source_rows = np.arange(len(cells))
    return select(put_in_order(table), options)


def _cells(data: Any) -> Any:
    try:
        cells = np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError:
        raise TableError("the rows are not all of one length") from None
    if cells.ndim != 2:
        raise TableError(f"expected rows of values, a DataFrame or a path; got {cells.ndim}-dimensional data")
    return cells


def _seconds(times: Any, n_rows: int, options: ReadOptions) -> Array:
    given = np.asarray(times)
    if given.shape != (n_rows,):
        raise TableError(f"there are {n_rows} rows, but {given.size} times")
    if given.dtype.kind in "iuf":
        seconds = given.astype(np.float64, copy=False)
    else:
        from monitor.tables.dates import read_times
        from monitor.tables.frames import as_series
        from monitor.tables.zones import from_local

        seconds, zoned, _ = read_times(as_series(times), "times", options, [])
        if options.timezone and (local := ~zoned & np.isfinite(seconds)).any():
            seconds[local] = from_local(seconds[local], options.timezone, None, "times")
    if not (known := np.isfinite(seconds)).all():
        raise TableError(f"times: {given[known.argmin()]} at position {known.argmin()} is not a time")
    return seconds

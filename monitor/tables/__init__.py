"""Plant data files to tables, and tables to CSV.

Polars is imported on first use, so that an array of floats never waits for it.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from monitor.errors import TableError
from monitor.records import Array, Table
from monitor.tables.arrays import array_table
from monitor.tables.options import DEFAULTS, ReadOptions
from monitor.tables.selection import select

__all__ = ["ReadOptions", "as_table", "read_table", "write_csv"]


def read_table(
    paths: Sequence[str | os.PathLike[str]],
    options: ReadOptions = DEFAULTS,
    progress: Callable[[float], None] | None = None,
) -> Table:
    """One table from one file or several. `progress` is told the share read so far."""
    from monitor.tables.reader import read_sheets
    from monitor.tables.sources import open_files

    return read_sheets(open_files([Path(path) for path in paths], options, progress), options)


def as_table(
    data: Any, tags: Sequence[str] | None = None, times: Any = None, options: ReadOptions = DEFAULTS
) -> Table:
    """A table from a path or paths, a pandas or Polars DataFrame, a Table, or rows of numbers.

    `tags` names the columns of rows; from anything else it picks columns.
    """
    if isinstance(data, str | os.PathLike):
        data = [data]
    if isinstance(data, Table):
        table = select(data, options)
    elif isinstance(data, list | tuple) and data and all(isinstance(p, str | os.PathLike) for p in data):
        if times is not None:
            raise TableError("a file brings its own times; leave `times` out")
        table = read_table(data, options)
    elif hasattr(type(data), "columns"):
        from monitor.tables.frames import frame_sheet
        from monitor.tables.reader import read_sheets

        table = read_sheets([frame_sheet(data, tags, times, options)], options)
    else:
        return array_table(data, tags, times, options)
    if tags is None:
        return table
    return replace(table, tags=list(tags), values=table.values[:, table.columns(tags)])


def write_csv(columns: Mapping[str, Any], target: Path | None, times: Array | None = None) -> None:
    """Write arrays or lists as columns, after `time`, to a file or else to stdout."""
    from monitor.tables.writing import write

    write(columns, target, times)

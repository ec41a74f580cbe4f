"""From a caller's data to a table in time order, and from results back to the caller's rows and frame."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.errors import InputError
from monitor.records import Array, Indices, Table, name_some
from monitor.reports.sheet import Sheet
from monitor.tables import ReadOptions, as_table

# By the kind of array: what stands for no result. Whole numbers become floats, to hold NaN.
_BLANKS = {"b": False, "O": None}


@dataclass(frozen=True)
class CallerRows:
    """Results have an entry for each row that the caller gave, in the caller's order.

    Files, long frames and `period` give rows that the caller never had. Those stay in time order, and
    their frames carry the times.
    """

    count: int
    # For each row of the table, its place among the entries. None where the two are the same.
    places: Indices | None
    # "pandas" or "polars"; None for arrays and files.
    library: str | None
    # A pandas frame's own index, where the entries are its rows.
    index: Any = None
    # Set where the rows are not the caller's own.
    times: Array | None = None

    def restore(self, values: NDArray[Any], blank: Any = np.nan) -> NDArray[Any]:
        """From a row per row of the table to a row per entry. One that was left out is NaN, None or False."""
        if self.places is None:
            return values
        shape = (self.count, *values.shape[1:])
        if len(self.places) == self.count:
            restored = np.empty(shape, values.dtype)
        else:
            blank = _BLANKS.get(values.dtype.kind, blank) if blank is np.nan else blank
            restored = np.full(shape, blank, float if blank is np.nan else values.dtype)
        restored[self.places] = values
        return restored

    def positions(self, rows: Indices) -> Indices:
        """The places among the entries of some of the table's rows."""
        return rows if self.places is None else self.places[rows]

    def restore_table(self, table: Table) -> Table:
        if self.places is None:
            return table
        return replace(
            table,
            values=self.restore(table.values),
            times=None if table.times is None else self.restore(table.times),
            labels=None if table.labels is None else self.restore(np.array(table.labels, object)).tolist(),
            source_rows=None,
        )

    def frame(self, columns: Mapping[str, Any]) -> Any:
        """A DataFrame of columns with a value per entry: pandas for pandas, and otherwise Polars."""
        if self.library != "pandas":
            return self._polars(columns, self.times)
        index = self.index if self.times is None else self._pandas_times(self.times)
        return sys.modules["pandas"].DataFrame(dict(columns), index=index)

    def series(self, name: str, values: NDArray[Any]) -> Any:
        """A Series for a DataFrame, and otherwise the array."""
        return self.frame({name: values})[name] if self.library else values

    def sheet_frame(self, sheet: Sheet) -> Any:
        """With pandas, the sheet's first column is the index."""
        columns = sheet.named_columns()
        if self.library != "pandas":
            return self._polars(columns, sheet.times)
        if sheet.times is not None:
            return sys.modules["pandas"].DataFrame(columns, index=self._pandas_times(sheet.times))
        return sys.modules["pandas"].DataFrame(columns).set_index(sheet.header[0])

    @staticmethod
    def _pandas_times(times: Array) -> Any:
        return sys.modules["pandas"].DatetimeIndex(_datetimes(times), tz="UTC", name="time")

    @staticmethod
    def _polars(columns: Mapping[str, Any], times: Array | None) -> Any:
        import polars as pl

        series = [] if times is None else [pl.Series("time", _datetimes(times)).dt.replace_time_zone("UTC")]
        for name, values in columns.items():
            if isinstance(values, np.ndarray) and values.dtype.kind == "O":
                values = values.tolist()
                if values.count(None) == len(values):
                    values = pl.Series(values, dtype=pl.String)
            series.append(pl.Series(name, values, nan_to_null=True, strict=False))
        return pl.DataFrame(series)


def read_rows(
    data: Any, tags: Sequence[str] | None, times: Any, options: ReadOptions
) -> tuple[Table, CallerRows]:
    """Takes what `as_table` takes."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    library = next((name for name in ("pandas", "polars") if name in libraries), None)
    if library == "polars" and hasattr(data, "collect"):
        data = data.collect()
    if isinstance(data, Table):
        data = replace(data, source_rows=np.arange(len(data.values)))
    table = as_table(data, tags, times, options)
    if (places := table.source_rows) is None:
        return table, CallerRows(len(table.values), None, library, times=table.times)
    count = len(data.values if isinstance(data, Table) else data)
    unmoved = len(places) == count and bool((places[1:] > places[:-1]).all())
    return table, CallerRows(
        count, None if unmoved else places, library, data.index if library == "pandas" else None
    )


def array_names(data: Any, *choices: Sequence[str]) -> Sequence[str] | None:
    """For bare rows of numbers, the first of `choices` that has a name for each column; else None."""
    if not isinstance(data, np.ndarray | list | tuple) or any(
        isinstance(row, str | os.PathLike) for row in data[:1]
    ):
        return None
    if len(data) and (isinstance(data[0], Mapping | np.void) or hasattr(type(data[0]), "columns")):
        raise InputError("records, or several DataFrames, must be made into one DataFrame first")
    width = len(data[0]) if len(data) and np.ndim(data[0]) else np.shape(data)[-1]
    for names in choices:
        if len(names) == width:
            return names
    raise InputError(
        f"the rows have {width} columns, but the model was trained on {len(choices[0])}: "
        f"{name_some(choices[0])}"
    )


def _datetimes(times: Array) -> NDArray[np.datetime64]:
    return np.round(times * 1e6).astype(np.int64).view("datetime64[us]")

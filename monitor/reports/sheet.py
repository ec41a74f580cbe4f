"""A titled table, written once for the terminal, a CSV file and a report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.records import Array, Indices, Table
from monitor.times import format_time

Column = Sequence[Any] | NDArray[Any]


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    columns: list[Column]
    # Set where the first column is "time", in epoch seconds.
    times: Array | None = None

    @classmethod
    def of_rows(cls, title: str, header: list[str], rows: Iterable[Sequence[Any]]) -> "Sheet":
        return cls(
            title, header, [list(column) for column in zip(*rows, strict=True)] or [[] for _ in header]
        )

    def __len__(self) -> int:
        return len(self.columns[0])

    def named_columns(self) -> dict[str, Column]:
        """Without the column of `times`. A tag may share its name with one of the sheet's own columns."""
        columns: dict[str, Column] = {}
        for name, column in zip(self.header, self.columns, strict=True):
            while name in columns:
                name += "_"
            columns[name] = column
        if self.times is not None:
            del columns["time"]
        return columns

    def excerpt(self, max_rows: int, max_columns: int) -> tuple[list[str], list[tuple[Any, ...]], str]:
        """The header and rows of the top left corner, and words for what is left out."""
        shown = [np.asarray(column[:max_rows], object).tolist() for column in self.columns[:max_columns]]
        if self.times is not None:
            shown[0] = [format_time(seconds) for seconds in shown[0]]
        cut = [f"{max_rows} of {len(self):,} rows"] if len(self) > max_rows else []
        cut += [f"{max_columns} of {len(self.header):,} columns"] if len(self.header) > max_columns else []
        return self.header[:max_columns], list(zip(*shown, strict=True)), " and ".join(cut)


def by_row(title: str, table: Table, rows: Indices, header: list[str], columns: list[Column]) -> Sheet:
    """A sheet whose rows are some of a table's, each led by its label, its time or else its number."""
    if table.times is not None:
        return Sheet(title, ["time", *header], [table.times[rows], *columns], table.times[rows])
    if table.labels is not None:
        return Sheet(title, ["label", *header], [np.array(table.labels, object)[rows], *columns])
    return Sheet(title, ["row", *header], [rows + 1, *columns])

"""One array that is filled block by block, and never copied whole."""

from collections.abc import Sequence

import numpy as np

from monitor.records import Array, Mask

_STEP = 4096


class GrowingMatrix:
    def __init__(self, n_columns: int, expected_rows: int) -> None:
        self.n_rows = 0
        # Room that is never written to costs no memory.
        self._values = np.empty((expected_rows + expected_rows // 4, n_columns))

    def append(self, rows: Array) -> None:
        start, self.n_rows = self.n_rows, self.n_rows + len(rows)
        if self.n_rows > len(self._values):
            self._resize(self.n_rows + self.n_rows // 8)
        self._values[start : self.n_rows] = rows

    def finish(self) -> Array:
        self._resize(self.n_rows)
        return self._values

    def _resize(self, n_rows: int) -> None:
        # No view of the array exists before `finish`.
        self._values.resize((n_rows, self._values.shape[1]), refcheck=False)


def keep_columns(values: Array, columns: Sequence[int]) -> Array:
    """The rising `columns` of a C-ordered array, packed into its own memory. This overwrites `values`."""
    if len(columns) == values.shape[1]:
        return values
    packed = values.reshape(-1)[: len(values) * len(columns)].reshape(len(values), len(columns))
    for start in range(0, len(values), _STEP):
        packed[start : start + _STEP] = values[start : start + _STEP].take(columns, axis=1)
    return packed


def keep_rows(values: Array, keep: Mask) -> Array:
    """The rows to `keep`, moved up in the array's own memory. This overwrites `values`."""
    rows = np.flatnonzero(keep)
    packed = values[: len(rows)]
    for start in range(0, len(rows), _STEP):
        packed[start : start + _STEP] = values[rows[start : start + _STEP]]
    return packed

"""Operations along the rows of a time series."""

import numpy as np

from monitor.records import Array, Indices, Mask


def runs(mask: Mask) -> tuple[Indices, Indices]:
    """Where each run of true values starts, and where it has ended."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def with_past(rows: Array, lags: int) -> Array:
    """Each row from number `lags` on, followed by the row before it, and so on back."""
    rows = np.ascontiguousarray(rows)
    count, width = len(rows) - lags, rows.shape[1]
    step = width * rows.itemsize
    back = np.ndarray((count, lags + 1, width), rows.dtype, rows, lags * step, (step, -step, rows.itemsize))
    return back.copy().reshape(count, (lags + 1) * width)

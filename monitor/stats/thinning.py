"""Which points of a long series or a dense cloud to draw, so that the picture stays the same."""

import numpy as np

from monitor.records import Array, Indices


def peaks(values: Array, buckets: int) -> Indices:
    """The rows of the lowest and highest value in each stretch. An empty stretch keeps one of its NaNs."""
    size = -(-len(values) // buckets)
    if size <= 2:
        return np.arange(len(values))
    grid = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    missing, starts = np.isnan(grid), np.arange(len(grid)) * size
    lows, highs = (
        np.where(missing, np.inf, grid).argmin(axis=1),
        np.where(missing, -np.inf, grid).argmax(axis=1),
    )
    return np.unique(np.concatenate([starts + lows, starts + highs]))


def spread(x: Array, y: Array, most: int) -> Indices:
    """One point from each occupied cell of a grid, which keeps every point that stands apart."""
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    cells = 300
    while len(rows) > most:
        across, up = (
            ((part - part.min()) / (np.ptp(part) or 1) * cells).astype(int) for part in (x[rows], y[rows])
        )
        rows = rows[np.unique(across * (cells + 1) + up, return_index=True)[1]]
        cells = cells * 3 // 4
    return rows


def shared_peaks(series: Array, buckets: int) -> Indices:
    """The rows to keep of columns that share one axis: the first, the last, and each column's peaks."""
    return np.unique(np.concatenate([[0, len(series) - 1], *(peaks(it, buckets) for it in series.T)]))

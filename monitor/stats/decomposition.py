"""Eigen-decomposition whose answer does not depend on row order or on the BLAS."""

from typing import NamedTuple

import numpy as np

from monitor.records import Array

# Far above rounding error in a unit vector, and far below any loading that matters.
_NEGLIGIBLE = 1e-6


class Decomposition(NamedTuple):
    # Largest first. One that is only rounding error is exactly 0.
    eigenvalues: Array
    # A unit column for each eigenvalue.
    eigenvectors: Array

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.eigenvalues))


def decompose(matrix: Array) -> Decomposition:
    """The principal axes of a correlation or covariance matrix."""
    ascending, vectors = np.linalg.eigh(matrix)
    values, vectors = ascending[::-1].copy(), vectors[:, ::-1].copy()
    rounding = 8 * len(values) * np.finfo(float).eps * values[0]
    values[values <= rounding] = 0.0
    for tied in np.split(np.arange(len(values)), np.flatnonzero(-np.diff(values) > rounding) + 1):
        if len(tied) > 1:
            vectors[:, tied] = _in_tag_order(vectors[:, tied])
    return Decomposition(values, vectors * signs(vectors))


def decompose_rows(centred: Array, covariance: Array | None = None) -> Decomposition:
    """The principal axes of rows, whose `covariance` the caller may have at hand.

    Wide data goes through the smaller matrix, that of the rows. Only eigenvalues above 0 then get a vector.
    """
    count, width = centred.shape
    if count >= width:
        return decompose(centred.T @ centred / (count - 1) if covariance is None else covariance)
    rows = decompose(centred @ centred.T / (count - 1))
    vectors = centred.T @ rows.eigenvectors[:, : rows.rank]
    vectors *= signs(vectors) / np.linalg.norm(vectors, axis=0)
    return Decomposition(np.pad(rows.eigenvalues, (0, width - count)), vectors)


def signs(vectors: Array) -> Array:
    """+1 or -1 for each column, such that its elements sum to more than 0.

    A size factor then points upward. Where the sum is 0, the first element that is not 0 decides.
    """
    small = _NEGLIGIBLE * np.linalg.norm(vectors, axis=0)
    total = vectors.sum(axis=0)
    first = vectors[(np.abs(vectors) > small).argmax(axis=0), np.arange(vectors.shape[1])]
    return np.where(np.where(np.abs(total) > small, total, first) < 0, -1.0, 1.0)


def correlation_of(covariance: Array) -> Array:
    """A tag that does not vary correlates with nothing, itself included."""
    stds = np.sqrt(np.diag(covariance))
    stds = np.where(stds > 0, stds, 1.0)
    correlation: Array = covariance / np.outer(stds, stds)
    return correlation


def _in_tag_order(basis: Array) -> Array:
    """Equal eigenvalues leave their axes free to turn. This picks the axes by the order of the tags."""
    position = np.sqrt(np.arange(1.0, len(basis) + 1))
    turned: Array = basis @ np.linalg.eigh((basis.T * position) @ basis)[1]
    return turned

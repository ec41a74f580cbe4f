"""What the other tags of a row say about each tag, under a Gaussian model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.compiled import compiled
from monitor.records import Array, Indices, Mask

# Bounds the rows of the precision matrix that are formed at once, in cells.
_BATCH_CELLS = 1 << 23
_PATTERNS_KEPT = 8
# A missing tag's marginal precision is 0, give or take this share.
_ROUNDING = 1e-12


def inverse(matrix: Array) -> Array:
    return np.asarray(np.linalg.inv(matrix), float)


def whitening(covariance: Array) -> Array:
    """Rows of this covariance, times this, are uncorrelated and have a variance of 1."""
    # Only training comes here, so scoring starts without SciPy.
    from scipy.linalg.lapack import dtrtri

    return np.ascontiguousarray(dtrtri(np.linalg.cholesky(covariance), lower=1)[0].T)


def definite_inverse(covariance: Array) -> Array:
    """By the Cholesky factor, which halves the work."""
    root = whitening(covariance)
    return root @ root.T


class _Pattern(NamedTuple):
    """One set of missing tags, solved once for all the rows that lack just those."""

    tags: Indices
    gain: Array
    # Of their estimates.
    variances: Array
    diagonal: Array


class Precision:
    """The inverse of a covariance matrix, for rows with a mean of 0."""

    # Replaced whole and never changed, since threads may share a model.
    _patterns: Mapping[bytes, _Pattern] = {}

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.diagonal = matrix.diagonal()

    def fill(self, rows: Array, missing: Mask) -> Array:
        """A copy in which each missing value is its expectation given the rest of its row.

        A filled row's Mahalanobis distance is that of its present tags under their own marginal.
        """
        if (dead := self._pattern(missing)) is None:
            return self._condition(rows, missing)[0]
        return self._fill(rows, dead)

    def _fill(self, rows: Array, dead: _Pattern) -> Array:
        filled = rows.copy()
        filled[:, dead.tags] = 0.0
        filled[:, dead.tags] = filled.dot(dead.gain)
        return filled

    def fill_variances(self, missing: Mask) -> Array:
        """The variance of each error that `fill` makes; 0 for a value that is present."""
        if (dead := self._pattern(missing)) is None:
            return self._condition(np.zeros(missing.shape), missing)[2] * missing
        variances = np.zeros(missing.shape)
        variances[:, dead.tags] = dead.variances
        return variances

    def residuals(self, rows: Array, missing: Mask | None) -> tuple[Array, Array]:
        """How far each value is from what the present tags expect of it, and the variance of that.

        Error squared over variance is the reconstruction-based contribution. A missing tag's is 0.
        """
        return self._residuals(rows, missing)[1:]

    def expect(self, rows: Array, missing: Mask | None) -> tuple[Array, Array]:
        """What the other present tags expect of each value, and its reconstruction-based contribution."""
        filled, errors, variances = self._residuals(rows, missing)
        return filled - errors, errors * errors / variances

    def _residuals(self, rows: Array, missing: Mask | None) -> tuple[Array, Array, Array]:
        """The filled rows, and the two results of `residuals`."""
        if missing is None:
            variances = 1 / self.diagonal
            return rows, self._times(rows) * variances, variances
        if (dead := self._pattern(missing)) is None:
            return self._condition(rows, missing)
        filled, variances = self._fill(rows, dead), 1 / dead.diagonal
        errors = self._times(filled) * variances
        errors[:, dead.tags] = 0.0
        return filled, errors, variances

    def _pattern(self, missing: Mask) -> _Pattern | None:
        """Dead sensors give every row the same gaps, which are solved once. None where the rows differ."""
        dead = np.logical_or.reduce(missing, axis=0)
        if len(missing) != 1 and np.count_nonzero(missing) != np.count_nonzero(dead) * len(missing):
            return None
        if (pattern := self._patterns.get(key := dead.tobytes())) is None:
            tags = np.flatnonzero(dead)
            links = self._links(tags)
            covariance = inverse(links[:, tags])
            gain = -covariance @ links
            left = np.maximum(self.diagonal + (gain * links).sum(axis=0), _ROUNDING * self.diagonal)
            pattern = _Pattern(tags, gain.T.copy(), covariance.diagonal().copy(), left)
            self._patterns = dict([*self._patterns.items(), (key, pattern)][-_PATTERNS_KEPT:])
        return pattern

    def _condition(self, rows: Array, missing: Mask) -> tuple[Array, Array, Array]:
        tags = np.logical_or.reduce(missing, axis=0).nonzero()[0]
        if len(rows) > 1 and len(tags) * len(self.diagonal) > _BATCH_CELLS:
            halves = zip(np.array_split(rows, 2), np.array_split(missing, 2), strict=True)
            filled, errors, variances = map(
                np.concatenate, zip(*(self._condition(*it) for it in halves), strict=True)
            )
            return filled, errors, variances
        filled = np.ascontiguousarray(np.where(missing, 0.0, rows))
        errors = np.ascontiguousarray(self._times(filled))
        variances = _marginalise(
            filled, errors, missing.copy(), tags, self._links(tags).copy(), self.diagonal.copy()
        )
        return filled, errors, variances

    def _times(self, rows: Array) -> Array:
        product: Array = rows.dot(self.matrix)
        return product

    def _links(self, tags: Indices) -> Array:
        return self.matrix[tags]


@compiled
def _marginalise(
    rows: Array, pulls: Array, missing: Mask, tags: Indices, links: Array, diagonal: Array
) -> Array:
    """Sweep each row's missing tags out of the precision matrix, of which `links` are the rows for `tags`.

    `rows`, with 0 in their gaps, become the filled rows; `pulls`, their products with the matrix, become the
    residuals. Gives the variance of each residual, and of each estimate.
    """
    count, width = rows.shape
    variances = np.empty((count, width))
    for t in range(count):
        gaps = [at for at in range(len(tags)) if missing[t, tags[at]]]
        # The Cholesky factor's columns for the missing tags, and the inverse of its part among them.
        factor, inverse = np.empty((len(gaps), width)), np.zeros((len(gaps), len(gaps)))
        pull, left, weights = pulls[t], diagonal.copy(), np.empty(len(gaps))
        for k, at in enumerate(gaps):
            tag, column = tags[at], factor[k]
            scale = 1 / np.sqrt(max(left[tag], _ROUNDING * diagonal[tag]))
            for j in range(width):
                column[j] = links[at, j] * scale
            inverse[k, k] = scale
            for i in range(k):
                shared = factor[i, tag] * scale
                for j in range(width):
                    column[j] -= shared * factor[i, j]
                for j in range(i + 1):
                    inverse[k, j] -= shared * inverse[i, j]
            weights[k] = pull[tag] * scale
            for j in range(width):
                pull[j] -= weights[k] * column[j]
                left[j] -= column[j] * column[j]
        for j in range(width):
            variances[t, j] = 1 / max(left[j], _ROUNDING * diagonal[j])
            pull[j] *= variances[t, j]
        for k, at in enumerate(gaps):
            tag = tags[at]
            pull[tag] = variances[t, tag] = 0.0
            for i in range(k, len(gaps)):
                rows[t, tag] -= inverse[i, k] * weights[i]
                variances[t, tag] += inverse[i, k] ** 2
    return variances


class LowRankPrecision(Precision):
    """I / noise + loadings · diag(weights) · loadings'. It is never formed, since spectra make it huge."""

    def __init__(self, loadings: Array, weights: Array, noise: float) -> None:
        self._left, self._right, self._own = loadings * weights, loadings, 1 / noise
        self.diagonal = self._own + np.vecdot(self._left, self._right)

    def dense(self) -> Precision:
        """The same, and quicker where tags are few."""
        return Precision(self._links(np.arange(len(self.diagonal))))

    def _times(self, rows: Array) -> Array:
        return rows @ self._left @ self._right.T + self._own * rows

    def _links(self, tags: Indices) -> Array:
        links: Array = self._left[tags] @ self._right.T
        links[tags[..., None] == np.arange(len(self.diagonal))] += self._own
        return links

"""What the other tags of a row say about each tag, under a Gaussian model."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.records import Array, Indices, Mask

# Bounds the memory of one batch of small solves.
_BATCH_CELLS = 1 << 19
_PATTERNS_KEPT = 8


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
        return self._fill(rows, missing, *self._split(missing))

    def _fill(self, rows: Array, missing: Mask, dead: _Pattern, odd: Indices) -> Array:
        filled = rows.copy()
        filled[:, dead.tags] = 0.0
        if len(odd):
            filled[missing] = 0.0
            pull = self._times(filled[odd])
        filled[:, dead.tags] = filled.dot(dead.gain)
        if len(odd):
            for batch, tags in self._batches(missing[odd]):
                solved = np.linalg.solve(self._among(tags), pull[batch[:, None], tags, None])
                filled[odd[batch, None], tags] = -solved[..., 0]
        return filled

    def fill_variances(self, missing: Mask) -> Array:
        """The variance of each error that `fill` makes; 0 for a value that is present."""
        dead, odd = self._split(missing)
        variances = np.zeros(missing.shape)
        variances[:, dead.tags] = dead.variances
        for batch, tags in self._batches(missing[odd]):
            variances[odd[batch, None], tags] = inverse(self._among(tags)).diagonal(axis1=1, axis2=2)
        return variances

    def residuals(self, rows: Array, missing: Mask | None) -> tuple[Array, Array]:
        """How far each value is from what the present tags expect of it, and the variance of that.

        Error squared over variance is the reconstruction-based contribution. A missing tag's is 0.
        """
        if missing is None:
            variances = 1 / self.diagonal
            return self._times(rows) * variances, variances
        dead, odd = self._split(missing)
        diagonal = dead.diagonal
        if len(odd):
            diagonal = np.tile(diagonal, (len(rows), 1))
            for batch, tags in self._batches(missing[odd]):
                links = self._links(tags)
                lost = np.einsum("rmt,rmt->rt", inverse(self._among(tags)) @ links, links)
                diagonal[odd[batch]] = self._less(lost)
        variances = 1 / diagonal
        errors = self._times(self._fill(rows, missing, dead, odd))
        errors *= variances
        errors[missing if len(odd) else (..., dead.tags)] = 0.0
        return errors, variances

    def expect(self, rows: Array, missing: Mask | None) -> tuple[Array, Array]:
        """What the other present tags expect of each value, and its reconstruction-based contribution."""
        errors, variances = self.residuals(rows, missing)
        return (rows if missing is None else self.fill(rows, missing)) - errors, errors * errors / variances

    def _split(self, missing: Mask) -> tuple[_Pattern, Indices]:
        """The tags that every row lacks, and the rows that lack others too."""
        dead = np.logical_and.reduce(missing, axis=0)
        if (pattern := self._patterns.get(key := dead.tobytes())) is None:
            tags = np.flatnonzero(dead)
            links = self._links(tags)
            covariance = inverse(links[:, tags])
            gain = -covariance @ links
            lost = -(gain * links).sum(axis=0)
            pattern = _Pattern(tags, gain.T.copy(), covariance.diagonal().copy(), self._less(lost))
            self._patterns = dict([*self._patterns.items(), (key, pattern)][-_PATTERNS_KEPT:])
        if np.count_nonzero(missing) == len(pattern.tags) * len(missing):
            return pattern, pattern.tags[:0]
        return pattern, np.flatnonzero((missing != dead).any(axis=1))

    def _batches(self, missing: Mask) -> Iterator[tuple[Indices, Indices]]:
        """Rows that lack equally many tags, and the tags that each of them lacks."""
        counts = missing.sum(axis=1)
        for count in set(counts.tolist()):
            rows = np.flatnonzero(counts == count)
            step = max(1, _BATCH_CELLS // (count * len(self.diagonal)))
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                yield batch, np.nonzero(missing[batch])[1].reshape(-1, count)

    def _times(self, rows: Array) -> Array:
        product: Array = rows.dot(self.matrix)
        return product

    def _links(self, tags: Indices) -> Array:
        return self.matrix[tags]

    def _among(self, tags: Indices) -> Array:
        return self.matrix[tags[:, :, None], tags[:, None, :]]

    def _less(self, lost: Array) -> Array:
        """The diagonal of a marginal precision. A missing tag's would be 0, give or take rounding."""
        return np.maximum(self.diagonal - lost, 1e-12 * self.diagonal)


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

    def _among(self, tags: Indices) -> Array:
        return self._left[tags] @ self._right[tags].mT + self._own * np.eye(tags.shape[1])

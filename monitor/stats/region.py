"""The region that a set of rows fills: it tells rows that lie outside, and estimates missing cells."""

from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.records import Array, Mask

# A row that lacks more than this share of its inputs is not estimated.
MAX_MISSING = 0.25
_CELLS_AT_ONCE = 1 << 22


class Filled(NamedTuple):
    """Autoscaled inputs with every missing cell estimated from the rest of its row."""

    scaled: Array
    # The standard deviation of each estimate, 0 for a measured cell. None where nothing was missing.
    doubts: Array | None
    usable: Mask


class Region(msgspec.Struct, kw_only=True, dict=True):
    """Probabilistic PCA of the inputs, with a limit on each of its `distances`."""

    means: Array
    deviations: Array
    # A row per input and a column per component.
    loadings: Array
    variances: Array
    # The variance along each direction that the components leave out.
    noise: float
    limits: Array

    def __post_init__(self) -> None:
        if self.means.ndim != 1 or self.deviations.shape != self.means.shape or self.limits.shape != (3,):
            raise ValueError("the region's scaling or limits have the wrong shape")
        if self.loadings.shape != self.means.shape + self.variances.shape:
            raise ValueError("the region's loadings do not match its inputs")

    @cached_property
    def _factors(self) -> Array:
        """F, such that the inverse covariance is (I - FF') / noise."""
        factors: Array = self.loadings * np.sqrt(1 - self.noise / np.maximum(self.variances, self.noise))
        return factors

    def fill(self, values: Array) -> Filled:
        scaled = (values - self.means) / self.deviations
        missing = ~np.isfinite(scaled)
        if not missing.any():
            return Filled(scaled, None, np.ones(len(scaled), bool))
        scaled[missing] = 0
        counts = missing.sum(axis=1)
        usable = counts <= MAX_MISSING * len(self.means)
        doubts = np.zeros_like(scaled)
        for count in np.unique(counts[usable & (counts > 0)]):
            rows = np.flatnonzero(counts == count)
            step = max(1, _CELLS_AT_ONCE // (count * max(count, len(self.variances))))
            for start in range(0, len(rows), step):
                some = rows[start : start + step]
                columns = np.nonzero(missing[some])[1].reshape(-1, count)
                # Dead sensors repeat one pattern, which is solved once.
                patterns, which = np.unique(columns, axis=0, return_inverse=True)
                lost = self._factors[patterns]
                inverse = np.linalg.inv(np.eye(count) - lost @ lost.mT)[which.ravel()]
                pull = self._factors[columns] @ (scaled[some] @ self._factors)[:, :, None]
                scaled[some[:, None], columns] = (inverse @ pull)[:, :, 0]
                doubts[some[:, None], columns] = np.sqrt(self.noise * inverse.diagonal(axis1=1, axis2=2))
        return Filled(scaled, doubts, usable)

    def distances(self, scaled: Array) -> Array:
        """T², Q and the largest squared input of each row. The sums alone would dilute one stray input."""
        squares = (scaled @ self.loadings) ** 2
        inputs = scaled**2
        q = inputs.sum(axis=1) - squares.sum(axis=1)
        return np.column_stack([squares @ (1 / self.variances), q, inputs.max(axis=1)])

    def outside(self, scaled: Array) -> Mask:
        # Written so that a distance which overflowed counts as outside.
        return np.asarray(~(self.distances(scaled) <= self.limits).all(axis=1))

"""Centred and scaled cross-products, which are all that a linear fit needs of its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.preprocess.scaling import divisors
from monitor.records import Array, Indices
from monitor.soft_sensors.design import Design
from monitor.stats.decomposition import decompose, signs

# Of singular values. It allows for the digits that readings far from zero lose in centring.
_ROUNDING = 1e-10
# A feature whose variance on some rows is under this share of its variance on all is constant there.
_FLAT = 1e-12
_FEW_CELLS = 50_000
_CELLS_KEPT = 1 << 25


@dataclass
class Products:
    """The scaled data is (features - x_means) * x_factors, and likewise for the targets."""

    count: int
    x_means: Array
    x_factors: Array
    y_means: Array
    y_factors: Array
    xy: Array
    yy: Array
    # The diagonal of X'X.
    x_squares: Array
    # X'X, or X itself where `is_rows`: for wide data that is less work, and for small data more accurate.
    x: Array
    is_rows: bool

    @cached_property
    def x_total(self) -> float:
        return float(self.x_squares.sum())

    def xx_times(self, vector: Array) -> Array:
        return (self.x @ vector) @ self.x if self.is_rows else self.x @ vector

    @cached_property
    def axes(self) -> tuple[Array, Array]:
        """The eigenvalues of X'X that stand clear of rounding, largest first, and their vectors."""
        if not self.is_rows:
            axes = decompose(self.x)
            return axes.eigenvalues[: axes.rank], axes.eigenvectors[:, : axes.rank]
        _, roots, rows = np.linalg.svd(self.x, full_matrices=False)
        kept = roots > _ROUNDING * roots[0]
        return roots[kept] ** 2, rows[kept].T * signs(rows[kept].T)

    def unscale(self, coefficients: Array) -> tuple[Array, Array]:
        """Coefficients on the scaled data as coefficients and intercepts on the design."""
        plain = coefficients * self.x_factors[:, None] / self.y_factors
        return plain, self.y_means - self.x_means @ plain


class Splitter:
    """The products of a design, whole and without each fold. No fold's rows touch its own scaling."""

    def __init__(self, design: Design, scale: str, folds: Sequence[Indices]) -> None:
        self._design, self._scale, self._folds = design, scale, folds
        self._keeps_rows = len(design) < design.width or len(design) * design.width < _FEW_CELLS
        if not self._keeps_rows:
            fits = len(folds) * design.width**2 <= _CELLS_KEPT
            self._sums = [_sums(design.take(fold)) for fold in folds] if fits else []
            self._total = np.sum(self._sums, axis=0) if fits else _sums(design)

    def whole(self) -> Products:
        return self._products(self._design, None if self._keeps_rows else self._total)

    def __iter__(self) -> Iterator[tuple[Design, Products, Design]]:
        """For each fold: the other rows, their products, and the fold's own rows."""
        design = self._design
        for number, fold in enumerate(self._folds):
            rest, held, sums = design.take(np.delete(np.arange(len(design)), fold)), design.take(fold), None
            if not self._keeps_rows:
                sums = self._total - (self._sums[number] if self._sums else _sums(held))
            yield rest, self._products(rest, sums), held

    def _products(self, design: Design, sums: Array | None) -> Products:
        count, width = len(design), design.width
        y_means = design.y.mean(axis=0)
        y = design.y - y_means
        y_stds = np.sqrt(np.einsum("ij,ij->j", y, y) / (count - 1))
        y_factors = 1 / np.where(y_stds**2 > _FLAT, y_stds, 1)
        if self._scale == "center":
            y_factors = design.y_stds
        y = y * y_factors
        if sums is None:
            x = design.features()
            x_means = x.mean(axis=0)
            x -= x_means
            squares = np.einsum("ij,ij->j", x, x)
            x_factors = self._factors(design, x_means, squares)
            x *= x_factors
            xy = x.T @ y
        else:
            x_means = sums[:, -1] / count
            x = sums[:, :width] - count * np.outer(x_means, x_means)
            squares = np.maximum(x.diagonal(), 0)
            x_factors = self._factors(design, x_means, squares)
            x *= np.outer(x_factors, x_factors)
            xy = (sums[:, width:-1] - count * np.outer(x_means, y_means)) * np.outer(x_factors, y_factors)
        squares = squares * x_factors**2
        return Products(count, x_means, x_factors, y_means, y_factors, xy, y.T @ y, squares, x, sums is None)

    def _factors(self, design: Design, means: Array, squares: Array) -> Array:
        variances = squares / (len(design) - 1)
        unit = design.per_feature(design.input_stds)
        ranges = design.ranges() * unit if self._scale == "minmax" else unit
        sums = len(design) * (design.per_feature(design.input_means) + means * unit)
        by = divisors(self._scale, np.sqrt(variances) * unit, ranges, sums)
        return np.asarray(np.divide(unit, by, out=np.zeros_like(unit), where=variances > _FLAT))


def _sums(design: Design) -> Array:
    """X'X, X'Y and the sums of X, side by side."""
    sums = np.zeros((design.width, design.width + design.y.shape[1] + 1))
    for x, y in design.chunks():
        sums[:, : design.width] += x.T @ x
        sums[:, design.width :] += x.T @ np.column_stack([y, np.ones(len(y))])
    return sums

"""Stand-ins for missing values, from what the rest of each row implies under a Gaussian model.

Regression and analysis take the expected value. Training a monitor takes a draw, since it sets limits.
"""

from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np

from monitor.preprocess.rows import TagValues
from monitor.preprocess.screening import is_constant
from monitor.records import Array, Indices, Mask
from monitor.stats.components import cumulative_variance
from monitor.stats.decomposition import decompose_rows
from monitor.stats.moments import Moments
from monitor.stats.pca import Pca
from monitor.stats.precision import Precision, inverse

# A row that lacks more than this share of its values gets no expected values.
_MAX_IMPUTED = 0.25
# Few enough that they mostly share their dead sensors, which are then solved once.
_ROWS_AT_ONCE = 512
_PCA_ROWS, _PCA_ROUNDS = 20_000, 5
MAX_COMPONENTS, _VARIANCE_KEPT = 50, 0.99
# No live sensor agrees with the others to better than 1% of its standard deviation.
MIN_NOISE = 1e-4
_DRAW_ROWS, _DRAW_ROUNDS = 3000, 12


class Imputed(NamedTuple):
    # Autoscaled. What a row that is not `usable` lacks is 0.
    scaled: Array
    # The standard deviation of each imputation error, 0 for a measured cell.
    # None where nothing was missing, or it was not asked for.
    errors: Array | None
    usable: Mask


class PcaImputer(msgspec.Struct, kw_only=True, dict=True):
    """Probabilistic PCA of autoscaled tags."""

    means: Array
    stds: Array = msgspec.field(name="deviations")
    # A row per tag and a column per component.
    loadings: Array
    variances: Array
    # The variance along each direction that the components leave out.
    noise: float

    @classmethod
    def fit(cls, values: Array) -> tuple[Self, Array]:
        """By EM; every column must vary. Also gives the rows that it learned from, scaled and imputed."""
        means, stds = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
        # The rows of an outage would all stand at the mean, and shrink every variance.
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        if len(rows) > _PCA_ROWS:
            rows = np.random.default_rng(0).choice(rows, _PCA_ROWS, replace=False)
        values = values[rows]
        scaled = np.nan_to_num((values - means) / stds)
        imputer = cls.of_scaled(scaled, means, stds)
        for _ in range(_PCA_ROUNDS if np.isnan(values).any() else 0):
            scaled = imputer.impute(values).scaled
            imputer = cls.of_scaled(scaled, means, stds)
        return imputer, scaled

    @classmethod
    def of_scaled(cls, scaled: Array, means: Array, stds: Array, count: int | None = None) -> Self:
        variances, vectors = decompose_rows(scaled)
        if count is None:
            count = min(
                cumulative_variance(variances, _VARIANCE_KEPT), MAX_COMPONENTS, max(1, len(scaled) // 5)
            )
        count = min(count, int((variances > MIN_NOISE).sum()))
        noise = max(float(variances[count:].sum()) / max(1, len(means) - count), MIN_NOISE)
        return cls(
            means=means,
            stds=stds,
            loadings=vectors[:, :count].copy(),
            variances=variances[:count],
            noise=noise,
        )

    @cached_property
    def pca(self) -> Pca:
        return Pca(self.loadings, self.variances, self.noise, np.ones(len(self.means)))

    def impute(self, values: Array, with_errors: bool = False) -> Imputed:
        scaled = (values - self.means) / self.stds
        missing = ~np.isfinite(scaled)
        if not missing.any():
            return Imputed(scaled, None, np.ones(len(scaled), bool))
        scaled[missing] = 0
        counts = missing.sum(axis=1)
        usable = counts <= _MAX_IMPUTED * len(self.means)
        errors, precision = np.zeros_like(scaled) if with_errors else None, self.pca.precision
        incomplete = np.flatnonzero(usable & (counts > 0))
        for start in range(0, len(incomplete), _ROWS_AT_ONCE):
            rows = incomplete[start : start + _ROWS_AT_ONCE]
            scaled[rows] = precision.fill(scaled[rows], missing[rows])
            if errors is not None:
                errors[rows] = np.sqrt(precision.fill_variances(missing[rows]))
        return Imputed(scaled, errors, usable)


def draw_missing(source: TagValues, numbers: Indices, outliers: Indices) -> None:
    """Write `source.fills`: a seeded draw for each missing value, given the rest of its row.

    The expected value alone would make tags agree better than they do, and limits too tight.
    """
    if not len(source.missing):
        return
    random = np.random.default_rng(0)
    usual = (
        np.setdiff1d(numbers, outliers, assume_unique=True) if len(outliers) < len(numbers) / 2 else numbers
    )
    sample = source.take(usual[:: -(-len(usual) // _DRAW_ROWS)])
    missing = np.isnan(sample)
    present = np.maximum((~missing).sum(axis=0), 1)
    centre = np.nansum(sample, axis=0) / present
    scale = np.sqrt(np.nansum((sample - centre) ** 2, axis=0) / present)
    scale = np.where(is_constant(scale, centre), source.spans, scale)

    # Few rows, or few values in them, seem to fit better than they do. A ridge holds that back.
    ridge = 1e-6 + min(len(scale) / len(sample), 1) ** 4 + missing.mean() * len(scale) / len(sample)
    # Stochastic EM: fit to the filled rows, and fill again from the fit.
    filled = np.where(missing, 0.0, (sample - centre) / scale)
    for _ in range(_DRAW_ROUNDS):
        model = _Gaussian(filled, ridge, random)
        filled = model.complete(filled, missing)

    incomplete = np.unique(source.missing // len(scale))
    done = 0
    for start in range(0, len(incomplete), source.chunk_rows):
        values = (source.take(incomplete[start : start + source.chunk_rows]) - centre) / scale
        missing = np.isnan(values)
        fills = (model.complete(values, missing) * scale + centre)[missing]
        source.fills[done : done + len(fills)] = fills
        done += len(fills)


class _Gaussian:
    def __init__(self, rows: Array, ridge: float, random: np.random.Generator) -> None:
        width = rows.shape[1]
        moments = Moments.of(rows)
        covariance = moments.covariance(np.ones(width)) + ridge * np.eye(width)
        self._mean = moments.mean
        self._root = np.linalg.cholesky(covariance)
        self._precision = Precision(inverse(covariance))
        self._random = random

    def complete(self, rows: Array, missing: Mask) -> Array:
        """Draw whole rows, then move each to agree with the values that are present."""
        draws = self._mean + self._random.standard_normal(rows.shape) @ self._root.T
        return np.where(missing, draws + self._precision.fill(rows - draws, missing), rows)

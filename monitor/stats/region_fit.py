"""Learn a `Region` from rows that may have missing cells. Every column must vary."""

import msgspec
import numpy as np

from monitor.records import Array
from monitor.stats.region import Region

_MAX_ROWS = 20_000
_MAX_COMPONENTS = 50
_VARIANCE_KEPT = 0.99
# No live sensor agrees with the others to better than 1% of its standard deviation.
_MIN_NOISE = 1e-4
_AMPLE_ROWS = 20 * _MAX_COMPONENTS
_FOLDS = 5
_FILLING_ROUNDS = 5
# The limits stand this far beyond the quantile, so that the rim of normal operation is still inside.
_QUANTILE, _ALLOWANCE = 0.995, 1.5


def fit_region(values: Array) -> Region:
    means, deviations = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
    if len(values) > _MAX_ROWS:
        values = values[np.random.default_rng(0).choice(len(values), _MAX_ROWS, replace=False)]
    scaled = np.nan_to_num((values - means) / deviations)
    region = _principal(scaled, means, deviations)
    for _ in range(_FILLING_ROUNDS if np.isnan(values).any() else 0):
        scaled = region.fill(values).scaled
        region = _principal(scaled, means, deviations)

    limits = _ALLOWANCE * np.quantile(_fair_distances(region, scaled), _QUANTILE, axis=0)
    return msgspec.structs.replace(region, limits=np.maximum(limits, _MIN_NOISE * (100 + len(means))))


def _fair_distances(region: Region, scaled: Array) -> Array:
    """Few rows fit their own components too well, above all in wide data, so they are held out in turn."""
    if len(scaled) >= _AMPLE_ROWS:
        return region.distances(scaled)
    distances = []
    for fold in range(_FOLDS):
        held = np.arange(len(scaled)) % _FOLDS == fold
        others = _principal(scaled[~held], region.means, region.deviations, len(region.variances))
        distances.append(others.distances(scaled[held]))
    return np.concatenate(distances)


def _principal(scaled: Array, means: Array, deviations: Array, count: int | None = None) -> Region:
    rows, width = scaled.shape
    wide = rows < width
    squares, vectors = np.linalg.eigh(scaled @ scaled.T if wide else scaled.T @ scaled)
    variances = np.maximum(squares[::-1], 0) / (rows - 1)
    if count is None:
        enough = int(np.searchsorted(np.cumsum(variances), _VARIANCE_KEPT * variances.sum())) + 1
        count = min(enough, _MAX_COMPONENTS, max(1, rows // 5))
    count = min(count, int((variances > _MIN_NOISE).sum()))
    loadings = vectors[:, ::-1][:, :count]
    if wide:
        loadings = scaled.T @ loadings / np.sqrt(variances[:count] * (rows - 1))
    return Region(
        means=means,
        deviations=deviations,
        loadings=np.ascontiguousarray(loadings),
        variances=variances[:count],
        noise=max(float(variances[count:].sum()) / max(1, width - count), _MIN_NOISE),
        limits=np.full(3, np.inf),
    )

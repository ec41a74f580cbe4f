"""A soft sensor's applicability domain: the inputs that are like those it was calibrated on."""

import numpy as np
from msgspec.structs import asdict

from monitor.preprocess.imputation import MAX_COMPONENTS, MIN_NOISE, PcaImputer
from monitor.records import Array, Mask

_AMPLE_ROWS = 20 * MAX_COMPONENTS
_FOLDS = 5
# The limits stand this far beyond the quantile, so that the rim of normal operation is still inside.
_QUANTILE, _ALLOWANCE = 0.995, 1.5


class ApplicabilityDomain(PcaImputer, kw_only=True):
    # On T², on Q, and on the largest squared input.
    limits: Array

    def __post_init__(self) -> None:
        if self.means.ndim != 1 or self.stds.shape != self.means.shape or self.limits.shape != (3,):
            raise ValueError("the applicability domain's scaling or limits have the wrong shape")
        if self.loadings.shape != self.means.shape + self.variances.shape:
            raise ValueError("the applicability domain's loadings do not match its inputs")

    def outside(self, scaled: Array) -> Mask:
        # Written so that a distance which overflowed counts as outside.
        return np.asarray(~(_distances(self, scaled) <= self.limits).all(axis=1))


def fit_domain(values: Array) -> ApplicabilityDomain:
    """Cells may be missing, but every column must vary."""
    model, scaled = PcaImputer.fit(values)
    limits = _ALLOWANCE * np.quantile(_held_out_distances(model, scaled), _QUANTILE, axis=0)
    return ApplicabilityDomain(
        **asdict(model), limits=np.maximum(limits, MIN_NOISE * (100 + len(model.means)))
    )


def _distances(model: PcaImputer, scaled: Array) -> Array:
    """T² and Q are sums, which alone would dilute one far input."""
    return np.column_stack([model.pca.t2_and_q(scaled.copy()), (scaled**2).max(axis=1)])


def _held_out_distances(model: PcaImputer, scaled: Array) -> Array:
    """Few rows fit their own components too well, above all in wide data, so they are held out in turn."""
    if len(scaled) >= _AMPLE_ROWS:
        return _distances(model, scaled)
    distances = []
    for fold in range(_FOLDS):
        held = np.arange(len(scaled)) % _FOLDS == fold
        others = PcaImputer.of_scaled(scaled[~held], model.means, model.stds, len(model.variances))
        distances.append(_distances(others, scaled[held]))
    return np.concatenate(distances)

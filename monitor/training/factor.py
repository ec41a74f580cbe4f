"""Fits the factor detector."""

import numpy as np
from msgspec.structs import asdict

from monitor.detectors.factor import Factor
from monitor.stats.decomposition import decompose
from monitor.stats.factor import rough_noise
from monitor.training.classic import ClassicMethod
from monitor.training.rows import Rows

# The likelihood often peaks where one sensor has no noise at all, and Q would then watch little else.
_MIN_NOISE = 0.005


class FactorMethod(ClassicMethod):
    """The noise levels are learned once, as the deviations are. Each subset of rows has its own factors."""

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        covariance = rows.moments.covariance(rows.scale) + np.diag(rows.noise)
        self._sensor_noise = np.maximum(rough_noise(covariance, self.components, _MIN_NOISE), rows.noise)
        self._units = rows.scale * np.sqrt(self._sensor_noise)
        self._eigenvalues = decompose(rows.moments.covariance(self._units)).eigenvalues

    def fit(self, rows: Rows) -> Factor:
        return Factor(**asdict(super().fit(rows)), sensor_noise=self._sensor_noise)

"""Factor analysis: the classic monitor, with each tag measured against its own sensor's noise."""

from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import asdict

from monitor.detectors.classic import Classic, ClassicMethod
from monitor.preprocess.rows import Rows
from monitor.records import Array
from monitor.stats.decomposition import decompose
from monitor.stats.factor import rough_noise

# The likelihood often peaks where one sensor has no noise at all, and Q would then watch little else.
_MIN_NOISE = 0.005


class Factor(Classic, tag="factor", kw_only=True):
    """Once every tag has noise of one size, the factors are the principal components."""

    # The share of each tag's variance that is its own.
    sensor_noise: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("sensor_noise", self.means.size, positive=True)

    @cached_property
    def _units(self) -> Array:
        units: Array = self.stds * np.sqrt(self.sensor_noise)
        return units


class FactorMethod(ClassicMethod):
    """The noise levels are learned once, as the scaling is. Each subset of rows has its own factors."""

    detector = Factor

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        covariance = rows.moments.covariance(rows.scale) + np.diag(rows.noise)
        self._sensor_noise = np.maximum(rough_noise(covariance, self.components, _MIN_NOISE), rows.noise)
        self._units = rows.scale * np.sqrt(self._sensor_noise)
        self._eigenvalues = decompose(rows.moments.covariance(self._units)).eigenvalues

    def fit(self, rows: Rows) -> Factor:
        fields: dict[str, Any] = asdict(super().fit(rows)) | {"resolutions": rows.source.steps}
        return Factor(**fields, sensor_noise=self._sensor_noise)

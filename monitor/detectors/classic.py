"""The PCA monitor of the textbooks: T² within the components, Q outside them."""

from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory, Method, either
from monitor.preprocess.rows import Rows
from monitor.records import Array, Indices, Mask
from monitor.stats.decomposition import decompose
from monitor.stats.limits import q_limit, t2_limit
from monitor.stats.pca import Pca
from monitor.stats.precision import Precision

# An exact relation, such as c = a + b, still holds only to the rounding of its tags.
_MIN_VARIANCE = 1e-6


class Classic(Detector, tag="classic", kw_only=True):
    loadings: Array
    # Of the score on each component, and the mean of those of the directions left out.
    variances: Array
    noise: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("variances", self.variances.size, positive=True)
        self._check("loadings", self.means.size, self.variances.size)
        self._check("noise", positive=True)

    def measure(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        missing = None if complete else np.isnan(values)
        statistics = self._t2_and_q(values, missing)
        return BlockStatistics(statistics, self.limits, partial(self._diagnose, values, missing))

    def detectable_shifts(self) -> Array:
        width, components = self.loadings.shape
        usual = np.array([components, self.noise * (width - components)])
        gains = self._pca.t2_and_q(np.diag(self._units)) / np.maximum(self.limits - usual, self.limits / 10)
        shifts: Array = self._units / np.sqrt(gains.max(axis=1))
        return shifts

    def _t2_and_q(self, values: Array, missing: Mask | None) -> Array:
        centred = values - self.means
        if missing is None:
            return self._pca.t2_and_q(centred)
        statistics = self._pca.t2_and_q(self._precision.fill(centred / self._units, missing) * self._units)
        statistics[:, 1] += missing @ self._usual_q
        statistics[missing.all(axis=1)] = np.nan
        return statistics

    def _diagnose(
        self, values: Array, gaps: Mask | None, rows: Indices, without: Mask | None = None
    ) -> Diagnosis:
        asked, missing = values[rows], either(None if gaps is None else gaps[rows], without)
        expected, contributions = self._precision.expect((asked - self.means) / self._units, missing)
        ratios = (self._t2_and_q(asked, missing) / self.limits).max(axis=1)
        return Diagnosis(contributions, self.means + expected * self._units, ratios)

    @cached_property
    def precision(self) -> Array:
        return self._precision.matrix / np.outer(self._units, self._units)

    @cached_property
    def _units(self) -> Array:
        """What each tag is divided by before it meets the loadings."""
        return self.stds

    @cached_property
    def _pca(self) -> Pca:
        return Pca(self.loadings, self.variances, self.noise, self._units)

    @cached_property
    def _usual_q(self) -> Array:
        """What Q loses on average when a tag is estimated from the rest. A missing tag is counted at this."""
        unexplained = np.maximum(1 - (self.loadings**2).sum(axis=1), 0)
        lost: Array = unexplained / self._precision.diagonal
        return lost

    @cached_property
    def _precision(self) -> Precision:
        return self._pca.precision.dense()


class ClassicMethod(Method):
    detector: ClassVar[type[Detector]] = Classic
    min_rows = 5

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        # What each tag is divided by, and the eigenvalues of all the rows in those units.
        self._units, self._eigenvalues = rows.scale, self.axes.eigenvalues

    def fit(self, rows: Rows) -> Classic:
        eigenvalues, vectors = decompose(rows.moments.covariance(self._units))
        return Classic(
            statistics=("t2", "q"),
            limits=np.ones(2),
            means=rows.moments.mean,
            stds=self.rows.scale,
            loadings=vectors[:, : self.components].copy(),
            variances=np.maximum(eigenvalues[: self.components], _MIN_VARIANCE),
            noise=float(self._residual(eigenvalues).mean()),
        )

    def textbook_limits(self, confidence: float) -> Array:
        residual = self._residual(self._eigenvalues)
        return np.array(
            [t2_limit(len(self.rows), self.components, confidence), q_limit(residual, confidence)]
        )

    def _residual(self, eigenvalues: Array) -> Array:
        left_out = eigenvalues[self.components :]
        return np.maximum(left_out if len(left_out) else np.zeros(1), _MIN_VARIANCE)

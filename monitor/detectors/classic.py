"""The PCA monitor of the textbooks: T² within the components, Q outside them."""

from functools import cached_property, partial

import numpy as np

from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory
from monitor.records import Array, Indices, Mask
from monitor.stats.precision import Precision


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

    def score(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        projection, score_weights, tag_weights = self._weights
        centred = values - self.means
        missing = None
        if not complete:
            missing = np.isnan(centred)
            centred = self._precision.fill(centred / self._units, missing) * self._units
        scores = centred.dot(projection)
        scores *= scores
        centred *= centred
        # Q is the whole squared length less that within the components, which saves a projection back.
        statistics = scores.dot(score_weights)
        statistics += centred.dot(tag_weights)
        np.abs(statistics, out=statistics)
        if missing is not None:
            statistics[:, 1] += missing @ self._usual_q
            statistics[missing.all(axis=1)] = np.nan
        return BlockStatistics(statistics, self.limits, partial(self._diagnose, values, missing))

    def _diagnose(self, values: Array, missing: Mask | None, rows: Indices) -> Diagnosis:
        standard = (values[rows] - self.means) / self._units
        errors, variances = self._precision.surprises(standard, None if missing is None else missing[rows])
        return Diagnosis(errors * errors / variances, values[rows] - errors * self._units)

    @cached_property
    def _units(self) -> Array:
        """What each tag is divided by before it meets the loadings."""
        return self.deviations

    @cached_property
    def _weights(self) -> tuple[Array, Array, Array]:
        """The projection, and what each squared score and each squared tag adds to T² and to Q."""
        return (
            self.loadings / self._units[:, None],
            np.column_stack([1 / self.variances, -np.ones_like(self.variances)]),
            np.column_stack([np.zeros_like(self.means), self._units**-2]),
        )

    @cached_property
    def _usual_q(self) -> Array:
        """What Q loses on average when a tag is estimated from the rest. A missing tag is counted at this."""
        unexplained = np.maximum(1 - (self.loadings**2).sum(axis=1), 0)
        lost: Array = unexplained / self._precision.matrix.diagonal()
        return lost

    @cached_property
    def _precision(self) -> Precision:
        """Of probabilistic PCA, whose distance is T² + Q / noise."""
        within = (self.loadings * (1 / self.variances - 1 / self.noise)) @ self.loadings.T
        return Precision(within + np.eye(len(self.means)) / self.noise)

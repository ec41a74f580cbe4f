"""Probabilistic PCA: Hotelling's T² within the components, Q (or SPE) outside them, and their precision."""

import numpy as np

from monitor.records import Array
from monitor.stats.precision import LowRankPrecision


class Pca:
    """`variances` are those of the scores, and `noise` that along each direction left out.

    Each tag is divided by its `scale` before it meets the loadings.
    """

    def __init__(self, loadings: Array, variances: Array, noise: float, scale: Array) -> None:
        # Of scaled rows. Its Mahalanobis distance is T² + Q / noise.
        self.precision = LowRankPrecision(loadings, 1 / variances - 1 / noise, noise)
        self._projection = loadings / scale[:, None]
        # What each squared score and each squared tag adds to T² and to Q.
        self._score_weights = np.column_stack([1 / variances, -np.ones_like(variances)])
        self._tag_weights = np.column_stack([np.zeros_like(scale), scale**-2])

    def t2_and_q(self, centred: Array) -> Array:
        """A column for each. To save a copy, `centred` is overwritten."""
        scores = centred.dot(self._projection)
        scores *= scores
        centred *= centred
        # Q is the whole squared length less that within the components, which saves a projection back.
        statistics: Array = scores.dot(self._score_weights)
        statistics += centred.dot(self._tag_weights)
        return np.abs(statistics, out=statistics)

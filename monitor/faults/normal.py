"""Normal operation as a vector autoregression, against which rows of a fault are measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.detectors.base import Detector
from monitor.detectors.dynamic.scoring import MAX_LAGS, Dynamic
from monitor.records import Array, Mask
from monitor.stats.precision import inverse
from monitor.stats.series import with_past

# The first rows of a run serve only as the past of the others.
LAGS = MAX_LAGS
_MIN_VARIANCE = 1e-9


@dataclass(frozen=True)
class Normal:
    """Every matrix here works on standardised tags."""

    covariance: Array
    # For each lag, what a row that far back predicts of the present one; and the covariance of the error.
    transitions: Array
    noise: Array

    @classmethod
    def static(cls, covariance: Array) -> "Normal":
        return cls(covariance, np.zeros((0, *covariance.shape)), covariance)

    @classmethod
    def of(cls, detector: Detector) -> "Normal":
        covariance = inverse(detector.precision * np.outer(detector.stds, detector.stds))
        if not isinstance(detector, Dynamic):
            return cls.static(covariance)
        blocks = detector.predictor.reshape(-1, *covariance.shape)
        colouring = inverse(blocks[0])
        return cls(covariance, -blocks[1:] @ colouring, colouring.T @ colouring)

    def among(self, tags: Mask) -> "Normal":
        """For these tags alone. The past of the others is taken to be what these expect of it."""
        if tags.all():
            return self
        square = np.ix_(tags, tags)
        filling = np.linalg.solve(self.covariance[square], self.covariance[tags])
        return Normal(self.covariance[square], filling @ self.transitions[:, :, tags], self.noise[square])

    def measure(self, rows: Array) -> tuple[Array, Array]:
        """Two views of each row that has its past. In normal operation every column has a variance of 1.

        Its channels are each tag, and each tag's innovation. Its features are uncorrelated as well:
        the innovations and the row before, whitened.
        """
        width = rows.shape[1]
        lagged = with_past(rows, LAGS)
        present, past = lagged[:, :width], lagged[:, width:]
        transitions = self.transitions.reshape(-1, width)
        errors = present - past[:, : len(transitions)] @ transitions
        channels = np.hstack((present, errors @ self._by_tag))
        return channels, np.hstack((errors @ self._noise_whitening, past[:, :width] @ self._row_whitening))

    @cached_property
    def _by_tag(self) -> Array:
        """Takes errors of prediction to the part of each that the other tags' errors do not explain."""
        precision = self._noise_whitening @ self._noise_whitening
        return np.asarray(precision / np.sqrt(precision.diagonal()))

    @cached_property
    def _noise_whitening(self) -> Array:
        return _inverse_root(self.noise)

    @cached_property
    def _row_whitening(self) -> Array:
        return _inverse_root(self.covariance)


def _inverse_root(covariance: Array) -> Array:
    """The symmetric whitening. It keeps each column near its tag, so the features of two modes compare."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes / np.sqrt(np.maximum(variances, _MIN_VARIANCE)) @ axes.T)

"""What one episode teaches, and how well a window of rows agrees with it. docs/faults.md has the method."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monitor.faults.normal import LAGS, Normal
from monitor.records import Array, Mask

# The rows that are judged together.
WINDOW = 20
# An episode's covariance is shrunk towards the normal one, which counts for this many rows.
_PRIOR_ROWS = 100
# Student's degrees of freedom: one outlying row must not decide.
_FREEDOM = 30
# A fault that swings has another mean in every window, so a mean counts for less than an energy.
_MEAN_WEIGHT = 0.25
# Noise seldom has more energy in a window. That of many sound tags must not drown a few faulty ones.
_NOISE = 2.0
# A window with more than this times the variance of its quieter half holds a step, which is no swing.
_UNEVEN = 4.0
# In standard deviations. Beyond this, a variance about the mean would be rounding error.
_FARTHEST = 1e6


class Windows(NamedTuple):
    """A run of rows, measured. Window `i` is rows `i` to `i + WINDOW`."""

    # For each window, of length 1.
    signatures: Array
    # For each row that has its past.
    features: Array

    @classmethod
    def of(cls, rows: Array, normal: Normal) -> "Windows":
        """Rows are standardised. Each tag has some values, and a gap is bridged by a straight line."""
        channels, features = normal.measure(_bridged(rows.clip(-_FARTHEST, _FARTHEST)))
        means, energies = _window_means(channels), _window_means(channels**2)
        variances = np.minimum(energies - means**2, _UNEVEN * _quieter_variances(channels))
        signatures = np.hstack(
            (
                _MEAN_WEIGHT * np.sign(means) * np.log1p(means**2 / 2),
                np.log(np.maximum(energies / _NOISE, 1)),
                np.log(np.maximum(variances / _NOISE, 1)),
            )
        )
        lengths = np.linalg.norm(signatures, axis=1, keepdims=True)
        return cls(signatures / np.where(lengths > 0, lengths, 1), features)


class Agreement(NamedTuple):
    """An entry for each window."""

    # The cosine between its signature and the nearest of the episode's.
    similarity: Array
    # The log of its likelihood under the fault over that under normal operation, per row and feature.
    evidence: Array
    # The log of its distance from the fault over the log of its distance from normal: 0 is a perfect fit.
    misfit: Array


class Pattern(NamedTuple):
    """An episode's signatures, and its class of a regularised quadratic discriminant."""

    signatures: Array
    centre: Array
    # The covariance has these variances along these axes, and the last variance along all others.
    axes: Array
    variances: Array
    other_variance: float

    @classmethod
    def fit(cls, windows: Windows, chosen: Mask) -> "Pattern":
        """From all the rows, since a slow fault begins within the limits, and the chosen signatures."""
        features = windows.features
        centre, weight = features.mean(axis=0), len(features) + _PRIOR_ROWS
        _, roots, axes = np.linalg.svd(features - centre, full_matrices=False)
        variances = (roots**2 + _PRIOR_ROWS) / weight
        return cls(windows.signatures[chosen], centre, axes.T, variances, _PRIOR_ROWS / weight)

    def compare(self, windows: Windows) -> Agreement:
        features, width = windows.features, len(self.centre)
        centred = features - self.centre
        scores = centred @ self.axes
        distances = scores**2 @ (1 / self.variances)
        # With few rows for its tags, a class is tighter than its fault. Misfit allows normal noise at least.
        lenient = scores**2 @ (1 / np.maximum(self.variances, 1))
        if others := width - len(self.variances):
            rest = centred - scores @ self.axes.T
            unspanned = np.vecdot(rest, rest)
            distances, lenient = distances + unspanned / self.other_variance, lenient + unspanned
        from_normal = np.vecdot(features, features)
        log_determinant = np.log(self.variances).sum() + others * np.log(self.other_variance)
        log_ratios = (_FREEDOM + width) * np.log((_FREEDOM + from_normal) / (_FREEDOM + distances))
        far, off = (
            _window_means(np.log(np.maximum(squares / width, 1))) for squares in (from_normal, lenient)
        )
        return Agreement(
            (windows.signatures @ self.signatures.T).max(axis=1),
            _window_means(log_ratios - log_determinant) / (2 * width),
            np.divide(off, far, out=np.full(len(far), np.inf), where=far > 0),
        )


def _quieter_variances(channels: Array) -> Array:
    """That of each window's quieter half."""
    # A step shows in the innovations for `LAGS` more rows, so that many lie between the halves.
    half = (WINDOW - 2 * LAGS) // 2
    variances = _window_means(channels**2, half) - _window_means(channels, half) ** 2
    later = WINDOW - LAGS - half
    return np.asarray(np.minimum(variances[:-later], variances[later:]))


def _window_means(values: Array, rows: int = WINDOW - LAGS) -> Array:
    return np.asarray(sliding_window_view(values, rows, axis=0).mean(axis=-1))


def _bridged(rows: Array) -> Array:
    missing = np.isnan(rows)
    for column in np.flatnonzero(missing.any(axis=0)):
        gaps = missing[:, column]
        rows[gaps, column] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), rows[~gaps, column])
    return rows

"""Kernel PCA with a Gaussian kernel, for tags whose relations are curved."""

from functools import cached_property, partial

import numpy as np

from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory
from monitor.records import Array, Indices, Mask
from monitor.stats.precision import Precision

# In deviations. Beyond this, what the other tags add to a distance would be lost in rounding.
_FARTHEST = 1e4
# Diagnosis compares every tag of a row with every landmark, about this many pairs at a time.
_BATCH_CELLS = 1 << 16


def squared_distances(rows: Array, landmarks: Array) -> Array:
    """A column for each landmark."""
    distances: Array = rows.dot(landmarks.T)
    distances *= -2
    distances += np.vecdot(landmarks, landmarks)
    distances += np.vecdot(rows, rows)[:, None]
    return distances


class Kernel(Detector, tag="kernel", kw_only=True):
    """A row is known by its likeness, exp(-distance² / width), to each of some training rows."""

    # Takes standardised rows to the points between which distances are measured.
    metric: Array
    # Standardised.
    landmarks: Array
    # Squared distances: the kernel's, a usual row's from the centre, and the most that Q allows for.
    width: float
    spread: float
    reach: float
    # Takes a row's likenesses to its scores on the kernel components and then, in further columns, to
    # the part of its image that normal operation explains. The whole image has a length of 1.
    projection: Array
    # A direction along which images vary by this much counts as half explained. It is also Q's unit.
    ridge: float
    # Of the scores.
    centre: Array
    variances: Array
    # Of the difference between a row and its nearest landmark.
    local_precision: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        tags = self.means.size
        count = self.landmarks.size // tags
        self._check("landmarks", count, tags)
        self._check("metric", tags, tags)
        for name in ("width", "spread", "reach", "ridge"):
            self._check(name, positive=True)
        self._check("variances", self.variances.size, positive=True)
        self._check("centre", self.variances.size)
        self._check("projection", count, max(self.projection.size // count, self.variances.size + 1))
        self._check("local_precision", tags, tags)
        if self.local_precision.diagonal().min() <= 0:
            raise ValueError("local_precision must have a diagonal above 0")

    def score(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        standard = (values - self.means) / self.deviations
        np.clip(standard, -_FARTHEST, _FARTHEST, out=standard)
        statistics = (
            self.measure(standard) if complete else self._measure_filled(standard, np.isnan(standard))
        )
        return BlockStatistics(statistics, self.limits, partial(self._diagnose, standard))

    def measure(self, standard: Array) -> Array:
        """T² and Q of complete rows.

        The usual Q, 1 less the explained part, levels off far from the data. The logarithm of that part
        is the same close by, and goes on growing as the squared distance does.
        """
        points = standard.dot(self.metric)
        likeness = squared_distances(points, self._points)
        nearest = likeness.min(axis=1, keepdims=True)
        # As shares of the greatest likeness, so that they cannot all vanish.
        likeness -= nearest
        likeness *= -1 / self.width
        projected = np.exp(likeness, out=likeness).dot(self.projection)
        nearest /= -self.width
        scores = projected[:, : len(self.centre)] * np.exp(nearest) - self.centre
        explained = projected[:, len(self.centre) :]
        statistics = np.empty((len(standard), 2))
        statistics[:, 0] = np.vecdot(scores, scores / self.variances)
        unexplained = np.abs(np.log(np.vecdot(explained, explained)) + 2 * nearest[:, 0])
        # Relations are known less well far from the centre, and rows there would otherwise set the limit.
        allowance = 1 + np.minimum(np.vecdot(points, points), self.reach) / self.spread
        statistics[:, 1] = unexplained / (self.ridge * allowance)
        return statistics

    def _measure_filled(self, standard: Array, missing: Mask) -> Array:
        """Gaps are filled from a landmark that is near in the other tags, by the relations close to it.

        The landmark lends its own noise, so Q stays near its usual level. One alone is too often off a
        steep curve, so the better of the nearest two counts.
        """
        present = np.where(missing, 0.0, standard)
        distances = ~missing @ self._squares - 2 * present @ self.landmarks.T
        tried = []
        for _ in range(2):
            places = distances.argmin(axis=1)
            distances[np.arange(len(places)), places] = np.inf
            nearest = self.landmarks[places]
            tried.append(self.measure(nearest + self._local.fill(present - nearest, missing)))
        statistics = np.where(tried[0][:, 1:] <= tried[1][:, 1:], tried[0], tried[1])
        statistics[missing.all(axis=1)] = np.nan
        return statistics

    def _diagnose(self, standard: Array, rows: Indices) -> Diagnosis:
        """How much nearer to a landmark each row would come, were one tag alone corrected."""
        asked = standard[rows]
        missing = np.isnan(asked)
        contributions, errors = np.zeros((2, *asked.shape))
        alike: dict[bytes, list[int]] = {}
        for row, pattern in enumerate(missing):
            alike.setdefault(pattern.tobytes(), []).append(row)
        for group in alike.values():
            contributions[group], errors[group] = self._reconstruct(asked[group], missing[group[0]])
        return Diagnosis(contributions, self.means + (asked - errors) * self.deviations)

    def _reconstruct(self, rows: Array, missing: Mask) -> tuple[Array, Array]:
        """The contributions and the errors of rows that all lack the same tags."""
        rows = np.where(missing, 0.0, rows)
        own, variances = self._pulls(rows, missing)
        theirs = self._pulls(self.landmarks, missing)[0] if missing.any() else self._landmark_pulls
        distances = np.vecdot(rows, own)[:, None] - 2 * own @ self.landmarks.T
        distances += np.vecdot(self.landmarks, theirs)
        nearest = np.empty(rows.shape, int)
        step = max(_BATCH_CELLS // self.landmarks.size, 1)
        roots = np.sqrt(variances)
        own, theirs = own * roots, (theirs * roots).T.copy()
        for start in range(0, len(rows), step):
            batch = slice(start, start + step)
            left = own[batch, :, None] - theirs
            left *= left
            nearest[batch] = np.subtract(distances[batch, None], left, out=left).argmin(axis=2)
        errors = own - theirs[np.arange(len(missing)), nearest]
        farther = np.take_along_axis(distances, nearest, 1) - distances.min(axis=1, keepdims=True)
        return np.maximum(errors * errors - farther, 0) * ~missing, errors * roots

    def _pulls(self, rows: Array, missing: Mask) -> tuple[Array, Array]:
        """Rows times the precision of the tags that are present, and the variances of their errors."""
        errors, variances = self._local.surprises(rows, np.broadcast_to(missing, rows.shape))
        return errors / variances, variances

    @cached_property
    def _points(self) -> Array:
        return self.landmarks @ self.metric

    @cached_property
    def _landmark_pulls(self) -> Array:
        return self.landmarks @ self.local_precision

    @cached_property
    def _squares(self) -> Array:
        return self.landmarks.T**2

    @cached_property
    def _local(self) -> Precision:
        return Precision(self.local_precision)

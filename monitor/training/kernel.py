"""Fits the kernel detector, at a cost that does not grow with the number of rows."""

from functools import cached_property

import numpy as np

from monitor.detectors.kernel import Kernel, squared_distances
from monitor.records import Array, Mask
from monitor.stats.definite import definite_inverse, whitening
from monitor.stats.limits import box_limit, t2_limit
from monitor.training.method import Method
from monitor.training.rows import Rows

_MAX_LANDMARKS, _MAX_ROWS = 200, 2000
# Distances are Mahalanobis's, after each tag is given this share of its variance as noise. More would
# hide a break in a straight relation behind the large moves; less would let noise swamp the curves.
_METRIC_NOISE = 0.1
# The kernel's width over the rows' spread. A wide kernel bends gently, and so carries a curve on past
# the last training row, where a narrow one would take every rare load for a fault.
_WIDTH = 128.0
# A millionth of the images' whole variance, which is about 2 / _WIDTH.
_RIDGE = 1e-6 * 2 / _WIDTH
# Landmarks that are nearly alike span directions that are only rounding error.
_MIN_SPAN = 1e-12
# Q allows for a row's distance from the centre up to this many times that of the farthest one seen.
_REACH = 2.0


class KernelMethod(Method):
    fewest_rows = 20

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        # One order for every subset of the rows, so that their models are as alike as can be.
        self._shuffled = np.random.default_rng(0).permutation(rows.numbers)[: 2 * _MAX_ROWS]

    def fit(self, rows: Rows) -> Kernel:
        return (self._whole if rows is self.rows else self._fit(rows))[0]

    def textbook_limits(self, confidence: float) -> Array:
        detector, others = self._whole
        q = detector.measure(others)[:, 1]
        # Rows that are all alike would give no spread. Take at least that of one degree of freedom.
        mean, variance = max(q.mean(), 1.0), max(q.var(), 2.0)
        return np.array(
            [t2_limit(len(self.rows), self.components, confidence), box_limit(mean, variance, confidence)]
        )

    @cached_property
    def _whole(self) -> tuple[Kernel, Array]:
        return self._fit(self.rows)

    def _fit(self, rows: Rows) -> tuple[Kernel, Array]:
        """Also gives the rows that it learned from, but for the landmarks."""
        standard = self._draw(rows)
        covariance = rows.moments.covariance(self.rows.scale)
        metric = whitening(covariance + _METRIC_NOISE * np.eye(len(covariance)))
        points = standard @ metric
        radii = np.vecdot(points, points)
        spread = max(float(radii.mean()), 1.0)
        chosen = _choose_landmarks(points)
        distances = squared_distances(points, points[chosen])
        projection, centre, variances = self._components(np.exp(distances / (-_WIDTH * spread)), chosen)
        others, landmarks = standard[~chosen], standard[chosen]
        local = self._local_precision(others - landmarks[distances[~chosen].argmin(axis=1)])
        detector = Kernel(
            statistics=("t2", "q"),
            limits=np.ones(2),
            means=rows.moments.mean,
            deviations=self.rows.scale,
            metric=metric,
            landmarks=landmarks,
            width=_WIDTH * spread,
            spread=spread,
            reach=_REACH**2 * max(float(radii.max()), spread),
            projection=projection,
            ridge=_RIDGE,
            centre=centre,
            variances=variances,
            local_precision=local,
        )
        return detector, others

    def _draw(self, rows: Rows) -> Array:
        """Standardised rows at random, dithered by the noise that each tag may always add."""
        drawn = self._shuffled[np.isin(self._shuffled, rows.numbers, kind="table")][:_MAX_ROWS]
        rising = np.sort(drawn)
        values = rows.source.take(rising)[rising.searchsorted(drawn)]
        standard = (values - rows.moments.mean) / self.rows.scale
        # Scrambled from the values of another row, so that the order and signs of the tags do not matter.
        phases = np.roll(standard, 1, axis=0) * np.random.default_rng(0).uniform(100, 200, (len(drawn), 1))
        dithered: Array = standard + np.sqrt(2 * self.rows.noise) * np.sin(phases)
        return dithered

    def _components(self, likeness: Array, chosen: Mask) -> tuple[Array, Array, Array]:
        """PCA of the rows' images within the span of the landmarks' (Nyström's method)."""
        spans, axes = np.linalg.eigh(likeness[chosen])
        kept = spans > _MIN_SPAN * spans[-1]
        to_images = axes[:, kept] / np.sqrt(spans[kept])
        images = likeness @ to_images
        mean = images.mean(axis=0)
        second = images.T @ images / len(images)
        variances, vectors = np.linalg.eigh(second - np.outer(mean, mean))
        variances, vectors = variances[::-1][: self.components], vectors[:, ::-1][:, : self.components]
        powers, directions = np.linalg.eigh(second)
        powers = powers.clip(0)
        explained = directions * np.sqrt(powers / (powers + _RIDGE))
        return to_images @ np.hstack([vectors, explained]), mean @ vectors, np.maximum(variances, _RIDGE)

    def _local_precision(self, steps: Array) -> Array:
        """Of the steps from rows to their nearest landmarks. Few rows seem to fit better than they do."""
        count, tags = steps.shape
        local = steps.T @ steps / count
        own = self.rows.noise + min(tags / count, 1) ** 2 * local.diagonal()
        return definite_inverse(local + np.diag(own))


def _choose_landmarks(points: Array) -> Mask:
    """Half are the first rows. Each of the rest is the farthest from those so far, for rare states."""
    count = min(_MAX_LANDMARKS, len(points) // 2)
    chosen = np.arange(len(points)) < count // 2
    radii = np.vecdot(points, points)
    gaps = squared_distances(points, points[chosen]).min(axis=1)
    gaps[chosen] = -np.inf
    for _ in range(count - count // 2):
        row = gaps.argmax()
        np.minimum(gaps, radii - 2 * (points @ points[row]) + radii[row], out=gaps)
        chosen[row], gaps[row] = True, -np.inf
    return chosen

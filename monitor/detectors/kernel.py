"""Kernel PCA with a Gaussian kernel, for tags whose relations are curved."""

from functools import cached_property, partial

import numpy as np

from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory, Method
from monitor.preprocess.rows import Rows
from monitor.records import Array, Indices, Mask
from monitor.stats.limits import box_limit, t2_limit
from monitor.stats.precision import Precision, definite_inverse, whitening

# In standard deviations. Beyond this, what the other tags add to a distance would be lost in rounding.
_FARTHEST = 1e4
# Diagnosis compares every tag of a row with every landmark, about this many pairs at a time.
_BATCH_CELLS = 1 << 16
_SHIFTED_CELLS = 1 << 20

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


def squared_distances(rows: Array, landmarks: Array) -> Array:
    """A column for each landmark."""
    distances: Array = rows.dot(landmarks.T)
    distances *= -2
    distances += np.vecdot(landmarks, landmarks)
    distances += np.vecdot(rows, rows)[:, None]
    return distances


class Kernel(Detector, tag="kernel", kw_only=True):
    """A row is known by its kernel similarity, exp(-distance² / width), to each landmark row."""

    # Takes standardised rows to the points between which distances are measured.
    metric: Array
    # Standardised.
    landmarks: Array
    # Squared distances: the kernel's, a usual row's from the centre, and the most that Q allows for.
    width: float
    spread: float
    reach: float
    # Takes a row's similarities to its scores on the kernel components and then, in further columns, to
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

    def measure(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        standard = (values - self.means) / self.stds
        np.clip(standard, -_FARTHEST, _FARTHEST, out=standard)
        statistics = self.t2_and_q(standard) if complete else self._filled(standard, np.isnan(standard))[1]
        return BlockStatistics(statistics, self.limits, partial(self._diagnose, standard))

    @cached_property
    def precision(self) -> Array:
        return self.local_precision / np.outer(self.stds, self.stds)

    def detectable_shifts(self) -> Array:
        """By bisection on the landmarks that were drawn at random, each tag up and down by turns."""
        width = len(self.means)
        count = max(min(len(self.landmarks) // 2, _SHIFTED_CELLS // width**2), 1)
        rows, signs = self.landmarks[:count], np.resize([1.0, -1.0], (count, 1, 1))
        low, high = np.full(width, np.log(1e-3)), np.full(width, np.log(1e3))
        for _ in range(10):
            middle = (low + high) / 2
            shifted = (rows[:, None] + signs * np.diag(np.exp(middle))).reshape(-1, width)
            seen = (self.t2_and_q(shifted) > self.limits).any(axis=1).reshape(count, width).mean(
                axis=0
            ) >= 0.5
            low, high = np.where(seen, low, middle), np.where(seen, middle, high)
        shifts: Array = np.exp(high) * self.stds
        return shifts

    def t2_and_q(self, standard: Array) -> Array:
        """T² and Q of complete rows.

        The usual Q, 1 less the explained part, levels off far from the data. The logarithm of that part
        is the same close by, and goes on growing as the squared distance does.
        """
        points = standard.dot(self.metric)
        similarity = squared_distances(points, self._points)
        nearest = similarity.min(axis=1, keepdims=True)
        # As shares of the greatest kernel similarity, so that they cannot all vanish.
        similarity -= nearest
        similarity *= -1 / self.width
        projected = np.exp(similarity, out=similarity).dot(self.projection)
        nearest /= -self.width
        scores = projected[:, : len(self.centre)] * np.exp(nearest) - self.centre
        explained = projected[:, len(self.centre) :]
        statistics = np.empty((len(standard), 2))
        radii = np.vecdot(points, points)
        # The kernel levels off, so past its width T² goes on with the distance. It can then exceed any limit.
        statistics[:, 0] = np.vecdot(scores, scores / self.variances) + np.maximum(radii - self.width, 0)
        unexplained = np.abs(np.log(np.vecdot(explained, explained)) + 2 * nearest[:, 0])
        # Relations are known less well far from the centre, and rows there would otherwise set the limit.
        allowance = 1 + np.minimum(radii, self.reach) / self.spread
        statistics[:, 1] = unexplained / (self.ridge * allowance)
        return statistics

    def _filled(self, standard: Array, missing: Mask) -> tuple[Array, Array]:
        """Rows with their gaps filled from a landmark that is near in the other tags, and their statistics.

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
            tried.append(nearest + self._local.fill(present - nearest, missing))
        first, second = map(self.t2_and_q, tried)
        better = first[:, 1:] <= second[:, 1:]
        statistics = np.where(better, first, second)
        statistics[missing.all(axis=1)] = np.nan
        return np.where(better, *tried), statistics

    def _diagnose(self, standard: Array, rows: Indices, without: Mask | None = None) -> Diagnosis:
        """How much nearer to a landmark each row would come, were one tag alone corrected."""
        missing = np.isnan(standard[rows]) | (False if without is None else without)
        asked, statistics = self._filled(standard[rows], missing)
        contributions, errors = np.zeros((2, *asked.shape))
        alike: dict[bytes, list[int]] = {}
        for row, pattern in enumerate(missing):
            alike.setdefault(pattern.tobytes(), []).append(row)
        for group in alike.values():
            contributions[group], errors[group] = self._reconstruct(asked[group], missing[group[0]])
        return Diagnosis(
            contributions,
            self.means + (asked - errors * ~missing) * self.stds,
            (statistics / self.limits).max(axis=1),
        )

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
        errors, variances = self._local.residuals(rows, np.broadcast_to(missing, rows.shape))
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


class KernelMethod(Method):
    detector = Kernel
    min_rows = 20

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        # One order for every subset of the rows, so that their models are as alike as can be.
        self._shuffled = np.random.default_rng(0).permutation(rows.numbers)[: 2 * _MAX_ROWS]

    def fit(self, rows: Rows) -> Kernel:
        return (self._whole if rows is self.rows else self._fit(rows))[0]

    def textbook_limits(self, confidence: float) -> Array:
        detector, others = self._whole
        q = detector.t2_and_q(others)[:, 1]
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
            stds=self.rows.scale,
            resolutions=rows.source.steps,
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
        dithered: Array = standard + np.sqrt(2 * np.minimum(self.rows.noise, _METRIC_NOISE / 2)) * np.sin(
            phases
        )
        return dithered

    def _components(self, similarity: Array, chosen: Mask) -> tuple[Array, Array, Array]:
        """PCA of the rows' images within the span of the landmarks' (Nyström's method)."""
        spans, axes = np.linalg.eigh(similarity[chosen])
        kept = spans > _MIN_SPAN * spans[-1]
        to_images = axes[:, kept] / np.sqrt(spans[kept])
        images = similarity @ to_images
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

"""Fits the dynamic detector. docs/method.md gives the reasons for each step."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.detectors.dynamic import Q_WEIGHTS, STATISTICS, WINDOW, Dynamic
from monitor.records import Array, Mask
from monitor.stats.decomposition import decompose
from monitor.stats.definite import definite_inverse, whitening
from monitor.stats.limits import f_quantile, t2_limit
from monitor.stats.moments import Moments
from monitor.stats.series import moving_sum, with_past
from monitor.training.calibration import stretches
from monitor.training.method import Method
from monitor.training.rows import Part, Rows

_MAX_LAGS = 2
# Bounds the width of a row with its past, and so the cost of a fit.
_MAX_INPUTS = 1000
# Each lag takes at least this many more rows, and two for each tag.
_ROWS_PER_LAG = 50
# The predictor is pulled towards 0 with the weight of this many rows.
_RIDGE_ROWS = 5
# Wandering is judged from the means of this many blocks. Those of a random walk stray by about its
# variance, and it goes on to stray by several times that.
_WANDER_BLOCKS, _WANDER_FACTOR, _MAX_WANDER = 5, 5.0, 8.0
# Q's input is bounded at this many times its upper decile.
_SURPRISE_BOUND = 3.0
# A row is a jolt if it alone takes Q this share of the way to its limit. Its echo can do the rest.
# It must also be rare: this many times as far above the usual as the upper decile is.
_JOLT_SHARE, _JOLT_DECILES = 0.7, 4.0
# However unruly some tags are, the limit on the shift of the others is at most this many times wider.
_SHIFT_WIDENING = 2.0
# For limits that are needed before calibration: what 99% leaves to each of three statistics.
_NOMINAL_CONFIDENCE = 0.997


class _History(NamedTuple):
    """Of a row followed by its past rows, and of the sum of `WINDOW` rows."""

    windows: Moments
    sums: Moments


class _Shifts(NamedTuple):
    """Each tag's squared shift while one part was held out, in units of the tag's variance."""

    rows: int
    mean: Array
    peak: Array


class DynamicMethod(Method):
    fewest_rows = 20

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        self._width = width = len(rows.scale)
        # Where rows barely outnumber tags, the weakest directions are only chance.
        left_out = self.axes.eigenvalues[self.components :]
        self._noise = rows.noise + min(width / len(rows), 1) ** 4 * left_out.sum() / max(len(left_out), 1)
        self._wander, self._strays = self._wandering()
        affordable = min(_MAX_INPUTS // width, len(rows) // max(2 * width, _ROWS_PER_LAG)) - 1
        self._lags = max(0, min(_MAX_LAGS, affordable))
        self._history = self._gather_history()
        if not self._past_helps():
            self._lags = 0
        self._shifts: dict[Part, _Shifts] = {}
        self._usual_surprise = self._most_surprise = 1.0
        self._jolt_surprise = float(np.finfo(float).max)
        self._rehearse()

    def fit(self, rows: Rows) -> Dynamic:
        return replace(self._fit_without_t2(rows), projection=self._projection(rows))

    def _fit_without_t2(self, rows: Rows) -> Dynamic:
        covariance = rows.moments.covariance(self.rows.scale)
        own = np.diag(self._noise + self._wander)
        sums = Moments.pool(self._history[part].sums for part in rows.parts)
        # Means overlap, so there are few of them to learn from. Lean on the rows' own covariance.
        of_means = sums.covariance(self.rows.scale * WINDOW) + min(self._width / len(rows), 1) * covariance
        row_precision = definite_inverse(covariance + own)
        # Values that were filled in average out faster than the real ones would have.
        of_means += np.diag(self.rows.source.filled_shares / row_precision.diagonal())
        return Dynamic(
            statistics=STATISTICS,
            limits=self.textbook_limits(_NOMINAL_CONFIDENCE),
            means=rows.moments.mean,
            deviations=self.rows.scale,
            projection=np.zeros((self._width, 1)),
            predictor=self._predictor(rows, self._lags),
            row_precision=row_precision,
            mean_precision=definite_inverse(of_means + own),
            shift_floors=self._shift_floors(rows),
            usual_surprise=self._usual_surprise,
            most_surprise=self._most_surprise,
            jolt_surprise=self._jolt_surprise,
        )

    def textbook_limits(self, confidence: float) -> Array:
        # The surprise is taken as chi-square. Q averages it, against a level that is itself an estimate.
        usual = self._usual_surprise
        return np.array(
            [
                t2_limit(len(self.rows), self.components, confidence),
                usual
                * f_quantile(usual / float(Q_WEIGHTS @ Q_WEIGHTS), usual * len(self.rows) / 4, confidence),
                self._shift_limit(confidence),
            ]
        )

    def widest_limits(self, textbook: Array) -> Array:
        return np.array([np.inf, np.inf, _SHIFT_WIDENING * textbook[2]])

    def _shift_limit(self, confidence: float) -> float:
        """Bonferroni's bound over the tags. Overlapping means are worth about two to a window."""
        return f_quantile(1, 2 * len(self.rows) / WINDOW, 1 - (1 - confidence) / self._width)

    def _wandering(self) -> tuple[Array, Array]:
        """The variance of an unknown offset on each tag, and each block's mean less that of the rest.

        A tag earns an offset where the other tags fail to explain its level in a block held out.
        """
        rows, noise = self.rows, np.diag(self._noise)
        strays, errors = [], []
        for block in rows.blocks(_WANDER_BLOCKS):
            others = rows.without(block.parts).moments
            precision = definite_inverse(others.covariance(rows.scale) + noise)
            strays.append((block.moments.mean - others.mean) / rows.scale)
            errors.append(precision @ strays[-1] / precision.diagonal())
        variances = 1 / definite_inverse(rows.moments.covariance(rows.scale) + noise).diagonal()
        return np.minimum(_allowance(np.array(errors), variances), _MAX_WANDER), np.array(strays)

    def _projection(self, rows: Rows) -> Array:
        covariance, own = rows.moments.covariance(self.rows.scale), np.diag(self._noise + self._wander)
        # A wandering tag has less say in the components.
        say = 1 / np.sqrt(1 + self._wander)
        axes = decompose(covariance * np.outer(say, say)).eigenvectors[:, : self.components] * say[:, None]
        variances = (axes * ((covariance + own) @ axes)).sum(axis=0)
        projection: Array = axes / np.sqrt(variances + 2 * _allowance(self._strays @ axes, variances))
        return projection

    def _predictor(self, rows: Rows, lags: int) -> Array:
        width, size = self._width, self._width * (lags + 1)
        windows = Moments.pool(self._history[part].windows for part in rows.parts)
        scale = np.resize(self.rows.scale, len(windows.mean))
        joint = windows.covariance(scale)[:size, :size] + np.diag(np.resize(self._noise, size))
        # An offset is the same in a row as in its past.
        joint += np.tile(np.diag(self._wander), (lags + 1, lags + 1))
        if not lags:
            return whitening(joint)
        past = joint[width:, width:] + _RIDGE_ROWS / len(rows) * np.eye(size - width)
        to_errors = np.vstack([np.eye(width), -np.linalg.solve(past, joint[width:, :width])])
        predictor: Array = to_errors @ whitening(to_errors.T @ joint @ to_errors)
        return predictor

    def _past_helps(self) -> bool:
        """By Akaike's final prediction error. It does not where rows have no time order."""
        if not self._lags:
            return False
        width, count = self._width, len(self.rows)
        alone, helped = (np.linalg.slogdet(self._predictor(self.rows, lags)[:width])[1] for lags in (0, 1))
        return bool(2 * (helped - alone) > width * np.log((count + width) / (count - width)))

    def _gather_history(self) -> dict[Part, _History]:
        numbers, source = self.rows.numbers, self.rows.source
        has_past = np.ones(len(numbers), bool)
        has_past[np.minimum(self.rows.breaks[:, None] + np.arange(WINDOW - 1), len(numbers) - 1)] = False
        history, start = {}, 0
        for part in self.rows.parts:
            end = start + len(part.numbers)
            total = None
            for at in range(start, end, source.chunk_rows):
                span = slice(max(at - WINDOW + 1, 0), min(at + source.chunk_rows, end))
                piece = self._history_of(source.take(numbers[span]), has_past[span][WINDOW - 1 :])
                total = _History(*map(Moments.pool, zip(total, piece, strict=True))) if total else piece
            assert total is not None
            history[part], start = total, end
        return history

    def _history_of(self, values: Array, wanted: Mask) -> _History:
        if not len(wanted):
            values = np.zeros((WINDOW - 1, self._width))
        windows, sums = with_past(values[WINDOW - 1 - self._lags :], self._lags), moving_sum(values, WINDOW)
        if not wanted.all():
            windows, sums = windows[wanted], sums[wanted]
        return _History(Moments.of(windows), Moments.of(sums))

    def _rehearse(self) -> None:
        """Hold out each part, to learn how large the surprise and each tag's shift run on unseen rows."""
        surprises, shifts = [], {}
        for part, pieces in stretches(self.rows):
            detector = self._fit_without_t2(self.rows.without([part]))
            seen = []
            for numbers, lead in pieces:
                evidence = detector.examine(detector.start(), self.rows.source.take(numbers), True)
                surprises.append(evidence.seen.surprise[lead:])
                seen.append(evidence.shifts[lead:])
            squares = np.concatenate(seen) / detector.mean_precision.diagonal()
            peak = len(squares) - 1 - len(squares) // 1000
            shifts[part] = _Shifts(
                len(squares), squares.mean(axis=0), np.partition(squares, peak, 0)[peak].copy()
            )
        self._shifts = shifts
        surprise = np.concatenate(surprises)
        decile = max(float(np.quantile(surprise, 0.9)), 1.0)
        bound = _SURPRISE_BOUND * decile
        self._usual_surprise = usual = max(float(np.minimum(surprise, bound).mean()), 1.0)
        # With few tags that bound is so low that no jump, however large, would take Q over its limit.
        to_limit = (self.textbook_limits(_NOMINAL_CONFIDENCE)[1] - usual) / Q_WEIGHTS[-1]
        self._most_surprise = max(bound, float(usual + 2 * to_limit))
        self._jolt_surprise = float(usual + max(_JOLT_SHARE * to_limit, _JOLT_DECILES * (decile - usual)))

    def _shift_floors(self, rows: Rows) -> Array:
        """No less than a tag's shift varied on unseen rows, and enough to keep its peaks in bounds."""
        if not self._shifts:
            return np.zeros(self._width)
        counts, means, peaks = zip(*(self._shifts[part] for part in rows.parts), strict=True)
        floors: Array = np.maximum(
            np.average(means, axis=0, weights=counts),
            np.max(peaks, axis=0) / self._shift_limit(_NOMINAL_CONFIDENCE),
        )
        return floors


def _allowance(strays: Array, variances: Array) -> Array:
    """The variance to add for block means that stray. Slight straying is chance, and earns little."""
    strayed = (strays**2).mean(axis=0)
    allowance: Array = _WANDER_FACTOR * strayed * np.minimum(strayed / variances, 1)
    return allowance

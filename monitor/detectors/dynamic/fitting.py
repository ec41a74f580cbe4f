"""Fits the dynamic detector."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.detectors.base import Method
from monitor.detectors.dynamic.recursions import moving_mean, track_level
from monitor.detectors.dynamic.scoring import MAX_LAGS, STATISTICS, Dynamic, ResidualChart, StepChart
from monitor.preprocess.rows import Part, Rows, held_out_stretches
from monitor.records import Array, Mask
from monitor.stats.decomposition import decompose
from monitor.stats.limits import f_quantile, t2_limit, tail_limit
from monitor.stats.moments import Moments
from monitor.stats.precision import definite_inverse, whitening
from monitor.stats.series import with_past

# The constants that a model stores: the weights of the two EWMAs, and the rows in each chart's mean.
Q_WEIGHT, LEVEL_WEIGHT, SHIFT_WINDOW, STEP_WINDOW = 1 / 6, 1 / 32, 8, 3
# The level slows down for a tag that is this many of its usual departures away.
_REACH = 6.0
# Bounds the width of a row with its past, and so the cost of a fit.
_MAX_INPUTS = 1000
# Each lag takes at least this many more rows, and two for each tag.
_ROWS_PER_LAG = 50
# The predictor is pulled towards 0 with the weight of this many rows.
_RIDGE_ROWS = 5
# Drift is judged from the means of this many blocks. Those of a random walk vary by about its
# variance, and it goes on to drift by several times that.
_DRIFT_BLOCKS, _DRIFT_FACTOR, _MAX_DRIFT_VARIANCE = 5, 5.0, 8.0
# Departures from a level are few and unlike each other, so their correlations are shrunk by at least this.
_STEP_SHRINKAGE, _ROWS_PER_DEPARTURE = 0.03, 16
# Q remembers up to this many times the SPE's upper decile. A spike is as many times as far above the usual.
_SPE_BOUND = 3.0
# For limits that are needed before calibration: what 99% leaves to each of four statistics.
_NOMINAL_CONFIDENCE = 0.9975
_NEVER = 1e300


class _History(NamedTuple):
    """Of a row followed by its past rows, and of the mean of `SHIFT_WINDOW` rows."""

    windows: Moments
    means: Moments


class DynamicMethod(Method):
    detector = Dynamic
    min_rows = 20

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        self._width = width = len(rows.scale)
        # Where rows barely outnumber tags, the weakest directions are only chance.
        left_out = self.axes.eigenvalues[self.components :]
        self._noise = rows.noise + min(width / len(rows), 1) ** 4 * left_out.sum() / max(len(left_out), 1)
        self._drift_variance, self._offsets = self._drift_variances()
        affordable = min(_MAX_INPUTS // width, len(rows) // max(2 * width, _ROWS_PER_LAG)) - 1
        self._lags = max(0, min(MAX_LAGS, affordable))
        self._history = self._gather_history()
        if not self._past_helps():
            self._lags = 0
        self._departures = self._gather_departures()
        self._reach = _REACH * np.sqrt(self._departure_covariance(rows).diagonal())
        # Stand-ins, until cross-validation has shown how large the SPE and the residuals run.
        self._usual_spe, self._max_spe, self._spike_spe = 1.0, _NEVER, _NEVER
        self._shift_variances = self._step_variances = np.ones(width)
        self._cross_validate()

    def fit(self, rows: Rows) -> Dynamic:
        limits = self.textbook_limits(_NOMINAL_CONFIDENCE)
        return replace(self._fit_without_t2(rows), projection=self._projection(rows), limits=limits)

    def _fit_without_t2(self, rows: Rows) -> Dynamic:
        scale, width = self.rows.scale, self._width
        covariance = rows.moments.covariance(scale)
        own = np.diag(self._noise + self._drift_variance)
        row_precision = definite_inverse(covariance + own)
        # Means overlap, so there are few of them to learn from. Lean on the rows' own covariance.
        of_means = Moments.pool(self._history[part].means for part in rows.parts).covariance(scale)
        of_means += min(width / len(rows), 1) * covariance + own
        # Values that were filled in average out faster than the real ones would have.
        of_means += np.diag(self.rows.source.filled_shares / row_precision.diagonal())
        return Dynamic(
            statistics=STATISTICS,
            limits=np.full(len(STATISTICS), _NEVER),
            means=rows.moments.mean,
            stds=scale,
            resolutions=self.rows.source.steps,
            projection=np.zeros((width, 1)),
            predictor=self._predictor(rows, self._lags),
            row_precision=row_precision,
            q_weight=Q_WEIGHT,
            usual_spe=self._usual_spe,
            max_spe=self._max_spe,
            spe_growth=1.0,
            spike_spe=self._spike_spe,
            shift=ResidualChart(SHIFT_WINDOW, definite_inverse(of_means), self._shift_variances),
            step=StepChart(
                STEP_WINDOW, self._step_precision(rows), self._step_variances, LEVEL_WEIGHT, self._reach
            ),
        )

    def textbook_limits(self, confidence: float) -> Array:
        # The SPE is taken as chi-square. Q averages it, against a level that is itself an estimate.
        usual, count = self._usual_spe, len(self.rows)
        q = usual * f_quantile(usual * (2 - Q_WEIGHT) / Q_WEIGHT, usual * count / 4, confidence)
        chart = self._chart_limit(confidence)
        return np.array([t2_limit(count, self.components, confidence), q, chart, chart])

    def _chart_limit(self, confidence: float, freedom: float | None = None) -> float:
        """Bonferroni's bound over the tags. Overlapping means are worth about two to a window."""
        return f_quantile(1, freedom or 2 * len(self.rows) / SHIFT_WINDOW, 1 - (1 - confidence) / self._width)

    def _drift_variances(self) -> tuple[Array, Array]:
        """The variance of an unknown offset on each tag, and each block's mean less that of the rest.

        A tag earns an offset where the other tags fail to explain its level in a block held out.
        """
        rows, noise = self.rows, np.diag(self._noise)
        offsets, errors = [], []
        for block in rows.blocks(_DRIFT_BLOCKS):
            others = rows.without(block.parts).moments
            precision = definite_inverse(others.covariance(rows.scale) + noise)
            offsets.append((block.moments.mean - others.mean) / rows.scale)
            errors.append(precision @ offsets[-1] / precision.diagonal())
        variances = 1 / definite_inverse(rows.moments.covariance(rows.scale) + noise).diagonal()
        return np.minimum(_allowance(np.array(errors), variances), _MAX_DRIFT_VARIANCE), np.array(offsets)

    def _projection(self, rows: Rows) -> Array:
        covariance, own = (
            rows.moments.covariance(self.rows.scale),
            np.diag(self._noise + self._drift_variance),
        )
        # A drifting tag has less say in the components.
        weights = 1 / np.sqrt(1 + self._drift_variance)
        axes = (
            decompose(covariance * np.outer(weights, weights)).eigenvectors[:, : self.components]
            * weights[:, None]
        )
        variances = (axes * ((covariance + own) @ axes)).sum(axis=0)
        projection: Array = axes / np.sqrt(variances + 2 * _allowance(self._offsets @ axes, variances))
        return projection

    def _predictor(self, rows: Rows, lags: int) -> Array:
        width, size = self._width, self._width * (lags + 1)
        windows = Moments.pool(self._history[part].windows for part in rows.parts)
        scale = np.resize(self.rows.scale, len(windows.mean))
        joint = windows.covariance(scale)[:size, :size] + np.diag(np.resize(self._noise, size))
        # An offset is the same in a row as in its past.
        joint += np.tile(np.diag(self._drift_variance), (lags + 1, lags + 1))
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
        has_past[np.minimum(self.rows.breaks[:, None] + np.arange(SHIFT_WINDOW - 1), len(numbers) - 1)] = (
            False
        )
        history, start = {}, 0
        for part in self.rows.parts:
            end = start + len(part.numbers)
            total = None
            for at in range(start, end, source.chunk_rows):
                span = slice(max(at - SHIFT_WINDOW + 1, 0), min(at + source.chunk_rows, end))
                piece = self._history_of(source.take(numbers[span]), has_past[span][SHIFT_WINDOW - 1 :])
                total = _History(*map(Moments.pool, zip(total, piece, strict=True))) if total else piece
            assert total is not None
            history[part], start = total, end
        return history

    def _history_of(self, values: Array, wanted: Mask) -> _History:
        depth = SHIFT_WINDOW - 1
        values = values if len(wanted) else np.zeros((depth, self._width))
        windows = with_past(values[depth - self._lags :], self._lags)
        means = moving_mean(values[depth:].copy(), np.zeros(len(wanted), bool), values[:depth].copy())
        if not wanted.all():
            windows, means = windows[wanted], means[wanted]
        return _History(Moments.of(windows), Moments.of(means))

    def _gather_departures(self) -> dict[Part, Moments]:
        """Of the standardised tags from a level that never slows down."""
        never = np.full(self._width, _NEVER)
        departures = {}
        for part, pieces in held_out_stretches(self.rows):
            found = []
            for numbers, lead in pieces:
                rows = np.ascontiguousarray(self.rows.source.take(numbers) / self.rows.scale)
                none = np.zeros(len(rows), bool)
                recent = moving_mean(rows, none, np.zeros((STEP_WINDOW - 1, self._width)))
                start = np.zeros(self._width), np.array([1.0 - STEP_WINDOW, 0.0])
                levels = track_level(recent, none, none, none, LEVEL_WEIGHT, never, *start)
                found.append(Moments.of((recent - levels)[lead:]))
            departures[part] = Moments.pool(found)
        return departures

    def _departure_covariance(self, rows: Rows) -> Array:
        moments = Moments.pool(self._departures[part] for part in rows.parts)
        covariance: Array = moments.covariance(np.ones(self._width)) + np.diag(self._noise)
        return covariance

    def _step_precision(self, rows: Rows) -> Array:
        covariance = self._departure_covariance(rows)
        shrinkage = _STEP_SHRINKAGE + _ROWS_PER_DEPARTURE * self._width / len(rows)
        return definite_inverse(covariance + np.diag(shrinkage * covariance.diagonal()))

    def _cross_validate(self) -> None:
        pieces = list(zip(*self._held_out(), strict=True))
        # Each kind's pieces are freed as soon as they are joined.
        spe, shifts, steps = (np.concatenate(pieces.pop(0)) for _ in range(3))
        decile = max(float(np.quantile(spe, 0.9)), 1.0)
        self._max_spe = _SPE_BOUND * decile
        self._usual_spe = usual = max(float(np.minimum(spe, self._max_spe).mean()), 1.0)
        # A row that could not take Q to its limit by itself needs no forgetting.
        to_limit = (self.textbook_limits(_NOMINAL_CONFIDENCE)[1] - usual) / Q_WEIGHT
        self._spike_spe = float(usual + max(to_limit, _SPE_BOUND * (decile - usual)))

        whole = self._fit_without_t2(self.rows)
        assert whole.step is not None
        self._shift_variances = np.maximum(
            self._chart_variances(shifts), 1 / whole.shift.precision.diagonal()
        )
        noise = self._noise @ whole.step.weights**2 / STEP_WINDOW
        self._step_variances = self._chart_variances(steps) + noise

    def _held_out(self) -> Iterator[tuple[Array, Any, Any]]:
        """The SPE and each chart's residuals. Single precision will do for their sizes."""
        for part, pieces in held_out_stretches(self.rows):
            detector = self._fit_without_t2(self.rows.without([part]))
            for numbers, lead in pieces:
                seen = detector.examine(detector.start(), self.rows.source.take(numbers), True)
                assert detector.step is not None
                charts = (
                    seen.means[lead:] @ detector.shift.weights,
                    seen.departures[lead:] @ detector.step.weights,
                )
                shifts, steps = (it.clip(-1e15, 1e15).astype(np.float32) for it in charts)
                yield seen.spe[lead:], shifts, steps

    def _chart_variances(self, residuals: Array) -> Array:
        """Each tag's variance on unseen rows, or enough to bring its own tail within the common limit."""
        rate, limit = (
            (1 - _NOMINAL_CONFIDENCE) / self._width,
            self._chart_limit(_NOMINAL_CONFIDENCE),
        )
        squares = (np.square(column, dtype=float) for column in residuals.T)
        return np.array([max(it.mean(), tail_limit(it, rate) / limit) for it in squares])


def _allowance(offsets: Array, variances: Array) -> Array:
    """The variance to add for block means that differ. A slight offset is chance, and earns little."""
    offset_variance = (offsets**2).mean(axis=0)
    allowance: Array = _DRIFT_FACTOR * offset_variance * np.minimum(offset_variance / variances, 1)
    return allowance

"""The default monitor: T² on the components, Q on what the past cannot explain, and a shift per tag."""

import re
from functools import cached_property, partial
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory, Method
from monitor.preprocess.rows import Part, Rows, held_out_stretches
from monitor.records import Array, Indices, Mask
from monitor.stats.decomposition import decompose
from monitor.stats.limits import f_quantile, t2_limit
from monitor.stats.moments import Moments
from monitor.stats.precision import Precision, definite_inverse, whitening
from monitor.stats.series import moving_sum, with_past

STATISTICS = ("t2", "q", "shift")
# `shift` looks at the mean of this many samples.
WINDOW = 8
# However a tag drifts, a shift of this many standard deviations exceeds, unless training saw its like.
_ALWAYS_SEEN = 7.0
# `q` is an exponentially weighted mean, oldest first, cut off where the weights no longer count.
Q_WEIGHTS = 0.8 ** np.arange(32.0)[::-1]
Q_WEIGHTS /= Q_WEIGHTS.sum()
# A byte grades each row's SPE: 0, an outlier, or beyond the bound on `q`'s input. A row may be a
# spike only if its grade is above those of the four rows before it.
_LONE_OUTLIER, _GRADES_KEPT = re.compile(rb"\x01(?<=\x00{4}\x01)|\x02(?<=[\x00\x01]{4}\x02)"), 5
# It is a spike if no more than this share of the excess SPE is left once it is smoothed over.
_LEFT_BY_SPIKE = 1 / 3

_MAX_LAGS = 2
# Bounds the width of a row with its past, and so the cost of a fit.
_MAX_INPUTS = 1000
# Each lag takes at least this many more rows, and two for each tag.
_ROWS_PER_LAG = 50
# The predictor is pulled towards 0 with the weight of this many rows.
_RIDGE_ROWS = 5
# Drift is judged from the means of this many blocks. Those of a random walk vary by about its
# variance, and it goes on to drift by several times that.
_DRIFT_BLOCKS, _DRIFT_FACTOR, _MAX_DRIFT_VARIANCE = 5, 5.0, 8.0
# Q's input is bounded at this many times its upper decile.
_SPE_BOUND = 3.0
# A row is an outlier if it alone takes Q this share of the way to its limit. Its echo can do the rest.
# It must also be rare: this many times as far above the usual as the upper decile is.
_OUTLIER_SHARE, _OUTLIER_DECILES = 0.7, 4.0
# However unruly some tags are, the limit on the shift of the others is at most this many times wider.
_SHIFT_WIDENING = 2.0
# For limits that are needed before calibration: what 99% leaves to each of three statistics.
_NOMINAL_CONFIDENCE = 0.997


class _Track(NamedTuple):
    """Consecutive rows. Tags are standardised."""

    # With missing values estimated.
    rows: Array
    # The errors of prediction, whitened. The squared length of a row's is its weighted SPE.
    innovations: Array
    spe: Array


class Evidence(NamedTuple):
    """A block, as the statistics and the diagnosis see it."""

    # Each row as it came.
    seen: _Track
    missing: Mask | None
    # The innovations as later rows remember them, from `WINDOW` - 1 rows before the block.
    remembered: Array
    q: Array
    # Each tag's recent mean less what the others expect of it, squared, over its variance.
    shifts: Array
    warming: int


class Dynamic(Detector, tag="dynamic", kw_only=True):
    """Every matrix here works on standardised tags."""

    # The components, each divided by the standard deviation of its score.
    projection: Array
    # Takes a row followed by its past rows to its whitened errors of prediction.
    predictor: Array
    # Of one row, and of the mean of `WINDOW` rows.
    row_precision: Array
    mean_precision: Array
    # The least variance that each tag's shift is judged against.
    shift_floors: Array
    # `q` starts from the first. The second bounds its input, so that a burst is soon forgotten.
    usual_spe: float = msgspec.field(name="usual_surprise")
    max_spe: float = msgspec.field(name="most_surprise")
    # A row with more SPE than this is an outlier.
    outlier_spe: float = msgspec.field(name="jolt_surprise")

    def __post_init__(self) -> None:
        super().__post_init__()
        width = self.means.size
        if self.statistics != STATISTICS:
            raise ValueError(f"the statistics must be {STATISTICS}")
        self._check("projection", width, self.projection.size // width)
        self._check("predictor", min(self.predictor.size // width**2, WINDOW - 2) * width, width)
        self._check("shift_floors", width)
        for name in ("usual_spe", "max_spe", "outlier_spe"):
            self._check(name, positive=True)
        for name in ("row_precision", "mean_precision"):
            self._check(name, width, width)
            if getattr(self, name).diagonal().min() <= 0:
                raise ValueError(f"{name} must have a diagonal above 0")

    @property
    def uses_history(self) -> bool:
        return True

    @cached_property
    def lags(self) -> int:
        return len(self.predictor) // len(self.means) - 1

    def start(self) -> Memory:
        """`gaps` and `age` are there only while the last rows are incomplete, or the first of the stream.

        `grades` joins them while one of the last rows is an outlier.
        """
        width = len(self.means)
        return {
            # The last rows, and their innovations.
            "history": np.zeros((2, WINDOW - 1, width)),
            # Their SPE, under the name that checkpoints store.
            "surprise": np.full(len(Q_WEIGHTS) - 1, self.usual_spe),
            "gaps": np.full((self._depth, width), np.nan),
            "age": np.zeros(1),
        }

    def score(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        evidence = self.examine(memory, values, complete)
        scores = evidence.seen.rows.dot(self.projection)
        statistics = np.empty((len(STATISTICS), len(values)))
        np.vecdot(scores, scores, out=statistics[0])
        statistics[1] = evidence.q
        np.maximum.reduce(evidence.shifts, axis=1, out=statistics[2])
        if evidence.missing is not None:
            statistics[:, evidence.missing.all(axis=1)] = np.nan
        return BlockStatistics(statistics.T, self.limits, partial(self._diagnose, evidence), evidence.warming)

    def examine(self, memory: Memory, values: Array, complete: bool) -> Evidence:
        """Take a block into the memory."""
        (count, width), depth = values.shape, self._depth
        history = np.empty((2, WINDOW - 1 + count, width))
        history[:, : WINDOW - 1] = memory["history"]
        rows, innovations = history[0], history[1]
        standard = np.subtract(values, self.means, out=rows[WINDOW - 1 :])
        standard *= self._scales
        missing = None if complete else np.isnan(standard)
        given = rows[WINDOW - 1 - depth :]
        if incomplete := not complete or "gaps" in memory:
            given = np.concatenate((memory.pop("gaps", given[:depth]), standard))
        age = int(memory.pop("age")[0]) if "age" in memory else depth
        if age + count < depth:
            memory["age"] = np.array([float(age + count)])

        seen = self._predict(given[depth - self.lags :], age, incomplete, innovations[WINDOW - 1 :])
        if incomplete:
            standard[:] = seen.rows
        spe = np.concatenate((memory["surprise"], seen.spe))
        spikes = []
        if 1 in (seen.spe > self._outlier_spe).tobytes() or "grades" in memory:
            seen = _Track(seen.rows.copy(), seen.innovations.copy(), seen.spe)
            spikes = self._forget_spikes(memory, given, age, seen, _Track(rows, innovations, spe))

        memory["history"] = history[:, count:].copy()
        memory["surprise"] = spe[count:]
        if incomplete and np.isnan(given[count:]).any():
            memory["gaps"] = given[count:].copy()
        sums = moving_sum(rows, WINDOW)
        bounded = np.minimum(spe, self._max_spe)
        q = np.correlate(bounded, Q_WEIGHTS)
        for row in spikes:
            # On its own row a spike counts in full, since nothing has yet shown it to be one.
            sums[row] += seen.rows[row] - standard[row]
            q[row] += Q_WEIGHTS[-1] * (min(seen.spe[row], self.max_spe) - bounded[row - count])
        warming = min(count, self.lags - age) if age < self.lags else 0
        return Evidence(seen, missing, innovations, q, self._shifts(sums, missing), warming)

    def _predict(self, given: Array, age: int, incomplete: bool, out: Array | None = None) -> _Track:
        """For the rows of `given` after the first `lags`. The stream had `age` rows before those."""
        warming = self.lags - age if age < self.lags else 0
        windows = with_past(given, self.lags)
        rows, missing = given[self.lags :], None
        if incomplete:
            width = len(self.means)
            if warming and not np.isnan(rows[:warming]).any():
                windows[:warming, width:] = 0.0
            if (unknown := np.isnan(windows)).any():
                windows = self._windows.fill(windows, unknown)
                rows, missing = windows[:, :width], unknown[:, :width]
        innovations = windows.dot(self.predictor, out)
        spe = np.vecdot(innovations, innovations)
        if warming:
            # With no past to predict from, a row is judged on its own.
            innovations[:warming] = 0.0
            spe[:warming] = np.vecdot(rows[:warming] @ self.row_precision, rows[:warming])
        if missing is not None:
            spe += missing.dot(self._usual_shares)
        return _Track(rows, innovations, spe)

    def _forget_spikes(self, memory: Memory, given: Array, age: int, seen: _Track, kept: _Track) -> list[int]:
        """Put the mean of its neighbours in the place of each lone spike, and give those of this block.

        `given` and `kept` reach back before the block. They change from the spike on, `seen` after it.
        """
        count = len(seen.rows)
        grades = bytearray(memory.pop("grades").astype(np.uint8) if "grades" in memory else _GRADES_KEPT)
        grades += self._grade(seen.spe)
        spikes, at = [], 0
        # An outlier on the last row waits for the next block, where it is row -1.
        while found := _LONE_OUTLIER.search(grades, at, len(grades) - 1):
            at, row = found.end(), found.start() - _GRADES_KEPT
            place = self._depth + row
            before, after = given[place - 1], given[place + 1]
            between = np.where(np.isnan(before), after, (before + after) / 2)
            trial = given[place - self.lags : place + max(self.lags, 1) + 1].copy()
            trial[self.lags] = between
            smooth = self._predict(trial, age + row, bool(np.isnan(trial).any()))
            excess = kept.spe[row - count :][:2].sum() - 2 * self.usual_spe
            if smooth.spe[:2].sum() - 2 * self.usual_spe > _LEFT_BY_SPIKE * excess:
                continue
            given[place] = between
            for new, as_seen, as_kept in zip(smooth, seen, kept, strict=True):
                as_kept[row - count :][: len(new)] = new
                as_seen[row + 1 : row + len(new)] = new[1:]
            grades[at : at + len(smooth.rows) - 1] = self._grade(smooth.spe[1:])
            if row >= 0:
                spikes.append(row)
        if any(last := grades[-_GRADES_KEPT:]):
            memory["grades"] = np.array(last, float)
        return spikes

    def _grade(self, spe: Array) -> bytes:
        return self._grade_edges.searchsorted(spe).astype(np.uint8).tobytes()

    def _shifts(self, sums: Array, missing: Mask | None) -> Array:
        if missing is None:
            # A tag to a row of memory, which makes the largest of each sample quick to find.
            shifts: Array = self._shift_weights.dot(sums.T).T
            shifts *= shifts
            return shifts
        shifts, variances = self._means.residuals(sums, missing)
        shifts *= shifts
        shifts *= WINDOW**-2 / self._judged_against(variances)
        return shifts

    def _judged_against(self, variances: Array) -> Array:
        bounded: Array = np.maximum(
            np.minimum(variances, _ALWAYS_SEEN**2 / self.limits[2]), self.shift_floors
        )
        return bounded

    def _diagnose(self, evidence: Evidence, rows: Indices) -> Diagnosis:
        """The reconstruction-based contributions to the row and to its recent mean, summed.

        Those to the recent innovations join in only where no tag stands out without them, since
        a faulty tag goes on to spoil the prediction of sound ones.
        """
        standard = evidence.seen.rows[rows]
        missing = None if evidence.missing is None else evidence.missing[rows]
        errors, variances = self._rows.residuals(standard, missing)
        contributions = errors * errors / variances + evidence.shifts[rows]
        if len(vague := np.flatnonzero(contributions.max(axis=1) < self.limits[2])):
            present = self.predictor[: len(self.means)]
            recent = evidence.remembered[rows[vague] + np.arange(WINDOW)[:, None]]
            recent[-1] = evidence.seen.innovations[rows[vague]]
            contributions[vague] += ((recent @ present.T) ** 2).max(axis=0) / np.vecdot(present, present)
        if missing is not None:
            contributions[missing] = 0.0
        return Diagnosis(contributions, self.means + (standard - errors) * self.stds)

    @cached_property
    def _depth(self) -> int:
        """How many rows it takes to predict the last one again, with its neighbour before it."""
        return max(self.lags, 1) + 1

    @cached_property
    def _outlier_spe(self) -> Array:
        """NumPy would convert a float at every call."""
        return np.array(self.outlier_spe)

    @cached_property
    def _max_spe(self) -> Array:
        return np.array(self.max_spe)

    @cached_property
    def _grade_edges(self) -> Array:
        return np.array([self.outlier_spe, max(self.outlier_spe, self.max_spe)])

    @cached_property
    def _scales(self) -> Array:
        return 1 / self.stds

    @cached_property
    def _usual_shares(self) -> Array:
        """A missing tag is counted at its share of the usual SPE."""
        return np.full(len(self.means), self.usual_spe / len(self.means))

    @cached_property
    def _shift_weights(self) -> Array:
        variances = 1 / self.mean_precision.diagonal()
        weights = variances / np.sqrt(self._judged_against(variances)) / WINDOW
        return self.mean_precision * weights[:, None]

    @cached_property
    def _rows(self) -> Precision:
        return Precision(self.row_precision)

    @cached_property
    def _means(self) -> Precision:
        return Precision(self.mean_precision)

    @cached_property
    def _windows(self) -> Precision:
        """Of a row and its past. Past rows count as independent, which keeps the model small."""
        past = np.kron(np.diag(np.arange(self.lags + 1) > 0), self.row_precision)
        return Precision(self.predictor @ self.predictor.T + past)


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
        self._lags = max(0, min(_MAX_LAGS, affordable))
        self._history = self._gather_history()
        if not self._past_helps():
            self._lags = 0
        self._shifts: dict[Part, _Shifts] = {}
        self._usual_spe = self._max_spe = 1.0
        self._outlier_spe = float(np.finfo(float).max)
        self._cross_validate()

    def fit(self, rows: Rows) -> Dynamic:
        return replace(self._fit_without_t2(rows), projection=self._projection(rows))

    def _fit_without_t2(self, rows: Rows) -> Dynamic:
        covariance = rows.moments.covariance(self.rows.scale)
        own = np.diag(self._noise + self._drift_variance)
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
            stds=self.rows.scale,
            projection=np.zeros((self._width, 1)),
            predictor=self._predictor(rows, self._lags),
            row_precision=row_precision,
            mean_precision=definite_inverse(of_means + own),
            shift_floors=self._shift_floors(rows),
            usual_spe=self._usual_spe,
            max_spe=self._max_spe,
            outlier_spe=self._outlier_spe,
        )

    def textbook_limits(self, confidence: float) -> Array:
        # The SPE is taken as chi-square. Q averages it, against a level that is itself an estimate.
        usual = self._usual_spe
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

    def _cross_validate(self) -> None:
        """Hold out each part, to learn how large the SPE and each tag's shift run on unseen rows."""
        spes, shifts = [], {}
        for part, pieces in held_out_stretches(self.rows):
            detector = self._fit_without_t2(self.rows.without([part]))
            seen = []
            for numbers, lead in pieces:
                evidence = detector.examine(detector.start(), self.rows.source.take(numbers), True)
                spes.append(evidence.seen.spe[lead:])
                seen.append(evidence.shifts[lead:])
            squares = np.concatenate(seen) / detector.mean_precision.diagonal()
            peak = len(squares) - 1 - len(squares) // 1000
            shifts[part] = _Shifts(
                len(squares), squares.mean(axis=0), np.partition(squares, peak, 0)[peak].copy()
            )
        self._shifts = shifts
        spe = np.concatenate(spes)
        decile = max(float(np.quantile(spe, 0.9)), 1.0)
        bound = _SPE_BOUND * decile
        self._usual_spe = usual = max(float(np.minimum(spe, bound).mean()), 1.0)
        # With few tags that bound is so low that no jump, however large, would take Q over its limit.
        to_limit = (self.textbook_limits(_NOMINAL_CONFIDENCE)[1] - usual) / Q_WEIGHTS[-1]
        self._max_spe = max(bound, float(usual + 2 * to_limit))
        self._outlier_spe = float(usual + max(_OUTLIER_SHARE * to_limit, _OUTLIER_DECILES * (decile - usual)))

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


def _allowance(offsets: Array, variances: Array) -> Array:
    """The variance to add for block means that differ. A slight offset is chance, and earns little."""
    offset_variance = (offsets**2).mean(axis=0)
    allowance: Array = _DRIFT_FACTOR * offset_variance * np.minimum(offset_variance / variances, 1)
    return allowance

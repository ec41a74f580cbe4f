"""The default monitor: T² on the components, Q on what the past cannot explain, and a shift per tag."""

import re
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory
from monitor.records import Array, Indices, Mask
from monitor.stats.precision import Precision
from monitor.stats.series import moving_sum, with_past

STATISTICS = ("t2", "q", "shift")
# `shift` looks at the mean of this many samples.
WINDOW = 8
# However a tag wanders, a shift of this many deviations exceeds, unless training saw its like.
_ALWAYS_SEEN = 7.0
# `q` is an exponentially weighted mean, oldest first, cut off where the weights no longer count.
Q_WEIGHTS = 0.8 ** np.arange(32.0)[::-1]
Q_WEIGHTS /= Q_WEIGHTS.sum()
# A byte grades each row's surprise: 0, a jolt, or beyond the bound on `q`'s input. A row may be a
# spike only if its grade is above those of the four rows before it.
_LONE_JOLT, _GRADES_KEPT = re.compile(rb"\x01(?<=\x00{4}\x01)|\x02(?<=[\x00\x01]{4}\x02)"), 5
# It is a spike if no more than this share of the excess surprise is left once it is smoothed over.
_LEFT_BY_SPIKE = 1 / 3


class _Track(NamedTuple):
    """Consecutive rows. Tags are standardised."""

    # With missing values estimated.
    rows: Array
    # The errors of prediction, whitened. The squared length of a row's is its surprise.
    innovations: Array
    surprise: Array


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

    # The components, each divided by the deviation of its score.
    projection: Array
    # Takes a row followed by its past rows to its whitened errors of prediction.
    predictor: Array
    # Of one row, and of the mean of `WINDOW` rows.
    row_precision: Array
    mean_precision: Array
    # The least variance that each tag's shift is judged against.
    shift_floors: Array
    # `q` starts from the first. The second bounds its input, so that a burst is soon forgotten.
    usual_surprise: float
    most_surprise: float
    # A row with more surprise than this is a jolt.
    jolt_surprise: float

    def __post_init__(self) -> None:
        super().__post_init__()
        width = self.means.size
        if self.statistics != STATISTICS:
            raise ValueError(f"the statistics must be {STATISTICS}")
        self._check("projection", width, self.projection.size // width)
        self._check("predictor", min(self.predictor.size // width**2, WINDOW - 2) * width, width)
        self._check("shift_floors", width)
        for name in ("usual_surprise", "most_surprise", "jolt_surprise"):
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

        `grades` joins them while one of the last rows is a jolt.
        """
        width = len(self.means)
        return {
            # The last rows, and their innovations.
            "history": np.zeros((2, WINDOW - 1, width)),
            "surprise": np.full(len(Q_WEIGHTS) - 1, self.usual_surprise),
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
        if gappy := not complete or "gaps" in memory:
            given = np.concatenate((memory.pop("gaps", given[:depth]), standard))
        age = int(memory.pop("age")[0]) if "age" in memory else depth
        if age + count < depth:
            memory["age"] = np.array([float(age + count)])

        seen = self._predict(given[depth - self.lags :], age, gappy, innovations[WINDOW - 1 :])
        if gappy:
            standard[:] = seen.rows
        surprise = np.concatenate((memory["surprise"], seen.surprise))
        spikes = []
        if 1 in (seen.surprise > self._jolt_surprise).tobytes() or "grades" in memory:
            seen = _Track(seen.rows.copy(), seen.innovations.copy(), seen.surprise)
            spikes = self._forget_spikes(memory, given, age, seen, _Track(rows, innovations, surprise))

        memory["history"] = history[:, count:].copy()
        memory["surprise"] = surprise[count:]
        if gappy and np.isnan(given[count:]).any():
            memory["gaps"] = given[count:].copy()
        sums = moving_sum(rows, WINDOW)
        bounded = np.minimum(surprise, self._most_surprise)
        q = np.correlate(bounded, Q_WEIGHTS)
        for row in spikes:
            # On its own row a spike counts in full, since nothing has yet shown it to be one.
            sums[row] += seen.rows[row] - standard[row]
            q[row] += Q_WEIGHTS[-1] * (min(seen.surprise[row], self.most_surprise) - bounded[row - count])
        warming = min(count, self.lags - age) if age < self.lags else 0
        return Evidence(seen, missing, innovations, q, self._shifts(sums, missing), warming)

    def _predict(self, given: Array, age: int, gappy: bool, out: Array | None = None) -> _Track:
        """For the rows of `given` after the first `lags`. The stream had `age` rows before those."""
        warming = self.lags - age if age < self.lags else 0
        windows = with_past(given, self.lags)
        rows, missing = given[self.lags :], None
        if gappy:
            width = len(self.means)
            if warming and not np.isnan(rows[:warming]).any():
                windows[:warming, width:] = 0.0
            if (unknown := np.isnan(windows)).any():
                windows = self._windows.fill(windows, unknown)
                rows, missing = windows[:, :width], unknown[:, :width]
        innovations = windows.dot(self.predictor, out)
        surprise = np.vecdot(innovations, innovations)
        if warming:
            # With no past to predict from, a row is judged on its own.
            innovations[:warming] = 0.0
            surprise[:warming] = np.vecdot(rows[:warming] @ self.row_precision, rows[:warming])
        if missing is not None:
            surprise += missing.dot(self._usual_shares)
        return _Track(rows, innovations, surprise)

    def _forget_spikes(self, memory: Memory, given: Array, age: int, seen: _Track, kept: _Track) -> list[int]:
        """Put the mean of its neighbours in the place of each lone spike, and give those of this block.

        `given` and `kept` reach back before the block. They change from the spike on, `seen` after it.
        """
        count = len(seen.rows)
        grades = bytearray(memory.pop("grades").astype(np.uint8) if "grades" in memory else _GRADES_KEPT)
        grades += self._grade(seen.surprise)
        spikes, at = [], 0
        # A jolt on the last row waits for the next block, where it is row -1.
        while found := _LONE_JOLT.search(grades, at, len(grades) - 1):
            at, row = found.end(), found.start() - _GRADES_KEPT
            place = self._depth + row
            before, after = given[place - 1], given[place + 1]
            between = np.where(np.isnan(before), after, (before + after) / 2)
            trial = given[place - self.lags : place + max(self.lags, 1) + 1].copy()
            trial[self.lags] = between
            smooth = self._predict(trial, age + row, bool(np.isnan(trial).any()))
            excess = kept.surprise[row - count :][:2].sum() - 2 * self.usual_surprise
            if smooth.surprise[:2].sum() - 2 * self.usual_surprise > _LEFT_BY_SPIKE * excess:
                continue
            given[place] = between
            for new, as_seen, as_kept in zip(smooth, seen, kept, strict=True):
                as_kept[row - count :][: len(new)] = new
                as_seen[row + 1 : row + len(new)] = new[1:]
            grades[at : at + len(smooth.rows) - 1] = self._grade(smooth.surprise[1:])
            if row >= 0:
                spikes.append(row)
        if any(last := grades[-_GRADES_KEPT:]):
            memory["grades"] = np.array(last, float)
        return spikes

    def _grade(self, surprise: Array) -> bytes:
        return self._grade_edges.searchsorted(surprise).astype(np.uint8).tobytes()

    def _shifts(self, sums: Array, missing: Mask | None) -> Array:
        if missing is None:
            # A tag to a row of memory, which makes the largest of each sample quick to find.
            shifts: Array = self._shift_weights.dot(sums.T).T
            shifts *= shifts
            return shifts
        shifts, variances = self._means.surprises(sums, missing)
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
        errors, variances = self._rows.surprises(standard, missing)
        contributions = errors * errors / variances + evidence.shifts[rows]
        if len(vague := np.flatnonzero(contributions.max(axis=1) < self.limits[2])):
            present = self.predictor[: len(self.means)]
            recent = evidence.remembered[rows[vague] + np.arange(WINDOW)[:, None]]
            recent[-1] = evidence.seen.innovations[rows[vague]]
            contributions[vague] += ((recent @ present.T) ** 2).max(axis=0) / np.vecdot(present, present)
        if missing is not None:
            contributions[missing] = 0.0
        return Diagnosis(contributions, self.means + (standard - errors) * self.deviations)

    @cached_property
    def _depth(self) -> int:
        """How many rows it takes to predict the last one again, with its neighbour before it."""
        return max(self.lags, 1) + 1

    @cached_property
    def _jolt_surprise(self) -> Array:
        """NumPy would convert a float at every call."""
        return np.array(self.jolt_surprise)

    @cached_property
    def _most_surprise(self) -> Array:
        return np.array(self.most_surprise)

    @cached_property
    def _grade_edges(self) -> Array:
        return np.array([self.jolt_surprise, max(self.jolt_surprise, self.most_surprise)])

    @cached_property
    def _scales(self) -> Array:
        return 1 / self.deviations

    @cached_property
    def _usual_shares(self) -> Array:
        """A missing tag is counted at its share of the usual surprise."""
        return np.full(len(self.means), self.usual_surprise / len(self.means))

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

"""Scores rows by T², an EWMA of the innovations' SPE, and two charts of each tag's residual."""

from functools import cached_property, partial
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory, check_array, either
from monitor.detectors.dynamic import recursions
from monitor.records import Array, Indices, Mask
from monitor.stats.precision import Precision

STATISTICS = ("t2", "q", "shift", "step")
MAX_LAGS, _MAX_WINDOW = 2, 1000
# A tag that was missing on this share of the last rows has no known level.
_ABSENT_SHARE = 0.4
_NO_CELLS, _NO_SPE, _NO_ROWS = np.empty((0, 0), bool), np.empty(0), np.empty(0, bool)
# The parts of the memory that the recursions update.
_STATE = itemgetter("q", "spe", "innovations", "window", "recent", "level", "level_ages")


class ResidualChart(msgspec.Struct, dict=True):
    """Sets each tag's mean over `window` rows against what the other tags' means expect of it."""

    window: int
    precision: Array
    # What each tag's squared residual is divided by.
    variances: Array

    def check(self, width: int) -> None:
        check_array("precision", self.precision, width, width)
        check_array("variances", self.variances, width, positive=True)
        if self.precision.diagonal().min() <= 0 or not 1 < self.window <= _MAX_WINDOW:
            raise ValueError("a chart needs a precision above 0 and a window of some rows")

    def residuals(self, means: Array, missing: Mask | None) -> Array:
        """Standardised; 0 for a missing tag."""
        if missing is None:
            residuals: Array = means.dot(self.weights)
            return residuals
        residuals, variances = self.model.residuals(means, missing)
        # With fewer tags to go by, less can be expected.
        return residuals / np.sqrt(self.variances + np.maximum(variances - 1 / self.model.diagonal, 0))

    @cached_property
    def weights(self) -> Array:
        weights: Array = self.precision / (self.model.diagonal * np.sqrt(self.variances))
        return weights

    @cached_property
    def model(self) -> Precision:
        return Precision(self.precision)


class StepChart(ResidualChart):
    """The same, on the tags less a level that tracks them."""

    # The level's EWMA weight, and how far from it a tag may be before it slows down.
    weight: float
    reach: Array

    def check(self, width: int) -> None:
        super().check(width)
        check_array("reach", self.reach, width, positive=True)
        if not 0 < self.weight < 1:
            raise ValueError("the level's weight must be between 0 and 1")


class Evidence(NamedTuple):
    """A block, as the statistics and the diagnosis see it. Tags are standardised."""

    statistics: Array
    # With missing values estimated.
    rows: Array
    # The errors of prediction, whitened, from some rows before the block; and each row's sum of squares.
    innovations: Array
    spe: Array
    # What the two charts are given, and the tracked levels.
    means: Array
    departures: Array
    levels: Array
    missing: Mask | None
    warming: int


class Dynamic(Detector, tag="dynamic", kw_only=True):
    """Every matrix here works on standardised tags."""

    # The components, each divided by the standard deviation of its score.
    projection: Array
    # Takes a row followed by its past rows to its innovations.
    predictor: Array
    row_precision: Array
    # `q` is an EWMA of the SPE with this weight. It starts from the first and remembers up to the second.
    q_weight: float
    usual_spe: float
    max_spe: float
    # How fast an SPE beyond `max_spe` grows with its logarithm; 0 in a model of format 1.
    spe_growth: float
    # A row with less SPE than this is no spike.
    spike_spe: float
    shift: ResidualChart
    # None in a model of format 1.
    step: StepChart | None

    def __post_init__(self) -> None:
        super().__post_init__()
        width = self.means.size
        if self.statistics != STATISTICS[: 4 if self.step else 3]:
            raise ValueError(f"the statistics must be {STATISTICS}")
        self._check("projection", width, self.projection.size // width)
        self._check("predictor", min(self.predictor.size // width**2, MAX_LAGS + 1) * width, width)
        self._check("row_precision", width, width)
        self._check("spe_growth")
        for name in ("q_weight", "usual_spe", "max_spe", "spike_spe"):
            self._check(name, positive=True)
        if self.row_precision.diagonal().min() <= 0 or self.q_weight > 1:
            raise ValueError("row_precision must have a diagonal above 0, and q_weight be at most 1")
        for chart in filter(None, (self.shift, self.step)):
            chart.check(width)

    @property
    def uses_history(self) -> bool:
        return True

    @property
    def level_statistics(self) -> tuple[str, ...]:
        return "t2", "shift"

    @cached_property
    def lags(self) -> int:
        return len(self.predictor) // len(self.means) - 1

    def start(self) -> Memory:
        """`age` is there only until the stream has its lags, and `gaps` while one of them lacks a tag."""
        width, depth = len(self.means), self.shift.window - 1
        step_depth = self.step.window - 1 if self.step else 0
        return super().start() | {
            "past": np.zeros((MAX_LAGS, width)),
            "age": np.zeros(1),
            "innovations": np.zeros((depth, width)),
            "q": np.array([self.usual_spe, 0.0]),
            "spe": np.zeros(recursions.ROWS_BEFORE_SPIKE),
            "window": np.zeros((depth, width)),
            "recent": np.zeros((step_depth, width)),
            "level": np.zeros(width),
            "level_ages": np.array([-step_depth, 0.0]),
        }

    def measure(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        evidence = self.examine(memory, values, complete)
        statistics = evidence.statistics if self.step else evidence.statistics[:, :3].copy()
        if (missing := evidence.missing) is not None:
            # The charts are judged on the tags that are present, and not on the estimates of the rest.
            statistics[:, 2] = np.square(self.shift.residuals(evidence.means, missing)).max(axis=1)
            if self.step:
                statistics[:, 3] = np.square(self.step.residuals(evidence.departures, missing)).max(axis=1)
            statistics[missing.all(axis=1)] = np.nan
        return BlockStatistics(statistics, self.limits, partial(self._diagnose, evidence), evidence.warming)

    def examine(self, memory: Memory, values: Array, complete: bool) -> Evidence:
        """Take a block into the memory."""
        windows = recursions.standardised_windows(
            values.copy(), self.means, self._scales, memory["past"], self.lags
        )
        missing, warming, other_spe, restarts = None, 0, _NO_SPE, _NO_ROWS
        if not complete or "age" in memory or "gaps" in memory or "absent" in memory:
            missing = None if complete else np.ascontiguousarray(np.isnan(values))
            windows, warming, other_spe = self._completed(memory, windows, missing)
            restarts = self._returning(memory, np.zeros(values.shape, bool) if missing is None else missing)
        cells = _NO_CELLS if missing is None else missing
        found = recursions.statistics(
            windows, cells, warming, other_spe, restarts, *self._terms, _STATE(memory)
        )
        return Evidence(*found, missing, warming)

    def _returning(self, memory: Memory, missing: Mask) -> Mask:
        """The rows on which a tag is back, after so long that its level is no longer known."""
        past = memory.pop("absent") if "absent" in memory else np.zeros_like(memory["window"])
        shares = recursions.moving_mean(missing.astype(float), np.zeros(len(missing), bool), past)
        if past.any():
            memory["absent"] = past
        return np.asarray(((shares > _ABSENT_SHARE) & ~missing).any(axis=1))

    def _completed(self, memory: Memory, windows: Array, missing: Mask | None) -> tuple[Array, int, Array]:
        """The windows with their gaps filled, how many have no past, and the SPE that they leave out."""
        count, width, warming = len(windows), len(self.means), 0
        if "age" in memory:
            age = int(memory.pop("age")[0])
            warming = min(max(self.lags - age, 0), count)
            if age + count < self.lags:
                memory["age"] = np.array([float(age + count)])
            windows[:warming, width:] = 0.0
        other_spe = np.zeros(count)
        if missing is not None:
            if warming:
                windows[:warming, :width] = self._row_model.fill(windows[:warming, :width], missing[:warming])
            # A missing tag is counted at its share of the usual SPE.
            other_spe += np.count_nonzero(missing, axis=1) * (self.usual_spe / width)
        memory.pop("gaps", None)
        if (unknown := np.isnan(windows[warming:])).any():
            windows[warming:] = self._window_model.fill(windows[warming:], unknown)
        if np.isnan(memory["past"]).any():
            memory["gaps"] = np.ones(1)
        # With no past to predict from, a row is judged on its own.
        first = windows[:warming, :width]
        other_spe[:warming] += np.vecdot(first @ self.row_precision, first)
        return windows, warming, other_spe

    def expect(self, values: Array, missing: Mask | None) -> Array:
        expected: Array = (
            self.means + self._row_model.expect((values - self.means) * self._scales, missing)[0] * self.stds
        )
        return expected

    @cached_property
    def precision(self) -> Array:
        return self.row_precision / np.outer(self.stds, self.stds)

    def detectable_shifts(self) -> Array:
        """`step` is left out, since it sees a shift only for a while."""
        width = len(self.means)
        t2, q, shift = self.limits[:3]
        # The SPE at which the damped EWMA stands on its limit.
        beyond = max(q / self.max_spe - 1, 0) / max(self.q_weight * self.spe_growth, 1e-9)
        spe = min(q, self.max_spe) * np.exp(min(beyond, 100))
        lasting = self.predictor.reshape(-1, width, width).sum(axis=0)
        gains = [
            np.vecdot(self.projection, self.projection) / max(t2 - self.projection.shape[1], t2 / 10),
            np.vecdot(lasting, lasting) / max(spe - self.usual_spe, spe / 10),
            (self.shift.weights**2).max(axis=1) / shift,
        ]
        shifts: Array = self.stds / np.sqrt(np.max(gains, axis=0))
        return shifts

    def _diagnose(self, evidence: Evidence, rows: Indices, without: Mask | None = None) -> Diagnosis:
        """The reconstruction-based contributions to the row and to each chart, summed.

        Those to the recent innovations join in only where no tag stands out without them, since
        a faulty tag goes on to spoil the prediction of sound ones.
        """
        standard = evidence.rows[rows]
        missing = either(None if evidence.missing is None else evidence.missing[rows], without)
        expected, contributions = self._row_model.expect(standard, missing)
        scores = (standard if missing is None else np.where(missing, expected, standard)).dot(self.projection)
        shifts = self.shift.residuals(evidence.means[rows], missing) ** 2
        shifted = shifts.max(axis=1) / self.limits[2]
        ratios = np.maximum(np.vecdot(scores, scores) / self.limits[0], shifted)
        contributions += shifts
        if self.step:
            steps = self.step.residuals(evidence.departures[rows], missing) ** 2
            stepped = steps.max(axis=1) / self.limits[3]
            ratios = np.maximum(ratios, stepped)
            # Where only `step` sees it, the tag is within its trained range, and off its own recent level.
            if len(local := np.flatnonzero((stepped > 1) & (shifted <= 1))):
                levels, unknown = evidence.levels[rows[local]], None if missing is None else missing[local]
                expected[local] = levels + self.step.model.expect(standard[local] - levels, unknown)[0]
                contributions[local] += steps[local]
        if len(vague := np.flatnonzero(contributions.max(axis=1) < self.limits[2])):
            present = self.predictor[: len(self.means)]
            recent = evidence.innovations[rows[vague] + np.arange(self.shift.window)[:, None]]
            contributions[vague] += ((recent @ present.T) ** 2).max(axis=0) / np.vecdot(present, present)
        if missing is not None:
            contributions[missing] = 0.0
        return Diagnosis(contributions, self.means + expected * self.stds, ratios)

    @cached_property
    def _terms(
        self,
    ) -> tuple[tuple[Array, Array, Array, Array], recursions.QTerms, tuple[float, Array, float]]:
        """What the recursions take of the model."""
        step, ordered = self.step, np.ascontiguousarray
        step_weights = ordered(step.weights) if step else np.empty((0, 0))
        return (
            (ordered(self.predictor), ordered(self.projection), ordered(self.shift.weights), step_weights),
            (self.q_weight, self.max_spe, self.spe_growth, self.spike_spe, self.lags),
            (step.weight if step else 0.0, step.reach if step else np.empty(0), self.limits.item(2)),
        )

    @cached_property
    def _scales(self) -> Array:
        return 1 / self.stds

    @cached_property
    def _row_model(self) -> Precision:
        return Precision(self.row_precision)

    @cached_property
    def _window_model(self) -> Precision:
        """Of a row and its past. Past rows count as independent, which keeps the model small."""
        past = np.kron(np.diag(np.arange(self.lags + 1) > 0), self.row_precision)
        return Precision(self.predictor @ self.predictor.T + past)

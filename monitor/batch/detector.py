"""A batch's deviations from the trajectory, averaged at two speeds and judged against the good batches'."""

from functools import cached_property, partial

import numpy as np

from monitor.batch.trajectory import UNKNOWN, Trajectory
from monitor.compiled import compiled
from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory
from monitor.records import Array, Indices, Mask
from monitor.stats.precision import Precision

STATISTICS = ("t2", "q", "shift", "distance", "overrun")
OVERRUN = STATISTICS.index("overrun")
FAST, SLOW = 0, 1
# Of the two exponential averages.
WEIGHTS = (0.3, 0.03)
# In standard deviations: a jump that must last two samples to count, and the most that a sample counts.
_SPIKE, _MAX_DEVIATION = 5.0, 20.0


class BatchDetector(Detector, tag="batch", kw_only=True):
    """Its memory is of one batch. After the tags, a row may have its phase's code and its advance.

    `t2` is Hotelling's, of the fast averages. Each tag's slow average has an error against what the other
    tags expect of it: `q` is the sum of their squares, and `shift` the largest. `distance` is the sum of
    the squared slow averages themselves, for a batch whose tags agree with each other but are off course.
    """

    trajectory: Trajectory
    weights: Array
    # Speeds by steps by tags: the standard deviation of the good batches' averages.
    spreads: Array
    # For each speed, of the averages over their spreads.
    precisions: Array
    # Steps by tags: the good batches' mean squared error.
    error_variances: Array
    # Multiway PCA, for the score plot: steps by tags by components, and each training batch's scores.
    loadings: Array
    batch_scores: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        steps, width = self.trajectory.means.shape
        self._check("means", width)
        self._check("weights", 2, positive=True)
        self._check("spreads", 2, steps, width, positive=True)
        self._check("precisions", 2, width, width)
        self._check("error_variances", steps, width, positive=True)
        self._check("loadings", steps, width, 2)
        self._check("batch_scores", len(self.batch_scores), 2)

    @property
    def uses_history(self) -> bool:
        return True

    def start(self) -> Memory:
        """`averages` ends with the last deviations, and `scores` with the number of steps that they cover."""
        return self.trajectory.start() | {"averages": np.zeros((3, len(self.means))), "scores": np.zeros(3)}

    def measure(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        width, count = len(self.means), len(values)
        memory.update({} if memory else self.start())
        timing = values[:, width:].T if values.shape[1] > width else (np.full(count, np.nan), np.ones(count))
        values = values[:, :width]
        found = self.trajectory.align(memory, values, *timing)
        deviations, steps = self.trajectory.deviations(values, found.steps), found.steps
        deviations[found.phases == UNKNOWN] = np.nan
        missing = np.isnan(deviations)
        if missing.any():
            deviations = self._filled(deviations, steps, missing)
        memory["averages"] = state = memory["averages"].copy()
        averages = smooth(deviations, self.weights.copy(), state)
        memory["scores"] = self._project(memory["scores"], averages[FAST], steps)
        averages /= self.spreads[:, steps]
        overrun = self.trajectory.overrun(found)
        statistics = np.column_stack((self._judge(averages, steps, missing)[0], overrun))
        statistics[np.isnan(values).all(axis=1)] = np.nan
        diagnose = partial(self._diagnose, averages, steps, missing, statistics / self.limits)
        return BlockStatistics(statistics, self.limits, diagnose, steps=steps)

    @property
    def precision(self) -> Array:
        scales = np.median(self.trajectory.scales, axis=0)
        precision: Array = self.precisions[FAST] / np.outer(scales, scales)
        return precision

    def detectable_shifts(self) -> Array:
        """At the median step."""
        fast, slow = self.spreads / np.sqrt(np.einsum("vtt->vt", self.precisions))[:, None]
        t2, _, shift, distance = np.sqrt(self.limits[:OVERRUN])
        by_errors = np.minimum(fast * t2, slow * shift * np.sqrt(self.error_variances))
        least = np.minimum(by_errors, self.spreads[SLOW] * distance)
        shifts: Array = np.median(least * self.trajectory.scales, axis=0)
        return shifts

    def _filled(self, deviations: Array, steps: Indices, missing: Mask) -> Array:
        """A tag's averages move with the others' while it is missing, so that they agree when it is back."""
        spreads, clipped = self.spreads[FAST, steps], deviations.clip(-_MAX_DEVIATION, _MAX_DEVIATION)
        filled: Array = self._precisions[FAST].fill(clipped / spreads, missing) * spreads
        filled[missing.all(axis=1)] = np.nan
        return np.where(missing, filled, deviations)

    def _judge(self, averages: Array, steps: Indices, missing: Mask) -> tuple[Array, Array]:
        """The statistics of the tags, and each tag's squared error."""
        fast, slow = self._precisions
        gaps, filled, variances = None, averages[FAST], self.error_variances[steps]
        if missing.any():
            gaps, filled = missing, fast.fill(filled, missing)
            # A step's errors were that small only with every tag to go by.
            variances = np.maximum(variances, missing.any(axis=1, keepdims=True))
        errors = slow.expect(averages[SLOW], gaps)[1] / variances
        t2 = np.einsum("rt,rt->r", filled @ fast.matrix, filled)
        # A missing tag is counted at its mean, which is 1.
        lacking = missing.sum(axis=1)
        q, distance = errors.sum(axis=1), (averages[SLOW] ** 2).sum(axis=1, where=~missing)
        statistics = np.column_stack((t2 + lacking, q + lacking, errors.max(axis=1), distance + lacking))
        statistics[lacking == len(self.means)] = np.nan
        return statistics, errors

    def _diagnose(
        self,
        averages: Array,
        steps: Indices,
        missing: Mask,
        ratios: Array,
        rows: Indices,
        without: Mask | None = None,
    ) -> Diagnosis:
        steps, lacking = steps[rows], missing[rows] if without is None else missing[rows] | without
        statistics, slow_errors = self._judge(averages[:, rows], steps, lacking)
        expected, errors = self._precisions[FAST].expect(
            averages[FAST, rows], lacking if lacking.any() else None
        )
        t2, q, shift, distance = self.limits[:OVERRUN]
        distances = averages[SLOW, rows] ** 2 * ~lacking
        contributions = np.max([errors / t2, slow_errors / min(q, shift), distances / distance], axis=0)
        # No tag is to blame for a batch that is only late.
        contributions[(ratios[rows, OVERRUN] > 1) & ~(ratios[rows, :OVERRUN] > 1).any(axis=1)] = 0.0
        expected = expected * self.spreads[FAST, steps] * self.trajectory.scales[steps]
        worst = np.nan_to_num(statistics / self.limits[:OVERRUN]).max(axis=1)
        return Diagnosis(contributions, self.trajectory.means[steps] + expected, worst)

    def _project(self, scores: Array, averages: Array, steps: Indices) -> Array:
        """Each step of the unfolded batch is the first sample to reach it. Those to come count as usual."""
        reached = np.maximum.accumulate(np.concatenate(([int(scores[2])], steps + 1)))
        gained = np.einsum("rt,rtc->c", averages, np.diff(self._summed_loadings[reached], axis=0))
        return np.append(scores[:2] + gained, reached[-1])

    @cached_property
    def _summed_loadings(self) -> Array:
        return np.pad(np.cumsum(self.loadings, axis=0), ((1, 0), (0, 0), (0, 0)))

    @cached_property
    def _precisions(self) -> list[Precision]:
        return [Precision(matrix) for matrix in self.precisions]


@compiled
def smooth(deviations: Array, weights: Array, state: Array) -> Array:
    """Speeds by rows by tags. A missing value or a lone spike leaves a tag's averages as they were."""
    count, width = deviations.shape
    averages = np.empty((2, count, width))
    for row in range(count):
        for tag in range(width):
            value = deviations[row, tag]
            if not np.isnan(value):
                level, before = state[FAST, tag], state[2, tag]
                if abs(value - level) < _SPIKE or abs(before - level) >= _SPIKE / 2:
                    clipped = min(max(value, -_MAX_DEVIATION), _MAX_DEVIATION)
                    for speed in range(2):
                        state[speed, tag] += weights[speed] * (clipped - state[speed, tag])
                state[2, tag] = value
            averages[:, row, tag] = state[:2, tag]
    return averages

"""The course of a good batch, and where on it a sample is. Only the past is used to tell."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.batch.splitting import Batch
from monitor.compiled import compiled
from monitor.detectors.base import Memory, check_array
from monitor.records import Array, Indices

UNKNOWN = -1
# The band of good batches, in standard deviations either side of their mean.
BAND = 3.0
# Time warping looks this many steps either way, and counts a tag as at most this many variances off.
_REACH, _MAX_COST = 40, 9.0
# What it costs to stay on a step or to skip one, against a tag's squared deviation.
_WARP_COST = 2.0
# A first sample is from the middle of a batch if its mean squared deviation is over the first at the start,
# and under the second further on.
_FAR, _NEAR = 16.0, 2.0


class Length(msgspec.Struct, frozen=True):
    """Of good batches or of one of their phases, in samples."""

    shortest: float
    usual: float
    longest: float
    limit: float

    def __post_init__(self) -> None:
        if not 0 < self.shortest <= self.usual < self.limit < np.inf:
            raise ValueError("a length is out of order")

    def overrun(self, ages: Array) -> Array:
        """0 up to the usual length, and 1 at the limit."""
        return np.maximum(ages - self.usual, 0) / (self.limit - self.usual)


class Phase(msgspec.Struct, frozen=True):
    # None where batches have no phases.
    code: float | None
    name: str
    # Its steps of the trajectory.
    first: int
    steps: int
    length: Length
    # Whether samples are matched to its steps by time warping, and not by the clock.
    warped: bool = False


class Alignment(NamedTuple):
    """For each row."""

    steps: Indices
    # A position in `Trajectory.phases`, or UNKNOWN.
    phases: Indices
    # Sampling periods since the phase and the batch began, from 1.
    phase_ages: Array
    ages: Array


class Trajectory(msgspec.Struct, dict=True):
    phases: list[Phase]
    length: Length
    # Steps by tags.
    means: Array
    scales: Array

    def __post_init__(self) -> None:
        ends = np.cumsum([0, *(phase.steps for phase in self.phases)]).tolist()
        if [phase.first for phase in self.phases] != ends[:-1] or min(np.diff(ends), default=0) < 1:
            raise ValueError("the phases do not follow each other")
        check_array("means", self.means, ends[-1], self.means.shape[-1])
        check_array("scales", self.scales, *self.means.shape, positive=True)

    def start(self) -> Memory:
        """`place` is the phase's position, its code, its age, the batch's age, and the step."""
        return {"place": np.array([UNKNOWN, np.nan, 0, 0, 0.0])}

    def resume(self, old: Memory) -> Memory:
        """The place of a batch that began under another model."""
        _, code, phase_age, age, _ = old["place"].tolist()
        at = self._phase_after(UNKNOWN, code)
        step = self.phases[at].first + min(phase_age, self.phases[at].steps - 1)
        return {"place": np.array([at, code, phase_age, age, step])}

    def align(self, memory: Memory, values: Array, codes: Array, advances: Array) -> Alignment:
        """A row with no phase is in that of the row before."""
        at, code, phase_age, age, step = memory["place"].tolist()
        at, step, count = int(at), int(step), len(values)
        steps, phases = np.empty((2, count), np.intp)
        found = Alignment(steps, phases, np.empty(count), age + np.cumsum(advances))
        known = np.flatnonzero(~np.isnan(codes))
        changes = set(known[codes[known] != np.concatenate(([code], codes[known][:-1]))].tolist())
        for start, end in pairwise(sorted({0, *changes, count})):
            ages = phase_age + np.cumsum(advances[start:end])
            is_first = not age and not start
            # A batch that began with no word of its phase was taken to be in the first.
            confirmed = start in changes and code != code and codes[start] == self.phases[0].code
            if is_first or (start in changes and not confirmed):
                # Of samples lost on the way, the old phase is taken to have had its usual share.
                owed = 0 if at == UNKNOWN else max(self.phases[at].length.usual - phase_age, 0)
                ages -= phase_age + min(np.floor(owed), advances[start] - 1)
                at = self._phase_after(at, codes.item(start))
                memory.pop("costs", None)
            code = codes.item(start) if start in changes else code
            found.steps[start:end] = (
                step if at == UNKNOWN else self._steps(memory, at, values[start:end], ages)
            )
            found.phases[start:end], found.phase_ages[start:end] = at, ages
            phase_age, step = ages.item(-1), found.steps.item(end - 1)
        memory["place"] = np.array([at, code, phase_age, found.ages[-1], step])
        return found

    def follow(self, batch: Batch) -> Alignment:
        return self.align(self.start(), batch.values, batch.phases, batch.advances)

    def deviations(self, values: Array, steps: Indices) -> Array:
        """In standard deviations of the good batches at each step."""
        deviations: Array = (values - self.means[steps]) / self.scales[steps]
        return deviations

    def band(self, steps: Indices, tag: int) -> tuple[Array, Array]:
        means, reach = self.means[steps, tag], BAND * self.scales[steps, tag]
        return means - reach, means + reach

    def overrun(self, found: Alignment) -> Array:
        """Over 1 where the batch or its phase has run too long. No time is allowed for an unknown phase."""
        overrun = self.length.overrun(found.ages)
        for at in set(found.phases.tolist()):
            rows = found.phases == at
            ages = found.phase_ages[rows]
            own = 1 + ages / self.length.usual if at == UNKNOWN else self.phases[at].length.overrun(ages)
            overrun[rows] = np.maximum(overrun[rows], own)
        return overrun

    def could_end(self, memory: Memory) -> bool:
        """Whether the batch has come about as far as the shortest good one."""
        at, _, phase_age, age, _ = memory["place"].tolist()
        last = self.phases[-1].length
        in_last = at == len(self.phases) - 1 and phase_age >= _least(last)
        return bool(age >= _least(self.length) and (in_last or age >= self.length.usual))

    def is_under_way(self, values: Array, code: float) -> bool:
        """Whether a sample is plainly not the first of its batch."""
        if self._phase_after(UNKNOWN, code) > 0:
            return True
        if not (read := np.isfinite(values)).any():
            return False
        steps = np.arange(self.phases[0].steps)
        costs = (self.deviations(values.clip(-1e50, 1e50), steps)[:, read] ** 2).mean(axis=1)
        return bool(costs[0] > _FAR and costs[3:].min(initial=np.inf) < _NEAR)

    def _phase_after(self, at: int, code: float) -> int:
        """A recipe may come back to a phase, and each visit has steps of its own."""
        if code != code or self.phases[0].code is None:
            return max(at, 0)
        visits = self._visits.get(code, [UNKNOWN])
        return next((visit for visit in visits if visit > at), visits[-1])

    @cached_property
    def _visits(self) -> dict[float | None, list[int]]:
        visits: dict[float | None, list[int]] = {}
        for at, phase in enumerate(self.phases):
            visits.setdefault(phase.code, []).append(at)
        return visits

    def _steps(self, memory: Memory, at: int, values: Array, ages: Array) -> Indices:
        phase = self.phases[at]
        if not phase.warped:
            return phase.first + np.minimum(ages, phase.steps).astype(np.intp) - 1
        if "costs" not in memory:
            memory["costs"], memory["warped_age"] = np.full(phase.steps, np.inf), np.zeros(1)
        span = slice(phase.first, phase.first + phase.steps)
        advances = np.diff(ages, prepend=memory["warped_age"]).astype(np.intp)
        costs, memory["warped_age"] = memory["costs"].copy(), ages[-1:].copy()
        steps = _warp(values.copy(), advances, self.means[span].copy(), self.scales[span].copy(), costs)
        memory["costs"] = costs
        return phase.first + steps


def _least(length: Length) -> float:
    """As far under the usual length as the limit is over it, by ratio."""
    return min(length.shortest, length.usual**2 / length.limit)


@compiled
def _warp(values: Array, advances: Indices, means: Array, scales: Array, costs: Array) -> Indices:
    """Forward dynamic time warping: each row's step is the end of the cheapest path so far."""
    count = len(costs)
    steps = np.empty(len(values), np.intp)
    for row in range(len(values)):
        best, advance = int(np.argmin(costs)), advances[row]
        fresh = np.isinf(costs[best])
        ahead = min(advance - 1 if fresh else best + advance, count - 1)
        new = np.full(count, np.inf)
        for step in range(max(ahead - _REACH, 0), min(ahead + _REACH + 1, count)):
            if fresh:
                new[step] = _WARP_COST * abs(step - ahead) if abs(step - ahead) < 2 * advance - 1 else np.inf
            else:
                for move in range(min(2 * advance, step) + 1):
                    off_pace = 0 if step == count - 1 and move < advance else abs(move - advance)
                    new[step] = min(new[step], costs[step - move] + _WARP_COST * off_pace / advance)
            for tag in range(values.shape[1]):
                if not np.isnan(values[row, tag]):
                    new[step] += min(
                        ((values[row, tag] - means[step, tag]) / scales[step, tag]) ** 2, _MAX_COST
                    )
                    new[step] += 2 * np.log(scales[step, tag])
        steps[row] = np.argmin(new)
        costs[:] = new - new[steps[row]]
    return steps

"""One soft sensor on a live stream: its estimates, corrected by the lab results as they come."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.alarms.delay import DelayTimer
from monitor.engine.lab.comparison import Comparison, Matches, biases_by_row, compare
from monitor.engine.lab.history import EstimateHistory
from monitor.records import Array
from monitor.soft_sensors import Prediction, SoftSensor
from monitor.soft_sensors.lab import BiasFilter, first_rows, new_rows
from monitor.times import GAP_PERIODS

# Of a target's results that came in messages of their own: so many may wait, and so many are remembered.
_MAX_KEPT = 100


class LabState(msgspec.Struct):
    """Of one target."""

    filter: BiasFilter = msgspec.field(default_factory=BiasFilter)
    # Stamps and values of results that came on their own: those whose sample's row is still to come, and
    # the latest, by which a repeat is known.
    waiting: list[tuple[float, float]] = []
    recent: list[tuple[float, float]] = []
    matched: int = 0
    unmatched: int = 0


class EstimatorState(msgspec.Struct):
    memory: dict[str, Array]
    # By target.
    last_measured: Array
    timers: list[DelayTimer]
    labs: list[LabState] = []
    history: EstimateHistory | None = None
    model_id: str = ""


class Flip(NamedTuple):
    """A change of a target's alarm condition, and the result that made it."""

    target: str
    active: bool
    time: float
    measured: float
    expected: float
    bias: float


class Estimator:
    def __init__(self, sensor: SoftSensor, state: EstimatorState, period: float | None) -> None:
        self.sensor, self.state, self._period = sensor, state, period
        state.labs = state.labs or [LabState() for _ in sensor.targets]
        state.history = self.history = state.history or EstimateHistory.empty(len(sensor.targets))
        if not sensor.bias_gain:
            for lab in state.labs:
                lab.filter = BiasFilter()

    def on_rows(self, times: Array, prediction: Prediction, measured: Array) -> tuple[Array, list[Flip]]:
        """Gives the bias to add to each estimate. `measured` has the rows' own values of the targets."""
        if times.item(0) < self.history.newest:
            for lab in self.state.labs:
                lab.recent = []
        self.history.add(times, prediction)
        biases, flips = np.empty_like(prediction.values), []
        for target, lab in enumerate(self.state.labs):
            found = self._in_rows(target, times, prediction, measured[:, target])
            if lab.waiting:
                due = self._due(target, times)
                found = due if found is None else due.merged(found)
            if found is None:
                biases[:, target] = lab.filter.bias
                continue
            found, comparison = self._compare(target, found)
            biases[:, target] = biases_by_row(found, comparison, len(times))
            flips += self._flips(target, times, found, comparison)
        self.history.thin()
        return biases, flips

    def on_result(self, target: int, stamp: float, value: float) -> list[Flip]:
        """Take a result that came in a message of its own."""
        lab = self.state.labs[target]
        if self._is_repeat(target, stamp, value):
            return []
        if not math.isfinite(stamp):
            lab.unmatched += 1
            return []
        lab.waiting.append((stamp, value))
        if len(lab.waiting) > _MAX_KEPT:
            # A stamp far in the future must not crowd out those that are about to be due.
            lab.waiting.remove(max(lab.waiting))
            lab.unmatched += 1
        present = np.array([self.history.newest])
        return self._flips(target, present, *self._compare(target, self._due(target, present)))

    def _is_repeat(self, target: int, stamp: float, value: float) -> bool:
        """Resent with its stamp, or polled and stamped anew. An equal result for another sample is news."""
        lab, near = self.state.labs[target], GAP_PERIODS * (self._period or 0)
        same = [at for at, (_, known) in enumerate(lab.recent) if known == value]
        if not same and value == self.state.last_measured[target]:
            return True
        if stamp >= self.history.newest - near and len(lab.recent) - 1 in same:
            return True
        for at in same:
            if abs(lab.recent[at][0] - stamp) <= near:
                lab.recent[at] = stamp, value
                return True
        lab.recent = [*lab.recent[1 - _MAX_KEPT :], (stamp, value)]
        return False

    def _in_rows(self, target: int, times: Array, prediction: Prediction, measured: Array) -> Matches | None:
        state = self.state
        if not len(rows := new_rows(measured, state.last_measured[target])):
            return None
        state.last_measured[target] = measured[rows[-1]]
        if recent := state.labs[target].recent:
            # A result that came on its own is in the rows that follow it too.
            rows = rows[~np.isin(measured[rows], [value for _, value in recent])]
        if delay := self.sensor.lab_delay:
            return Matches(rows, measured[rows], *self.history.at(times[rows] - delay, target, self._period))
        return Matches(
            rows, measured[rows], prediction.values[rows, target], prediction.margins[rows, target]
        )

    def _due(self, target: int, times: Array) -> Matches:
        """Take the waiting results whose samples these latest rows have reached."""
        lab = self.state.labs[target]
        lab.waiting.sort()
        stamps, values = np.array(lab.waiting).T
        sampled = stamps - self.sensor.lab_delay
        rows = first_rows(times, sampled, self._period)
        due = rows < len(times)
        lab.waiting = [result for result, taken in zip(lab.waiting, due, strict=True) if not taken]
        return Matches(rows[due], values[due], *self.history.at(sampled[due], target, self._period))

    def _compare(self, target: int, results: Matches) -> tuple[Matches, Comparison]:
        lab, found = self.state.labs[target], results.with_estimates()
        lab.matched += len(found.rows)
        lab.unmatched += len(results.rows) - len(found.rows)
        return found, compare(found, lab.filter, self.sensor.bias_gain, self.state.timers[target])

    def _flips(self, target: int, times: Array, found: Matches, comparison: Comparison) -> list[Flip]:
        return [
            Flip(
                self.sensor.targets[target],
                active,
                times.item(found.rows[at]),
                found.measured.item(at),
                found.expected.item(at),
                comparison.biases.item(at + 1),
            )
            for at, active in comparison.flips
        ]

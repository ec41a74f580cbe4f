"""A soft sensor on a live stream, and its alarm for disagreeing with the measured value."""

from typing import NamedTuple

import msgspec
import numpy as np

from monitor.alarms.delay import OVER, UNDER, UNSURE, DelayTimer
from monitor.alarms.events import Finding, Suspect
from monitor.records import Array, TagIndex
from monitor.soft_sensors import Prediction, SoftSensor

# The alarm rises on this many measurements in a row beyond this many times the 95% margin (about
# three standard errors), and clears on as many within the margin.
IN_A_ROW = 5
_FAR = 1.5
_EDGES = np.array([1, _FAR])
_VERDICTS = bytes.maketrans(b"\0\1\2", UNDER + UNSURE + OVER)


def alarm_name(target: str) -> str:
    return f"soft_sensor:{target}"


class Estimate(NamedTuple):
    """A soft sensor's word on one target at one sample."""

    target: str
    value: float
    low: float
    high: float
    # Whether its inputs have left the applicability domain.
    outside: bool


class EstimatorState(msgspec.Struct):
    memory: dict[str, Array]
    last_measured: Array
    latches: list[DelayTimer]


class Estimator:
    def __init__(self, sensor: SoftSensor, tags: list[str], state: EstimatorState) -> None:
        self.sensor = sensor
        self.state = state
        self._inputs = np.array(TagIndex(tags).columns(sensor.tags))
        self._targets = TagIndex(tags).columns(sensor.targets)

    @staticmethod
    def fresh(sensor: SoftSensor, active: set[str]) -> EstimatorState:
        latches = [DelayTimer(alarm_name(target) in active) for target in sensor.targets]
        return EstimatorState(sensor.start(), np.full(len(latches), np.nan), latches)

    def predict(self, values: Array, restarted: bool) -> Prediction:
        if restarted:
            self.state.memory = self.sensor.start()
        return self.sensor.predict(self.state.memory, values[:, self._inputs])

    def compare(self, times: Array, values: Array, prediction: Prediction) -> list[Finding]:
        """A gateway repeats the last lab result until the next, so only a new value is a measurement."""
        findings = []
        for position, column in enumerate(self._targets):
            measured = values[:, column]
            rows = np.isfinite(measured).nonzero()[0]
            if not len(rows):
                continue
            is_new = np.diff(measured[rows], prepend=self.state.last_measured[position]) != 0
            self.state.last_measured[position] = measured[rows[-1]]
            expected, margins = prediction.values[:, position], prediction.margins[:, position]
            rows = rows[is_new & ~np.isnan(expected[rows])]
            with np.errstate(divide="ignore", invalid="ignore"):
                errors = np.abs(measured[rows] - expected[rows]) / margins[rows]
            verdicts = _EDGES.searchsorted(errors).astype(np.uint8).tobytes().translate(_VERDICTS)
            for at, active in self.state.latches[position].changes(verdicts, IN_A_ROW, IN_A_ROW):
                row, target = rows[at], self.sensor.targets[position]
                units = self.sensor.units.get(target)
                suspect = Suspect(target, measured.item(row), expected.item(row), units=units)
                message = f"{target} {'disagrees' if active else 'agrees again'} with its soft sensor"
                findings.append(
                    Finding(alarm_name(target), active, times.item(row), message, suspects=[suspect])
                )
        return findings


def estimates_at(predictions: list[tuple[SoftSensor, Prediction]], row: int) -> list[Estimate]:
    return [
        Estimate(target, value, value - margin, value + margin, bool(prediction.outside[row]))
        for sensor, prediction in predictions
        for target, value, margin in zip(
            sensor.targets, prediction.values[row].tolist(), prediction.margins[row].tolist(), strict=True
        )
    ]

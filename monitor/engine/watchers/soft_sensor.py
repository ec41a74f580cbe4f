"""The `soft_sensor:<target>` alarms: an estimate that disagrees with the measured value."""

import msgspec
import numpy as np

from monitor.alarms.delay import OVER, UNDER, UNSURE, DelayTimer
from monitor.alarms.events import Finding, Suspect
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Watcher
from monitor.records import Array, TagIndex
from monitor.soft_sensors import Prediction

# The alarm rises on this many measurements in a row beyond this many times the 95% margin (about
# three standard errors), and clears on as many within the margin.
IN_A_ROW = 5
_FAR = 1.5
_EDGES = np.array([1, _FAR])
_VERDICTS = bytes.maketrans(b"\0\1\2", UNDER + UNSURE + OVER)


class EstimatorState(msgspec.Struct):
    memory: dict[str, Array]
    last_measured: Array
    timers: list[DelayTimer]


class SoftSensorState(msgspec.Struct):
    sensors: list[EstimatorState]


class SoftSensorCheck(Watcher[SoftSensorState]):
    """It also makes the estimates, and adds them to each block for the outputs."""

    kind, category, state_type = "soft_sensor", "attention", SoftSensorState

    def __init__(self, spec: UnitSpec, state: SoftSensorState) -> None:
        super().__init__(spec, state)
        self._sensors = list(spec.soft_sensors.values())
        tags = TagIndex(spec.tags)
        self._inputs = [np.array(tags.columns(sensor.tags)) for sensor in self._sensors]
        self._targets = [tags.columns(sensor.targets) for sensor in self._sensors]

    @classmethod
    def alarms(cls, spec: UnitSpec) -> list[str]:
        return [cls._alarm(target) for sensor in spec.soft_sensors.values() for target in sensor.targets]

    @classmethod
    def _alarm(cls, target: str) -> str:
        return f"{cls.kind}:{target}"

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> SoftSensorState:
        states = []
        for sensor in spec.soft_sensors.values():
            timers = [DelayTimer(cls._alarm(target) in active) for target in sensor.targets]
            states.append(EstimatorState(sensor.start(), np.full(len(timers), np.nan), timers))
        return SoftSensorState(states)

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        if block.stopped:
            return []
        findings = []
        for at, (sensor, state) in enumerate(zip(self._sensors, self.state.sensors, strict=True)):
            if block.restarted:
                state.memory = sensor.start()
            prediction = sensor.predict(state.memory, block.values[:, self._inputs[at]])
            block.predictions.append((sensor, prediction))
            findings += self._compare(at, times, block.values, prediction)
        return findings

    def _compare(self, at: int, times: Array, values: Array, prediction: Prediction) -> list[Finding]:
        """A gateway repeats the last lab result until the next, so only a new value is a measurement."""
        sensor, state, findings = self._sensors[at], self.state.sensors[at], []
        for position, column in enumerate(self._targets[at]):
            measured = values[:, column]
            rows = np.isfinite(measured).nonzero()[0]
            if not len(rows):
                continue
            is_new = np.diff(measured[rows], prepend=state.last_measured[position]) != 0
            state.last_measured[position] = measured[rows[-1]]
            expected, margins = prediction.values[:, position], prediction.margins[:, position]
            rows = rows[is_new & ~np.isnan(expected[rows])]
            with np.errstate(divide="ignore", invalid="ignore"):
                errors = np.abs(measured[rows] - expected[rows]) / margins[rows]
            verdicts = _EDGES.searchsorted(errors).astype(np.uint8).tobytes().translate(_VERDICTS)
            for place, active in state.timers[position].changes(verdicts, IN_A_ROW, IN_A_ROW):
                row, target = rows[place], sensor.targets[position]
                units = sensor.units.get(target)
                suspect = Suspect(target, measured.item(row), expected.item(row), units=units)
                message = f"{target} {'disagrees' if active else 'agrees again'} with its soft sensor"
                findings.append(
                    Finding(self._alarm(target), active, times.item(row), message, suspects=[suspect])
                )
        return findings

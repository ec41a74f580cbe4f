"""The `soft_sensor:<target>` alarms: an estimate that disagrees with the lab, or needs a large correction."""

from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from monitor.alarms.delay import DelayTimer
from monitor.alarms.events import Finding, Suspect
from monitor.engine.ingest.order import Position
from monitor.engine.lab.estimator import Estimator, EstimatorState, Flip, LabState
from monitor.engine.lab.messages import LabMessages
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Watcher
from monitor.records import Array, Arrivals, TagIndex
from monitor.soft_sensors import Prediction


class SoftSensorState(msgspec.Struct):
    sensors: list[EstimatorState]
    carried: dict[int, float] = {}


class SoftSensorCheck(Watcher[SoftSensorState]):
    """It also makes the estimates, and adds them to each block for the outputs."""

    kind, category, state_type = "soft_sensor", "attention", SoftSensorState

    def __init__(self, spec: UnitSpec, state: SoftSensorState) -> None:
        super().__init__(spec, state)
        self._estimators = []
        for (model_id, sensor), own in zip(spec.soft_sensors.items(), state.sensors, strict=True):
            own.model_id = model_id
            self._estimators.append(Estimator(sensor, own, spec.sampling_period))
        tags, sensors = TagIndex(spec.tags), spec.soft_sensors.values()
        self._inputs = [np.array(tags.columns(sensor.tags)) for sensor in sensors]
        self._targets = [np.array(tags.columns(sensor.targets)) for sensor in sensors]
        self._each_target = [(it, at) for it in self._estimators for at in range(len(it.sensor.targets))]
        self._messages = LabMessages(spec, state.carried)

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

    @classmethod
    def inherit(cls, spec: UnitSpec, fresh: SoftSensorState, old: SoftSensorState) -> None:
        """A bias takes days of lab results to learn, and holds for as long as its own soft sensor does."""
        known = {state.model_id: state for state in old.sensors}
        fresh.sensors = [known.get(*pair) for pair in zip(spec.soft_sensors, fresh.sensors, strict=True)]

    @property
    def labs(self) -> dict[str, LabState]:
        return {it.sensor.targets[at]: it.state.labs[at] for it, at in self._each_target}

    def take_results(
        self, arrivals: Arrivals, position: Position, report: Callable[[list[Finding]], None]
    ) -> Iterator[Arrivals]:
        """Deal with the lab messages, and give the samples between them, to be scored one run at a time."""
        for part in self._messages.split(arrivals, position, lambda: self._estimators[0].history.newest):
            if isinstance(part, Arrivals):
                yield part
                continue
            stamp, results = part
            for (estimator, target), value in zip(self._each_target, results.tolist(), strict=True):
                if np.isfinite(value):
                    report(self._findings(estimator, estimator.on_result(target, stamp, value)))

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        findings = []
        for estimator, inputs, targets in zip(self._estimators, self._inputs, self._targets, strict=True):
            sensor, state, measured = estimator.sensor, estimator.state, block.values[:, targets]
            if block.stopped:
                unknown = np.full(measured.shape, np.nan)
                prediction = Prediction(unknown, unknown, np.zeros(len(times), bool))
            else:
                if block.restarted:
                    state.memory = sensor.start()
                prediction = sensor.predict(state.memory, block.values[:, inputs])
            biases, flips = estimator.on_rows(times, prediction, measured)
            if not block.stopped:
                block.predictions.append((sensor, prediction, biases))
            findings += self._findings(estimator, flips)
        return findings

    def _findings(self, estimator: Estimator, flips: list[Flip]) -> list[Finding]:
        findings = []
        for target, active, time, measured, expected, bias in flips:
            suspect = Suspect(target, measured, expected, units=estimator.sensor.units.get(target))
            message = f"{target} {'disagrees' if active else 'agrees again'} with its soft sensor"
            if active and bias:
                message += f", whose estimate is now corrected by {bias:+.3g}"
            findings.append(Finding(self._alarm(target), active, time, message, suspects=[suspect]))
        return findings

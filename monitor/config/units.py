"""A unit's section, and the spec that it makes together with its model files."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from monitor.alarms.delay import Deadband
from monitor.alarms.events import Priority
from monitor.alarms.running import Running
from monitor.baseline import Baseline
from monitor.config.fields import ConfigSection, Duration
from monitor.engine.spec import HAND_OVER_AFTER, LATE_AFTER, STALE_AFTER, UnitSpec
from monitor.errors import ConfigError, InputError
from monitor.faults.recogniser import Recogniser
from monitor.soft_sensors import SoftSensor
from monitor.soft_sensors.lab import lab_delay_seconds
from monitor.storage.fault_library import read_library
from monitor.storage.model_file import read_model
from monitor.times import format_duration, parse_duration, to_samples

_SILENT_PERIODS = 5
_SHORTEST_SILENCE = 10.0
_SILENCE_WITHOUT_PERIOD = 60.0


class UnitConfig(ConfigSection):
    model: Path
    area: str | None = None
    # For `pcamon train --config`: names and patterns, and the options of `pcamon train`.
    tags: tuple[str, ...] | str = ()
    train: dict[str, Any] = msgspec.field(default_factory=dict)
    priority: Priority = "medium"
    no_data_after: Duration | None = None
    stale_after: Duration = Duration(STALE_AFTER)
    # A number of samples, or a duration.
    hand_over_after: int | str | None = None
    on_delay: int | str | None = None
    off_delay: int | str | None = None
    deadband: Deadband | None = None
    period: Duration | None = None
    max_age: Duration | None = None
    late_after: Duration = Duration(LATE_AFTER)
    running: tuple[str, ...] | str | None = None
    settle: int | str | None = None
    # The library of known faults. It is empty until the file is there.
    faults: Path | None = None
    soft_sensors: tuple[Path, ...] = ()
    # In place of the soft sensors' own.
    lab_delay: str | float | None = None
    bias_gain: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None

    def __post_init__(self) -> None:
        if self.max_age and not self.period:
            raise ValueError("`max_age` goes with `period`")
        if not self.soft_sensors and (self.lab_delay, self.bias_gain) != (None, None):
            raise ValueError("`lab_delay` and `bias_gain` go with `soft_sensors`")


def load_spec(name: str, config: UnitConfig) -> UnitSpec:
    try:
        return _load_spec(name, config)
    except InputError as error:
        raise ConfigError(f"unit {name}: {error}") from error


def _load_spec(name: str, config: UnitConfig) -> UnitSpec:
    baseline, model_id = read_model(config.model, Baseline)
    sensors = dict(_load_soft_sensor(path, config) for path in config.soft_sensors)
    plain = dataclasses.replace(
        UnitSpec.of(baseline, name, model_id), period=config.period, soft_sensors=sensors
    )
    period = plain.sampling_period
    silence = max(_SILENT_PERIODS * period, _SHORTEST_SILENCE) if period else _SILENCE_WITHOUT_PERIOD

    rule = baseline.rule
    for key in ("on_delay", "off_delay"):
        if (delay := getattr(config, key)) is not None:
            rule = replace(rule, **{key: max(to_samples(delay, period, key), 1), f"exact_{key}": True})
    if config.deadband is not None:
        rule = replace(rule, deadband=config.deadband)

    running = baseline.running
    if config.running is not None:
        comparisons = [config.running] if isinstance(config.running, str) else config.running
        running = Running.parse(comparisons, running.settle if running else 0) if comparisons else None
    if config.settle is not None:
        if running is None:
            raise ConfigError("`settle` goes with `running`")
        running = replace(running, settle=to_samples(config.settle, period, "settle"))

    spec = dataclasses.replace(
        plain,
        rule=rule,
        running=running,
        priority=config.priority,
        area=config.area,
        no_data_after=config.no_data_after or silence,
        stale_after=config.stale_after,
        hand_over_after=_hand_over_after(config.hand_over_after),
        max_age=config.max_age,
        late_after=config.late_after,
        faults=Recogniser.of(read_library(config.faults, absent_is_empty=True), baseline)
        if config.faults
        else None,
    )
    _check_fit(spec)
    return spec


def _load_soft_sensor(path: Path, config: UnitConfig) -> tuple[str, SoftSensor]:
    sensor, model_id = read_model(path, SoftSensor)
    if config.lab_delay is not None:
        sensor = replace(sensor, lab_delay=lab_delay_seconds(config.lab_delay))
    if config.bias_gain is not None:
        sensor = replace(sensor, bias_gain=config.bias_gain)
    return model_id, sensor


def _hand_over_after(given: int | str | None) -> tuple[float, int]:
    if given is None:
        return HAND_OVER_AFTER
    if isinstance(given, int):
        return 0.0, to_samples(given, None, "hand_over_after")
    try:
        return math.inf if given.strip().lower() == "never" else parse_duration(given), 0
    except InputError as error:
        raise InputError(f"hand_over_after: {error}, or `never`") from error


def _check_fit(spec: UnitSpec) -> None:
    targets = [target for sensor in spec.soft_sensors.values() for target in sensor.targets]
    if len(set(targets)) < len(targets):
        raise ConfigError("two of its soft sensors estimate the same target")
    if needed := spec.history_period:
        others = [spec.period, *(sensor.period for sensor in spec.soft_sensors.values() if sensor.lags)]
        for other in filter(None, others):
            if not math.isclose(other, needed, rel_tol=0.05):
                raise ConfigError(
                    f"its model draws on past samples {format_duration(needed)} apart, but its `period` or a "
                    f"soft sensor has {format_duration(other)}; use one period, training again with --period"
                )

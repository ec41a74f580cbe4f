"""How one unit is monitored."""

from dataclasses import dataclass, field
from functools import cached_property

from monitor.alarms.delay import AlarmRule
from monitor.alarms.events import Priority
from monitor.alarms.running import Running
from monitor.baseline import Baseline
from monitor.faults.recogniser import Recogniser
from monitor.records import Array, TagIndex
from monitor.soft_sensors import SoftSensor
from monitor.times import GAP_PERIODS

STALE_AFTER = 3 * 86400.0
LATE_AFTER = 2.0
# Seconds and samples, which must both have passed.
HAND_OVER_AFTER = 86400.0, 48
# Seconds between rows that have no times, where the model has no period either.
NOMINAL_PERIOD = 60.0
# A tag is frozen once it has held one value for this many times its longest hold in training,
# and this many samples more. Years of running hold longer by chance than any training file does.
_HOLD_FACTOR, _HOLD_MARGIN = 4, 10


def whole_area_name(area: str) -> str:
    """The unit that watches all of an area's tags together."""
    return f"{area}.area"


@dataclass(frozen=True)
class UnitSpec:
    name: str
    baseline: Baseline
    model_id: str
    rule: AlarmRule
    running: Running | None
    priority: Priority = "medium"
    no_data_after: float = 60.0
    stale_after: float = STALE_AFTER
    hand_over_after: tuple[float, int] = HAND_OVER_AFTER
    # With a period, rows are assembled on that clock. The default maximum age goes by tag.
    period: float | None = None
    max_age: float | None = None
    late_after: float = LATE_AFTER
    # By model id.
    soft_sensors: dict[str, SoftSensor] = field(default_factory=dict)
    faults: Recogniser | None = None
    # Units of one area share incidents. An alarm joins one that ended within these seconds.
    area: str | None = None
    join_within: float | None = None

    @classmethod
    def of(cls, baseline: Baseline, name: str = "", model_id: str = "") -> "UnitSpec":
        """With no config: the model's own delays and conditions."""
        return cls(name, baseline, model_id, baseline.rule, baseline.running)

    @property
    def whole_area(self) -> bool:
        return self.area is not None and self.name == whole_area_name(self.area)

    @cached_property
    def tags(self) -> list[str]:
        """The columns of the unit's rows: the detector's tags, the constant ones, then the rest."""
        rest = self.running.tags if self.running else []
        for sensor in self.soft_sensors.values():
            rest += [*sensor.tags, *sensor.targets]
        rest = [self._respelled.get(tag, tag) for tag in rest]
        return list(
            dict.fromkeys([*self.baseline.tags, *self.baseline.constants, *self.baseline.batch_tags, *rest])
        )

    @cached_property
    def _respelled(self) -> dict[str, str]:
        """Tags that a soft sensor or `running` writes in another case, and the unit's name for each."""
        known, respelled = [*self.baseline.columns, *self.baseline.inputs], {}
        groups = [[*sensor.tags, *sensor.targets] for sensor in self.soft_sensors.values()]
        groups += [[tag] for tag in self.running.tags] if self.running else []
        for tags in groups:
            for tag, at in zip(tags, TagIndex(tags).positions(known), strict=True):
                if at is None:
                    known.append(tag)
                elif known[at] != tag:
                    respelled[tag] = known[at]
        return respelled

    @cached_property
    def running_columns(self) -> list[int]:
        return TagIndex(self.tags).columns(self.running.tags) if self.running else []

    @cached_property
    def needed_columns(self) -> list[int]:
        """The tags without which the unit is not watched in full: the detector's, and those of `running`."""
        return sorted({*range(len(self.baseline.tags)), *self.running_columns})

    @cached_property
    def history_period(self) -> float | None:
        """The spacing that samples must have, where anything draws on past samples."""
        periods = [self.baseline.period] if self.baseline.detector.uses_history else []
        periods += [sensor.period for sensor in self.soft_sensors.values() if sensor.lags]
        return next(filter(None, periods), None)

    @cached_property
    def sampling_period(self) -> float | None:
        """Seconds between the rows that are scored."""
        return self.period or self.history_period or self.baseline.period

    @property
    def current_for(self) -> float:
        """Seconds for which a sample speaks for the present."""
        return max(self.no_data_after, GAP_PERIODS * (self.sampling_period or 0))

    @cached_property
    def frozen_after(self) -> Array:
        """For each of the detector's tags, the samples in a row with one value that make it frozen."""
        return _HOLD_FACTOR * self.baseline.longest_holds + _HOLD_MARGIN

    @cached_property
    def identity(self) -> str:
        """Two specs with the same identity can go on from each other's engine state."""
        running = self.running and self.running.tags
        return repr((self.model_id, *self.soft_sensors, self.period, running, *self._respelled))

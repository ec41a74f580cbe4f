"""Copies of the daemon's state, taken on the loop's thread for other threads to present."""

import math
from collections.abc import Collection
from copy import copy
from typing import NamedTuple

from monitor.alarms.events import Event, Suspect
from monitor.alarms.load import LoadFigures
from monitor.engine.gauges import Counts, Latest
from monitor.engine.spec import UnitSpec
from monitor.engine.unit import Unit
from monitor.engine.watchers import watcher_of
from monitor.engine.watchers.model_stale import ModelStale
from monitor.engine.watchers.sensor import FAULTS, fault_of
from monitor.engine.watchers.soft_sensor import SoftSensorCheck
from monitor.outputs.base import DeliveryProgress
from monitor.service import Service
from monitor.times import Now

# A unit's condition, the best first. Its position is the value of `pcamon_unit_state`.
CONDITIONS = ("normal", "stopped", "waiting", "shelved", "attention", "unwatched", "alarm")


def condition_of(alarm: Event) -> str:
    if alarm.state == "shelved":
        return "shelved"
    return watcher_of(alarm.alarm).category if alarm.active else "attention"


class Snapshot(NamedTuple):
    """Enough of a unit to rank it among the others."""

    spec: UnitSpec
    # Every alarm that it can raise.
    alarm_names: Collection[str]
    latest: Latest | None
    alarms: list[Event]
    stopped: bool
    # Of the last sample, which may be from before a restart.
    last_time: float | None
    # False between batches, unless the sender goes on then.
    news_expected: bool
    # The tags whose new levels a person has taken as normal.
    accepted: list[Suspect] | None
    # The one that is running.
    batch: str | None

    @classmethod
    def of(cls, unit: Unit) -> "Snapshot":
        state, latest = unit.state, unit.gauges.latest()
        time = latest.time if latest else state.position.time
        accepted = state.engine.scorer.condition.accepted if state.engine else None
        return cls(
            unit.spec,
            unit.priorities,
            latest,
            unit.alarms(),
            state.stopped,
            time if math.isfinite(time) else None,
            unit.reception.news_expected,
            accepted.suspects if accepted else None,
            unit.batch.name if unit.batch else None,
        )

    @property
    def condition(self) -> str:
        """Unknown is never normal: a unit waits until it has a sample that can be judged."""
        judged = self.latest and self.latest.statistics
        quiet = "stopped" if self.stopped else "normal" if judged else "waiting"
        return max([quiet, *map(condition_of, self.alarms)], key=CONDITIONS.index)

    @property
    def ratio(self) -> float | None:
        return self.latest.ratio if self.latest else None

    @property
    def suspects(self) -> list[Suspect]:
        """The last sample's. An alarm's own readings are of the moment when it rose."""
        named = {s.tag for a in self.alarms if a.alarm == "process" and a.active for s in a.suspects}
        # A tag that stands at a new level is always suspect, and has nothing to do with that alarm.
        moved = self.new_levels - named if named else set()
        return [it for it in self.latest.suspects if it.tag not in moved] if self.latest else []

    @property
    def new_levels(self) -> set[str]:
        """The tags that have drifted, or were accepted."""
        drifted = [s for a in self.alarms if a.alarm == "drift" and a.active for s in a.suspects]
        return {suspect.tag for suspect in [*drifted, *(self.accepted or [])]}

    @property
    def faulty_tags(self) -> dict[str, list[str]]:
        named = [s for a in self.alarms if a.alarm == "sensor" and a.active for s in a.suspects]
        faulty = {fault: [s.tag for s in named if fault_of(s) == fault] for fault in FAULTS}
        return {"missing": self.latest.missing if self.latest else [], **faulty}


class Figures(NamedTuple):
    """A unit's running figures."""

    counts: Counts
    peaks: list[float]
    exceedance_rate: float
    drift: dict[str, float]
    # By soft sensor target: its bias, and how many lab results were matched and unmatched.
    labs: dict[str, tuple[float, int, int]]
    offsets: dict[str, list[Suspect]]
    load: LoadFigures

    @classmethod
    def of(cls, unit: Unit, now: Now) -> "Figures":
        # A shallow copy will do: its counters only grow, and are read one key at a time.
        counts = copy(unit.gauges.counts)
        staleness = unit.watcher(ModelStale)
        # It is exactly 0 until there have been enough samples to tell.
        drift = {tag: away for tag, away in staleness.most_drifted().items() if away}
        states = unit.watcher(SoftSensorCheck).labs if unit.spec.soft_sensors else {}
        labs = {target: (lab.filter.bias, lab.matched, lab.unmatched) for target, lab in states.items()}
        return cls(
            counts,
            unit.gauges.peaks(now.wall).tolist(),
            staleness.state.rate,
            drift,
            labs,
            unit.offsets(),
            unit.state.load.figures(now.wall),
        )


class HealthSnapshot(NamedTuple):
    """The service's own health."""

    rejected: dict[str, int]
    reloads: dict[str, int]
    reload_problem: str | None
    journal_problem: str | None
    journal_lost: int
    lag: float
    # Whether each is connected.
    inputs: dict[str, bool]
    # Of those that fail.
    input_problems: dict[str, str]
    slow_nodes: dict[str, int]
    outputs: list[DeliveryProgress]

    @classmethod
    def of(cls, service: Service, now: Now) -> "HealthSnapshot":
        health = service.health
        inputs: dict[str, bool] = {}
        for source in service.inputs:
            inputs[source.name] = source.connected and inputs.get(source.name, True)
        return cls(
            dict(health.rejected),
            dict(health.reloads),
            health.reload_problem,
            service.store.problem,
            service.store.lost,
            now.steady - (health.behind_since or now.steady),
            inputs,
            {source.name: source.problem for source in service.inputs if source.problem},
            {source.name: source.slow_nodes for source in service.inputs if source.slow_nodes},
            [progress for output in service.outputs if (progress := output.progress(now))],
        )

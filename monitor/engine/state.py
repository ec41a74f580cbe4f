"""All that a unit remembers. A reload carries it over, and a checkpoint stores it."""

import msgspec

from monitor.alarms.delay import DelayTimer
from monitor.alarms.events import Event
from monitor.alarms.running import RunState
from monitor.engine.ageing import Ageing, AgeingState
from monitor.engine.estimates import Estimator, EstimatorState
from monitor.engine.ingest.order import Position
from monitor.engine.ingest.reorder import ReorderBufferState
from monitor.engine.ingest.spacing import PaceState
from monitor.engine.scorer import ScorerState
from monitor.engine.sensors import SensorState, SensorWatch
from monitor.engine.spec import UnitSpec


class EngineState(msgspec.Struct, kw_only=True):
    """The part that holds for one spec's identity only."""

    identity: str
    scorer: ScorerState
    sensors: SensorState
    bad_data: DelayTimer
    pace: PaceState
    ageing: AgeingState
    estimators: list[EstimatorState]
    gatherer: ReorderBufferState | None = None

    @classmethod
    def fresh(cls, spec: UnitSpec, unit: "UnitState") -> "EngineState":
        """With no history. Each active alarm's condition is still latched, and a stopped unit must settle."""
        active = {event.alarm: event.suspects for event in unit.alarms.values() if event.active}
        run = RunState(since_stop=0 if unit.stopped else None)
        culprits = [suspect.tag for suspect in active.get("process", [])]
        return cls(
            identity=spec.identity,
            scorer=ScorerState(latch=DelayTimer("process" in active), culprits=culprits, run=run),
            sensors=SensorWatch.fresh(spec.baseline, active.get("sensor", [])),
            bad_data=DelayTimer("bad_data" in active),
            pace=PaceState(alarmed="sampling" in active),
            ageing=Ageing.fresh(spec.baseline, "model_stale" in active),
            estimators=[Estimator.fresh(sensor, set(active)) for sensor in spec.soft_sensors.values()],
        )


class UnitState(msgspec.Struct, kw_only=True):
    # The id of the model last in use, if any.
    model: str | None = None
    # The latest event of each alarm that is not normal.
    alarms: dict[str, Event] = {}
    stopped: bool = False
    position: Position = msgspec.field(default_factory=Position)
    engine: EngineState | None = None

"""An operator's word that a process alarm was a certain fault, from which the daemon makes an episode."""

import msgspec

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import RefusedError
from monitor.alarms.events import Event
from monitor.engine.spec import NOMINAL_PERIOD, UnitSpec
from monitor.records import Array

# In samples: how far before and after the rise an episode reaches, and the length that serves in full.
_REACH, _FULL_LENGTH = 500, 120


class Naming(msgspec.Struct):
    fault: str
    note: str | None
    # When the alarm rose, and the span of the history that may belong to it.
    since: float
    start: float
    end: float
    # When a standing alarm will have enough samples.
    full_at: float
    # How far the levels that it rose about are from those of this model.
    model: str
    offsets: Array | None

    @classmethod
    def of(cls, action: OperatorAction, spec: UnitSpec, alarm: Event, offsets: Array | None) -> "Naming":
        if alarm.alarm != "process":
            raise RefusedError("only a process alarm can be given a fault's name")
        if alarm.since is None or action.fault is None:
            raise RefusedError(f"{spec.name} has had no process alarm to name")
        since, period = alarm.since.timestamp(), spec.sampling_period or NOMINAL_PERIOD
        start = max((alarm.onset or alarm.since).timestamp(), since - _REACH * period) - period / 2
        end, full_at = since + _REACH * period, since + _FULL_LENGTH * period
        return cls(action.fault, action.fault_note, since, start, end, full_at, spec.model_id, offsets)

    def is_complete(self, alarm: Event | None, last_sample: float) -> bool:
        """Whether there is no more to wait for. `alarm` is the unit's active process alarm."""
        return (
            not (alarm and alarm.since and alarm.since.timestamp() == self.since)
            or last_sample >= self.full_at
        )

"""A file for each kind of alarm."""

from typing import Any

from monitor.engine.watchers.bad_data import BadData
from monitor.engine.watchers.base import Watcher
from monitor.engine.watchers.data_loss import DataLoss
from monitor.engine.watchers.drift import DriftAlarm
from monitor.engine.watchers.model_stale import ModelStale
from monitor.engine.watchers.no_data import NoData
from monitor.engine.watchers.process import Process
from monitor.engine.watchers.sampling import SamplingCheck
from monitor.engine.watchers.scoring import ScoringFailure
from monitor.engine.watchers.sensor import SensorCheck
from monitor.engine.watchers.soft_sensor import SoftSensorCheck

WATCHERS: list[type[Watcher[Any]]] = [
    # First, so that in a hand-over it rises before the process alarm clears.
    DriftAlarm,
    Process,
    NoData,
    BadData,
    DataLoss,
    SamplingCheck,
    SensorCheck,
    ModelStale,
    SoftSensorCheck,
    ScoringFailure,
]
_BY_KIND = {watcher.kind: watcher for watcher in WATCHERS}


def watcher_of(alarm: str) -> type[Watcher[Any]]:
    return _BY_KIND[alarm.partition(":")[0]]

"""An input whose library has a thread of its own."""

from abc import abstractmethod
from typing import Generic, TypeVar

from monitor.engine.ingest.wire import Intake
from monitor.inputs.base import Input
from monitor.inputs.connection_state import ConnectionState
from monitor.inputs.handoff import Handoff
from monitor.times import Now

T = TypeVar("T")


class ThreadedInput(Input, Generic[T]):
    """That thread puts what it receives into `_handoff`, and keeps `_connection` up to date."""

    def __init__(self, name: str, handoff: Handoff[T]) -> None:
        self.name = name
        self.pollable = handoff.pollable
        self._handoff = handoff
        self._connection = ConnectionState(name)

    @abstractmethod
    def _deliver(self, item: T, intake: Intake) -> None: ...

    def drain(self, intake: Intake, limit: int) -> bool:
        for item in self._handoff.take(limit):
            self._deliver(item, intake)
            if intake.full:
                break
        return self._handoff.settle()

    def on_tick(self, intake: Intake, now: Now) -> None:
        self.connected = self._connection.connected

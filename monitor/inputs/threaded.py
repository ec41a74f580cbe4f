"""An input whose library has a thread of its own."""

import logging
from abc import abstractmethod
from typing import Generic, TypeVar

from monitor.backoff import Backoff
from monitor.engine.ingest.intake import Intake
from monitor.inputs.base import Input
from monitor.inputs.handoff import Handoff

log = logging.getLogger(__name__)

T = TypeVar("T")
_FIRST_WAIT, _MAX_WAIT = 0.5, 10.0


class ThreadedInput(Input, Generic[T]):
    """That thread fills `_handoff`, and calls `_up` and `_down` as its server comes and goes."""

    def __init__(self, name: str, handoff: Handoff[T]) -> None:
        self.name = name
        self.pollable = handoff.pollable
        self._handoff = handoff
        self._backoff = Backoff(_FIRST_WAIT, _MAX_WAIT)

    @abstractmethod
    def _deliver(self, item: T, intake: Intake) -> None: ...

    def drain(self, intake: Intake, limit: int) -> bool:
        for item in self._handoff.take(limit):
            self._deliver(item, intake)
            if intake.full:
                break
        return self._handoff.settle()

    def _up(self) -> None:
        self.connected, self.problem = True, None
        self._backoff.reset()
        log.info("input %s is connected", self.name)

    def _down(self, cause: str) -> float:
        """Gives the seconds to wait before the next attempt. Each cause is logged once in an outage."""
        if cause != self.problem:
            log.warning("input %s is not connected, and keeps trying: %s", self.name, cause)
        self.connected, self.problem = False, cause
        return self._backoff.next_wait()

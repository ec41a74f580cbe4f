"""What the daemon's loop asks of every input."""

from abc import ABC, abstractmethod

from monitor.engine.ingest.wire import Intake
from monitor.sockets import Socket
from monitor.times import Now


class Input(ABC):
    """Every method is called from the loop's thread, and none may block."""

    # For logs and metrics; it holds no secret.
    name: str
    connected: bool = False
    # A socket or file descriptor that is readable while there is something to drain.
    pollable: Socket | int

    @abstractmethod
    def drain(self, intake: Intake, most: int) -> bool:
        """Hand over up to `most` messages, stopping early if the intake is full. Whether none is left."""

    @abstractmethod
    def on_tick(self, intake: Intake, now: Now) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

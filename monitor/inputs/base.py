"""What a single daemon asks of every input."""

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
    def drain(self, intake: Intake, limit: int) -> bool:
        """Hand over up to `limit` messages, stopping early if the intake is full. Whether none is left."""

    @abstractmethod
    def on_tick(self, intake: Intake, now: Now) -> None:
        """Bring `connected` up to date. It may report a loss to the intake, but adds no samples."""

    @abstractmethod
    def close(self) -> None: ...

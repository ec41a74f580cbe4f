"""What a single daemon asks of every input."""

from abc import abstractmethod

from monitor.engine.ingest.wire import Intake
from monitor.inputs.source import InputStatus
from monitor.times import Now


class Input(InputStatus):
    """Every method is called from the loop's thread, and none may block."""

    connected = False

    @abstractmethod
    def drain(self, intake: Intake, limit: int) -> bool:
        """Hand over up to `limit` messages, stopping early if the intake is full. Whether none is left."""

    def on_tick(self, intake: Intake, now: Now) -> None:
        """It may report a loss to the intake, but adds no samples."""

    @abstractmethod
    def close(self) -> None: ...

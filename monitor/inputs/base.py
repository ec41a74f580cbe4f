"""What a single daemon asks of every input."""

from abc import abstractmethod
from collections.abc import Collection

from monitor.engine.ingest.intake import Intake
from monitor.inputs.source import InputStatus
from monitor.times import Now


class Input(InputStatus):
    """Every method is called from the loop's thread, and none but `stop` may block."""

    connected = False
    problem: str | None = None
    slow_nodes = 0
    # As in the `Sink`.
    overdue_after = 0.0

    @abstractmethod
    def drain(self, intake: Intake, limit: int) -> bool:
        """Hand over up to `limit` messages, stopping early if the intake is full. Whether none is left."""

    def on_heard(self, units: Collection[str], intake: Intake) -> None:
        """Some input has news for these units. What is handed over now is scored before it."""

    def on_tick(self, intake: Intake, now: Now) -> None:
        """It may report a loss to the intake, but adds no samples."""

    def stop(self) -> None:
        """Have senders keep what they have not sent yet. What is on its way can still be drained."""

    @abstractmethod
    def close(self) -> None: ...

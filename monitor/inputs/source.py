"""What the daemon's loop asks of the source of its samples."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, Protocol

from monitor.config import Config
from monitor.engine.ingest.intake import Intake
from monitor.records import Arrivals
from monitor.sockets import Socket
from monitor.times import Now

# Each is a unit, its samples, and when they were received if that was not just now.
Batch = list[tuple[str, Arrivals, float | None]]


class Sink(NamedTuple):
    """The loop's end of a source."""

    intake: Intake
    # In messages.
    batch_size: int
    # It also commits, so a batch must hold all that the source counts as read.
    score: Callable[[Batch], None]
    # Seconds after which even the slowest unit's next sample is overdue.
    overdue_after: float


class InputStatus(Protocol):
    # For logs and metrics; it holds no secret.
    name: str
    connected: bool
    # Why it cannot get samples just now.
    problem: str | None
    # How many nodes its server samples more slowly than it was asked to.
    slow_nodes: int
    # A socket or file descriptor that is readable while there is something to read.
    pollable: Socket | int


class Source(Protocol):
    """Every method is called from the loop's thread, and none waits for samples."""

    @property
    def inputs(self) -> Sequence[InputStatus]: ...

    def configure(self, config: Config, sink: Sink) -> None:
        """Read by this config from now on; its units have been claimed. If this raises, nothing changed."""

    def read(self, ready: Container[Socket | int]) -> bool:
        """Have a batch scored from each input that is ready. Whether nothing was left waiting."""

    def on_tick(self, now: Now) -> None: ...

    def finish(self) -> None:
        """Have scored what has arrived, and would be lost by closing."""

    def close(self) -> None: ...

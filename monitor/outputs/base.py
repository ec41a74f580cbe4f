"""What the daemon's loop offers every output."""

from collections.abc import Mapping
from typing import NamedTuple

from monitor.alarms.events import Event
from monitor.engine.results import ScoredBlock
from monitor.engine.unit import Unit
from monitor.times import Now


class DeliveryProgress(NamedTuple):
    name: str
    delivered: int
    failures: int
    problem: str | None
    # Seconds since it last had nothing left to deliver.
    lag: float
    # The events that it has given up, by reason.
    lost: dict[str, int]


class Output:
    """An output takes what it needs of these. All are called from the loop's thread, and none may block."""

    # For logs and metrics; it holds no secret.
    name: str

    def on_events(self, events: list[Event]) -> None:
        """They have their ids, and are in the journal."""

    def on_scores(self, unit: Unit, pieces: list[ScoredBlock]) -> None:
        pass

    def on_tick(self, units: Mapping[str, Unit], now: Now) -> None:
        pass

    def progress(self, now: Now) -> DeliveryProgress | None:
        """For an output that can fall behind."""
        return None

    def close(self) -> None:
        pass

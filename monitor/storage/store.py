"""What the daemon asks of the place that keeps its events and its units' state."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

from monitor.alarms.events import Event
from monitor.engine.state import UnitState
from monitor.errors import PcamonError
from monitor.storage.runs import Run
from monitor.times import Now


class UnavailableError(PcamonError):
    """A store, or a worker that shares it, cannot do what was asked just now."""


class EventFilter(NamedTuple):
    """By the event's `time`, from `start` up to but not including `end`; and by kind, if any are given."""

    start: float = -math.inf
    end: float = math.inf
    kinds: tuple[str, ...] = ()

    def passes(self, event: Event) -> bool:
        return self.start <= event.time.timestamp() < self.end and event.kind in (self.kinds or [event.kind])


ANY_EVENT = EventFilter()


class Store(Protocol):
    # Tells this store's ids from another's.
    name: str
    last_id: int
    # Whether other workers put their events here too.
    shared: bool

    @property
    def lost(self) -> int:
        """How many events it has handed back and then failed to keep, as found since it was opened."""

    @property
    def problem(self) -> str | None:
        """Why events may not be saved just now."""

    def claim(self, units: Collection[str]) -> dict[str, UnitState]:
        """Take these units from whoever had them, and give each one's state, or a fresh one.

        After a crash it is no older than the unit's last event. The first call adds every other unit
        that has an open alarm and no other owner, since nobody else would clear it.
        """

    def commit(self, events: list[Event], changed: Mapping[str, UnitState], wall: float) -> list[Event]:
        """Take new events, with their units' states just after them. It never raises or waits for a network.

        It hands back the events that may now be published, of this call or an earlier one: each once, and
        each unit's in order. They have their ids, `events` gives them, and they are persisted with their
        states unless `problem` says why not. A store that holds some back wakes the loop when they are ready.
        """

    def release(self, units: Collection[str]) -> None:
        """Give these units up. Once the store is closed, their last committed states are persisted."""

    def on_tick(self, now: Now) -> None: ...

    def runs(self) -> list[Run]:
        """The daemon's runs that it knows of, the present one last. Any thread may ask."""

    def events(
        self,
        after: int,
        limit: int,
        unit: str | None = None,
        newest: bool = False,
        only: EventFilter = ANY_EVENT,
    ) -> list[bytes]:
        """As JSON, oldest first: the first `limit` after that id, or the newest. Any thread may ask."""

    def undelivered(self, reader: str, after: int, limit: int) -> list[bytes]:
        """As `events`, without those that this output delivered when another worker had their unit."""

    def cursor(self, reader: str) -> int | None:
        """The id up to which an output has delivered. Any thread may ask, or move it."""

    def move_cursor(self, reader: str, event_id: int) -> None: ...

    def close(self) -> None: ...

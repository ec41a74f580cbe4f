"""Delivery from the journal: in order and at least once, or else the loss is reported."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping

import msgspec

from monitor.alarms.events import Event
from monitor.backoff import Backoff
from monitor.engine.unit import Unit
from monitor.errors import PcamonError
from monitor.outputs.base import DeliveryProgress, Output
from monitor.storage.store import Store
from monitor.times import Now

log = logging.getLogger(__name__)

_PAGE = 1000
_FIRST_WAIT, _MAX_WAIT = 0.25, 10.0
_CLOSE_SECONDS = 0.5


class DeliveryError(PcamonError):
    """An attempt failed. The text holds no secret."""


class RefusalError(DeliveryError):
    """The receiver says that the fault is in what it was sent."""


class Entry(Event, kw_only=True):
    """A journaled event, with the JSON in which it was stored."""

    body: bytes = b""


class RetryingOutput(Output, ABC):
    """A subclass makes one attempt, on the output's own thread."""

    # How many events one attempt takes.
    batch_size = _PAGE

    def __init__(self, name: str, store: Store) -> None:
        self.name = name
        self._store = store
        self._delivered = self._failures = 0
        self._lost = {"refused": 0, "expired": 0}
        # The last event that was refused, of those after the cursor.
        self._last_refused = 0
        self._problem: str | None = None
        self._behind_since: float | None = None
        # Workers that share a store each deliver the events of their own units.
        self._ours: set[str] = set()
        # The last event that the loop has told this output of.
        self._last_known = 0
        # The last that it has dealt with.
        self._cursor = 0
        self._wake, self._closed = threading.Event(), threading.Event()
        # There is an event that has not been tried.
        self._news = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"output {name}", daemon=True)
        # A new receiver is not sent the past.
        if store.cursor(name) is None:
            store.move_cursor(name, store.last_id)

    @abstractmethod
    def attempt(self, entries: list[Entry]) -> None:
        """Deliver these or raise DeliveryError. With nothing new, it gets none about once a second."""

    def wants(self, entry: Entry) -> bool:
        return True

    def progress(self, now: Now) -> DeliveryProgress:
        lag = max(now.steady - (self._behind_since or now.steady), 0)
        return DeliveryProgress(
            self.name, self._delivered, self._failures, self._problem, lag, dict(self._lost)
        )

    def on_events(self, events: list[Event]) -> None:
        self._ours.update(event.unit for event in events)
        self._last_known = self._store.last_id
        self._news.set()
        self._wake.set()

    def on_tick(self, units: Mapping[str, Unit], now: Now) -> None:
        self._ours.update(units)
        self._last_known = self._store.last_id
        self._wake.set()
        # Not before: a reload may yet fail, or the output that this one replaces may still be at work.
        if self._thread.ident is None:
            self._thread.start()

    def close(self) -> None:
        """An attempt that is cut short here is made again by the next output of this name."""
        self._closed.set()
        self._news.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_SECONDS)
        if self._problem and self._last_known > self._cursor:
            log.warning("output %s stops with undelivered events, which wait under that name", self.name)

    def _run(self) -> None:
        backoff = Backoff(_FIRST_WAIT, _MAX_WAIT)
        while not self._closed.is_set():
            self._wake.clear()
            self._news.clear()
            self._behind_since = self._behind_since or time.monotonic()
            try:
                caught_up = self._deliver_page()
            except Exception as error:
                self._failed(error)
                # A receiver that refuses one event may well take the next, so that need not wait.
                if not self._closed.is_set():
                    (self._news if isinstance(error, RefusalError) else self._closed).wait(
                        backoff.next_wait()
                    )
                continue
            if self._problem:
                log.info("output %s delivers again", self.name)
            self._problem = None
            backoff.reset()
            if caught_up:
                self._behind_since = None
                if not self._closed.is_set():
                    self._wake.wait()

    def _deliver_page(self) -> bool:
        """Whether there was nothing left."""
        self._cursor = self._cursor or self._store.cursor(self.name) or 0
        last_known = self._last_known
        page = []
        if last_known > self._cursor:
            bodies = self._store.undelivered(self.name, self._cursor, _PAGE)
            page = self._without_gaps([entry for entry in map(_read, bodies) if entry.id <= last_known])
        ours = [entry for entry in page if not self._store.shared or entry.unit in self._ours]
        if self._deliver(list(filter(self.wants, ours))):
            self._move_past(page)
        return not page

    def _deliver(self, due: list[Entry]) -> bool:
        """Whether it came to the end before the output was closed.

        An event that is refused is given up only when a later one is taken. Until then the fault may be the
        receiver's, so the first is tried again each time, and each of the others once.
        """
        refused: list[Entry] = []
        refusal = None
        for start in range(0, max(len(due), 1), self.batch_size):
            if self._closed.is_set():
                return False
            entries = due[start : start + self.batch_size]
            if refusal and entries[-1].id <= self._last_refused:
                refused += entries
                continue
            try:
                self.attempt(entries)
            except RefusalError as error:
                refusal = error
                refused += entries
                self._last_refused = max([self._last_refused, *(entry.id for entry in entries)])
                continue
            for entry in refused:
                self._lose("refused", 1, f"event {entry.id}, since {refusal}: {entry.summary()}")
            refused, refusal, self._last_refused = [], None, 0
            self._delivered += len(entries)
            self._move_past(entries)
        if refusal:
            raise refusal
        return True

    def _without_gaps(self, page: list[Entry]) -> list[Entry]:
        """Report the events before this page that have left the store, and end it at the next such gap."""
        if page and page[0].id > self._cursor + 1:
            # In a shared store, a page also leaves out what other workers have delivered.
            kept = self._store.events(self._cursor, 1) if self._store.shared else []
            last = (_read(kept[0]) if kept else page[0]).id - 1
            if last > self._cursor:
                what = f"events {self._cursor + 1} to {last}, which are no longer in the journal"
                self._lose("expired", last - self._cursor, what)
                self._move_to(last)
        if self._store.shared:
            return page
        return [entry for at, entry in enumerate(page) if entry.id == page[0].id + at]

    def _lose(self, reason: str, count: int, what: str) -> None:
        log.error("output %s has lost %s", self.name, what)
        self._lost[reason] += count

    def _move_past(self, entries: list[Entry]) -> None:
        if entries and entries[-1].id > self._cursor:
            self._move_to(entries[-1].id)

    def _move_to(self, event_id: int) -> None:
        self._cursor = event_id
        self._store.move_cursor(self.name, event_id)

    def _failed(self, error: Exception) -> None:
        # Only the text of our own errors is known to be free of secrets.
        problem = str(error) if isinstance(error, PcamonError) else f"unexpected {type(error).__name__}"
        if problem != self._problem and not self._closed.is_set():
            log.warning("output %s cannot deliver: %s; events wait in the journal", self.name, problem)
        self._problem = problem
        self._failures += 1


def _read(body: bytes) -> Entry:
    entry = msgspec.json.decode(body, type=Entry)
    entry.body = body
    return entry

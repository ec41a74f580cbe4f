"""A worker's `Store`: checkpoints in the bucket, and the stream of alarms as its journal."""

import asyncio
import logging
import math
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from monitor import codec
from monitor.alarms.events import Event
from monitor.cluster import streams
from monitor.cluster.alarms import read_events
from monitor.cluster.checkpoints import Checkpoint, damaged
from monitor.cluster.cursors import Cursors
from monitor.cluster.link import Link
from monitor.cluster.outbox import Outbox
from monitor.cluster.progress import Progress
from monitor.cluster.subjects import ALARM_STREAM
from monitor.config.nats import NatsInput, NatsOutput
from monitor.engine.state import UnitState
from monitor.storage.store import Store, UnavailableError
from monitor.times import Now

log = logging.getLogger(__name__)

# With this many events not yet in the stream, no more samples are read.
_MAX_UNPUBLISHED = 10_000
_STUCK_AFTER = 5.0
# Long enough for a cluster to elect its leaders.
_START_WITHIN = 30.0
_ASK_WITHIN = _CLOSE_WITHIN = 10.0
_SECONDS_PER_UNIT = 0.005


class StreamStore:
    """Events last only some time after `commit`. Then `wake` is called, and `take_published` has them."""

    name = ALARM_STREAM
    shared = True

    def __init__(self, source: NatsInput, sink: NatsOutput) -> None:
        self.link = Link(source)
        self.progress = Progress()
        self.cursors = Cursors()
        self.last_id = 0
        self.problem: str | None = None
        self.wake: Callable[[], object] = lambda: None
        self._source, self._sink = source, sink
        self._ledger = Outbox(self.link, self._on_published)
        self._published: deque[Event] = deque()
        # The unit whose checkpoint is oldest comes first.
        self._states: OrderedDict[str, UnitState] = OrderedDict()
        self._resumed = False
        self._last_tick: float | None = None
        self._owed = 0.0
        try:
            self.link.wait_until_connected()
            self.link.run(self.link.persist(self._check_streams), _START_WITHIN, "create the streams")
        except BaseException:
            self.link.close()
            raise
        self.link.spawn(self._watch_streams())

    @property
    def congested(self) -> bool:
        return self._ledger.unpublished > _MAX_UNPUBLISHED

    def load(self) -> dict[str, UnitState]:
        """Nothing is this worker's until it is claimed."""
        return {}

    def claim(self, units: Collection[str]) -> dict[str, UnitState]:
        """Take these units from whoever had them. Those that a reload adds join where the others are."""
        work = self._ledger.claim(
            units, codec.encode(UnitState()), self.progress.read if self._resumed else None
        )
        within = (_ASK_WITHIN if self._resumed else _START_WITHIN) + _SECONDS_PER_UNIT * len(units)
        claimed = self.link.run(work, within, "read the checkpoints")
        if not self._resumed:
            # No cursor that was just read may be past `last_id`, unless the stream is a new one.
            self.link.run(self.link.persist(self._check_streams), _START_WITHIN, "read the streams")
            self._resumed = True
            self.progress.resume({unit: checkpoint.position for unit, checkpoint in claimed.items()})
            self.cursors.resume({unit: saved.cursors for unit, saved in claimed.items()}, self.last_id)
        return {unit: _state_in(unit, checkpoint) for unit, checkpoint in claimed.items()}

    def serve(self, states: Mapping[str, UnitState]) -> None:
        """Checkpoint these from now on. Any others get their last."""
        self._save([unit for unit in self._states if unit not in states], [])
        self._states = OrderedDict(states)

    def commit(self, events: list[Event], changed: Mapping[str, UnitState], now: Now) -> None:
        """Samples that made no event can be scored again, so only units with events are saved at once."""
        if events:
            units = {event.unit: changed[event.unit] for event in events}
            self._states.update(units)
            self._save(units, events)

    def take_published(self) -> list[Event]:
        return [self._published.popleft() for _ in range(len(self._published))]

    def on_tick(self, now: Now) -> None:
        """Units take turns, so that each is saved once in `checkpoint_every` and the load is even."""
        self.link.check()
        elapsed, self._last_tick = now.steady - (self._last_tick or now.steady), now.steady
        share = len(self._states) * min(elapsed / self._source.checkpoint_every, 1)
        self._owed, due = math.modf(self._owed + share)
        self._save(list(islice(self._states, int(due))), [])
        self._note_problem()

    def events(self, after: int, limit: int, unit: str | None = None, newest: bool = False) -> list[bytes]:
        return [msgspec.json.encode(event) for event in self.read(after, limit, unit, newest)]

    def read(self, after: int, limit: int, unit: str | None, newest: bool) -> list[Event]:
        """The events of all workers."""
        work = self.link.persist(lambda: read_events(self.link, after, limit, unit, newest))
        return self.link.run(work, _ASK_WITHIN, "read the events")

    def cursor(self, reader: str) -> int | None:
        return self.cursors.places.get(reader)

    def move_cursor(self, reader: str, event_id: int) -> None:
        self.cursors.places[reader] = event_id

    def for_output(self) -> Store:
        return cast(Store, _OutputView(self))

    def close(self) -> None:
        try:
            if not self.link.failure:
                self.link.run(self._ledger.settle(), _CLOSE_WITHIN, "save the last checkpoints")
        except UnavailableError as error:
            log.warning("%s; the next worker goes on from the ones before", error)
        finally:
            self.link.close()

    def _save(self, units: Iterable[str], events: list[Event]) -> None:
        checkpoints = {}
        for unit in units:
            state, cursors = codec.encode(self._states[unit]), self.cursors.of(unit)
            checkpoints[unit] = Checkpoint(state=state, position=self.progress.of(unit), cursors=cursors)
            self._states.move_to_end(unit)
        if checkpoints:
            self.link.call_soon(lambda: self._ledger.save(checkpoints, events))

    def _on_published(self, event: Event) -> None:
        self.last_id = max(self.last_id, event.id)
        self._published.append(event)
        self.wake()

    def _note_problem(self) -> None:
        stuck_for = time.monotonic() - (self._ledger.stuck_since or math.inf)
        problem = None
        if stuck_for > _STUCK_AFTER or not self.link.connected:
            problem = f"cannot save to NATS at {self.link.name}: {self.link.trouble}"
        if problem and not self.problem:
            log.error("%s", problem)
        elif self.problem and not problem:
            log.info("saving to NATS again")
        self.problem = problem

    async def _check_streams(self) -> None:
        await streams.sample_stream(self.link, self._source)
        await streams.bucket(self.link, self._source.replicas)
        sink = replace(self._sink, replicas=self._sink.replicas or self._source.replicas)
        last_seq = (await streams.alarm_stream(self.link, sink)).last_seq
        self.last_id = max(self.last_id, last_seq)

    async def _watch_streams(self) -> None:
        """This also learns of the other workers' events."""
        while True:
            await asyncio.sleep(1)
            await self.link.persist(self._check_streams)


class _OutputView:
    """The store as one output reads it, onward only: without what its units' last workers delivered."""

    def __init__(self, store: StreamStore) -> None:
        self._store = store
        self._reader = ""
        self._passed = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def cursor(self, reader: str) -> int | None:
        self._reader = reader
        return self._store.cursor(reader)

    def events(self, after: int, limit: int) -> list[bytes]:
        while page := self._store.read(max(after, self._passed), limit, None, False):
            if due := [event for event in page if not self._store.cursors.was_delivered(self._reader, event)]:
                return [msgspec.json.encode(event) for event in due]
            self._passed = page[-1].id
        return []


def _state_in(unit: str, checkpoint: Checkpoint) -> UnitState:
    try:
        return codec.decode(checkpoint.state, UnitState)
    except ValueError as error:
        raise damaged(unit, error) from None

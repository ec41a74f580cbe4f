"""A worker's `Store`: checkpoints in the bucket, and the stream of alarms as its journal."""

import asyncio
import logging
import math
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice

import msgspec
from msgspec.structs import replace

from monitor import codec
from monitor.alarms.events import Event
from monitor.cluster import streams
from monitor.cluster.alarms import read_events
from monitor.cluster.checkpoints import Checkpoint, damaged
from monitor.cluster.connection import Connection, for_each
from monitor.cluster.cursors import Cursors
from monitor.cluster.outbox import Outbox
from monitor.cluster.positions import ReadPositions
from monitor.cluster.sequence import AlarmSequence
from monitor.cluster.shard import EVERY_UNIT, Shard
from monitor.cluster.subjects import ALARM_STREAM
from monitor.config.nats import NatsInput, NatsOutput
from monitor.engine.state import UnitState
from monitor.errors import InputError
from monitor.storage.runs import Run
from monitor.storage.store import ANY_EVENT, EventFilter, UnavailableError
from monitor.storage.unit_state import decode_state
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
    """Another thread persists events, and then calls `wake`. The next `commit` hands them back."""

    name = ALARM_STREAM
    shared = True

    def __init__(
        self,
        source: NatsInput,
        sink: NatsOutput,
        wake: Callable[[], None],
        shard: Shard = EVERY_UNIT,
        configured: Collection[str] = (),
    ) -> None:
        """`configured` has the units of every shard, so that none is taken for one that was removed."""
        self.connection = Connection(source)
        self.positions = ReadPositions()
        self._cursors = Cursors()
        self.last_id = 0
        self.problem: str | None = None
        self._wake = wake
        self._started = time.time()
        self._source, self._shard, self._configured = source, shard, configured
        self._sequence = AlarmSequence(
            self.connection, replace(sink, replicas=sink.replicas or source.replicas)
        )
        # Units that are no longer configured, claimed only to have their alarms ended.
        self._removed: dict[str, UnitState] = {}
        self._outbox = Outbox(self.connection, self._sequence, self._on_published)
        self._published: deque[Event] = deque()
        # The unit whose checkpoint is oldest comes first.
        self._states: OrderedDict[str, UnitState] = OrderedDict()
        # By output: the end of the last page in which nothing was left for it to deliver.
        self._skipped: dict[str, int] = {}
        self._resumed = False
        self._last_tick: float | None = None
        self._carry = 0.0
        try:
            self.connection.wait_until_connected()
            self.connection.run(
                self.connection.retry(self._check_streams), _START_WITHIN, "create the streams"
            )
        except BaseException:
            self.connection.close()
            raise
        self.connection.spawn(self._watch_streams())

    @property
    def lost(self) -> int:
        return self._sequence.lost

    @property
    def congested(self) -> bool:
        return self._outbox.unpublished > _MAX_UNPUBLISHED

    def claim(self, units: Collection[str]) -> dict[str, UnitState]:
        """Units that a reload adds join the stream where the others are."""
        work = self._outbox.claim(
            units, codec.encode(UnitState()), self.positions.read if self._resumed else None
        )
        within = (_ASK_WITHIN if self._resumed else _START_WITHIN) + _SECONDS_PER_UNIT * len(units)
        claimed = self.connection.run(work, within, "read the checkpoints")
        states = {unit: _state_in(unit, checkpoint) for unit, checkpoint in claimed.items()}
        if self._resumed:
            return states
        self.positions.resume({unit: checkpoint.position for unit, checkpoint in claimed.items()})
        removed = self.connection.run(
            self._claim_removed({*units, *self._configured}), within, "read the checkpoints"
        )
        self._removed = {unit: _state_in(unit, checkpoint) for unit, checkpoint in removed.items()}
        self._cursors.resume({unit: saved.cursors for unit, saved in (claimed | removed).items()})
        self.connection.run(self.connection.retry(self._check_streams), _START_WITHIN, "read the streams")
        self.last_id, self._resumed = self._sequence.highest, True
        return states | self._removed

    async def _claim_removed(self, configured: set[str]) -> dict[str, Checkpoint]:
        """This shard's units that left the config while it had no worker, and have something left to say."""

        async def is_unfinished(unit: str) -> bool:
            try:
                saved = await checkpoints.read(unit)
                return saved is not None and bool(saved.outbox or _state_in(unit, saved).alarms)
            except InputError as error:
                log.warning("%s", error)
                return False

        checkpoints = self._outbox.checkpoints
        others = [
            unit for unit in await checkpoints.units() if unit not in configured and self._shard.owns(unit)
        ]
        unfinished = [unit for unit, found in (await for_each(others, is_unfinished)).items() if found]
        return await self._outbox.claim(unfinished, codec.encode(UnitState()), None)

    def commit(self, events: list[Event], changed: Mapping[str, UnitState], wall: float) -> list[Event]:
        """Samples that made no event can be scored again, so only units with events are saved at once."""
        self._states.update(changed)
        self._save(dict.fromkeys(event.unit for event in events), events)
        if self._removed:
            self._states.update(self._removed)
            self.release(self._removed)
            self._removed = {}
        # Read first: an output must hear of this worker's events before it looks for them in the stream.
        self.last_id = self._sequence.highest
        published = [self._published.popleft() for _ in range(len(self._published))]
        for event in published:
            self.last_id = max(self.last_id, event.id)
            # An event that another worker left unpublished is in the unit's state as a copy, with no id.
            alarms = self._states[event.unit].alarms if event.unit in self._states else {}
            if alarms.get(event.alarm) == replace(event, id=0):
                alarms[event.alarm] = event
        return published

    def release(self, units: Collection[str]) -> None:
        self._save(units, [])
        for unit in units:
            del self._states[unit]

    def on_tick(self, now: Now) -> None:
        """Units take turns, so that each is saved once in `checkpoint_every` and the load is even."""
        self.connection.check()
        elapsed, self._last_tick = now.steady - (self._last_tick or now.steady), now.steady
        share = len(self._states) * min(elapsed / self._source.checkpoint_every, 1)
        self._carry, due = math.modf(self._carry + share)
        self._save(list(islice(self._states, int(due))), [])
        self._note_problem()

    def runs(self) -> list[Run]:
        """A worker is replaced, not restarted, so it knows of its own start only."""
        return [Run(self._started, time.time(), False)]

    def events(
        self,
        after: int,
        limit: int,
        unit: str | None = None,
        newest: bool = False,
        only: EventFilter = ANY_EVENT,
    ) -> list[bytes]:
        return [msgspec.json.encode(event) for event in self._read(after, limit, unit, newest, only)]

    def undelivered(self, reader: str, after: int, limit: int) -> list[bytes]:
        while page := self._read(max(after, self._skipped.get(reader, 0)), limit, None, False):
            if due := [event for event in page if not self._cursors.was_delivered(reader, event)]:
                return [msgspec.json.encode(event) for event in due]
            self._skipped[reader] = page[-1].id
        return []

    def _read(
        self, after: int, limit: int, unit: str | None, newest: bool, only: EventFilter = ANY_EVENT
    ) -> list[Event]:
        """The events of all workers."""
        work = self.connection.retry(lambda: read_events(self.connection, after, limit, unit, newest, only))
        return self.connection.run(work, _ASK_WITHIN, "read the events")

    def cursor(self, reader: str) -> int | None:
        return self._cursors.by_output.get(reader)

    def move_cursor(self, reader: str, event_id: int) -> None:
        self._cursors.by_output[reader] = event_id

    def close(self) -> None:
        try:
            if not self.connection.failure:
                self.connection.run(self._outbox.join(), _CLOSE_WITHIN, "save the last checkpoints")
        except UnavailableError as error:
            log.warning("%s; the next worker goes on from the ones before", error)
        finally:
            self.connection.close()

    def _save(self, units: Iterable[str], events: list[Event]) -> None:
        checkpoints = {}
        for unit in units:
            state, cursors = codec.encode(self._states[unit]), self._cursors.of(unit)
            checkpoints[unit] = Checkpoint(state=state, position=self.positions.of(unit), cursors=cursors)
            self._states.move_to_end(unit)
        if checkpoints:
            self.connection.call_soon(lambda: self._outbox.save(checkpoints, events))

    def _on_published(self, event: Event) -> None:
        self._published.append(event)
        self._wake()

    def _note_problem(self) -> None:
        stuck_for = time.monotonic() - (self._outbox.stuck_since or math.inf)
        problem = None
        if stuck_for > _STUCK_AFTER or not self.connection.connected:
            problem = f"cannot save to NATS at {self.connection.name}: {self.connection.last_error}"
        if problem and not self.problem:
            log.error("%s", problem)
        elif self.problem and not problem:
            log.info("saving to NATS again")
        self.problem = problem

    async def _check_streams(self) -> None:
        await streams.sample_stream(self.connection, self._source)
        await streams.bucket(self.connection, self._source)
        await self._sequence.check()

    async def _watch_streams(self) -> None:
        """This also learns of the other workers' events."""
        while True:
            await asyncio.sleep(1)
            await self.connection.retry(self._check_streams)


def _state_in(unit: str, checkpoint: Checkpoint) -> UnitState:
    try:
        return decode_state(checkpoint.state)
    except ValueError as error:
        raise damaged(unit, error) from None

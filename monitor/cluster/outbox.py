"""The order in which a worker persists things: first the checkpoint with its new events, then the events.

Whichever step a worker dies at, its successor finds a state, the position that goes with it, and the events
that the state reflects. What happened after that was never published, and happens again.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from msgspec.structs import replace

from monitor.alarms.events import Event
from monitor.cluster.alarms import AlarmWriter
from monitor.cluster.checkpoints import Checkpoint, Checkpoints, TakenOverError
from monitor.cluster.connection import MAX_CONCURRENT, Connection, for_each
from monitor.cluster.positions import StreamPosition
from monitor.cluster.sequence import AlarmSequence

_ORIGIN = "workers"


@dataclass
class _UnitQueue:
    # The id of the unit's last event.
    count: int
    # A later checkpoint replaces one that waits, and its events join those that wait.
    checkpoint: Checkpoint | None = None
    events: list[Event] = field(default_factory=list)
    task: asyncio.Task[None] | None = None


class Outbox:
    """It lives on the connection's thread. `on_published` gets each event, with its seq as its id."""

    def __init__(
        self, connection: Connection, sequence: AlarmSequence, on_published: Callable[[Event], None]
    ) -> None:
        self.unpublished = 0
        # Since when, on the steady clock, there has been work and none of it was done.
        self.stuck_since: float | None = None
        self._connection = connection
        self._on_published = on_published
        self._sequence = sequence
        self.checkpoints = Checkpoints(connection)
        self._alarms = AlarmWriter(connection, _ORIGIN)
        self._queues: dict[str, _UnitQueue] = {}
        self._busy: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(MAX_CONCURRENT)

    async def claim(
        self, units: Collection[str], fresh: bytes, at: StreamPosition | None
    ) -> dict[str, Checkpoint]:
        """Write each unit's checkpoint as it is, so that the next write of any other worker fails.

        A unit that has none starts with the `fresh` state, at `at` or else with the earliest of the others.
        """

        async def claim_one(unit: str) -> Checkpoint:
            checkpoint = stored[unit]
            while True:
                checkpoint = checkpoint or Checkpoint(state=fresh, position=start)
                try:
                    await self.checkpoints.write(unit, checkpoint)
                    return checkpoint
                except TakenOverError:
                    checkpoint = await self.checkpoints.read(unit)

        # A unit that a reload removed may still be on its way out.
        if leaving := [task for unit in units if unit in self._queues and (task := self._queues[unit].task)]:
            await asyncio.wait(leaving)
        stored = await for_each(units, self.checkpoints.read)
        start = at or min((found.position for found in stored.values() if found), default=StreamPosition())
        claimed = await for_each(units, claim_one)
        for unit, checkpoint in claimed.items():
            self._sequence.note(max(checkpoint.cursors.values(), default=0))
            self._queues[unit] = _UnitQueue(checkpoint.events)
            if checkpoint.outbox:
                self.unpublished += len(checkpoint.outbox)
                self._start(unit, checkpoint.outbox)
        return claimed

    def save(self, checkpoints: dict[str, Checkpoint], events: list[Event]) -> None:
        """The checkpoints are of the moment just after these events."""
        self.unpublished += len(events)
        for event in events:
            self._queues[event.unit].events.append(event)
        for unit, checkpoint in checkpoints.items():
            self._queues[unit].checkpoint = checkpoint
            if self._queues[unit].task is None:
                self._start(unit, [])

    async def join(self) -> None:
        while self._busy:
            await asyncio.wait(self._busy)

    def _start(self, unit: str, left_over: list[Event]) -> None:
        task = self._queues[unit].task = self._connection.start_task(self._flush(unit, left_over))
        self.stuck_since = self.stuck_since or time.monotonic()
        self._busy.add(task)
        task.add_done_callback(self._done)

    def _done(self, task: asyncio.Task[None]) -> None:
        self._busy.discard(task)
        self.stuck_since = time.monotonic() if self._busy else None

    async def _flush(self, unit: str, left_over: list[Event]) -> None:
        """After a failure `task` stays set, so nothing more of the unit is written."""
        queue = self._queues[unit]
        async with self._slots:
            for event in left_over:
                await self._publish(event, event)
        while queue.checkpoint:
            async with self._slots:
                checkpoint, events = queue.checkpoint, queue.events
                queue.checkpoint, queue.events = None, []
                if events:
                    # The stream is ahead only where a checkpoint was lost. Ids must rise all the same.
                    tail = await self._connection.retry(lambda: self._alarms.tail(unit))
                    first = max(queue.count, tail.id) + 1
                    checkpoint.outbox = [replace(event, id=first + i) for i, event in enumerate(events)]
                    queue.count = checkpoint.outbox[-1].id
                checkpoint.events = queue.count
                await self.checkpoints.write(unit, checkpoint)
                for numbered, event in zip(checkpoint.outbox, events, strict=True):
                    await self._publish(numbered, event)
        queue.task = None

    async def _publish(self, numbered: Event, event: Event) -> None:
        async def attempt() -> int | None:
            await self._sequence.check()
            return await self._alarms.publish(numbered)

        seq = await self._connection.retry(attempt)
        self.unpublished -= 1
        self.stuck_since = time.monotonic()
        if seq:
            event.id = seq
            self._on_published(event)
            self._sequence.note(seq)

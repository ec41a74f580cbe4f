"""The stream of alarms: each event put in once, and read back."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NamedTuple

import msgspec
import nats.errors
from nats.js.api import Header, RawStreamMsg

from monitor.alarms.events import Event
from monitor.cluster import streams
from monitor.cluster.connection import Connection, for_each
from monitor.cluster.subjects import ALARM_STREAM, ALARMS, key, subject
from monitor.storage.store import ANY_EVENT, EventFilter

# Whose ids an event has: the workers', or a journal's.
_ORIGIN = "Pcamon-Origin"
# The sequence number of the unit's event before this one.
_PREVIOUS = "Pcamon-Previous"
_PAGE = 500


class Tail(NamedTuple):
    """A unit's last event in the stream."""

    seq: int = 0
    id: int = 0
    origin: str | None = None


class AlarmWriter:
    """Each event names the one that it must follow. Unlike the duplicate window, that guard never ends."""

    def __init__(self, connection: Connection, origin: str) -> None:
        self._connection, self._origin = connection, origin
        self._tails: dict[str, Tail] = {}

    async def tail(self, unit: str) -> Tail:
        if unit not in self._tails:
            found = await streams.message(self._connection, ALARM_STREAM, subject=subject(ALARMS, unit))
            self._tails[unit] = Tail()
            if found:
                event, origin = _event_in(found), (found.headers or {}).get(_ORIGIN)
                self._tails[unit] = Tail(found.seq or 0, event.id if event else 0, origin)
        return self._tails[unit]

    async def publish(self, event: Event) -> int | None:
        """One attempt. Gives the event's sequence number, or None if it is there and others follow it."""
        tail = await self.tail(event.unit)
        if tail.origin == self._origin and tail.id >= event.id:
            return tail.seq if tail.id == event.id else None
        headers = {
            Header.MSG_ID.value: f"{self._origin}.{key(event.unit)}.{event.id}",
            Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(tail.seq),
            _ORIGIN: self._origin,
            _PREVIOUS: str(tail.seq),
        }
        # Whatever goes wrong, the next attempt looks first.
        del self._tails[event.unit]
        body = msgspec.json.encode(event)
        stored = await self._connection.js.publish(subject(ALARMS, event.unit), body, headers=headers)
        if stored.duplicate:
            raise nats.errors.Error("an event's id is still in the duplicate window")
        self._tails[event.unit] = Tail(stored.seq, event.id, self._origin)
        return stored.seq


async def read_events(
    connection: Connection,
    after: int,
    limit: int,
    unit: str | None,
    newest: bool,
    only: EventFilter = ANY_EVENT,
) -> list[Event]:
    """As `Store.events`. Each has its sequence number as its id."""
    found = []
    messages = (
        _of_all(connection, after, limit if only == ANY_EVENT else _PAGE, newest)
        if unit is None
        else _of_unit(connection, after, unit, newest)
    )
    async with aclosing(messages):
        async for message in messages:
            if (event := _event_in(message)) and only.passes(event):
                event.id = message.seq or 0
                found.append(event)
                if len(found) == limit:
                    break
    return found[::-1] if newest else found


async def _of_all(
    connection: Connection, after: int, limit: int, newest: bool
) -> AsyncGenerator[RawStreamMsg, None]:
    state = (await connection.js.stream_info(ALARM_STREAM)).state
    seqs = range(max(after + 1, state.first_seq), state.last_seq + 1)[:: -1 if newest else 1]
    step = min(limit, _PAGE)
    for start in range(0, len(seqs), step):
        page = seqs[start : start + step]
        found = await for_each(page, lambda seq: streams.message(connection, ALARM_STREAM, seq=seq))
        for seq in page:
            if message := found[seq]:
                yield message


async def _of_unit(
    connection: Connection, after: int, unit: str, newest: bool
) -> AsyncGenerator[RawStreamMsg, None]:
    own = subject(ALARMS, unit or "%")
    if not newest:
        while message := await streams.message(
            connection, ALARM_STREAM, seq=after + 1, subject=own, next=True
        ):
            yield message
            after = message.seq or 0
        return
    message = await streams.message(connection, ALARM_STREAM, subject=own)
    while message and (message.seq or 0) > after:
        yield message
        previous = int((message.headers or {}).get(_PREVIOUS, 0))
        message = await streams.message(connection, ALARM_STREAM, seq=previous) if previous else None


def _event_in(message: RawStreamMsg) -> Event | None:
    try:
        return msgspec.json.decode(message.data or b"", type=Event)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None

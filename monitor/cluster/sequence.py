"""The sequence numbers of the stream of alarms, which are its events' ids, and so must never go back.

After a power cut, or in a new stream, NATS gives the same numbers out again. Outputs, subscribers and
receivers would all take the new events for ones that they have had.
"""

import asyncio
import logging
from datetime import UTC, datetime

import msgspec

from monitor.alarms.events import Event
from monitor.cluster import streams
from monitor.cluster.connection import Connection, for_each
from monitor.cluster.subjects import ALARM_STREAM, ALARMS
from monitor.config.nats import NatsOutput

log = logging.getLogger(__name__)

# No unit has this subject, since % is escaped in a name.
_FILLERS = ALARMS + "%lost"
_AT_ONCE = 1000


class AlarmSequence:
    """It lives on the connection's thread."""

    def __init__(self, connection: Connection, config: NatsOutput) -> None:
        # The highest number known to have been given out.
        self.highest = 0
        # How many the stream was found to have lost.
        self.lost = 0
        self._connection, self._config = connection, config
        self._lock = asyncio.Lock()
        self._begun = self._done = 0

    def note(self, seq: int) -> None:
        self.highest = max(self.highest, seq)

    async def check(self) -> None:
        """One attempt to see that the next event gets a new number. Callers that wait share one check."""
        asked_after = self._begun
        async with self._lock:
            if self._done <= asked_after:
                self._begun += 1
                await self._restore()
                self._done = self._begun

    async def _restore(self) -> None:
        known = self.highest
        last_seq = (await streams.alarm_stream(self._connection, self._config)).last_seq
        if last_seq < known:
            log.error(
                "%s has lost its events %d to %d; new ones follow on", ALARM_STREAM, last_seq + 1, known
            )
        js = self._connection.js
        while last_seq < known:
            # Only a message can use up a number.
            count = min(known - last_seq, _AT_ONCE)
            stored = await for_each(range(count), lambda _: js.publish(_FILLERS, _filler()))
            await js.purge_stream(ALARM_STREAM, subject=_FILLERS)
            self.lost += count
            last_seq = max(each.seq for each in stored.values())
        self.note(last_seq)


def _filler() -> bytes:
    """A consumer of the stream may get one before it is purged, so it is an event like any other."""
    return msgspec.json.encode(
        Event(
            id=0,
            unit="",
            alarm="journal",
            event="lost",
            state="normal",
            active=False,
            time=datetime.now(UTC),
            priority="low",
            model="",
            message="NATS lost the event that had this sequence number",
            statistics={},
            suspects=[],
        )
    )

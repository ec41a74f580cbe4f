"""The stream of samples, in order and with none skipped, through a consumer that is replaced at any fault."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import NamedTuple

import msgspec
import nats.errors
from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from monitor.cluster import streams
from monitor.cluster.connection import REQUEST_TIMEOUT, TRANSIENT, Connection, describe
from monitor.cluster.positions import StreamPosition
from monitor.cluster.subjects import SAMPLE_STREAM
from monitor.config.nats import NatsInput

log = logging.getLogger(__name__)

_MAX_MESSAGES = 5000
_MAX_BYTES = 8 * 2**20
_PULL_NANOSECONDS = 500_000_000
_INACTIVE_THRESHOLD = 20.0
# The statuses that end a pull: by their code, and by their description.
_EXPIRED = "408"
_OUT_OF_BYTES, _BATCH_COMPLETED = "Message Size Exceeds MaxBytes", "Batch Completed"
_BATCH_LIMIT = re.compile(r"Exceeded MaxRequestBatch of (\d+)")


class Chunk(NamedTuple):
    # Each is a subject, a sequence number, a timestamp and a payload.
    messages: list[tuple[str, int, int, bytes]]
    # Whether the stream had no more.
    caught_up: bool
    rewound: bool


class _ConsumerLostError(nats.errors.Error):
    def __str__(self) -> str:
        return str(self.args[0]) if self.args else "the consumer was lost"


class SampleReader:
    """Positions are kept in checkpoints, so nothing is acknowledged and the consumer is disposable.

    The client's own `fetch` sets a timer for each message, and holds back a batch until it is full.
    """

    def __init__(
        self,
        connection: Connection,
        config: NatsInput,
        saved: Collection[StreamPosition],
        deliver: Callable[[Chunk], Awaitable[None]],
    ) -> None:
        self._connection, self._config, self._deliver = connection, config, deliver
        self._last = min(saved, default=StreamPosition())
        self._furthest = max(saved, default=StreamPosition())
        self._old_until = min((position.stamp for position in saved), default=0)
        self._rewound = False
        self._delivered = 0
        self._batch = _MAX_MESSAGES
        # Why the last attempt ended, until the stream is read again.
        self.problem: str | None = None

    async def run(self) -> None:
        async def attempt() -> None:
            try:
                await self._consume()
            except TRANSIENT as error:
                self.problem = describe(error)
                raise

        await self._connection.retry(attempt)

    async def _consume(self) -> None:
        async def on_message(message: Msg) -> None:
            # NATS 2.10 and later say so, and earlier ones do not. For all, the count ends a full pull.
            if message.reply or (message.headers or {}).get("Description") != _BATCH_COMPLETED:
                inbox.append(message)
                arrived.set()

        await self._check_history()
        client = self._connection.client
        config = ConsumerConfig(
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=self._last.seq + 1,
            ack_policy=AckPolicy.NONE,
            inactive_threshold=_INACTIVE_THRESHOLD,
            num_replicas=1,
            mem_storage=True,
        )
        consumer = await self._connection.js.add_consumer(SAMPLE_STREAM, config)
        inbox: list[Msg] = []
        arrived = asyncio.Event()
        self._delivered = 0
        subscription = await client.subscribe(client.new_inbox(), cb=on_message)
        max_bytes = max(_MAX_BYTES, 2 * client.max_payload)
        pull = {"max_bytes": max_bytes, "expires": _PULL_NANOSECONDS}
        try:
            while True:
                await client.publish(
                    f"$JS.API.CONSUMER.MSG.NEXT.{SAMPLE_STREAM}.{consumer.name}",
                    msgspec.json.encode(pull | {"batch": self._batch}),
                    subscription.subject,
                )
                filled_at, ended = self._delivered + self._batch, False
                while not ended and self._delivered < filled_at:
                    async with asyncio.timeout(REQUEST_TIMEOUT):
                        await arrived.wait()
                    arrived.clear()
                    received, inbox = inbox, []
                    ended = await self._pass_on(received)
        finally:
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()
                # Left to expire, it would count against `max_consumers` while its successor asks.
                await client.publish(
                    f"$JS.API.CONSUMER.DELETE.{SAMPLE_STREAM}.{consumer.name}", reply=client.new_inbox()
                )

    async def _pass_on(self, received: list[Msg]) -> bool:
        """Whether the pull has ended."""
        ending = {} if received[-1].reply else received.pop().headers or {}
        status, description = ending.get("Status"), ending.get("Description", "")
        if limit := _BATCH_LIMIT.fullmatch(description):
            self._batch = int(limit[1])
        elif status not in (None, _EXPIRED) and description != _OUT_OF_BYTES:
            raise _ConsumerLostError(description or "the consumer was lost")
        else:
            self.problem = None
        messages = []
        last_seq, pending = self._last.seq, "0"
        for message in received:
            # Cheaper than the client's `metadata`. The longer form has a domain and an account in front.
            tokens = message.reply.split(".")
            if len(tokens) < 9:
                raise _ConsumerLostError
            seq_text, count, stamp, pending = tokens[5:9] if len(tokens) == 9 else tokens[7:11]
            seq = int(seq_text)
            self._delivered += 1
            if int(count) != self._delivered or seq <= last_seq:
                raise _ConsumerLostError
            if seq > last_seq + 1 and last_seq:
                log.warning("%d messages left %s before they were read", seq - last_seq - 1, SAMPLE_STREAM)
            last_seq = seq
            messages.append((message.subject, seq, int(stamp), message.data))
        if messages:
            self._last = StreamPosition(*messages[-1][1:3])
            if self._rewound:
                messages = [message for message in messages if message[2] > self._old_until]
        if messages:
            await self._deliver(Chunk(messages, pending == "0", self._rewound))
        if status == _EXPIRED and pending == "0":
            await self._deliver(Chunk([], True, self._rewound))
        return status is not None

    async def _check_history(self) -> None:
        """After a power cut, or in a new stream, sequence numbers are given out a second time."""
        state = await streams.sample_stream(self._connection, self._config)
        known = max(self._last, self._furthest)
        if not known.seq:
            return
        found = await streams.message(self._connection, SAMPLE_STREAM, seq=known.seq)
        another = found and found.time and abs(found.time.timestamp() - known.stamp / 1e9) > 1e-5
        if another or known.seq > state.last_seq:
            log.warning("%s has lost messages that were scored; going on by their time", SAMPLE_STREAM)
            if self._last >= self._furthest:
                self._old_until = max(self._old_until, self._last.stamp)
            self._last = self._furthest = StreamPosition()
            self._rewound = True

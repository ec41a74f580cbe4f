"""Each unit's checkpoint in the key-value bucket, written only by compare-and-set."""

import secrets
from typing import Annotated, NamedTuple

import msgspec
from nats.js.api import Header
from nats.js.errors import APIError

from monitor.alarms.events import Event
from monitor.cluster import streams
from monitor.cluster.connection import Connection
from monitor.cluster.positions import StreamPosition
from monitor.cluster.streams import BUCKET_STREAM, WRONG_LAST_SEQUENCE
from monitor.cluster.subjects import BUCKET, key, unit_of
from monitor.errors import InputError, PcamonError

FORMAT_VERSION = 2
_KEYS = f"$KV.{BUCKET}."
# Room in a message for its headers and the envelope.
_OVERHEAD = 0.9


class Checkpoint(msgspec.Struct, kw_only=True):
    # An encoded `UnitState`, as it was at `position`.
    state: bytes
    position: StreamPosition
    # The id of the unit's last event.
    events: int = 0
    # The events that `state` reflects, and that may not be in the stream of alarms yet.
    outbox: list[Event] = []
    # For each output, how far in the stream of alarms it has delivered this unit's events.
    cursors: dict[str, int] = {}


class _Version(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)]


class _Envelope(_Version):
    writer: str
    # A checkpoint too long for one message begins in these keys, and ends in `body`.
    parts: list[str]
    body: bytes


class _Held(NamedTuple):
    revision: int
    parts: list[str]


class TakenOverError(PcamonError):
    """Another worker has written a checkpoint since this one did."""


def damaged(unit: str, error: Exception) -> InputError:
    return InputError(
        f"the checkpoint of unit {unit} is damaged ({error}); to start that unit afresh, "
        f"delete the key unit.{key(unit)} from the bucket {BUCKET}"
    )


class Checkpoints:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._writer = secrets.token_hex(8)
        self._held: dict[str, _Held] = {}

    async def units(self) -> list[str]:
        """All that have a checkpoint."""
        connection, prefix = self._connection, f"{_KEYS}unit."
        info = await connection.retry(lambda: connection.js.stream_info(BUCKET_STREAM, prefix + "*"))
        return [unit_of(name.removeprefix(prefix)) for name in info.state.subjects or ()]

    async def read(self, unit: str) -> Checkpoint | None:
        """The next write must follow what was read."""
        seen = None
        while True:
            revision, envelope = await self._envelope(unit)
            self._held[unit] = _Held(revision, envelope.parts if envelope else [])
            if envelope is None:
                return None
            parts = [(await self._get(part))[1] for part in envelope.parts]
            # A part is gone where its writer has written again meanwhile.
            if all(parts) or revision == seen:
                try:
                    return msgspec.msgpack.decode(b"".join([*parts, envelope.body]), type=Checkpoint)
                except msgspec.DecodeError as error:
                    raise damaged(unit, error) from None
            seen = revision

    async def write(self, unit: str, checkpoint: Checkpoint) -> None:
        connection = self._connection
        body = msgspec.msgpack.encode(checkpoint)
        room = int(connection.client.max_payload * _OVERHEAD)
        parts = []
        while len(body) > room:
            parts.append(f"part.{key(unit)}.{secrets.token_hex(6)}")
            await self._put_part(parts[-1], body[:room])
            body = body[room:]
        value = msgspec.msgpack.encode(_Envelope(FORMAT_VERSION, self._writer, parts, body))
        old_parts = self._held[unit].parts
        self._held[unit] = _Held(await connection.retry(lambda: self._set(unit, value)), parts)
        for part in old_parts:
            await self._drop_part(part)

    async def _set(self, unit: str, value: bytes) -> int:
        held = self._held[unit]
        expected = {Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(held.revision)}
        try:
            return (
                await self._connection.js.publish(f"{_KEYS}unit.{key(unit)}", value, headers=expected)
            ).seq
        except APIError as error:
            if error.err_code == WRONG_LAST_SEQUENCE:
                revision, envelope = await self._envelope(unit)
                if envelope and envelope.writer != self._writer and revision > held.revision:
                    raise TakenOverError(
                        f"another worker has taken over unit {unit}, so this one stops; "
                        "each shard needs one worker, and all need the same N"
                    ) from None
                # It was an attempt of ours whose answer was lost, or the bucket has lost our last.
                self._held[unit] = held._replace(revision=revision)
            raise

    async def _envelope(self, unit: str) -> tuple[int, _Envelope | None]:
        revision, value = await self._get(f"unit.{key(unit)}")
        if not value:
            return revision, None
        try:
            if (version := msgspec.msgpack.decode(value, type=_Version).version) > FORMAT_VERSION:
                raise InputError(
                    f"the checkpoint of unit {unit} has format {version}, newer than the {FORMAT_VERSION} "
                    "that this pcamon reads; upgrade pcamon"
                )
            return revision, msgspec.msgpack.decode(value, type=_Envelope)
        except msgspec.DecodeError as error:
            raise damaged(unit, error) from None

    async def _get(self, name: str) -> tuple[int, bytes]:
        connection = self._connection
        found = await connection.retry(
            lambda: streams.message(connection, BUCKET_STREAM, subject=_KEYS + name)
        )
        return (found.seq or 0, found.data or b"") if found else (0, b"")

    async def _put_part(self, name: str, value: bytes) -> None:
        await self._connection.retry(lambda: self._connection.js.publish(_KEYS + name, value))

    async def _drop_part(self, name: str) -> None:
        await self._connection.retry(
            lambda: self._connection.js.purge_stream(BUCKET_STREAM, subject=_KEYS + name)
        )

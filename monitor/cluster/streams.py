"""The streams and the bucket, created where they are absent, and single messages from them."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from nats.js.api import RawStreamMsg, StreamState
from nats.js.errors import APIError, NotFoundError

from monitor.cluster.connection import Connection
from monitor.cluster.subjects import ALARM_STREAM, ALARMS, BUCKET, SAMPLE_STREAM, SAMPLES
from monitor.config.nats import NatsInput, NatsOutput
from monitor.errors import ConfigError

BUCKET_STREAM = f"KV_{BUCKET}"

# JetStream's error codes.
WRONG_LAST_SEQUENCE = 10071
_NO_MESSAGE = 10037
_NOT_CLUSTERED = 10074
_MAX_BYTES_REQUIRED = 10113
_CURES = {
    _NOT_CLUSTERED: "set `replicas: 1`",
    10047: "lower `most_gigabytes` or `most_events`, or give the server more storage",
    10122: "lower `most_gigabytes` or `most_events`, or raise the account's limit for a stream",
    10065: "another stream takes its subjects; remove that one, or use another account",
}
# Where an account wants every stream bounded in bytes. Elsewhere a bound would only reserve storage.
_BYTES_PER_EVENT, _BUCKET_SHARE = 1000, 0.25

# Takes the number of replicas, and `max_bytes` if the account wants it.
_Create = Callable[..., Awaitable[object]]


async def sample_stream(connection: Connection, config: NatsInput) -> StreamState:
    max_bytes = int(config.most_gigabytes * 1e9)
    create = _adding(connection, SAMPLE_STREAM, SAMPLES, max_age=float(config.keep), max_bytes=max_bytes)
    return await _ensure(connection, SAMPLE_STREAM, config.replicas, create, max_bytes)


async def alarm_stream(connection: Connection, config: NatsOutput) -> StreamState:
    create = _adding(
        connection, ALARM_STREAM, ALARMS, max_age=float(config.keep), max_msgs=config.most_events
    )
    max_bytes = min(max(config.most_events, 1000) * _BYTES_PER_EVENT, 2**62)
    return await _ensure(connection, ALARM_STREAM, config.replicas, create, max_bytes)


async def bucket(connection: Connection, config: NatsInput) -> StreamState:
    def create(count: int, **bound: Any) -> Awaitable[object]:
        return connection.js.create_key_value(bucket=BUCKET, history=1, replicas=count, **bound)

    max_bytes = int(_BUCKET_SHARE * config.most_gigabytes * 1e9)
    return await _ensure(connection, BUCKET_STREAM, config.replicas, create, max_bytes)


async def message(connection: Connection, stream: str, **which: Any) -> RawStreamMsg | None:
    """From the stream's leader: by `seq`, the last on a `subject`, or the `next` on it from `seq`."""
    try:
        return await connection.js.get_msg(stream, **which)
    except NotFoundError as error:
        if error.err_code == _NO_MESSAGE:
            return None
        raise


def _adding(connection: Connection, name: str, prefix: str, **limits: Any) -> _Create:
    def create(count: int, **bound: Any) -> Awaitable[object]:
        return connection.js.add_stream(
            name=name, subjects=[prefix + ">"], num_replicas=count, **limits | bound
        )

    return create


async def _ensure(
    connection: Connection, name: str, replicas: int | None, create: _Create, max_bytes: int
) -> StreamState:
    """One that exists is left as it is."""
    with suppress(NotFoundError):
        return (await connection.js.stream_info(name)).state
    bound: dict[str, int] = {}
    while True:
        try:
            await create(replicas or 3, **bound)
            return (await connection.js.stream_info(name)).state
        except APIError as error:
            if error.err_code == _NOT_CLUSTERED and replicas is None:
                replicas = 1
            elif error.err_code == _MAX_BYTES_REQUIRED and not bound:
                bound = {"max_bytes": max_bytes}
            elif cure := _CURES.get(error.err_code or 0):
                raise ConfigError(f"cannot create the stream {name}: {error.description}; {cure}") from None
            else:
                raise

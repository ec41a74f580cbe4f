"""The streams and the bucket, created where they are absent, and single messages from them."""

from collections.abc import Awaitable, Callable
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
_CURES = {
    _NOT_CLUSTERED: "set `replicas: 1`",
    10047: "lower `most_gigabytes`, or give the server more storage",
    10065: "another stream takes its subjects; remove that one, or use another account",
}


async def sample_stream(connection: Connection, config: NatsInput) -> StreamState:
    limits = {"max_age": float(config.keep), "max_bytes": int(config.most_gigabytes * 1e9)}
    return await _stream(connection, SAMPLE_STREAM, SAMPLES, config.replicas, limits)


async def alarm_stream(connection: Connection, config: NatsOutput) -> StreamState:
    limits = {"max_age": float(config.keep), "max_msgs": config.most_events}
    return await _stream(connection, ALARM_STREAM, ALARMS, config.replicas, limits)


async def bucket(connection: Connection, replicas: int | None) -> StreamState:
    def create(count: int) -> Awaitable[object]:
        return connection.js.create_key_value(bucket=BUCKET, history=1, replicas=count)

    return await _ensure(connection, BUCKET_STREAM, replicas, create)


async def message(connection: Connection, stream: str, **which: Any) -> RawStreamMsg | None:
    """From the stream's leader: by `seq`, the last on a `subject`, or the `next` on it from `seq`."""
    try:
        return await connection.js.get_msg(stream, **which)
    except NotFoundError as error:
        if error.err_code == _NO_MESSAGE:
            return None
        raise


async def _stream(
    connection: Connection, name: str, prefix: str, replicas: int | None, limits: dict[str, Any]
) -> StreamState:
    def create(count: int) -> Awaitable[object]:
        return connection.js.add_stream(name=name, subjects=[prefix + ">"], num_replicas=count, **limits)

    return await _ensure(connection, name, replicas, create)


async def _ensure(
    connection: Connection, name: str, replicas: int | None, create: Callable[[int], Awaitable[object]]
) -> StreamState:
    """One that exists is left as it is."""
    try:
        return (await connection.js.stream_info(name)).state
    except NotFoundError:
        pass
    try:
        await create(replicas or 3)
    except APIError as error:
        if error.err_code == _NOT_CLUSTERED and replicas is None:
            return await _ensure(connection, name, 1, create)
        if cure := _CURES.get(error.err_code or 0):
            raise ConfigError(f"cannot create the stream {name}: {error.description}; {cure}") from None
        raise
    return (await connection.js.stream_info(name)).state

"""Samples to the stream PCAMON_SAMPLES."""

import secrets
from typing import Any

from nats.js.api import Header

from monitor.client.publisher import Publisher, encode_sample
from monitor.cluster.connection import Connection
from monitor.cluster.subjects import SAMPLE_STREAM, SAMPLES, UNNAMED, subject
from monitor.config.nats import NatsServers
from monitor.errors import InputError

_HEADER_BYTES = 100


class NatsPublisher(Publisher):
    """Each message is stored, once, before the next is sent. It waits for a daemon to create the stream."""

    def __init__(
        self, servers: NatsServers, unit: str | None = None, *, wait: float = 30.0, replay: bool | None = None
    ) -> None:
        if unit == "":
            raise InputError("the unit needs a name")
        self._subject = UNNAMED if unit is None else subject(SAMPLES, unit)
        self._seq, self._replay = 0, replay
        self._wait = wait
        self._name = secrets.token_hex(8)
        connection = self._connection = Connection(servers)
        try:
            connection.wait_until_connected(wait)
            doing = f"find the stream {SAMPLE_STREAM}, which a daemon with a `nats` input creates"
            connection.run(connection.retry(lambda: connection.js.stream_info(SAMPLE_STREAM)), wait, doing)
        except BaseException:
            connection.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def _send(self, samples: int, body: dict[str, Any]) -> None:
        connection, payload = self._connection, encode_sample(self._header() | body)
        if len(payload) + _HEADER_BYTES > connection.client.max_payload:
            raise InputError(
                f"{len(payload)} bytes is over the server's max_payload of {connection.client.max_payload}"
            )
        headers = {Header.MSG_ID.value: f"{self._name}.{self._seq}"}
        stored = connection.retry(lambda: connection.js.publish(self._subject, payload, headers=headers))
        connection.run(stored, self._wait, "publish")
        self._seq += samples

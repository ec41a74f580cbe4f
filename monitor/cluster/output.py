"""A single daemon's events, from its journal to the stream PCAMON_ALARMS."""

from functools import partial

import msgspec

from monitor.alarms.events import Event
from monitor.cluster import streams
from monitor.cluster.alarms import AlarmWriter
from monitor.cluster.connection import Connection
from monitor.config.nats import NatsOutput
from monitor.errors import PcamonError
from monitor.outputs.retrying import DeliveryError, Entry, RetryingOutput
from monitor.storage.store import Store

_ATTEMPT_SECONDS = 5.0


class StreamOutput(RetryingOutput):
    batch_size = 100

    def __init__(self, config: NatsOutput, store: Store) -> None:
        super().__init__(config.name, store)
        self._config = config
        self._connection = Connection(config)
        self._writer = AlarmWriter(self._connection, store.name)
        self._has_stream = False

    def attempt(self, entries: list[Entry]) -> None:
        try:
            self._connection.check()
            self._connection.run(self._publish(entries), _ATTEMPT_SECONDS, "publish")
        except PcamonError as error:
            self._has_stream = False
            raise DeliveryError(str(error)) from None

    def close(self) -> None:
        super().close()
        self._connection.close()

    async def _publish(self, entries: list[Entry]) -> None:
        if not self._has_stream:
            await self._connection.retry(lambda: streams.alarm_stream(self._connection, self._config))
            self._has_stream = True
        for entry in entries:
            await self._connection.retry(
                partial(self._writer.publish, msgspec.json.decode(entry.body, type=Event))
            )

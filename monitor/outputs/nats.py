"""A single daemon's events, from its journal to the stream PCAMON_ALARMS."""

from functools import partial

import msgspec

from monitor.alarms.events import Event
from monitor.cluster import streams
from monitor.cluster.alarms import AlarmWriter
from monitor.cluster.link import Link
from monitor.config.nats import NatsOutput
from monitor.errors import PcamonError
from monitor.outputs.retrying import DeliveryError, Entry, RetryingOutput
from monitor.storage.store import Store

_ATTEMPT_SECONDS = 5.0


class NatsSink(RetryingOutput):
    at_once = 100

    def __init__(self, config: NatsOutput, store: Store) -> None:
        super().__init__(config.name, store)
        self._config = config
        self._link = Link(config)
        self._writer = AlarmWriter(self._link, store.name)
        self._has_stream = False

    def attempt(self, entries: list[Entry]) -> None:
        try:
            self._link.check()
            self._link.run(self._publish(entries), _ATTEMPT_SECONDS, "publish")
        except PcamonError as error:
            self._has_stream = False
            raise DeliveryError(str(error)) from None

    def close(self) -> None:
        super().close()
        self._link.close()

    async def _publish(self, entries: list[Entry]) -> None:
        if not self._has_stream:
            await self._link.persist(lambda: streams.alarm_stream(self._link, self._config))
            self._has_stream = True
        for entry in entries:
            await self._link.persist(
                partial(self._writer.publish, msgspec.json.decode(entry.body, type=Event))
            )

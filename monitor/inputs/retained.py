"""Retained MQTT messages, which tell how things last stood and not that anyone is still there."""

from collections.abc import Iterable, Iterator

from monitor.engine.ingest.wire import RejectedError
from monitor.inputs.routes import Route

_MAX_BYTES = 64 * 2**20
# What a message costs to keep, beside its topic and payload.
_OVERHEAD = 200


class Retained:
    """Each waits for its unit's next live message, so those of a dead publisher make no rows."""

    def __init__(self) -> None:
        # By unit, which is None for a sample that leaves it out; then by route and topic.
        self._waiting: dict[str | None, dict[tuple[Route, str], bytes]] = {}
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def keep(self, unit: str | None, route: Route, topic: str, payload: bytes) -> None:
        messages = self._waiting.setdefault(unit, {})
        if (older := messages.pop((route, topic), None)) is not None:
            self._bytes -= _size(topic, older)
        if self._bytes + _size(topic, payload) > _MAX_BYTES:
            raise RejectedError("too_large", f"retained messages come to over {_MAX_BYTES} bytes")
        self._bytes += _size(topic, payload)
        messages[route, topic] = payload

    def release(self, units: Iterable[str]) -> Iterator[tuple[str | None, Route, str, bytes]]:
        for unit in (None, *units):
            for (route, topic), payload in self._waiting.pop(unit, {}).items():
                self._bytes -= _size(topic, payload)
                yield unit, route, topic, payload


def _size(topic: str, payload: bytes) -> int:
    return len(topic) + len(payload) + _OVERHEAD

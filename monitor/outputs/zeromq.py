"""Events, the heartbeat and, by option, scores, on a PUB socket. A slow subscriber loses its own messages."""

from collections.abc import Mapping

import msgspec
import zmq

from monitor.alarms.events import Event
from monitor.config.zeromq import ZeromqOutput
from monitor.engine.results import Score, ScoredBlock
from monitor.engine.unit import Unit
from monitor.outputs.base import Output
from monitor.sockets import attach, new_socket
from monitor.storage.store import Store
from monitor.times import Now, to_datetime

_QUEUE = 10_000
# A subscriber sends only topics.
_MAX_SUBSCRIPTION = 4096
_LINGER_MS = 500
_encode = msgspec.json.Encoder().encode


class ZeromqPublisher(Output):
    def __init__(self, config: ZeromqOutput, store: Store) -> None:
        self.name = config.endpoint
        self._scores = config.scores
        self._store = store
        self._started: float | None = None
        self._socket = new_socket(zmq.PUB, config.curve)
        self._socket.sndhwm, self._socket.maxmsgsize = _QUEUE, _MAX_SUBSCRIPTION
        attach(self._socket, config)

    def on_events(self, events: list[Event]) -> None:
        for event in events:
            self._send(f"alarm/{event.unit}/", event)

    def on_scores(self, unit: Unit, pieces: list[ScoredBlock]) -> None:
        spec = unit.spec
        if not (self._scores or spec.soft_sensors):
            return
        for scored in pieces:
            assert scored.times is not None
            for row, time in enumerate(scored.times.tolist()):
                sample = {"unit": spec.name, "time": to_datetime(time)}
                if self._scores:
                    score = Score(scored, row)
                    self._send(
                        f"score/{spec.name}/",
                        {
                            **sample,
                            "statistics": scored.statistics(row),
                            "exceeded": score.exceeded,
                            "alarm": score.alarm,
                            "drift": score.drift,
                            "quality": score.quality,
                            "mode": score.mode,
                            **({} if score.batch is None else {"batch": score.batch}),
                            "suspects": score.suspects,
                        },
                    )
                for estimate in scored.estimates(row):
                    self._send(f"estimate/{spec.name}/", {**sample, **estimate._asdict()})

    def on_tick(self, units: Mapping[str, Unit], now: Now) -> None:
        self._started = self._started or now.wall
        active = [
            {"unit": event.unit, "alarm": event.alarm, "state": event.state}
            for unit in units.values()
            for event in unit.state.alarms.values()
            if event.active
        ]
        heartbeat = {
            "id": self._store.last_id,
            "journal": self._store.name,
            "started": to_datetime(self._started),
            "time": to_datetime(now.wall),
            "active": active,
        }
        self._send("status/", heartbeat)

    def close(self) -> None:
        self._socket.close(_LINGER_MS)

    def _send(self, topic: str, body: object) -> None:
        self._socket.send(topic.encode(), zmq.SNDMORE)
        self._socket.send(_encode(body))

"""A daemon's events, each once and in order."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from typing import Self

import msgspec
import zmq

from monitor.alarms.events import Event
from monitor.client.api import Api, UnreachableError
from monitor.config.zeromq import Curve, KeyFile, Link
from monitor.sockets import attach, new_socket

log = logging.getLogger(__name__)

# Heartbeats come each second. With none for this long, or with no socket at all, HTTP is asked.
_QUIET, _POLL_EVERY = 3.0, 0.5


class _Heartbeat(msgspec.Struct):
    id: int
    journal: str
    started: str


class Subscriber:
    """Follows the ZeroMQ output at `endpoint`, and fetches from `api` whatever it missed.

    It starts after the id `after`. To go on where a program stopped, store `last_id` and pass it back.
    With no endpoint it only asks over HTTP. It outlasts restarts of the daemon.
    """

    def __init__(
        self,
        endpoint: str | None,
        api: Api | str = "http://127.0.0.1:9464",
        *,
        after: int = 0,
        key: KeyFile = None,
        server_key: KeyFile = None,
    ) -> None:
        self.last_id = after
        self._api = Api(api) if isinstance(api, str) else api
        self._ready: deque[Event] = deque()
        # The last id in `_ready` or handed out, and the last heard of on the socket.
        self._have = self._exists = after
        self._heartbeat: _Heartbeat | None = None
        self._ask_at = 0.0
        self._reachable = True
        self._socket = None
        if endpoint:
            self._socket = new_socket(zmq.SUB, Curve.of_client(key, server_key))
            self._socket.subscribe(b"alarm/")
            self._socket.subscribe(b"status/")
            attach(self._socket, Link(connect=endpoint))

    def receive(self, timeout: float = math.inf) -> Event | None:
        """The next event, or None after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while not self._ready:
            now = time.monotonic()
            wait = max(min(deadline, self._ask_at) - now, 0)
            if self._socket and self._socket.poll(math.ceil(wait * 1000)):
                self._on_message(*self._socket.recv_multipart())
            else:
                time.sleep(0 if self._socket else wait)
            if not self._ready and time.monotonic() >= self._ask_at:
                self._catch_up()
            if not self._ready and time.monotonic() >= deadline:
                return None
        event = self._ready.popleft()
        self.last_id = event.id
        return event

    def __iter__(self) -> Iterator[Event]:
        while event := self.receive():
            yield event

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _on_message(self, topic: bytes, body: bytes) -> None:
        if topic == b"status/":
            beat, before = msgspec.json.decode(body, type=_Heartbeat), self._heartbeat
            if not before and beat.id < self._have:
                self._catch_up()
            elif before and beat.journal != before.journal:
                log.warning("the daemon has a new journal, so its ids start again")
                self._have = 0
            elif before and beat.started != before.started and beat.id < self._exists:
                log.warning(
                    "the daemon restarted without the events after %d, which it could not save", beat.id
                )
                self._have = min(self._have, beat.id)
            self._heartbeat, self._exists = beat, beat.id
        else:
            event = msgspec.json.decode(body, type=Event)
            self._exists = event.id
            if event.id == self._have + 1:
                self._take([event])
        if self._exists <= self._have:
            self._ask_at = time.monotonic() + _QUIET
        elif self._reachable:
            self._ask_at = 0.0

    def _catch_up(self) -> None:
        events = []
        try:
            events = self._api.events(self._have)
            # Once there are heartbeats, they tell of a new journal.
            if not events and not self._heartbeat and self._api.last_id() < self._have:
                log.warning("the daemon's journal ends before event %d, so its ids start again", self._have)
                self._have = self._exists = 0
                events = self._api.events()
            self._reachable = True
        except UnreachableError as error:
            if self._reachable:
                log.warning("%s; trying again", error)
            self._reachable = False
        if events and self._have and events[0].id > self._have + 1:
            log.warning("events %d to %d have left the journal", self._have + 1, events[0].id - 1)
        self._take(events)
        self._ask_at = 0.0 if events else time.monotonic() + _POLL_EVERY

    def _take(self, events: list[Event]) -> None:
        if events:
            self._ready += events
            self._have = events[-1].id

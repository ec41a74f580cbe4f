"""Samples from a SUB or PULL socket."""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from socket import SHUT_WR
from socket import socket as system_socket

import zmq
from zmq.utils.monitor import recv_monitor_message

from monitor.config.zeromq import ZeromqInput
from monitor.engine.ingest.intake import Intake
from monitor.engine.ingest.wire import MAX_BYTES
from monitor.inputs.base import Input
from monitor.sockets import attach, new_socket
from monitor.times import Now

log = logging.getLogger(__name__)

# A frame over the wire's limit is received, counted and skipped. Past this size libzmq cuts the link,
# which loses whatever else was on its way.
_CUT_AT = 8 * MAX_BYTES
# Asking whether another frame follows costs as much as receiving one, so only short frames are asked.
_MAX_TOPIC = 255
# Once this many messages were waiting, a brief lull does not end the batch: with many units, small batches
# cost so much more a sample that the daemon would never catch up.
_FLOOD, _LULL_MS, _MAX_BATCH = 200, 5, 0.25
# A queue shorter than a flood is refilled from the network's buffers, for which a batch waits this long.
_REFILL_SECONDS = 0.002
_RECONNECT_AFTER = 0.4
# A sender that hangs up within these seconds connects for each message, and is not lost until it is overdue.
BRIEF_CALL = 3.0
_STOP_SECONDS, _STOP_BYTES = 0.5, 64 * 2**20
_NOBLOCK, _RCVMORE = int(zmq.NOBLOCK), int(zmq.RCVMORE)
_WATCHED = zmq.EVENT_CONNECTED | zmq.EVENT_ACCEPTED | zmq.EVENT_HANDSHAKE_SUCCEEDED
_WATCHED |= zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED


class ZeromqReader(Input):
    def __init__(self, config: ZeromqInput) -> None:
        self.name = config.endpoint
        self._config = config
        self._socket = self.pollable = socket = new_socket(
            zmq.PULL if config.socket == "pull" else zmq.SUB, config.curve
        )
        socket.rcvhwm, socket.maxmsgsize = config.queue, _CUT_AT
        if config.socket == "sub":
            socket.subscribe(b"")
        self._monitor = socket.get_monitor_socket(_WATCHED)
        # When each came, by file descriptor. A handshake's event has none, so only the fact is noted.
        self._peers: dict[int, float] = {}
        self._last_brief_call = -math.inf
        self._handshaken = False
        self._cut_at: float | None = None
        self._emptied = True
        # What `stop` has received.
        self._last: deque[bytes] = deque()
        attach(socket, config)

    def drain(self, intake: Intake, limit: int) -> bool:
        if (last := self._last) or self._socket.closed:
            intake.add_payloads(last.popleft() for _ in range(min(limit, len(last))))
            return not last and self._socket.closed
        self._emptied = False
        intake.add_payloads(self._payloads(limit))
        return self._emptied or not self._socket.poll(0)

    def _payloads(self, limit: int) -> Iterator[bytes]:
        receive, option = self._socket.recv, self._socket.get
        started = time.monotonic()
        for taken in range(limit):
            try:
                frame = receive(_NOBLOCK)
            except zmq.Again:
                if self._more_comes(taken, time.monotonic() - started):
                    continue
                self._emptied = True
                return
            if len(frame) > _MAX_TOPIC or not option(_RCVMORE):
                yield frame

    def _more_comes(self, taken: int, elapsed: float) -> bool:
        if taken >= _FLOOD:
            return elapsed < _MAX_BATCH and bool(self._socket.poll(_LULL_MS))
        return taken >= self._config.queue and elapsed < _REFILL_SECONDS and bool(self._socket.poll(1))

    def stop(self) -> None:
        """Closing would discard what is on its way, so each peer is first made to hang up.

        A PUSH sender then keeps its later messages. Nothing is scored meanwhile, since it soon calls again.
        """
        size, deadline = 0, time.monotonic() + _STOP_SECONDS
        while time.monotonic() < deadline and size < _STOP_BYTES:
            self._hang_up()
            if self._socket.poll(1):
                for frame in self._payloads(self._config.queue):
                    self._last.append(frame)
                    if (size := size + len(frame)) >= _STOP_BYTES:
                        break
            elif not self._peers:
                self.close()
                return

    def _hang_up(self) -> None:
        """libzmq cannot close one direction of a link, so that is done on its file descriptors."""
        self._note_peers(time.monotonic())
        for peer in list(self._peers):
            with suppress(OSError), system_socket(fileno=os.dup(peer)) as link:
                # libzmq reports a descriptor before closing it, so one not yet reported is still this peer's.
                self._note_peers(time.monotonic())
                if peer in self._peers:
                    link.shutdown(SHUT_WR)

    def _note_peers(self, steady: float) -> None:
        while self._monitor.poll(0):
            report = recv_monitor_message(self._monitor)
            if report["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._handshaken = True
            elif report["event"] == zmq.EVENT_DISCONNECTED:
                stayed = steady - self._peers.pop(report["value"], -math.inf)
                if self._config.bind and self._handshaken and stayed < BRIEF_CALL:
                    self._last_brief_call = steady
                self._cut_at = steady if self._config.connect else None
            else:
                self._cut_at = None
                if report["event"] != zmq.EVENT_CONNECT_RETRIED:
                    self._handshaken &= bool(self._peers)
                    self._peers[report["value"]] = steady

    def on_tick(self, intake: Intake, now: Now) -> None:
        self._note_peers(now.steady)
        between_calls = now.steady - self._last_brief_call < self.overdue_after
        if self.connected != (between_calls or (self._handshaken and bool(self._peers))):
            self.connected = not self.connected
            log.info("input %s %s", self.name, "is connected" if self.connected else "has no peer")
        if self._cut_at and now.steady - self._cut_at > _RECONNECT_AFTER and not self._socket.poll(0):
            self._reconnect(intake)

    def _reconnect(self, intake: Intake) -> None:
        """After an oversized frame or a refused handshake, libzmq never connects again by itself."""
        if self._handshaken:
            intake.reject("too_large", f"{self.name} was cut off for a frame of over {_CUT_AT} bytes")
        self._cut_at = None
        self._socket.disconnect(self.name)
        self._socket.connect(self.name)

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
            self._monitor.close(0)
            self._socket.close()

"""Samples from a SUB or PULL socket."""

import logging
import time
from collections.abc import Iterator

import zmq
from zmq.utils.monitor import recv_monitor_message

from monitor.config.zeromq import ZeromqInput
from monitor.engine.ingest.wire import MAX_BYTES, Intake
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
_RECONNECT_AFTER = 0.4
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
        # By file descriptor. A handshake's event has none, so it is only noted that there was one.
        self._peers: set[int] = set()
        self._handshaken = False
        self._cut_at: float | None = None
        self._emptied = True
        attach(socket, config)

    def drain(self, intake: Intake, limit: int) -> bool:
        self._emptied = False
        intake.add_payloads(self._payloads(limit))
        return self._emptied or not self._socket.poll(0)

    def _payloads(self, limit: int) -> Iterator[bytes]:
        receive, option = self._socket.recv, self._socket.get
        deadline = time.monotonic() + _MAX_BATCH
        for taken in range(limit):
            try:
                frame = receive(_NOBLOCK)
            except zmq.Again:
                if taken >= _FLOOD and time.monotonic() < deadline and self._socket.poll(_LULL_MS):
                    continue
                self._emptied = True
                return
            if len(frame) > _MAX_TOPIC or not option(_RCVMORE):
                yield frame

    def on_tick(self, intake: Intake, now: Now) -> None:
        while self._monitor.poll(0):
            report = recv_monitor_message(self._monitor)
            if report["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                self._handshaken = True
            elif report["event"] == zmq.EVENT_DISCONNECTED:
                self._peers.discard(report["value"])
                self._cut_at = now.steady if self._config.connect else None
            else:
                self._cut_at = None
                if report["event"] != zmq.EVENT_CONNECT_RETRIED:
                    self._handshaken &= bool(self._peers)
                    self._peers.add(report["value"])
        if self.connected != (self._handshaken and bool(self._peers)):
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
        self._socket.disable_monitor()
        self._monitor.close(0)
        self._socket.close()

"""Samples to a daemon's ZeroMQ input."""

import time as clock
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Self

import msgspec
import numpy as np
import zmq
from msgspec import UNSET
from numpy.typing import NDArray
from zmq.utils.monitor import recv_monitor_message

from monitor.config.zeromq import Curve, KeyFile, Link
from monitor.errors import InputError, PcamonError
from monitor.sockets import Socket, attach, new_socket
from monitor.times import read_time

_KINDS = {"pub": zmq.XPUB, "push": zmq.PUSH}
encode_sample = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode


class Publisher:
    """It waits for the daemon before the first sample, and for room in its queue before the others.

    By default it binds if the address is free and connects if not, and finds out whether the daemon has
    a SUB or a PULL socket. `wait` is how many seconds it waits before it gives up with an error.

    With no `unit`, each sample feeds every unit whose tags it carries.

    With `replay`, its samples are scored even where the daemon has seen later ones; with False, never. By
    default they are if they begin where the last publisher's did, or before any, and no feed was live.
    """

    def __init__(
        self,
        endpoint: str,
        unit: str | None = None,
        *,
        bind: bool | None = None,
        socket: str | None = None,
        wait: float = 30.0,
        key: KeyFile = None,
        server_key: KeyFile = None,
        replay: bool | None = None,
    ) -> None:
        if socket not in (None, *_KINDS):
            raise InputError(f"socket is pub or push, not {socket!r}")
        self._address = {} if unit is None else {"unit": unit}
        self._seq, self._replay = 0, replay
        self._wait_ms = int(wait * 1000)
        self._curve = Curve.of_client(key, server_key)
        deadline = clock.monotonic() + wait
        kinds = [socket] if socket else list(_KINDS)
        while not self._find_peer(endpoint, bind, kinds[0], deadline):
            self._context.destroy(linger=0)
            if clock.monotonic() >= deadline:
                raise PcamonError(
                    f"no daemon came to {endpoint} in {wait:g}s; is it running, with that input?"
                )
            kinds.reverse()
            clock.sleep(0.05)

    def send(
        self, values: Mapping[str, Any], time: float | datetime | str | None = None, batch: Any = UNSET
    ) -> None:
        """One sample. None or NaN is a missing value; with no `time`, it has the time of receipt."""
        self._send(
            1, {"time": None if time is None else read_time(time), "values": dict(values)} | _named(batch)
        )

    def send_block(self, tags: Sequence[str], rows: Any, times: Any = None, batch: Any = UNSET) -> None:
        """Several samples: a row each, with a column for each of `tags`. `batch` is one name, or one each."""
        try:
            values = np.asarray(rows, "<f8")
        except ValueError:
            # Some are words, such as a grade.
            values = np.asarray(rows, object)
        if (
            values.ndim != 2
            or values.shape[1] != len(tags)
            or (times is not None and len(times) != len(values))
        ):
            raise InputError(f"rows of shape {values.shape} need {len(tags)} columns, and a time each")
        seconds = None if times is None else _seconds(np.asarray(times))
        cells = values.tolist() if values.dtype == object else values.tobytes()
        self._send(len(values), {"time": seconds, "tags": list(tags), "rows": cells} | _named(batch))

    def close(self) -> None:
        """Waits until what was sent has left."""
        self._context.destroy(linger=self._wait_ms)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _header(self) -> dict[str, Any]:
        if self._seq or self._replay is False:
            return {"seq": self._seq}
        return {"seq": 0, "begins": "replay" if self._replay else "run"}

    def _send(self, samples: int, body: dict[str, Any]) -> None:
        try:
            self._socket.send(encode_sample({**self._address, **self._header(), **body}))
        except zmq.Again:
            raise PcamonError("the daemon has stopped taking samples") from None
        self._seq += samples

    def _find_peer(self, endpoint: str, bind: bool | None, kind: str, deadline: float) -> bool:
        """Whether a peer that fits this kind of socket came in time."""
        self._context: zmq.Context[Socket] = zmq.Context()
        # ZeroMQ would take over an ipc address that is in use, so that is bound only when asked.
        if bind or (bind is None and endpoint.startswith("tcp:")):
            try:
                return self._handshake(Link(bind=endpoint), kind, deadline)
            except PcamonError:
                if bind:
                    self._context.destroy(linger=0)
                    raise
        return self._handshake(Link(connect=endpoint), kind, deadline)

    def _handshake(self, link: Link, kind: str, deadline: float) -> bool:
        def ready(socket: Socket) -> bool:
            return bool(socket.poll(max(int((deadline - clock.monotonic()) * 1000), 0)))

        socket = self._socket = new_socket(_KINDS[kind], self._curve, self._context)
        socket.sndtimeo = self._wait_ms
        with socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED) as reports:
            attach(socket, link)
            met = ready(reports) and recv_monitor_message(reports)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED
            socket.disable_monitor()
        if met and kind == "pub":
            socket.xpub_nodrop = 1
            return ready(socket)
        return met


def _named(batch: Any) -> dict[str, Any]:
    return {} if batch is UNSET else {"batch": batch.tolist() if hasattr(batch, "tolist") else batch}


def _seconds(times: NDArray[Any]) -> list[float]:
    return list(map(read_time, times.tolist() if times.dtype.kind == "f" else times))

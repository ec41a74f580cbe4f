"""How other threads and signals get work done on the loop's thread."""

import socket
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from monitor.times import Now

T = TypeVar("T")


class Mailbox:
    def __init__(self) -> None:
        self._work: deque[tuple[Callable[[Now], Any], Future[Any]]] = deque()
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)

    @property
    def pollable(self) -> int:
        return self._reader.fileno()

    @property
    def wakeup_fd(self) -> int:
        return self._writer.fileno()

    def post(self, work: Callable[[Now], T]) -> Future[T]:
        future: Future[T] = Future()
        self._work.append((work, future))
        self.wake()
        return future

    def wake(self) -> None:
        # A full pipe already holds a wake-up.
        with suppress(BlockingIOError):
            self._writer.send(b"\0")

    def run_all(self, now: Now) -> None:
        with suppress(BlockingIOError):
            self._reader.recv(65536)
        for _ in range(len(self._work)):
            work, future = self._work.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(now))
                except Exception as error:
                    future.set_exception(error)

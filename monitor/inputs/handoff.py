"""A bounded queue from a library's thread to the daemon's loop."""

import socket
import threading
from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Handoff(Generic[T]):
    """One thread puts and the loop takes. `pollable` is readable while anything waits.

    It holds at most `max_items`, and takes no more once their sizes add up to `max_bytes`.
    """

    def __init__(self, max_items: int = 10_000, max_bytes: int = 64 * 2**20) -> None:
        self._max_items, self._max_bytes = max_items, max_bytes
        self._items: deque[tuple[T, int]] = deque()
        # Each is written by one thread only, so neither needs a lock.
        self._bytes_put = self._bytes_taken = 0
        self._signalled = self._closed = False
        self._lock = threading.Lock()
        self._room = threading.Condition(self._lock)
        self._reader, self._writer = socket.socketpair()
        self.pollable = self._reader.fileno()

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: T, size: int = 0, wait: float | None = None) -> bool:
        """Wait for room, for at most `wait` seconds if given. False means that the item was not taken."""
        with self._lock:
            if not (self._has_room() or self._room.wait_for(self._has_room, wait)) or self._closed:
                return False
            self._items.append((item, size))
            self._bytes_put += size
            if not self._signalled:
                self._signalled = True
                self._writer.send(b"\0")
        return True

    def take(self, limit: int) -> Iterator[T]:
        """Items leave one by one, so those not reached stay. Call `settle` afterwards."""
        for _ in range(min(limit, len(self._items))):
            item, size = self._items.popleft()
            self._bytes_taken += size
            yield item

    def settle(self) -> bool:
        """Wake a waiting `put`, and say whether nothing is left."""
        with self._lock:
            self._room.notify_all()
            if self._signalled and not self._items:
                self._signalled = False
                self._reader.recv(1)
            return not self._items

    def close(self) -> None:
        """Call this before joining the thread, which may be waiting in `put`."""
        with self._lock:
            self._closed = True
            self._room.notify_all()
            self._reader.close()
            self._writer.close()

    def _has_room(self) -> bool:
        waiting_bytes = self._bytes_put - self._bytes_taken
        return self._closed or (len(self._items) < self._max_items and waiting_bytes < self._max_bytes)

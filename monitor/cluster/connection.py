"""A connection to NATS that never gives up, with asyncio on a thread of its own."""

import asyncio
import concurrent.futures
import logging
import ssl
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import APIError

from monitor.backoff import Backoff
from monitor.config.nats import NatsServers
from monitor.errors import PcamonError
from monitor.storage.store import UnavailableError

log = logging.getLogger(__name__)

A = TypeVar("A")
T = TypeVar("T")
Handler = Callable[[Msg], Awaitable[None]]

# A request that a dying leader took is never answered, so it is soon made again.
REQUEST_TIMEOUT = 2.0
MAX_CONCURRENT = 128
_CONNECT_WITHIN = 10.0
_FIRST_PAUSE, _MAX_PAUSE = 0.02, 0.5
TRANSIENT = (nats.errors.Error, OSError)


class Connection:
    """`run`, `spawn`, `call_soon` and `close` are for other threads; the coroutines run on its own."""

    def __init__(self, servers: NatsServers) -> None:
        self.name = servers.name
        self.client = Client()
        self.js = self.client.jetstream()
        # What went wrong last.
        self.last_error = "no answer"
        # What ended a spawned task.
        self.failure: Exception | None = None
        self._servers = servers
        self._handlers: dict[str, Handler] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._refused = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="nats", daemon=True)
        self._thread.start()
        self.spawn(self._stay_connected())

    @property
    def connected(self) -> bool:
        return self.client.is_connected

    def run(self, work: Coroutine[Any, Any, T], seconds: float, doing: str) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        if concurrent.futures.wait([future], seconds).not_done and future.cancel():
            raise UnavailableError(f"cannot {doing}: NATS at {self.name}: {self.last_error}")
        return future.result()

    def call_soon(self, work: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(work)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self.call_soon(lambda: self.start_task(work))

    def start_task(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def check(self) -> None:
        if self.failure:
            raise self.failure

    def wait_until_connected(self, seconds: float = _CONNECT_WITHIN) -> None:
        async def connected() -> None:
            while not self.connected:
                self.check()
                if self._refused:
                    raise PcamonError(f"cannot connect: NATS at {self.name}: {self.last_error}")
                await asyncio.sleep(0.01)

        self.run(connected(), seconds, "connect")

    async def retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try until it works. An attempt that timed out may have worked too."""
        backoff = Backoff(_FIRST_PAUSE, _MAX_PAUSE)
        while True:
            if self.connected:
                try:
                    return await attempt()
                except TRANSIENT as error:
                    self.last_error = describe(error)
            await asyncio.sleep(backoff.next_wait())

    async def listen(self, subject: str, handler: Handler) -> None:
        await self.retry(lambda: self.client.subscribe(subject, cb=handler))
        self._handlers[subject] = handler

    def close(self) -> None:
        async def finish() -> None:
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                # They may have a last word for the server.
                await asyncio.wait(self._tasks, timeout=_MAX_PAUSE)
            with suppress(*TRANSIENT):
                await self.client.close()
            # The client leaves some of its own tasks behind.
            rest = asyncio.all_tasks() - {asyncio.current_task()}
            for task in rest:
                task.cancel()
            await asyncio.gather(*rest, return_exceptions=True)

        with suppress(UnavailableError):
            self.run(finish(), REQUEST_TIMEOUT, "close")
        self.call_soon(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stay_connected(self) -> None:
        """The client reconnects by itself, except after an error that the server reports."""
        while True:
            await self._connect()
            for subject, handler in self._handlers.items():
                await self.client.subscribe(subject, cb=handler)
            while not self.client.is_closed:
                await asyncio.sleep(_MAX_PAUSE)
            self.client = Client()
            self.js = self.client.jetstream(timeout=REQUEST_TIMEOUT)

    async def _connect(self) -> None:
        async def on_error(error: Exception) -> None:
            self.last_error = describe(error)
            self._refused = isinstance(error, ssl.SSLError) or "authorization" in self.last_error.lower()
            if "permissions violation" in self.last_error.lower() and self.last_error not in reported:
                reported[:] = [self.last_error]
                log.error("NATS at %s: %s", self.name, self.last_error)

        servers = self._servers
        reported: list[str] = []
        self.js = self.client.jetstream(timeout=REQUEST_TIMEOUT)
        await self.client.connect(
            servers.urls,
            name="pcamon",
            tls=servers.tls.context() if servers.tls else None,
            user=servers.username,
            password=servers.password.value if servers.password else None,
            token=servers.token.value if servers.token else None,
            user_credentials=servers.credentials,
            error_cb=on_error,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=5,
            # Nothing is kept for a server that is away: whoever asked will ask again.
            pending_size=0,
        )

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self.failure = self.failure or error


async def for_each(items: Iterable[A], work: Callable[[A], Awaitable[T]]) -> dict[A, T]:
    """With a bounded number under way at a time."""
    remaining = iter(items)
    results: dict[A, T] = {}

    async def consume() -> None:
        for item in remaining:
            results[item] = await work(item)

    tasks = [asyncio.create_task(consume()) for _ in range(MAX_CONCURRENT)]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    return results


def describe(error: Exception) -> str:
    if isinstance(error, APIError):
        return error.description or "JetStream does not answer; is it switched on?"
    return str(error).removeprefix("nats: ") or "no answer"

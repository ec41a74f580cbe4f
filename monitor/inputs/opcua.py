"""Tag values from a subscription on an OPC UA server. Nothing is ever written to it."""

import asyncio
import logging
import threading
import time
from contextlib import suppress
from typing import Any

from asyncua import ua
from asyncua.client.client import Client
from asyncua.client.ua_client import UaClientState
from asyncua.common.node import Node
from asyncua.common.subscription import DataChangeNotif, Subscription

from monitor.config.opcua import OpcuaInput
from monitor.engine.ingest.wire import Intake
from monitor.inputs.handoff import Handoff
from monitor.inputs.opcua_identity import new_client, parse_node
from monitor.inputs.threaded import ThreadedInput
from monitor.records import name_some

log = logging.getLogger(__name__)
# It logs a traceback for every failed attempt; we give each cause once.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)

_NODES_PER_REQUEST = 500
_KEEPALIVE_SECONDS = 5.0
_RETRY_NODES_AFTER = 30.0
_CLOSE_SECONDS = 1.0

# By node id, as the config writes it.
_Values = dict[str, Any]


class OpcuaReader(ThreadedInput[tuple[float, _Values]]):
    """A server reports only changes, so all values are passed on again each interval while it answers."""

    def __init__(self, config: OpcuaInput) -> None:
        assert config.interval is not None
        super().__init__(config.url, Handoff())
        self._config = config
        self._interval = float(config.interval)
        self._nodes = list(dict.fromkeys(node for tags in config.nodes.values() for node in tags.values()))
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._stay_connected())
        self._thread = threading.Thread(target=self._run, name="opcua", daemon=True)
        self._thread.start()

    def _deliver(self, item: tuple[float, _Values], intake: Intake) -> None:
        when, values = item
        for unit, nodes in self._config.nodes.items():
            intake.add_values(unit, when, {tag: values.get(node) for tag, node in nodes.items()})

    def close(self) -> None:
        self._handoff.close()
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop), suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with new_client(self._config) as client:
                    try:
                        await self._follow(client)
                    except Exception as error:
                        # Before the goodbye, which a dead server is slow to answer.
                        wait = self._down(_cause(error))
                        self._pass_on({})
            except Exception as error:
                wait = self._down(_cause(error) + self._hint(error))
            await asyncio.sleep(wait)

    def _hint(self, error: Exception) -> str:
        if not self._config.security or isinstance(error, ConnectionRefusedError):
            return ""
        return (
            "; check the policy and login, that `server_certificate` is the server's, and that it trusts ours"
        )

    async def _follow(self, client: Client) -> None:
        """Until the connection is lost."""
        subscriber = _Subscriber(client, self._interval)
        await subscriber.start()
        refused = await subscriber.add(self._nodes)
        if refused:
            shown = name_some([f"{node} ({why})" for node, why in refused.items()])
            log.warning("input %s has no values for %s", self.name, shown)
        self._up()
        retry_at = time.monotonic() + _RETRY_NODES_AFTER
        while True:
            await subscriber.next_report()
            if subscriber.values or len(refused) == len(self._nodes):
                self._pass_on(subscriber.values.copy())
            # A controller's nodes go away while it is loaded.
            if refused and time.monotonic() > retry_at:
                refused = await subscriber.add(list(refused))
                retry_at = time.monotonic() + _RETRY_NODES_AFTER

    def _pass_on(self, values: _Values) -> None:
        """On our own clock: a steady value's timestamp is as old as its last change."""
        self._handoff.put((time.time(), values), 64 * len(values))


class _Subscriber:
    """One subscription, and the latest value of each of its nodes."""

    def __init__(self, client: Client, interval: float) -> None:
        self.values: _Values = {}
        self._client = client
        self._interval = interval
        self._names: dict[ua.NodeId, set[str]] = {}
        self._changed = asyncio.Event()
        self._ended: str | None = None

    async def start(self) -> None:
        keepalive = max(round(_KEEPALIVE_SECONDS / self._interval), 1)
        requested = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=1000 * self._interval,
            RequestedMaxKeepAliveCount=keepalive,
            RequestedLifetimeCount=6 * keepalive,
            PublishingEnabled=True,
        )
        self._subscription: Subscription = await self._client.create_subscription(requested, self)

    async def add(self, names: list[str]) -> dict[str, str]:
        """Gives those that the server refused, each with the reason."""
        refused, wanted = {}, []
        namespaces = await self._client.get_namespace_array()
        for name in names:
            node = parse_node(name)
            if uri := getattr(node, "NamespaceUri", None):
                # A namespace's index may differ after the server restarts.
                if uri not in namespaces:
                    refused[name] = "no such namespace"
                    continue
                node = ua.NodeId(node.Identifier, ua.Int16(namespaces.index(uri)))
            self._names.setdefault(node, set()).add(name)
            wanted.append((name, self._client.get_node(node)))
        for start in range(0, len(wanted), _NODES_PER_REQUEST):
            part = dict(wanted[start : start + _NODES_PER_REQUEST])
            results = await self._subscription.subscribe_data_change(
                list(part.values()), sampling_interval=ua.Double(1000 * self._interval)
            )
            for name, result in zip(part, results, strict=True):
                if isinstance(result, ua.StatusCode):
                    refused[name] = result.name
        return refused

    async def next_report(self) -> None:
        """Wait for changes, or one interval. Raises ConnectionError once the values cannot be trusted."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._interval):
                await self._changed.wait()
        self._changed.clear()
        if self._client.state is not UaClientState.CONNECTED:
            raise ConnectionError("the connection was lost")
        if self._ended:
            raise ConnectionError(f"the subscription ended: {self._ended}")

    def datachange_notification(self, node: Node, value: Any, data: DataChangeNotif) -> None:
        status = data.monitored_item.Value.StatusCode
        for name in self._names[node.nodeid]:
            self.values[name] = value if status is None or status.is_good() else None
        self._changed.set()

    def status_change_notification(self, status: ua.StatusChangeNotification) -> None:
        self._ended = status.Status.name
        self._changed.set()


def _cause(error: Exception) -> str:
    return "the server does not answer" if isinstance(error, TimeoutError) else str(error) or repr(error)

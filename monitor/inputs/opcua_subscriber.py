"""The subscriptions of one OPC UA session, and the latest value of each node.

asyncua's own `Subscription` hides the intervals that a server grants, and when it makes a lost subscription
again it drops the items that fail, without a word. So the services are called directly here, and any doubt
about a subscription ends the session.
"""

import asyncio
import math
import time
from contextlib import suppress

from asyncua import ua
from asyncua.client.client import Client
from asyncua.client.ua_client import UaClientState
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.object_ids import ObjectIds
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors import UaStatusCodeError

from monitor.inputs.opcua_identity import parse_node
from monitor.records import to_number

_ITEMS_PER_CALL = 500
# A subscription with no changes says so this often, and may be this much later.
_KEEPALIVE_SECONDS, _GRACE_SECONDS = 2.0, 4.0
_CALL_TOO_LARGE = {
    StatusCodes.BadTooManyOperations,
    StatusCodes.BadTooManyMonitoredItems,
    StatusCodes.BadRequestTooLarge,
    StatusCodes.BadResponseTooLarge,
    StatusCodes.BadEncodingLimitsExceeded,
}


class _Subscription:
    def __init__(self, granted: ua.CreateSubscriptionResult) -> None:
        self.id = granted.SubscriptionId
        self.interval = granted.RevisedPublishingInterval / 1000
        self.patience = self.interval * max(granted.RevisedMaxKeepAliveCount, 1) + _GRACE_SECONDS
        self.heard_at = time.monotonic()
        self.next_number = math.inf
        self.has_items = False


class Subscriber:
    """Nodes go by their ids, as the config writes them."""

    def __init__(self, client: Client, nodes: list[str], interval: float) -> None:
        # For each node that the server took: the seconds between two looks at it.
        self.intervals: dict[str, float] = {}
        # For each of the others: why not.
        self.refused: dict[str, str] = {}
        self._client, self._interval = client, interval
        # A node's place in this list is its client handle.
        self._nodes = nodes
        self._values: dict[str, float | str] = {}
        self._changed: set[str] = set()
        # When each node's source made its last change, on our clock. The reader takes those that it needs.
        self.sourced: dict[str, float] = {}
        self._subscriptions: dict[int, _Subscription] = {}
        self._per_call = _ITEMS_PER_CALL
        self._reported_at = 0.0
        self._woken = asyncio.Event()
        self._ended: str | None = None

    async def start(self) -> None:
        limit_id = ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall
        # A server need not state its limits, and 0 stands for none.
        with suppress(UaStatusCodeError):
            limit = await self._client.get_node(limit_id).read_value()
            self._per_call = min(limit or _ITEMS_PER_CALL, _ITEMS_PER_CALL)
        await self._subscribe()
        await self.add_absent()

    async def add_absent(self) -> None:
        """Ask for the nodes that the server has not taken so far."""
        self.refused, wanted = {}, []
        namespaces = await self._client.get_namespace_array()
        for handle, name in enumerate(self._nodes):
            if name in self.intervals:
                continue
            node = parse_node(name)
            if uri := getattr(node, "NamespaceUri", None):
                # A namespace's index may differ after the server restarts.
                if uri not in namespaces:
                    self.refused[name] = "no such namespace"
                    continue
                node = ua.NodeId(node.Identifier, ua.Int16(namespaces.index(uri)))
            wanted.append(self._item(handle, node))
        while (wanted := await self._monitor(wanted)) and self._newest.has_items:
            try:
                await self._subscribe()
            except UaStatusCodeError:
                return

    async def next_report(self) -> dict[str, float | str]:
        """Wait for changes, or one interval. Raises ConnectionError once the values cannot be trusted.

        A steady value is repeated, but no more often than the server looks at it. NaN is a missing value.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(self._interval):
                await self._woken.wait()
        self._woken.clear()
        now = time.monotonic()
        self._check(now)
        if self.intervals and not self._values:
            return {}
        paces = set(self.intervals.values()) or {self._interval}
        due = {pace for pace in paces if now // pace != self._reported_at // pace}
        report = {
            name: value
            for name, value in self._values.items()
            if name in self._changed or self.intervals.get(name) in due
        }
        if max(paces) in due:
            report = dict.fromkeys(self._nodes - self._values.keys(), math.nan) | report
        self._reported_at = now
        self._changed.clear()
        return report

    def _check(self, now: float) -> None:
        if self._client.state is not UaClientState.CONNECTED:
            raise ConnectionError("the connection was lost")
        if self._ended:
            raise ConnectionError(self._ended)
        if any(now - each.heard_at > each.patience for each in self._subscriptions.values()):
            raise ConnectionError("the subscription has gone silent")

    async def _subscribe(self) -> None:
        keepalive = max(round(_KEEPALIVE_SECONDS / self._interval), 1)
        requested = ua.CreateSubscriptionParameters(
            RequestedPublishingInterval=1000 * self._interval,
            RequestedMaxKeepAliveCount=keepalive,
            RequestedLifetimeCount=15 * keepalive,
            PublishingEnabled=True,
        )
        granted = await self._client.uaclient.create_subscription(requested, self._on_publish)
        self._newest = self._subscriptions[granted.SubscriptionId] = _Subscription(granted)

    def _item(self, handle: int, node: ua.NodeId) -> ua.MonitoredItemCreateRequest:
        return ua.MonitoredItemCreateRequest(
            ua.ReadValueId(node, AttributeIds.Value),
            ua.MonitoringMode.Reporting,
            ua.MonitoringParameters(handle, 1000 * self._interval, QueueSize=1, DiscardOldest=True),
        )

    async def _monitor(
        self, items: list[ua.MonitoredItemCreateRequest]
    ) -> list[ua.MonitoredItemCreateRequest]:
        """Add these to the newest subscription. Gives those for which it had no room."""
        subscription, left_over = self._newest, []
        while items:
            part = items[: self._per_call]
            call = ua.CreateMonitoredItemsParameters(subscription.id, ua.TimestampsToReturn.Both, part)
            try:
                results = await self._client.uaclient.create_monitored_items(call)
            except UaStatusCodeError as error:
                if error.code not in _CALL_TOO_LARGE:
                    raise
                if len(part) > 1:
                    self._per_call = len(part) // 2
                    continue
                results = [ua.MonitoredItemCreateResult(ua.StatusCode(error.code))]
            items = items[len(part) :]
            for item, result in zip(part, results, strict=True):
                name = self._nodes[item.RequestedParameters.ClientHandle]
                if result.StatusCode.is_good():
                    sampling = result.RevisedSamplingInterval / 1000
                    self.intervals[name] = max(self._interval, subscription.interval, sampling)
                    self.refused.pop(name, None)
                    subscription.has_items = True
                else:
                    self.refused[name] = result.StatusCode.name
                    if result.StatusCode.value == StatusCodes.BadTooManyMonitoredItems:
                        left_over.append(item)
        return left_over

    def _on_publish(self, result: ua.PublishResult) -> None:
        subscription, message = self._subscriptions[result.SubscriptionId], result.NotificationMessage
        subscription.heard_at = time.monotonic()
        if message.SequenceNumber > subscription.next_number:
            self._ended = "a report of changes was lost"
        # A keep-alive bears the number of the report to come.
        subscription.next_number = message.SequenceNumber + bool(message.NotificationData)
        for notification in message.NotificationData or ():
            if isinstance(notification, ua.StatusChangeNotification):
                self._ended = f"the subscription ended: {notification.Status.name}"
            elif isinstance(notification, ua.DataChangeNotification):
                for item in notification.MonitoredItems:
                    name = self._nodes[item.ClientHandle]
                    self._values[name] = _value(item.Value)
                    self._changed.add(name)
                    if made := item.Value.SourceTimestamp:
                        # As an age, so that the server's clock need not be right.
                        self.sourced[name] = time.time() - (message.PublishTime - made).total_seconds()
            self._woken.set()


def _value(reading: ua.DataValue) -> float | str:
    """Text stays text, since it may name a grade."""
    good = reading.StatusCode is None or reading.StatusCode.is_good()
    value = reading.Value.Value if good and reading.Value is not None else None
    return value if isinstance(value, str) else to_number(value)

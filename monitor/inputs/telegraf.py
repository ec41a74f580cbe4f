"""Telegraf's metrics as readings, with the bad nodes that its OPC UA inputs do not name.

The subscribing input sends a bad node's `Quality` with no field, and the polling input sends nothing at all.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from datetime import datetime
from statistics import median_low
from typing import Annotated, Any

import msgspec

from monitor.config.mqtt import Topic
from monitor.inputs.gateways import TagValue
from monitor.times import to_seconds

# Telegraf's OPC UA inputs end a `Quality` with the status code. Either of its top two bits is not good.
_STATUS_CODE = re.compile(r"\(0x([0-9A-Fa-f]+)\)$")
_NOT_GOOD = 3 << 30
_NOT_VALUES = {"Quality", "DataType"}
# The year 2286.
_MAX_SECONDS = 10**10
# A node is taken to be polled while this share of its last steps are within `_JITTER` of the usual one.
_STEPS_KEPT, _MIN_STEPS, _STEADY_SHARE, _JITTER = 20, 2, 0.9, 0.25
_MISSED_AFTER_STEPS = 1.5


class _Metric(msgspec.Struct):
    fields: dict[str, Any] | None = None
    name: str = ""
    tags: dict[str, str] = {}
    timestamp: Annotated[int, msgspec.Meta(ge=0)] | datetime | None = None
    # The batch form has only this.
    metrics: "list[_Metric] | None" = None


_decode = msgspec.json.Decoder(_Metric).decode


class _Node:
    """One series with a `Quality`, which feeds the unit."""

    def __init__(self) -> None:
        # Of its readings.
        self.names: set[str] = set()
        # When its next poll counts as missed.
        self.overdue_at = math.inf
        self._last: float | None = None
        self._steps: deque[float] = deque(maxlen=_STEPS_KEPT)
        self._usual = math.inf

    def note(self, time: float) -> None:
        last, self._last, self.overdue_at = self._last, time, math.inf
        if last is None or time <= last:
            return
        self._steps.append(time - last)
        usual = self._usual = median_low(self._steps)
        steady = sum(abs(step - usual) <= _JITTER * usual for step in self._steps)
        if steady >= max(_MIN_STEPS, _STEADY_SHARE * len(self._steps)):
            self.overdue_at = time + _MISSED_AFTER_STEPS * usual

    def miss(self) -> float:
        """Gives the earliest time of the missed poll, so that its reading wins if it comes after all."""
        missed_at = self.overdue_at - (_MISSED_AFTER_STEPS - 1 + _JITTER) * self._usual
        self.overdue_at = math.inf
        return missed_at


class TelegrafDecoder:
    """For one unit. It remembers only the series that feed it."""

    def __init__(self, config: Topic) -> None:
        self._config = config
        self._nodes: dict[Hashable, _Node] = {}
        # By tag: the series that sent it last.
        self._senders: dict[str, Hashable] = {}
        self._next_overdue = math.inf

    def readings(self, payload: bytes, find_tag: Callable[[str], str | None]) -> list[TagValue]:
        """A reading is named `measurement.field`; or `measurement`, where the field is called `value`."""
        message = _decode(payload)
        readings: list[TagValue] = []
        newest = -math.inf
        for metric in [message] if message.metrics is None else message.metrics:
            time = _seconds(metric.timestamp)
            readings += self._of_metric(metric, time, find_tag)
            newest = max(newest, time or 0)
        # A poll that was missed within this message comes before the readings that followed it.
        return [*self._missed_polls(newest), *readings]

    def _of_metric(
        self, metric: _Metric, time: float | None, find_tag: Callable[[str], str | None]
    ) -> Iterator[TagValue]:
        if metric.fields is None:
            raise ValueError("a Telegraf metric needs `fields`")
        status = _STATUS_CODE.search(str(metric.fields.get("Quality") or metric.tags.pop("Quality", "")))
        good = not (status and int(status[1], 16) & _NOT_GOOD)
        measurement = metric.tags.get(self._config.name_from or "", metric.name)
        series = measurement, frozenset(metric.tags.items())
        values = {
            measurement if field == "value" else f"{measurement}.{field}": value if good else None
            for field, value in metric.fields.items()
        }
        if status and metric.fields.keys() <= _NOT_VALUES:
            if node := self._nodes.get(series):
                values = dict.fromkeys(node.names)
            elif (tag := find_tag(node_id := metric.tags.get("id", "").rpartition("=")[2])) is not None:
                # A value may be held from before a restart, and only the node's id can tell whose it is.
                values = {} if tag in self._senders else {node_id: None}
                status = None
        if status and (fed := {name: tag for name in values if (tag := find_tag(name)) is not None}):
            node = self._node(series, fed)
            if time is not None and not self._config.changes_only:
                if time > node.overdue_at:
                    yield from self._missing(series, node)
                node.note(time)
                self._next_overdue = min(self._next_overdue, node.overdue_at)
        yield from (TagValue(time, name, series, value) for name, value in values.items())

    def _node(self, series: Hashable, fed: dict[str, str]) -> _Node:
        for tag in fed.values():
            if (before := self._senders.get(tag, series)) != series:
                self._nodes.pop(before, None)
            self._senders[tag] = series
        if (node := self._nodes.get(series)) is None:
            node = self._nodes[series] = _Node()
        node.names = set(fed)
        return node

    def _missed_polls(self, time: float) -> Iterator[TagValue]:
        if time > self._next_overdue:
            for series, node in self._nodes.items():
                if time > node.overdue_at:
                    yield from self._missing(series, node)
            self._next_overdue = min((node.overdue_at for node in self._nodes.values()), default=math.inf)

    def _missing(self, series: Hashable, node: _Node) -> list[TagValue]:
        time = node.miss()
        return [TagValue(time, name, series, None) for name in node.names]


def _seconds(timestamp: int | datetime | None) -> float | None:
    """`json_timestamp_units` is a power of ten, and only one of them gives a date from 2002 to 2285."""
    if not isinstance(timestamp, int):
        return to_seconds(timestamp) if timestamp else None
    per_second = 1
    while timestamp >= _MAX_SECONDS * per_second:
        per_second *= 10
    return timestamp / per_second

"""The payloads of gateways that send tag by tag, as readings."""

import re
from collections.abc import Hashable
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec

from monitor.times import to_seconds

# Telegraf's OPC UA inputs end a `Quality` with the status code. Either of its top two bits is not good.
_STATUS_CODE = re.compile(r"\(0x([0-9A-Fa-f]+)\)$")
_NOT_GOOD = 3 << 30
# The year 2286.
_MAX_SECONDS = 10**10


class TagValue(NamedTuple):
    time: float | None
    name: str
    # What else tells this sender from another of the same name.
    series: Hashable
    value: Any


class _Metric(msgspec.Struct):
    fields: dict[str, Any] | None = None
    name: str = ""
    tags: dict[str, str] = {}
    timestamp: Annotated[int, msgspec.Meta(ge=0)] | datetime | None = None
    # The batch form has only this.
    metrics: "list[_Metric] | None" = None


class _KepwareValue(msgspec.Struct):
    id: str
    v: Any = None
    q: bool = True
    t: float | None = None


class _KepwareMessage(msgspec.Struct):
    values: list[_KepwareValue]
    timestamp: float | None = None


_decode_telegraf = msgspec.json.Decoder(_Metric).decode
_decode_kepware = msgspec.json.Decoder(_KepwareMessage).decode


def from_telegraf(payload: bytes, name_from: str | None) -> list[TagValue]:
    """A reading is named `measurement.field`; or `measurement`, where the field is called `value`."""
    message = _decode_telegraf(payload)
    readings = []
    for metric in [message] if message.metrics is None else message.metrics:
        if metric.fields is None:
            raise ValueError("a Telegraf metric needs `fields`")
        time = _telegraf_seconds(metric.timestamp)
        status = _STATUS_CODE.search(str(metric.fields.get("Quality") or metric.tags.pop("Quality", "")))
        good = not (status and int(status[1], 16) & _NOT_GOOD)
        name = metric.tags.get(name_from or "", metric.name)
        series = frozenset(metric.tags.items())
        readings += [
            TagValue(time, name if field == "value" else f"{name}.{field}", series, value if good else None)
            for field, value in metric.fields.items()
        ]
    return readings


def _telegraf_seconds(timestamp: int | datetime | None) -> float | None:
    """`json_timestamp_units` is a power of ten, and only one of them gives a date from 2002 to 2285."""
    if not isinstance(timestamp, int):
        return to_seconds(timestamp) if timestamp else None
    per_second = 1
    while timestamp >= _MAX_SECONDS * per_second:
        per_second *= 10
    return timestamp / per_second


def from_kepware(payload: bytes) -> list[TagValue]:
    message = _decode_kepware(payload)
    readings = []
    for value in message.values:
        milliseconds = value.t or message.timestamp
        time = milliseconds / 1000 if milliseconds else None
        readings.append(TagValue(time, value.id, None, value.v if value.q else None))
    return readings


def from_value(payload: bytes, topic: str) -> list[TagValue]:
    text = payload.decode().strip().strip('"')
    if text.startswith(("{", "[")):
        raise ValueError("this is JSON, not a plain value; set the topic's `format`")
    if re.fullmatch(r"[-+]?[\d.]+,[\d.,]+", text):
        raise ValueError(f"{text[:40]!r} has a comma; send numbers with a decimal point only")
    return [TagValue(None, topic, None, {"true": 1.0, "false": 0.0}.get(text.lower(), text))]

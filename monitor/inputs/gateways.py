"""The payloads of gateways that send tag by tag, as readings."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import msgspec


class TagValue(NamedTuple):
    time: float | None
    name: str
    # What else tells this sender from another of the same name.
    series: Hashable
    value: Any


class _KepwareValue(msgspec.Struct):
    id: str
    v: Any = None
    q: bool = True
    t: float | None = None


class _KepwareMessage(msgspec.Struct):
    values: list[_KepwareValue]
    timestamp: float | None = None


_decode_kepware = msgspec.json.Decoder(_KepwareMessage).decode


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

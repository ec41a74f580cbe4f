"""The wire format: what a sample message holds, its limits, and why one is rejected."""

import math
import re
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec

from monitor.records import ABSENT, to_number
from monitor.times import LAST_TIME, to_seconds

MAX_BYTES = 16 * 2**20
MAX_ROWS = 100_000
MAX_TAGS = 20_000
# Rows times the unit's tags: a narrow block for a wide unit must not fill the memory.
MAX_VALUES = 10_000_000
REASONS = ("malformed", "unknown_unit", "too_large", "bad_time")

_MAX_FIELDS = 150
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|-?Infinity|NaN', re.DOTALL)
_NO_FIELD_NAME = re.compile(r'["\\\x00-\x1f]')

_Cell = float | str | bool | None
_Time = Annotated[float, msgspec.Meta(ge=0, le=LAST_TIME)] | datetime | None
# A sender that keeps all its numbers as floats writes 17.0.
_Seq = Annotated[float, msgspec.Meta(ge=0, le=2**53)] | None


class Message(msgspec.Struct, tag_field="unit", gc=False):
    """Each unit has a subclass with its own `values`, so one pass finds the unit and fills its row."""

    time: _Time | list[_Time] = None
    seq: _Seq = None
    begins: Literal["replay", "run"] | None = None
    values: Any = None
    batch: _Cell | int | list[_Cell | int] | msgspec.UnsetType = msgspec.UNSET
    tags: Annotated[list[str], msgspec.Meta(max_length=MAX_TAGS)] | None = None
    rows: msgspec.Raw = msgspec.Raw()


class Unnamed(Message):
    """A message for whichever units have its tags."""

    values: dict[str, Any] | None = None


Rows = Annotated[list[list[_Cell]], msgspec.Meta(max_length=MAX_ROWS)]


class RejectedError(Exception):
    """Its arguments are one of REASONS, and the detail."""


@lru_cache(maxsize=64)
def values_type(used: tuple[str, ...], unused: tuple[str, ...], strict: bool) -> Any:
    """The type of `values` for these names: a struct with the used ones first, or else `dict`."""
    # A struct's field cannot have a backslash or quote in its name, as PI paths do. And its fields are
    # searched one by one, which takes long where there are many and they come in another order.
    names = used + unused
    if len(names) > _MAX_FIELDS or any(_NO_FIELD_NAME.search(name) for name in names):
        return dict
    fields = [
        (f"f{at}", _Cell if at < len(used) else msgspec.Raw, msgspec.field(default=ABSENT, name=name))
        for at, name in enumerate(names)
    ]
    return msgspec.defstruct("Values", fields, gc=False, forbid_unknown_fields=strict)


def cell_number(cell: Any) -> float:
    if isinstance(cell, list | dict):
        raise RejectedError("malformed", "a tag's value cannot be an array or an object")
    return to_number(cell)


def seconds_of(time: Any) -> float:
    if time is None:
        return math.nan
    if isinstance(time, list):
        raise RejectedError("bad_time", "a single sample has a single time")
    seconds: float = to_seconds(time) if isinstance(time, datetime) else time
    if seconds < 0 or seconds > LAST_TIME:
        raise RejectedError("bad_time", f"{time} is not between the years 1970 and 9999")
    return seconds


def with_nulls_for_nan(payload: bytes) -> bytes | None:
    """Python's json module writes NaN and Infinity, which JSON lacks. They are missing values."""
    if b"NaN" not in payload and b"Infinity" not in payload:
        return None
    return _NOT_FINITE.sub(lambda match: match[1] or b"null", payload)


def explain(error: Exception) -> tuple[str, str]:
    if isinstance(error, RecursionError):
        return "too_large", "the message is nested too deeply"
    detail = str(error)[-200:]
    if "`$.unit`" in detail:
        return "unknown_unit", detail
    if "`$.time" in detail:
        return "bad_time", f"{detail}; a time is epoch seconds or RFC 3339"
    return "too_large" if "length <=" in detail else "malformed", detail

"""Sample messages, in JSON or MessagePack, to arrays in each unit's tag order."""

import math
import struct
from array import array
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Union

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.engine.ingest.carriers import Carriers, Share
from monitor.engine.ingest.pending import Pending
from monitor.engine.ingest.wire import (
    MAX_BYTES,
    MAX_ROWS,
    MAX_VALUES,
    Message,
    RejectedError,
    Rows,
    Unnamed,
    explain,
    seconds_of,
    values_type,
    with_nulls_for_nan,
)
from monitor.records import ABSENT, Array, Arrivals, name_some, to_number
from monitor.times import LAST_TIME

_FULL_AT = 2**19
# About as many messages matched name by name cost what one unit's new decoder does.
_SLOW_MESSAGES = 20
_NO_UNIT = "missing required field `unit`"

_Decoders = tuple[Callable[[bytes], Any], Callable[[bytes], Any]]


class Intake:
    """Collects what inputs deliver, unit by unit. A bad message is passed to `reject` and skipped."""

    def __init__(
        self,
        units: Mapping[str, list[str]],
        reject: Callable[[str, str], None],
        text_tags: Mapping[str, Iterable[str]] | None = None,
        batch_tags: Mapping[str, str] | None = None,
        named_only: frozenset[str] = frozenset(),
    ) -> None:
        """By unit: the tags whose values may be names, and the one that the field `batch` stands for."""
        self._named_only = named_only
        self.reject = reject
        self._waiting: list[Pending] = []
        self._units = {
            name: Pending(name, tags, (text_tags or {}).get(name, ()), self._waiting)
            for name, tags in units.items()
        }
        for name, tag in (batch_tags or {}).items():
            self._units[name].batch_column = units[name].index(tag)
        self._by_type = {pending.message: pending for pending in self._units.values()}
        self._decoders: dict[tuple[str | None, bool], _Decoders] = {}
        self._renamed: set[Pending] = set()
        self._slow_messages, self._max_slow_messages = 0, _SLOW_MESSAGES * len(units)
        self._block_bytes = 0
        self._all_fed_alike = True
        self._decoders_for(None)

    @property
    def full(self) -> bool:
        """Whether so much is waiting that it should be scored before more is read."""
        return self._block_bytes > _FULL_AT

    def add_payloads(self, payloads: Iterable[bytes], unit: str | None = None) -> None:
        """Take messages until there are none or the intake is full. `unit` is for topics that name it."""
        if unit is not None and unit not in self._units:
            for _ in payloads:
                self.reject("unknown_unit", f"there is no unit {unit[:80]!r}")
            return
        from_json, from_msgpack = self._decoders_for(unit)
        by_type = self._by_type
        for payload in payloads:
            try:
                if len(payload) > MAX_BYTES:
                    raise RejectedError("too_large", f"{len(payload)} bytes is over the limit of {MAX_BYTES}")
                is_json = payload < b"\x80"
                try:
                    message = from_json(payload) if is_json else from_msgpack(payload)
                except ValueError as error:
                    if _NO_UNIT in str(error):
                        raise
                    message = self._decode_slowly(payload, unit, is_json)
                pending = by_type[type(message)]
                if (values := message.values) is None:
                    self._add_block(pending, message, is_json)
                    if self.full:
                        return
                    continue
                cells = values if type(values) is tuple else pending.cells(values)
                time, seq = message.time, message.seq
                try:
                    row = pending.pack(*cells)
                except (struct.error, OverflowError):
                    row = pending.pack(*pending.numbers(cells))
                if message.batch is not msgspec.UNSET:
                    row = pending.with_batch(np.frombuffer(row)[None], message.batch).tobytes()
                pending.add(
                    row,
                    time if type(time) is float else seconds_of(time),
                    math.nan if seq is None else seq,
                    message.begins,
                )
            except RejectedError as error:
                self.reject(*error.args)
            except (ValueError, OverflowError, RecursionError) as error:
                if _NO_UNIT not in str(error):
                    self.reject(*explain(error))
                    continue
                self.add_unnamed(payload)
                if self.full:
                    return

    def add_unnamed(self, payload: bytes, for_others_too: bool = False) -> None:
        """Feed every unit whose tags it carries. `for_others_too` is where other workers read it as well."""
        try:
            is_json = payload < b"\x80"
            decode: Any = msgspec.json.decode if is_json else msgspec.msgpack.decode
            message = decode((is_json and with_nulls_for_nan(payload)) or payload, type=Unnamed)
            if message.values is None and not (message.tags and message.rows):
                raise RejectedError("malformed", "a sample needs `values`, or `tags` and `rows`")
            names = tuple(message.tags if message.values is None else message.values)
            shares = self._carriers.shares(names)
            if self._named_only and (alike := [it.unit for it in shares if it.unit in self._named_only]):
                self.reject(
                    "unknown_unit",
                    f"it names no unit, and {name_some(alike)} have the same tags; "
                    "name one, or give each its `tags` in the config to feed them all",
                )
                if not (shares := [it for it in shares if it.unit not in self._named_only]):
                    return
            # A unit that gets only some of a sender's messages would take the rest for lost.
            self._all_fed_alike &= len(shares) == len(self._units)
            if not self._all_fed_alike:
                message.seq = None
            if shares:
                self._share_out(message, shares, is_json)
            elif not for_others_too:
                raise RejectedError(
                    "unknown_unit", f"it names no unit, and none has {name_some(names)[:200]}"
                )
        except RejectedError as error:
            self.reject(*error.args)
        except (ValueError, OverflowError, RecursionError) as error:
            self.reject(*explain(error))

    def _share_out(self, message: Unnamed, shares: list[Share], is_json: bool) -> None:
        units = [self._units[share.unit] for share in shares]
        if message.values is None:
            numbers = None
            for pending in units:
                if numbers is None and not pending.text_columns:
                    numbers = _matrix(message.rows, message.tags or [], pending, is_json)
                self._add_block(pending, message, is_json, None if pending.text_columns else numbers)
            return
        cells, time = [*message.values.values(), ABSENT], seconds_of(message.time)
        rows = [
            it.numbers([cells[at] for at in share.places]) for it, share in zip(units, shares, strict=True)
        ]
        for pending, row in zip(units, rows, strict=True):
            if message.batch is not msgspec.UNSET:
                row = pending.with_batch(np.array([row]), message.batch)[0].tolist()
            pending.add(
                pending.pack(*row), time, math.nan if message.seq is None else message.seq, message.begins
            )
            self._block_bytes += 8 * len(row)

    @cached_property
    def _carriers(self) -> Carriers:
        return Carriers({name: pending.tags for name, pending in self._units.items()})

    def units_with(self, tags: Iterable[str]) -> list[str]:
        return [share.unit for share in self._carriers.shares(tuple(tags))]

    def add_values(self, unit: str | None, time: float | None, values: Mapping[str, Any]) -> None:
        """Take one sample, or a partial update, that an input has decoded itself."""
        if unit is None:
            for each in self.units_with(values):
                self.add_values(each, time, values)
            return
        try:
            pending = self._pending(unit)
            if time is not None and not 0 <= time <= LAST_TIME:
                raise RejectedError("bad_time", f"{time} is not a time in epoch seconds")
        except RejectedError as error:
            self.reject(*error.args)
            return
        row = pending.blank[:]
        for column, name in pending.names.index.match(values).items():
            value = values[name]
            if type(value) is not float:
                value = pending.code(value) if column in pending.text_columns else to_number(value)
            row[column] = value
        pending.add(row, math.nan if time is None else time, math.nan)
        self._block_bytes += 8 * len(row)

    def tags(self, unit: str | None) -> list[str]:
        """Of one unit, or of all. Raises RejectedError where there is no such unit."""
        return self._all_tags if unit is None else self._pending(unit).tags

    @cached_property
    def _all_tags(self) -> list[str]:
        return list(dict.fromkeys(tag for pending in self._units.values() for tag in pending.tags))

    def take(self) -> list[tuple[str, Arrivals]]:
        taken = [(pending.name, pending.take()) for pending in self._waiting]
        self._waiting.clear()
        self._block_bytes = 0
        if self._slow_messages > self._max_slow_messages:
            self._adopt_names()
        return taken

    def _decode_slowly(self, payload: bytes, unit: str | None, is_json: bool) -> Any:
        """For a message with NaN, or names that its unit's type lacks. `values` may come back as cells."""
        if is_json and (with_nulls := with_nulls_for_nan(payload)):
            payload = with_nulls
            with suppress(ValueError):
                return self._decoders_for(unit)[0](payload)
        from_json, from_msgpack = self._decoders_for(unit, raw=True)
        message = from_json(payload) if is_json else from_msgpack(payload)
        pending = self._pending(message.__struct_config__.tag)
        decode: Any = msgspec.json.decode if is_json else msgspec.msgpack.decode
        try:
            cells = pending.names.cells(decode(message.values, type=dict[str, Any]))
        except ValueError:
            # What cannot be read, such as text in another encoding, may belong to an unused tag.
            values = decode(message.values, type=values_type(tuple(pending.tags), (), strict=False))
            cells = pending.names.cells(values) if isinstance(values, dict) else list(astuple(values))
        else:
            self._renamed.add(pending)
            self._slow_messages += 1
        return pending.message(
            time=message.time,
            seq=message.seq,
            begins=message.begins,
            batch=message.batch,
            values=tuple(cells),
        )

    def _adopt_names(self) -> None:
        """Ever less often, since senders whose names never settle would gain nothing by it."""
        for pending in self._renamed:
            pending.adopt_names()
        self._by_type = {pending.message: pending for pending in self._units.values()}
        self._renamed.clear()
        self._decoders.clear()
        self._slow_messages = 0
        self._max_slow_messages *= 2

    def _pending(self, unit: str) -> Pending:
        if (pending := self._units.get(unit)) is None:
            raise RejectedError("unknown_unit", f"there is no unit {unit[:80]!r}")
        return pending

    def _add_block(
        self, pending: Pending, message: Message, is_json: bool, values: Array | None = None
    ) -> None:
        if not message.tags or not message.rows:
            raise RejectedError("malformed", "a sample needs `values`, or `tags` and `rows`")
        if values is None:
            values = _matrix(message.rows, message.tags, pending, is_json)
        count = len(values)
        if count > MAX_ROWS or count * len(pending.tags) > MAX_VALUES:
            raise RejectedError("too_large", f"a block may have {MAX_ROWS} rows and {MAX_VALUES} values")
        times: Any = [math.nan] * count if message.time is None else message.time
        if not isinstance(times, list):
            times = [times]
        if len(times) != count:
            raise RejectedError("bad_time", f"`time` has {len(times)} entries for {count} rows")
        try:
            times = array("d", times)
        except TypeError:
            times = array("d", map(seconds_of, times))
        if not count:
            return
        values = pending.arrange(message.tags, values)
        if message.batch is not msgspec.UNSET:
            values = pending.with_batch(values, message.batch)
        first = math.nan if message.seq is None else message.seq
        pending.add(values.data, times[0], first, message.begins)
        pending.times += times[1:]
        pending.seqs.frombytes((first + np.arange(1.0, count)).tobytes())
        self._block_bytes += values.nbytes

    def _decoders_for(self, unit: str | None, raw: bool = False) -> _Decoders:
        """Outside a union msgspec lets the tag be left out, which is the rule for `unit`."""
        if (decoders := self._decoders.get((unit, raw))) is None:
            units = self._units.values() if unit is None else [self._units[unit]]
            kinds = tuple(pending.raw_message if raw else pending.message for pending in units)
            kind = Union[kinds or (Message,)]  # type: ignore[valid-type]  # noqa: UP007
            decoders = msgspec.json.Decoder(kind).decode, msgspec.msgpack.Decoder(kind).decode
            self._decoders[unit, raw] = decoders
        return decoders


def _matrix(raw: msgspec.Raw, tags: list[str], pending: Pending, is_json: bool) -> Array:
    width = len(tags)
    rows: Any = (
        msgspec.json.decode(raw, type=Rows) if is_json else msgspec.msgpack.decode(raw, type=Rows | bytes)
    )
    if isinstance(rows, bytes):
        if len(rows) % (8 * width):
            raise RejectedError(
                "malformed", f"{len(rows)} bytes are not whole rows of {width} float64 values"
            )
        return np.frombuffer(rows, "<f8").astype(float, copy=False).reshape(-1, width)
    if any(len(row) != width for row in rows):
        raise RejectedError("malformed", f"each row needs {width} values, one for each of `tags`")
    try:
        return np.array(rows, float).reshape(-1, width)
    except ValueError:
        reads = [
            pending.code if pending.names.index.find(tag) in pending.text_columns else to_number
            for tag in tags
        ]
        return np.array([[read(cell) for read, cell in zip(reads, row, strict=True)] for row in rows])

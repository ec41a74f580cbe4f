"""One unit's samples, from their decoding until they are scored."""

import struct
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from monitor.engine.ingest.wire import (
    Message,
    RejectedError,
    cell_number,
    values_type,
)
from monitor.records import ABSENT, Array, Arrivals, SenderNames, as_name, to_code


class Pending:
    """One unit's samples since they were last taken."""

    def __init__(
        self, name: str, tags: list[str], text_tags: Iterable[str], waiting: list["Pending"]
    ) -> None:
        self.name = name
        self._waiting = waiting
        self.tags = tags
        self.names = SenderNames(tags)
        self.text_columns = [tags.index(tag) for tag in text_tags]
        # Where the field `batch` goes, and the texts of the codes since the samples were last taken.
        self.batch_column: int | None = None
        self.texts: dict[float, str] = {}
        self._exact_cells: Callable[[Any], Sequence[Any]] = itemgetter(*tags)
        self.adopt_names()
        self.pack = struct.Struct(f"{len(tags)}d").pack
        self.blank = array("d", [ABSENT]) * len(tags)
        self.times, self.seqs = array("d"), array("d")
        self.rows: list[Any] = []
        self.begins: dict[int, str] | None = None
        self._sent_tags = tags
        self._columns: list[int] = []

    def adopt_names(self) -> None:
        """Make the type that decodes the sender's present names straight into a row. It refuses any other."""
        width = len(self.tags)
        values = values_type(tuple(self.names.spellings), tuple(self.names.unused), strict=True)
        self.message = self._message_type(values | None)
        self.cells: Callable[[Any], Sequence[Any]] = astuple
        if values is dict:
            self.cells = self.cells_by_name
        elif self.names.unused:
            self.cells = lambda values: astuple(values)[:width]

    @cached_property
    def raw_message(self) -> type:
        """The type that leaves `values` undecoded."""
        return self._message_type(msgspec.Raw)

    def _message_type(self, values: Any) -> type:
        return msgspec.defstruct("Sample", [("values", values, None)], bases=(Message,), tag=self.name)

    def cells_by_name(self, values: dict[str, Any]) -> Sequence[Any]:
        if len(values) >= len(self.tags) > 1:
            with suppress(KeyError):
                return self._exact_cells(values)
        return self.names.cells(values)

    def numbers(self, cells: Sequence[Any]) -> list[float]:
        row = [cell if type(cell) is float else cell_number(cell) for cell in cells]
        for column in self.text_columns:
            row[column] = self.code(cells[column])
        return row

    def code(self, cell: Any) -> float:
        code = to_code(cell := as_name(cell))
        if self.batch_column is not None and isinstance(cell, str) and code == code:
            self.texts[code] = cell.strip()
        return code

    def with_batch(self, values: Array, batch: Any) -> Array:
        """`batch` is one name for all the rows, or a name for each."""
        if isinstance(batch, list) and len(batch) != len(values):
            raise RejectedError("malformed", f"`batch` has {len(batch)} entries for {len(values)} rows")
        if self.batch_column is not None:
            values = values.copy()
            values[:, self.batch_column] = (
                list(map(self.code, batch)) if isinstance(batch, list) else self.code(batch)
            )
        return values

    def add(self, rows: Any, time: float, seq: float, begins: str | None = None) -> None:
        """`rows` is a buffer of float64. The times and seqs of all but its first are the caller's to add."""
        if not self.rows:
            self._waiting.append(self)
        if begins:
            self.begins = self.begins or {}
            self.begins[len(self.times)] = begins
        self.rows.append(rows)
        self.times.append(time)
        self.seqs.append(seq)

    def arrange(self, sent_tags: list[str], values: Array) -> Array:
        """From the sender's order of tags to the unit's."""
        if sent_tags == self.tags:
            return values
        if sent_tags != self._sent_tags:
            if len(set(sent_tags)) < len(sent_tags):
                raise RejectedError("malformed", "`tags` names a tag twice")
            self._sent_tags = sent_tags
            self._columns = [-1 if at is None else at for at in self.names.index.positions(sent_tags)]
        arranged = values.take(self._columns, axis=1)
        arranged[:, np.equal(self._columns, -1)] = ABSENT
        return arranged

    def take(self) -> Arrivals:
        values = np.frombuffer(self.rows[0] if len(self.rows) == 1 else b"".join(self.rows))
        arrivals = Arrivals(
            np.frombuffer(self.times),
            np.frombuffer(self.seqs),
            values.reshape(-1, len(self.tags)),
            self.begins,
            self.texts or None,
        )
        if self.texts:
            self.texts = {}
        self.times, self.seqs, self.rows, self.begins = array("d"), array("d"), [], None
        return arrivals

"""Recorded rows in memory, and the tail: the file to which a unit's newest rows are appended."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.engine.results import ScoredBlock
from monitor.records import Array, Indices, Mask

TAIL = ".newest"
# Before each chunk in the tail: its length and its checksum.
_HEADER = struct.Struct("<II")


class Layout(msgspec.Struct, frozen=True):
    """What the rows of one chunk or file have in common."""

    tags: list[str]
    statistics: tuple[str, ...] = ()
    model: str = ""


class RecordedBlock(NamedTuple):
    tags: list[str]
    times: Array
    values: Array
    # The process alarm's condition, and whether the unit was stopped.
    alarm: Mask
    stopped: Mask
    statistic_names: tuple[str, ...]
    # A column for each statistic.
    statistics: Array
    limits: Array
    # The id of the model that scored each row; empty in format 1.
    models: NDArray[np.str_]

    @classmethod
    def of(
        cls,
        layout: Layout,
        times: Array,
        values: Array,
        alarm: Mask,
        stopped: Mask,
        statistics: Array | None = None,
        limits: Array | None = None,
    ) -> Self:
        none, models = np.empty((len(times), 0)), np.broadcast_to(np.str_(layout.model), len(times))
        statistics, limits = (none if it is None else it for it in (statistics, limits))
        return cls(layout.tags, times, values, alarm, stopped, layout.statistics, statistics, limits, models)

    @property
    def layout(self) -> Layout:
        """Of its first row."""
        return Layout(self.tags, self.statistic_names, str(self.models[0]))

    @property
    def nbytes(self) -> int:
        return self.times.nbytes + self.values.nbytes + 2 * self.statistics.nbytes

    def take(self, rows: slice | Indices | Mask) -> Self:
        arrays: dict[str, Any] = {
            name: it for name, it in self._asdict().items() if isinstance(it, np.ndarray)
        }
        return self._replace(**{name: it[rows] for name, it in arrays.items()})

    def between(self, start: float, end: float) -> Self:
        inside = (self.times >= start) & (self.times < end)
        return self if inside.all() else self.take(inside)


def joined(blocks: Sequence[RecordedBlock]) -> RecordedBlock:
    """In order of time, with every tag and statistic that any has. Of rows with one time, the last stays."""
    if not blocks:
        return RecordedBlock.of(Layout([]), np.empty(0), np.empty((0, 0)), *np.empty((2, 0), bool))
    tags = list(dict.fromkeys(tag for block in blocks for tag in block.tags))
    names = tuple(dict.fromkeys(name for block in blocks for name in block.statistic_names))
    whole = RecordedBlock(
        tags,
        np.concatenate([it.times for it in blocks]),
        np.concatenate([arranged(it.values, it.tags, tags) for it in blocks]),
        np.concatenate([it.alarm for it in blocks]),
        np.concatenate([it.stopped for it in blocks]),
        names,
        np.concatenate([arranged(it.statistics, it.statistic_names, names) for it in blocks]),
        np.concatenate([arranged(it.limits, it.statistic_names, names) for it in blocks]),
        np.concatenate([it.models for it in blocks]),
    )
    if (np.diff(whole.times) > 0).all():
        return whole
    return whole.take(len(whole.times) - 1 - np.unique(whole.times[::-1], return_index=True)[1])


def arranged(values: Array, names: Sequence[str], wanted: Sequence[str]) -> Array:
    """The columns that are `wanted`, with NaN for those that it lacks."""
    if names == wanted:
        return values
    columns = {name: at for at, name in enumerate(names)}
    padded = np.column_stack([values, np.full(len(values), np.nan)])
    return padded[:, [columns.get(name, -1) for name in wanted]]


def to_micros(seconds: Array) -> NDArray[np.int64]:
    return np.round(seconds * 1e6).astype(np.int64)


class Chunk(msgspec.Struct):
    """Rows as they gather. Appending bytes costs a live sample far less than growing arrays would."""

    layout: Layout
    times: bytearray = bytearray()
    values: bytearray = bytearray()
    alarm: bytearray = bytearray()
    stopped: bytearray = bytearray()
    statistics: bytearray = bytearray()
    limits: bytearray = bytearray()

    def add(self, scored: ScoredBlock) -> None:
        assert scored.times is not None
        rows, limits = len(scored.times), scored.reading.limits
        self.times += scored.times.tobytes()
        self.values += scored.values.tobytes()
        self.alarm += scored.alarm.tobytes() if scored.changes else bytes([scored.was_active]) * rows
        self.stopped += bytes([scored.stopped]) * rows
        self.statistics += scored.reading.statistics.tobytes()
        self.limits += limits.tobytes() * (rows if limits.ndim == 1 else 1)

    @property
    def nbytes(self) -> int:
        return len(self.times) + len(self.values) + 2 * len(self.statistics)


def blocks_of(chunks: Iterable[Chunk]) -> Iterator[RecordedBlock]:
    """One for each run of chunks with the same layout. They are copies."""
    for layout, run in groupby(chunks, key=lambda chunk: chunk.layout):
        _, *parts = zip(*map(msgspec.structs.astuple, run), strict=True)
        times, values, alarm, stopped, statistics, limits = (b"".join(part) for part in parts)
        # Rounded as the files round them, so that a row which is in both has one time.
        seconds = to_micros(np.frombuffer(times)) / 1e6
        flags = (np.frombuffer(it, bool) for it in (alarm, stopped))
        tables = [np.frombuffer(it).reshape(len(seconds), -1) for it in (values, statistics, limits)]
        yield RecordedBlock.of(layout, seconds, tables[0], next(flags), next(flags), *tables[1:])


def append_to_tail(path: Path, chunks: list[Chunk]) -> None:
    bodies = map(msgspec.msgpack.encode, chunks)
    with path.open("ab") as file:
        file.write(b"".join(_HEADER.pack(len(body), zlib.crc32(body)) + body for body in bodies))


def read_tail(path: Path) -> list[Chunk]:
    """Up to the first chunk that is not whole, as a crash or a write in progress leaves one."""
    try:
        rest = memoryview(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return []
    chunks = []
    while len(rest) > _HEADER.size:
        size, checksum = _HEADER.unpack_from(rest)
        body, rest = rest[_HEADER.size : _HEADER.size + size], rest[_HEADER.size + size :]
        if not size or zlib.crc32(body) != checksum:
            break
        chunks.append(msgspec.msgpack.decode(body, type=Chunk))
    return chunks

"""The plain records that every layer shares."""

import math
import re
import zlib
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.errors import InputError
from monitor.vocabulary import BOOLEANS, STATUS, state_of

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

# Past this many rows, a look at them all with NumPy is quicker than a loop over them.
MANY_ROWS = 40
# No grade has a longer name.
_MAX_NAME = 200
# A float would round off the last digits, which tell such names apart.
LONG_NUMBER = re.compile(r"[0-9]{16,}")


class Block(NamedTuple):
    """Consecutive samples of one unit. NaN is a missing value."""

    times: Array
    values: Array


class Arrivals(NamedTuple):
    """Samples of one unit as they came in. A time or seq that was left out is NaN."""

    times: Array
    seqs: Array
    values: Array
    # By row, what a message said that it begins: a "replay", or a publisher's "run".
    begins: Mapping[int, str] | None = None
    # The texts of codes among the values.
    names: Mapping[float, str] | None = None

    def part(self, start: int, end: int) -> "Arrivals":
        begins = {row - start: what for row, what in (self.begins or {}).items() if start <= row < end}
        return Arrivals(self.times[start:end], self.seqs[start:end], self.values[start:end], begins)


# A tag that a message does not mention. It is a NaN, so it counts as missing; its bits tell it from
# an explicit null, which matters to partial updates.
ABSENT_BITS = np.uint64(0x7FF8_0000_0AB5_E000)
ABSENT = float(ABSENT_BITS.view(np.float64))


def mentioned(values: Array) -> Mask:
    """Which cells have a value or an explicit null."""
    sent: Mask = values.view(np.uint64) != ABSENT_BITS
    return sent


# The columns in which a recording says on which rows the unit was in alarm, and stopped.
RECORDED_ALARM, RECORDED_STOP = "pcamon_alarm", "pcamon_stopped"
# And, as it is read, the rows that an operator has called normal.
RECORDED_NORMAL = "pcamon_normal"
RECORDED_FLAGS = RECORDED_ALARM, RECORDED_STOP, RECORDED_NORMAL


def tag_key(name: str) -> str:
    """What is left of a tag's name when letter case and stray spaces do not count."""
    return name.strip().casefold()


class TagIndex:
    """Which tag a name means: the one spelled so, or else one that differs only in case and stray spaces."""

    def __init__(self, tags: Sequence[str]) -> None:
        self.tags = tags
        self._exact = {tag: column for column, tag in enumerate(tags)}
        self._loose = {tag_key(tag): column for tag, column in self._exact.items()}

    def find(self, name: Any) -> int | None:
        column = self._exact.get(name)
        return self._loose.get(tag_key(name)) if column is None and isinstance(name, str) else column

    def columns(self, names: Sequence[str]) -> list[int]:
        """Like `find`, for names that must be there."""
        found = [self.find(name) for name in names]
        _require([name for name, column in zip(names, found, strict=True) if column is None], self.tags)
        return [column for column in found if column is not None]

    def match(self, names: Collection[str]) -> dict[int, str]:
        """The name that feeds each column. A name feeds one tag only, so `t` never stands in for `T` too."""
        found: dict[int, str] = {}
        for name in names:
            column = self.find(name)
            if column is not None and found.get(column) != self.tags[column]:
                found[column] = name
        return found

    def positions(self, names: Sequence[str]) -> list[int | None]:
        """Where each tag is among `names`."""
        position = {name: at for at, name in enumerate(names)}
        found = {self.tags[column]: position[name] for column, name in self.match(names).items()}
        return [found.get(tag) for tag in self.tags]


class SenderNames:
    """A sender's names for some tags. They seldom change, so they are matched once and remembered."""

    # Of unused names, which a sender may make up without end.
    _MAX_CHARACTERS = 100_000

    def __init__(self, tags: Sequence[str]) -> None:
        self.index = TagIndex(tags)
        self.spellings = list(tags)
        self.unused: list[str] = []
        self._known = set(tags)

    def cells(self, values: Mapping[str, Any]) -> list[Any]:
        """The value of each tag, or ABSENT."""
        if not self._known.issuperset(names := values.keys()):
            self._learn(names)
        return list(map(values.get, self.spellings, repeat(ABSENT)))

    def _learn(self, names: Collection[str]) -> None:
        for column, name in self.index.match(names).items():
            self.spellings[column] = name
        new = (name for name in names if isinstance(name, str) and name not in self._known)
        self.unused += [name for name in new if self.index.find(name) is None]
        if sum(map(len, self.unused)) > self._MAX_CHARACTERS:
            self.unused = []
        self._known = {*self.spellings, *self.unused}


@dataclass
class Table:
    """Wide data, oldest row first. NaN is a missing value; times are epoch seconds."""

    tags: list[str]
    values: Array
    times: Array | None = None
    units: dict[str, str] = field(default_factory=dict)
    # Row names, from the first column of text or else a row counter.
    labels: list[str] | None = None
    # Columns that are not sensors, each with the reason.
    set_aside: dict[str, str] = field(default_factory=dict)
    # What reading did to the data, in sentences for the user.
    notes: list[str] = field(default_factory=list)
    # For each tag that was read as text, the text of each code in its column. See `to_code`.
    texts: dict[str, dict[float, str]] = field(default_factory=dict)
    # For each row, its position in the array or DataFrame that it came from. None for rows that reading made.
    source_rows: Indices | None = None
    # For reports: the zone that the user reads times in, and the periods that they had left out.
    zone: tzinfo = UTC
    skipped: Sequence[tuple[float, float]] = ()

    @property
    def names(self) -> dict[float, str]:
        """The text of each code, whatever its tag."""
        return {code: text for texts in self.texts.values() for code, text in texts.items()}

    def find(self, tags: Sequence[str]) -> list[int | None]:
        """The column of each tag, by its exact name or else regardless of case."""
        return list(map(TagIndex(self.tags).find, tags))

    def columns(self, tags: Sequence[str]) -> list[int]:
        """Like `find`, for tags that must be there."""
        return TagIndex(self.tags).columns(tags)

    def narrowed(self, tags: Sequence[str]) -> "Table":
        """With only those of these tags that it has, and with nothing to say of the other columns."""
        columns = sorted({at for at in self.find(tags) if at is not None})
        kept = [self.tags[at] for at in columns]
        return replace(
            self,
            tags=kept,
            values=self.values if kept == self.tags else self.values[:, columns],
            units={tag: self.units[tag] for tag in kept if tag in self.units},
            texts={tag: self.texts[tag] for tag in kept if tag in self.texts},
            labels=None,
            set_aside={},
            notes=[],
        )

    def arranged(self, tags: Sequence[str], optional: Container[str] = ()) -> Array:
        """The values, with a column for each of `tags`. An optional tag that is absent is all missing."""
        found = TagIndex(tags).positions(self.tags)
        absent = [tag for tag, at in zip(tags, found, strict=True) if at is None and tag not in optional]
        _require(absent, self.tags)
        if found == list(range(len(tags))):
            return self.values[:, : len(tags)]
        values = self.values[:, [column or 0 for column in found]]
        values[:, [column is None for column in found]] = np.nan
        return values


def _require(absent: list[str], present: Sequence[str]) -> None:
    if absent:
        raise InputError(f"the data has no tag {name_some(absent)}; it has {name_some(present)}")


def name_some(names: Sequence[Any], most: int = 8) -> str:
    """A list of names that stays short enough for a message."""
    shown = ", ".join(str(name) for name in names[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def to_number(cell: Any) -> float:
    """A live value as a number. ON and OPEN are 1, OFF and CLOSED 0; None or any other word is missing."""
    try:
        return np.nan if cell is None else float(cell)
    except (TypeError, ValueError, OverflowError):
        if not isinstance(cell, str) or len(cell) > _MAX_NAME:
            return np.nan
    return BOOLEANS.get(tag_key(cell), np.nan) if (state := state_of(cell)) is None else state


def to_code(cell: Any) -> float:
    """The value of a tag that holds names, such as a grade, as a number.

    A name's code is its checksum, so files, senders and recordings agree on it without a shared list.
    Recordings and model files hold these codes, so the rule must never change.
    """
    return _code(cell) if isinstance(cell, str) and len(cell) <= _MAX_NAME else to_number(cell)


def as_name(cell: Any) -> Any:
    """A whole number that is too long for a float, as its text. Any other cell stays as it is."""
    return str(cell) if isinstance(cell, int | np.integer) and LONG_NUMBER.fullmatch(str(cell)) else cell


@lru_cache(maxsize=4096)
def _code(text: str) -> float:
    if math.isfinite(number := to_number(text)) and not LONG_NUMBER.fullmatch(text.strip()):
        return number
    name = tag_key(text)
    return np.nan if not name or STATUS.fullmatch(name) else float(zlib.crc32(name.encode(errors="replace")))

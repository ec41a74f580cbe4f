"""A sheet's first block, from which the roles of its columns are judged."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from monitor.records import Array
from monitor.tables.kinds import Kind, kind_of
from monitor.tables.numbers import readings
from monitor.tables.sheet import RawSheet
from monitor.tables.words import plain

_SAMPLE = 30


class Preview:
    def __init__(self, sheet: RawSheet, block: pl.DataFrame) -> None:
        self.sheet, self.block, self.width = sheet, block, block.width
        self._cells: dict[int, list[str]] = {}
        self.plain_names = list(map(plain, sheet.names))
        unread = block.select(pl.col(pl.String).cast(pl.Float64, strict=False).null_count())
        doubtful = {column.name for column in unread if column.item()}
        self.kinds: list[Kind] = [
            self._kind(at) if column.name in doubtful else "time" if column.dtype.is_temporal() else "number"
            for at, column in enumerate(block)
        ]

    def cells(self, at: int) -> list[str]:
        """A few from all over the column."""
        if at not in self._cells:
            cells = self.block.to_series(at).drop_nulls()
            spread = cells.gather_every(max(len(cells) // _SAMPLE, 1)).cast(pl.String)
            texts = [text for cell in spread.to_list() if (text := cell.strip())]
            self._cells[at] = [text for text in texts if text not in self.sheet.heading] or texts
        return self._cells[at]

    def middle(self, at: int) -> str:
        cells = self.cells(at)
        return cells[len(cells) // 2] if cells else ""

    def numbers(self, at: int) -> Array:
        return np.array(
            [min(found.values(), key=abs) for cell in self.cells(at) if (found := readings(cell))]
        )

    def is_whole(self, at: int) -> bool:
        return self.kinds[at] == "number" and all(number.is_integer() for number in self.numbers(at))

    def count(self, *columns: int) -> int:
        """Of the rows that differ in these columns."""
        return self.block.select(map(str, columns)).n_unique()

    def of_kind(self, kind: Kind) -> list[int]:
        return [at for at in range(self.width) if self.kinds[at] == kind]

    def named(self, pattern: re.Pattern[str], among: Iterable[int] | None = None) -> list[int]:
        return [
            at
            for at in (range(self.width) if among is None else among)
            if pattern.fullmatch(self.plain_names[at])
        ]

    def _kind(self, at: int) -> Kind:
        sample = self.cells(at)
        if len(sample) > 3 and all(kind_of(cell) == "number" for cell in sample[:: len(sample) // 3]):
            return "number"
        kinds = (kind for cell in sample if (kind := kind_of(cell)) != "status")
        counts = Counter[Kind]("number" if kind == "worded" else kind for kind in kinds)
        return counts.most_common(1)[0][0] if counts else "empty"

"""Cells to numbers: decimal commas, grouped digits and status words."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array

# A bad reading. It differs from an empty cell (NaN) until the rows are on their clock.
BAD = math.inf

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
# A spreadsheet saves them in its own language.
_BOOLEANS = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина"], 1.0),
    **dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar", "ложь"], 0.0),
}
_MAX_WORDS = 200


def is_number(text: str) -> bool:
    return bool(_SPELLINGS["."].fullmatch(text) or readings(text))


def readings(text: str) -> dict[str, float]:
    """A cell's value under each decimal mark that fits it. Empty where it is no number."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip(" \t\r\n\0").lower()
    if (truth := _BOOLEANS.get(text)) is not None:
        return {".": truth, ",": truth}
    text = text.removesuffix("%").rstrip()
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def _evident_mark(cells: Iterable[dict[str, float]]) -> str | None:
    votes = Counter(next(iter(cell)) for cell in cells if len(cell) == 1)
    return votes.most_common(1)[0][0] if votes else None


def _some_with_marks(frame: pl.DataFrame) -> list[str]:
    rows = map(frame.row, range(0, frame.height, max(frame.height * frame.width // 2000, 1)))
    return [cell for row in rows for cell in row if cell and ("." in cell or "," in cell)][:300]


class NumberReader:
    """Reads the number columns of one file, block by block, and counts the words that it meets."""

    def __init__(self, place: str, names: dict[str, str], decimal: str | None, usual: str | None) -> None:
        """`names` has the user's name for each column; `usual` is the mark that the format suggests."""
        self._place, self._names, self._given, self._usual = place, names, decimal, usual
        self.mark = decimal
        self._column_marks: dict[str, str] = {}
        self.words: dict[str, Counter[str]] = {column: Counter() for column in names}
        # Columns that a plain parser of floats would have refused or misread.
        self.irregular: set[str] = set()

    def read(self, frame: pl.DataFrame) -> Array:
        frame = frame[list(self._names)]
        kinds = [type(kind) for kind in frame.dtypes]
        texts = [column for column, kind in zip(self._names, kinds, strict=True) if kind is pl.String]
        if self.mark is None and texts:
            sample = {cell: worth for cell in _some_with_marks(frame[texts]) if (worth := readings(cell))}
            commas = any("," in cell for cell in sample)
            self.mark = _evident_mark(sample.values()) or (self._usual if commas else None)
        cast = frame
        if self.mark == ",":
            cells = pl.col(pl.String)
            # A point may group thousands here, so a cell that has one is left for a closer look.
            pointless = pl.when(~cells.str.contains(".", literal=True))
            cast = frame.with_columns(pointless.then(cells.str.replace(",", ".", literal=True)))
        if any(kind is not pl.Float64 for kind in kinds):
            cast = cast.cast(pl.Float64, strict=False)
        values = cast.to_numpy(writable=True)
        unread = np.subtract(cast.null_count().row(0), frame.null_count().row(0))
        for at in np.flatnonzero(unread).tolist():
            column = frame.to_series(at)
            rows = cast.to_series(at).is_null() & column.is_not_null()
            values[rows.to_numpy(), at] = self._look_closer(column.filter(rows))
        return values

    def _look_closer(self, cells: pl.Series) -> Array:
        column = cells.name
        if self.mark != "," and cells[0] != cells[0].strip():
            padded = cells.str.strip_chars().cast(pl.Float64, strict=False)
            if not padded.has_nulls():
                # Polars skips spaces before a float, but not after it.
                self.irregular.update([column] if cells[0][-1].isspace() else [])
                return padded.to_numpy()
        self.irregular.add(column)
        texts = [cell.strip() for cell in cells.to_list()]
        counts = Counter(texts)
        options = {text: readings(text) for text in counts}
        if not self._given and (evident := _evident_mark(options.values())):
            self._column_marks.setdefault(column, evident)
        mark = self._column_marks.get(column) or self.mark or self._usual
        words, worth = self.words[column], {"": math.nan}
        for text, by_mark in options.items():
            if len(set(by_mark.values())) > 1 and mark is None and "," in text:
                raise TableError(
                    f"{self._place}: {text!r} in column {self._names[column]!r} could be {by_mark[',']:g} "
                    f"or {by_mark['.']:g}; pass --decimal , or --decimal ."
                )
            if by_mark:
                worth[text] = by_mark.get(mark or ".", next(iter(by_mark.values())))
            elif text:
                worth[text] = BAD
                words[text if text in words or len(words) < _MAX_WORDS else "other text"] += counts[text]
        return np.array([worth[text] for text in texts])

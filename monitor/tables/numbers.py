"""Cells to numbers: decimal commas, grouped digits, signs and units."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array
from monitor.tables.words import UNIT
from monitor.vocabulary import BOOLEANS, STATUS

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
# Other ways to write the same number, each with the plain one.
_RESPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        ("[−–—‐‑‒]", "-"),
        (r'^="(.*)"$|^\'', r"\1"),
        (r" ?%(?=[-)]?$)", ""),
        (r"^\( ?([^-+]*(?:e[-+]\d+)?) ?\)$", r"-\1"),
        (r"^([\d.,].*?) ?([-+])$", r"\2\1"),
        (r"^([-+]) +", r"\1"),
        # Fortran's exponent.
        (r"(\.\d*)d([-+]\d+)$", r"\1e\2"),
    ]
]
_QUANTITY = re.compile(
    r"(?P<open>[-+−(]?)(?P<money>[$€£¥]?) ?"
    r"(?P<number>[-+−]?[.,]?\d(?:[\d.,'’]|\s\d{3})*(?:[eE][-+]?\d+)?[-)]?)"
    r"(?P<gap>\s*)(?P<unit>(?:(?:[^\W\d_]|[%°℃℉‰$€£¥]|1/)[^\s)]{0,11}(?: ?/ ?[^\s)]{1,5}| [^\s)]{1,3})?)?)"
    r"(?P<close>\)?)"
)


def is_number(text: str) -> bool:
    return bool(_SPELLINGS["."].fullmatch(text) or readings(text))


def readings(text: str) -> dict[str, float]:
    """A cell's value under each decimal mark that fits it. Empty where it is no number."""
    if found := _plain_readings(text):
        return found
    text = unicodedata.normalize("NFKC", text).strip(" \t\r\n\0").lower()
    if (truth := BOOLEANS.get(text)) is not None:
        return {".": truth, ",": truth}
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    return _plain_readings(text)


def _plain_readings(text: str) -> dict[str, float]:
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }


def quantity(text: str) -> tuple[str, str] | None:
    """The number and the unit of `47.4 t/h`. A whole number with letters, as `6200B` or `13-Mar`, is none."""
    if not (part := _QUANTITY.fullmatch(text)) or bool(part["money"]) == bool(part["unit"]):
        return None
    number, unit = part["open"] + part["number"] + part["close"], part["money"] or part["unit"]
    known = part["money"] or UNIT.fullmatch(unit) or (part["gap"] and unit.islower() and 1 < len(unit) < 7)
    if number.removesuffix("-").isdigit() and not (
        known and (part["gap"] or len(unit) > 1 or not unit.isalpha())
    ):
        return None
    return (number, unit) if is_number(number) and not STATUS.fullmatch(unit) else None


def _evident_mark(cells: Iterable[dict[str, float]]) -> str | None:
    votes = Counter(next(iter(cell)) for cell in cells if len(cell) == 1)
    return votes.most_common(1)[0][0] if votes else None


def _some_with_marks(frame: pl.DataFrame) -> list[str]:
    rows = map(frame.row, range(0, frame.height, max(frame.height * frame.width // 2000, 1)))
    return [cell for row in rows for cell in row if cell and ("." in cell or "," in cell)][:300]


class NumberReader:
    """Reads the number columns of one file, block by block."""

    def __init__(self, place: str, names: dict[str, str], decimal: str | None, usual: str | None) -> None:
        """`names` has the user's name for each column; `usual` is the mark that the format suggests."""
        self._place, self._names, self._given, self._usual = place, names, decimal, usual
        self.mark = decimal
        self._column_marks: dict[str, str] = {}
        # The cells of the last block that are not bare numbers, by column: their `row` and `word`.
        # A word is BAD, unless it is a number with a unit: then `unit` has that.
        self.words: dict[str, pl.DataFrame] = {}
        # Columns that a plain parser of floats would have refused or misread.
        self.irregular: set[str] = set()

    def read(self, frame: pl.DataFrame) -> Array:
        self.words = {}
        frame = frame[list(self._names)]
        kinds = [type(kind) for kind in frame.dtypes]
        texts = [column for column, kind in zip(self._names, kinds, strict=True) if kind is pl.String]
        if self.mark is None and texts:
            sample = {cell: worth for cell in _some_with_marks(frame[texts]) if (worth := readings(cell))}
            commas = any("," in cell for cell in sample)
            self.mark = _evident_mark(sample.values()) or (self._usual if commas else None)
            if self.mark is None and sample and not commas:
                self._refuse_grouping_points(frame[texts])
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
            rows = (cast.to_series(at).is_null() & column.is_not_null()).arg_true()
            values[rows.to_numpy(), at] = self._look_closer(column.gather(rows), rows)
        return values

    def _refuse_grouping_points(self, frame: pl.DataFrame) -> None:
        """With no decimal in the file to say so, `987` beside `1.013` hints that points group thousands."""
        cells = pl.all().str.strip_chars()
        below = cells.filter(cells.str.contains(r"^[1-9]\d\d$")).n_unique() > 1
        above = cells.filter(cells.str.contains(r"^[1-9]\d?\.\d{3}$")).first()
        for column in frame.select(pl.when(below).then(above).name.keep()):
            if cell := column.item():
                raise self._ambiguous(cell, column.name, readings(cell))

    def _ambiguous(self, cell: str, column: str, by_mark: dict[str, float]) -> TableError:
        return TableError(
            f"{self._place}: {cell!r} in column {self._names[column]!r} could be "
            f"{by_mark[',']:g} or {by_mark['.']:g}; pass --decimal , or --decimal ."
        )

    def _look_closer(self, cells: pl.Series, rows: pl.Series) -> Array:
        column = cells.name
        if self.mark != "," and cells[0] != cells[0].strip():
            padded = cells.str.strip_chars().cast(pl.Float64, strict=False)
            if not padded.has_nulls():
                # Polars skips spaces before a float, but not after it.
                self.irregular.update([column] if cells[0][-1].isspace() else [])
                return padded.to_numpy()
        self.irregular.add(column)
        written = cells.unique(maintain_order=True).to_list()
        options, words, units = {}, {}, {}
        for cell in written:
            options[cell] = readings(text := cell.strip())
            if options[cell] or not text:
                continue
            words[cell] = text
            if parts := quantity(text):
                options[cell], units[cell] = readings(parts[0]), parts[1]
        if not self._given and (evident := _evident_mark(options.values())):
            self._column_marks.setdefault(column, evident)
        mark = self._column_marks.get(column) or self.mark or self._usual
        worth = []
        for cell, by_mark in options.items():
            if len(set(by_mark.values())) > 1 and mark is None and "," in cell:
                raise self._ambiguous(cell.strip(), column, by_mark)
            unread = BAD if cell in words else math.nan
            worth.append(by_mark.get(mark or ".", next(iter(by_mark.values()), unread)))
        if words:
            word, unit = (
                cells.replace_strict(written, list(map(of.get, written)), return_dtype=pl.String)
                for of in (words, units)
            )
            met = pl.DataFrame({"row": rows.cast(pl.Int64), "word": word, "unit": unit})
            self.words[column] = met.drop_nulls("word")
        return cells.replace_strict(written, worth, return_dtype=pl.Float64).to_numpy()

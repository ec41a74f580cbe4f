"""Rows that hold no data: empty ones, totals, footers, and headers that come again or change."""

import re

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import name_some, tag_key
from monitor.tables.kinds import kind_of
from monitor.tables.roles import Roles
from monitor.tables.sheet import RawSheet
from monitor.tables.words import TIME_NAME, TOTAL, UNIT, counted, plain, tidy

# A tag's name may have digits too, but seldom first, or with a mark between them.
_LIKE_A_TIME = r"^\s*[-+.,]?[0-9]|[0-9][-:/., ]+[0-9]"


class Decoration:
    """Takes them out of one sheet's blocks."""

    def __init__(self, sheet: RawSheet, roles: Roles, columns: list[int]) -> None:
        """`columns` are those that are read as values."""
        self._sheet, self._roles = sheet, roles
        self._numbers = sorted(set(columns) - set(roles.texts))
        self._keys = [tag_key(name) for name in sheet.names]
        self._timelike_names = [name for name in sheet.heading if re.search(_LIKE_A_TIME, name)]
        # The first text of each row that was left out.
        self._left_out: list[str] = []
        # Since the header changed: where each column now is, if anywhere.
        self._order: list[int | None] | None = None
        self._changed = False
        # A header that cannot be followed, which is no fault if only totals come after it.
        self._other_header: list[str] | None = None

    def notes(self) -> list[str]:
        notes = ["The header changes on the way, and each part was read by its own."] * self._changed
        if self._left_out:
            examples = name_some([repr(text[:40]) for text in dict.fromkeys(self._left_out)], 3)
            notes.append(f"Left out {counted(len(self._left_out), 'row')} of totals or text: {examples}.")
        return notes

    def remove(self, block: pl.DataFrame) -> pl.DataFrame:
        pieces = []
        while True:
            data, end = self._up_to_new_order(self._arranged(block), block)
            pieces.append(data)
            if end is None:
                return pieces[0] if len(pieces) == 1 else pl.concat(pieces, how="vertical_relaxed")
            block = block[end + 1 :]

    def _arranged(self, block: pl.DataFrame) -> pl.DataFrame:
        if self._order is None:
            return block
        columns = (pl.lit(None) if at is None else pl.col(str(at)) for at in self._order)
        return block.with_columns(column.cast(pl.String).alias(str(at)) for at, column in enumerate(columns))

    def _up_to_new_order(self, block: pl.DataFrame, raw: pl.DataFrame) -> tuple[pl.DataFrame, int | None]:
        roles, heading = self._roles, self._sheet.heading
        lead = (
            roles.time[0] if roles.time else next((at for at, cells in enumerate(block) if cells.count()), 0)
        )
        doubtful = self._doubtful(block, lead)
        if not doubtful.any() and not self._other_header:
            return block, None
        keep, end, after = np.ones(block.height, bool), None, 0
        rows = raw.filter(doubtful).cast(pl.String).rows()
        texts = [[text for cell in written if cell and (text := cell.strip())] for written in rows]
        totals = {filled[0] for filled in texts if filled and TOTAL.fullmatch(filled[0])}
        if len(totals) == 1:
            # With no other summary beside it, this is somebody's name.
            totals -= {"Max", "Min"}
        for row, written, filled in zip(doubtful.arg_true(), rows, texts, strict=True):
            keep[row] = False
            if not filled:
                continue
            if (order := self._order_of(written, filled)) is not None:
                if (order := None if order == list(range(len(order))) else order) != self._order:
                    self._order, self._changed, end = order, True, row
                    keep[row:] = False
                    break
            elif self._is_other_header(written, filled, lead):
                if self._other_header is None:
                    self._other_header, after = filled, row
            elif not (
                filled[0] in totals
                or (len(filled) > 1 and heading.issuperset(filled) and "text" in map(kind_of, filled[1:]))
                or (len(filled) == 1 and _is_remark(filled[0], could_be_label=lead in roles.texts))
            ):
                keep[row] = True
                continue
            self._left_out.append(filled[0])
        if self._other_header and (keep & ~doubtful.to_numpy())[after:].any():
            raise new_header(self._sheet.place, self._other_header)
        return block.filter(keep), end

    def _order_of(self, written: tuple[str | None, ...], filled: list[str]) -> list[int | None] | None:
        """Where the row is the header, or some of its names in any order: the place of each column in it."""
        if len(filled) < min(2, sum(map(bool, self._keys))) or not self._sheet.has_header:
            return None
        keys = [tag_key(tidy(cell or "")) for cell in written]
        if keys == self._keys:
            return list(range(len(keys)))
        places = {key: at for at, key in enumerate(keys) if key}
        if len(places) < len(filled) or not places.keys() <= set(self._keys):
            return None
        # A column without a name stays where it was.
        return [places.get(key, None if key or keys[at] else at) for at, key in enumerate(self._keys)]

    def _is_other_header(self, written: tuple[str | None, ...], filled: list[str], lead: int) -> bool:
        """Other names, or other units."""
        cells = [cell.strip() for at in self._numbers[:40] if (cell := written[at])]
        known = [cell for cell in filled if tag_key(cell) in self._keys]
        if (
            2 * len(cells) < min(len(self._numbers), 40)
            or not cells
            or any(kind_of(cell) in ("number", "time") for cell in filled)
        ):
            return False
        if self._sheet.units and all(map(UNIT.fullmatch, cells)):
            return not self._sheet.heading.issuperset(cells)
        if self._sheet.heading.issuperset(filled) and not known:
            return False
        if self._roles.time:
            return len(filled) > 1 and bool(known or TIME_NAME.fullmatch(plain(written[lead] or "")))
        return bool(known) or len({cell for cell in cells if kind_of(cell) == "text"}) == len(cells) > 1

    def _doubtful(self, block: pl.DataFrame, lead: int) -> pl.Series:
        """The few rows that need a closer look, told from one column or two."""
        cells = block.to_series(lead)
        if cells.dtype != pl.String:
            return cells.is_null()
        if self._roles.time:
            untimed = ~cells.str.contains(_LIKE_A_TIME).fill_null(False)
            return untimed | cells.is_in(self._timelike_names) if self._timelike_names else untimed
        if lead not in self._roles.texts:
            return ~cells.str.contains(r"^\s*[-+.,]?[0-9]").fill_null(False)
        second = block.to_series(min(lead + 1, block.width - 1))
        heading = cells.is_in(list(self._sheet.heading)).fill_null(True)
        return second.is_null() | heading | cells.str.contains(rf"(?i)^\s*{TOTAL.pattern}\s*$")


def new_header(place: str, names: list[str]) -> TableError:
    return TableError(
        f"{place}: the header changes on the way, to {name_some(names)}; save each part as a file of its own "
        "and give them all, or if the table starts only there, pass --header-row"
    )


def _is_remark(text: str, could_be_label: bool) -> bool:
    if could_be_label:
        return not text[0].isalnum() or ": " in text
    return kind_of(text) == "text" or text.startswith("# ")

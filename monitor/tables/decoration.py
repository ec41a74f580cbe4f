"""Rows that hold no data: empty ones, totals, footers and repeated headers."""

import numpy as np
import polars as pl

from monitor.tables.layout import kind_of
from monitor.tables.roles import Roles
from monitor.tables.words import TOTAL, tidy


def without_decoration(block: pl.DataFrame, names: list[str], roles: Roles) -> tuple[pl.DataFrame, list[str]]:
    """The rows of data, and the first text of each other row that has any."""
    lead = roles.time[0] if roles.time else next((at for at, cells in enumerate(block) if cells.count()), 0)
    doubtful = _doubtful(block, lead, names[lead], roles)
    if not doubtful.any():
        return block, []
    keep, left_out = np.ones(block.height, bool), []
    rows = block.filter(doubtful).cast(pl.String).rows()
    texts = [[text for cell in written if cell and (text := cell.strip())] for written in rows]
    totals = {filled[0] for filled in texts if filled and TOTAL.fullmatch(filled[0])}
    if len(totals) == 1:
        # With no other summary beside it, this is somebody's name.
        totals -= {"Max", "Min"}
    for row, written, filled in zip(doubtful.arg_true(), rows, texts, strict=True):
        if not filled:
            keep[row] = False
        elif (
            filled[0] in totals
            or all(tidy(cell or "") == name for cell, name in zip(written, names, strict=True))
            or (len(filled) == 1 and _is_remark(filled[0], could_be_label=lead in roles.texts))
        ):
            keep[row] = False
            left_out.append(filled[0])
    return block.filter(keep), left_out


def _doubtful(block: pl.DataFrame, lead: int, name: str, roles: Roles) -> pl.Series:
    """The few rows that need a closer look, told from one column or two."""
    cells = block.to_series(lead)
    if cells.dtype != pl.String:
        return cells.is_null()
    if lead not in roles.texts:
        return ~cells.str.contains(r"^\s*[-+.,]?[0-9]" if not roles.time else "[0-9]").fill_null(False)
    second = block.to_series(min(lead + 1, block.width - 1))
    return (
        second.is_null()
        | cells.is_null()
        | (cells == name)
        | cells.str.contains(rf"(?i)^\s*{TOTAL.pattern}\s*$")
    )


def _is_remark(text: str, could_be_label: bool) -> bool:
    if could_be_label:
        return not text[0].isalnum() or ": " in text
    return kind_of(text) == "text" or text.startswith("# ")

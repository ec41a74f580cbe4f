"""What kind of thing a cell holds."""

from typing import Literal

from monitor.tables.dates import TIME_OF_DAY, looks_like_time
from monitor.tables.numbers import is_number, quantity
from monitor.vocabulary import STATUS, state_of

# `worded` is a value that could also be a name: `Open`, or `900 nm`.
Kind = Literal["empty", "number", "worded", "time", "status", "text"]


def kind_of(cell: str) -> Kind:
    if not (cell := cell.strip()):
        return "empty"
    if is_number(cell):
        return "number"
    if looks_like_time(cell) or TIME_OF_DAY.fullmatch(cell):
        return "time"
    if state_of(cell) is not None or quantity(cell):
        return "worded"
    return "status" if STATUS.fullmatch(cell) else "text"

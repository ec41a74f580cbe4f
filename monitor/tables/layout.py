"""Where in the first rows of a sheet the names, the units and the data are."""

import itertools
from collections import Counter
from statistics import median
from typing import Literal, NamedTuple

from monitor.errors import TableError
from monitor.tables.dates import TIME_OF_DAY, looks_like_time
from monitor.tables.numbers import is_number
from monitor.tables.words import TIME_NAME, UNIT, UNIT_NAME, plain, tidy
from monitor.vocabulary import STATUS

Kind = Literal["empty", "number", "time", "status", "text"]
HEAD_ROWS = 300
# These many columns show the layout of any table.
_COLUMNS_SEEN = 40


class Layout(NamedTuple):
    names: list[str]
    units: dict[int, str]
    has_header: bool
    # The number of the first row of data.
    start: int


def kind_of(cell: str) -> Kind:
    if not (cell := cell.strip()):
        return "empty"
    if is_number(cell):
        return "number"
    if looks_like_time(cell) or TIME_OF_DAY.fullmatch(cell):
        return "time"
    return "status" if STATUS.fullmatch(cell) else "text"


def find_layout(rows: list[list[str]], place: str) -> Layout:
    kinds = [[kind_of(cell) for cell in row[:_COLUMNS_SEEN]] for row in rows]
    with_values = [row for row in kinds if "number" in row or "time" in row]
    if not with_values:
        raise TableError(f"{place} has no rows of numbers" if any(map(any, rows)) else f"{place} is empty")
    # The later half is past any title.
    body = with_values[len(with_values) // 2 :]
    columns = [_usual(column) for column in itertools.zip_longest(*body, fillvalue="empty")]
    untimed: list[Kind] = ["text" if kind == "time" else kind for kind in columns]
    fill = median(map(_filled, body))
    full = (i for i, row in enumerate(kinds) if _is_data(row, columns) and 2 * _filled(row) > fill)
    start = next(full, kinds.index(body[0]))
    while start and (_is_data(kinds[start - 1], columns) or set(kinds[start - 1]) <= {"empty", "status"}):
        start -= 1
    while not "".join(rows[start]).strip(" -"):
        start += 1

    header = _header_row(rows[:start], columns, fill)
    if header is None and start + 1 < len(rows) and _names_are_numbers(rows[start], rows[start + 1], columns):
        header, start = start, start + 1
    # Numbers under the header are data even without a time, so that their loss is told.
    while header is not None and start > header + 1 and _is_data(kinds[start - 1], untimed):
        start -= 1
    widths = Counter(len(row) for row in rows[start:] if any(row))
    width = widths.most_common(1)[0][0]
    if header is None:
        return Layout([""] * max(widths), {}, False, start)
    names = [tidy(cell) for cell in rows[header]]
    names[0] = names[0].removeprefix("# ") if len(names[0]) > 2 else names[0]
    # R gives the column of row names no heading; nor has a date one, where a space parts it from its time.
    last_used = any(len(row) == width and row[-1].strip() for row in rows[start:])
    shift = int(width == len(names) + 1 and last_used and _has_row_names(rows[start:], columns, names[0]))
    units = next(filter(None, (_units(row, columns) for row in rows[header + 1 : start])), {})
    return Layout([""] * shift + names, {at + shift: unit for at, unit in units.items()}, True, start)


def _usual(column: tuple[Kind, ...]) -> Kind:
    counts = Counter(kind for kind in column if kind not in ("empty", "status"))
    return counts.most_common(1)[0][0] if counts else "empty"


def _filled(row: list[Kind]) -> int:
    return len(row) - row.count("empty")


def _is_data(row: list[Kind], columns: list[Kind]) -> bool:
    pairs = list(zip(row, columns, strict=False))
    numbers, texts = pairs.count(("number", "number")), pairs.count(("text", "number"))
    if "time" in columns:
        return ("time", "time") in pairs
    return numbers > texts


def _header_row(above: list[list[str]], columns: list[Kind], fill: float) -> int | None:
    """The row with the most distinct names. Of equals, the first of the block nearest to the data."""
    best, best_score, block = None, (0, False, 0), 0
    for at, row in enumerate(above):
        cells = [cell.strip() for cell in row[:_COLUMNS_SEEN]]
        block += not any(cells)
        names = {cell for cell, kind in zip(cells, columns, strict=False) if cell and kind != "time"}
        if 2 * sum(map(bool, cells)) < fill or (len(cells) == 1 and fill > 1):
            continue
        timed = any(
            TIME_NAME.fullmatch(plain(cell))
            for cell, kind in zip(cells, columns, strict=False)
            if kind == "time"
        )
        score = (1 if best is not None and _units(row, columns) else 1 + len(names), timed, block)
        if score > best_score:
            best, best_score = at, score
    return best


def _names_are_numbers(first: list[str], second: list[str], columns: list[Kind]) -> bool:
    """Wavelengths, or the column numbers that pandas writes."""
    kinds = [kind_of(cell) for cell in first[:_COLUMNS_SEEN]]
    if "time" in kinds:
        return False
    return ("text", "number") in zip(kinds, columns, strict=False) or (
        _counts(first) and not _counts(second) and not all(cell.strip().isdigit() for cell in second)
    )


def _counts(row: list[str]) -> bool:
    cells = [cell.strip() for cell in (row[1:] if row and kind_of(row[0]) != "number" else row)]
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    steps = {int(b) - int(a) for a, b in itertools.pairwise(cells)}
    return len(steps) == 1 and 0 not in steps and (len(cells) > 4 or cells[:2] == ["0", "1"])


def _has_row_names(rows: list[list[str]], columns: list[Kind], first_name: str) -> bool:
    firsts = [row[0].strip() for row in rows if row]
    if columns[0] == "time":
        return columns[1] == "time" or not TIME_NAME.fullmatch(plain(first_name))
    return columns[0] == "text" or firsts == [str(number + 1) for number in range(len(firsts))]


def _units(row: list[str], columns: list[Kind]) -> dict[int, str]:
    cells = {at: tidy(cell) for at, cell in enumerate(row) if cell.strip()}
    of_sensors = {
        at: cell for at, cell in cells.items() if at >= len(columns) or columns[at] not in ("time", "text")
    }
    labelled = any(UNIT_NAME.fullmatch(plain(cell)) for cell in row[:1])
    if not labelled and 2 * sum(bool(UNIT.fullmatch(cell)) for cell in of_sensors.values()) < len(of_sensors):
        return {}
    bare = {
        at: cell[1:-1].strip() if cell[0] + cell[-1] in ("[]", "()") else cell
        for at, cell in of_sensors.items()
    }
    return {at: unit for at, unit in bare.items() if unit.strip("-")}

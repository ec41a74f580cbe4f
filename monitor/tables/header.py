"""The columns' names and units, from the rows above the data."""

import itertools
from collections import Counter

from monitor.tables.kinds import Kind
from monitor.tables.words import QUALITY_NAME, TIME_NAME, UNIT, UNIT_NAME, VALUE_NAME, plain, tidy


def find_header(above: list[list[str]], columns: list[Kind], fill: float) -> int | None:
    """The row with the most distinct names. Of equals, the first of the block nearest to the data."""
    best, best_score, block = None, (0, False, 0), 0
    for at, row in enumerate(above):
        cells = [cell.strip() for cell in row]
        block += not any(cells)
        names = {cell for cell, kind in zip(cells, columns, strict=False) if cell and kind != "time"}
        if 2 * sum(map(bool, cells)) < fill or (len(cells) == 1 and fill > 1):
            continue
        timed = any(
            TIME_NAME.fullmatch(plain(cell))
            for cell, kind in zip(cells, columns, strict=False)
            if kind == "time"
        )
        # Names such as `T` and `pH` pass for units, but not under a shorter line or an empty one.
        under = best is not None and block == best_score[2] and sum(map(bool, above[best])) >= len(names)
        score = (1 if under and units_in(row, columns) else 1 + len(names), timed, block)
        if score > best_score:
            best, best_score = at, score
    return best


def joined_names(
    rows: list[list[str]], header: list[int], beside: list[int], columns: list[Kind]
) -> tuple[list[str], set[int]]:
    """The names, and the rows that they are made of: the `header`, and those `beside` it that it takes."""
    used, names = set(header), _join([rows[at] for at in header], columns)
    for at in sorted(set(beside) - used, key=lambda at: (abs(at - header[0]), at)):
        if not (unclear := _unclear(names, columns)):
            break
        if unclear == 1 and units_in(rows[at], columns):
            continue
        # One column without a name is no reason to give all the others two.
        if unclear == 1 and not _unclear([tidy(cell) for cell in rows[at]], columns):
            continue
        joined = _join([rows[row] for row in sorted({*used, at})], columns)
        if _unclear(joined, columns) < unclear:
            used, names = {*used, at}, joined
    names[0] = names[0].removeprefix("# ") if len(names[0]) > 2 else names[0]
    return names, used


def _unclear(names: list[str], columns: list[Kind]) -> int:
    """How many columns of numbers have no name, or that of another."""
    kinds = itertools.chain(columns, itertools.repeat("empty"))
    of_numbers = [
        name
        for at, (name, kind) in enumerate(zip(names, kinds, strict=False))
        if (kind in ("number", "empty") if name else at and kind == "number")
        and not QUALITY_NAME.fullmatch(plain(name))
    ]
    return sum(count for name, count in Counter(of_numbers).items() if count > 1 or not name)


def _join(rows: list[list[str]], columns: list[Kind]) -> list[str]:
    *groups, last = ([tidy(cell) for cell in row] for row in rows)
    if not groups:
        return last
    width = max(map(len, rows))
    last += [""] * (width - len(last))
    for group in groups:
        group += [""] * (width - len(group))
        # A merged cell is saved in its first column only.
        for at in range(1, width):
            if not group[at] and last[at] and not TIME_NAME.fullmatch(plain(group[at - 1])):
                group[at] = group[at - 1]
    names = []
    for parts in itertools.zip_longest(*groups, last):
        named = [part for part in dict.fromkeys(parts) if part]
        names.append(" ".join([part for part in named if not VALUE_NAME.fullmatch(plain(part))] or named))
    return names


def units_in(row: list[str], columns: list[Kind]) -> dict[int, str]:
    """Empty unless this is a row of units. That of a time may be its zone."""
    cells = {at: tidy(cell) for at, cell in enumerate(row) if cell.strip()}
    of_sensors = [
        cell for at, cell in cells.items() if at >= len(columns) or columns[at] not in ("time", "text")
    ]
    labelled = any(UNIT_NAME.fullmatch(plain(cell)) for cell in row[:1])
    if not labelled and 2 * sum(bool(UNIT.fullmatch(cell)) for cell in of_sensors) < max(len(of_sensors), 1):
        return {}
    bare = {
        at: cell[1:-1].strip() if cell[0] + cell[-1] in ("[]", "()") else cell for at, cell in cells.items()
    }
    return {at: unit for at, unit in bare.items() if unit.strip("-")}

"""Where in the first rows of a sheet the names, the units and the data are."""

import itertools
from collections import Counter
from statistics import median
from typing import NamedTuple

import numpy as np

from monitor.errors import TableError
from monitor.records import name_some
from monitor.tables.header import find_header, joined_names, units_in
from monitor.tables.kinds import Kind, kind_of
from monitor.tables.numbers import readings
from monitor.tables.words import COUNTER_NAME, TIME_NAME, TOTAL, UNIT, any_of, counted, plain, tidy
from monitor.tables.zones import zone_in_title

HEAD_ROWS = 300
# These many columns show the layout of any table.
_COLUMNS_SEEN = 40
# So many readings side by side hardly ever rise from each to the next by chance.
_LONG_AXIS = 8
_AXIS_NAME = any_of(r"wave(length|number)s?.*|nm|cm1|1cm|ramanshift.*|pixels?|mz|(sample)?name")


class Layout(NamedTuple):
    names: list[str]
    units: dict[int, str]
    has_header: bool
    # The number of the first row of data.
    start: int
    # Every cell above the data, and the time zone that one of them states.
    heading: frozenset[str]
    zone: str | None
    notes: list[str]


class _Head:
    """The first rows, judged against the body of the table."""

    def __init__(self, rows: list[list[str]], top: int, place: str) -> None:
        self.rows = rows
        self.kinds = [[kind_of(cell) for cell in row[:_COLUMNS_SEEN]] for row in rows]
        # Rows of names part the head into tables, of which a title's is the smaller.
        tables: list[list[int]] = [[]]
        for at, row in list(enumerate(self.kinds))[top:]:
            if "number" in row or "time" in row:
                tables[-1].append(at)
            elif row.count("text") > 1:
                tables.append([])
        table = max(tables[::-1], key=lambda table: sum(map(self._weight, table)))
        table = table or [at for at in range(top, len(rows)) if "worded" in self.kinds[at]]
        if not table:
            raise TableError(
                f"{place} has no rows of numbers" if any(map(any, rows)) else f"{place} is empty"
            )
        # The later half, by weight, is past any title.
        weights = np.cumsum([self._weight(at) for at in table])
        self.first, self.body = table[0], table[int(np.searchsorted(weights, weights[-1] / 2, "right")) :]
        usual = list(
            map(_usual, itertools.zip_longest(*(self.kinds[at] for at in self.body), fillvalue="empty"))
        )
        for row in self.kinds:
            for at in (at for at, kind in enumerate(row) if kind == "worded"):
                row[at] = "number" if usual[at : at + 1] == ["worded"] else "text"
        self.columns: list[Kind] = ["number" if kind == "worded" else kind for kind in usual]
        self.fill = median(_filled(self.kinds[at]) for at in self.body)

    def _weight(self, at: int) -> float:
        """A title's lines are mostly a name and one value."""
        row = self.kinds[at]
        return max(row.count("number") + row.count("worded") + row.count("time") - 0.875, 0.125)

    def is_data(self, at: int, timed: bool = True) -> bool:
        pairs = list(zip(self.kinds[at], self.columns, strict=False))
        if timed and "time" in self.columns:
            return ("time", "time") in pairs
        return pairs.count(("number", "number")) > pairs.count(("text", "number"))

    def is_full(self, at: int) -> bool:
        return 2 * _filled(self.kinds[at]) > self.fill

    def cells(self, at: int) -> set[str]:
        return {cell.strip().casefold() for cell in self.rows[at]} - {""}

    def preamble(self) -> int:
        """How many rows are an instrument's settings, whose numbers stand above the table's own header."""
        names = [
            at
            for at, row in enumerate(self.kinds[: self.first])
            if self.is_full(at) and not {"number", "time"} & set(row) and len(self.cells(at)) > 1
        ]
        for header in reversed(names):
            above = [at for at in range(header) if self.is_data(at, timed=False) or self.is_data(at)]
            if not above:
                break
            alike = [at for at in above if self._is_like_body(at)]
            earlier = [at for at in names if alike and at < alike[0]]
            if len(alike) > 3 or any(self.cells(header) & self.cells(at) for at in earlier):
                continue
            # Straight under another header, it changes that header or gives its units.
            joined = names[0] < above[0] and all(map(self.is_full, range(above[-1], header)))
            if not (joined and (alike or units_in(self.rows[header], self.columns))):
                return above[-1] + 1
        return 0

    def _is_like_body(self, at: int) -> bool:
        pairs = list(zip(self.kinds[at], self.columns, strict=False))
        return self.is_data(at) and self.is_full(at) and (pairs[0][0] != "text" or pairs[0][1] == "text")

    def is_axis(self, at: int, header: int | None = None) -> bool:
        """Whether a row of numbers is the columns' names, such as wavelengths, and no sample."""
        if at >= len(self.rows) - 1 or "time" in self.kinds[at]:
            return False
        places = [column for column, kind in enumerate(self.columns) if kind == "number"]
        label = self.rows[at][0] if self.kinds[at][:1] != ["number"] and self.rows[at] else None
        places = places[label is not None and places[:1] == [0] :]
        below = [row for row in self.body if row > at and not TOTAL.fullmatch(self.rows[row][0].strip())]
        numbers = np.array([self._numbers(row, places) for row in (at, *(below[:30] or [at + 1]))])
        numbers[np.isinf(numbers)] = np.nan
        numbers = numbers[:, ~np.isnan(numbers[0])]
        row, samples = numbers[0], numbers[1:][~np.isnan(numbers[1:]).all(axis=1)]
        if len(row) < max(2, 0.7 * len(places)) or not len(samples):
            return False
        low, high = np.fmin.reduce(samples), np.fmax.reduce(samples)
        span = high - low if len(samples) > 4 else np.abs(high) + np.abs(low)
        apart = np.mean((row < low - 10 * span) | (row > high + 10 * span)) > 0.8
        alone = _is_monotonic(row) and 5 * sum(map(_is_monotonic, samples)) < len(samples)
        titled = label is not None and bool(
            _AXIS_NAME.fullmatch(plain(label))
            or UNIT.fullmatch(label.strip())
            or COUNTER_NAME.fullmatch(plain(label))
        )
        long = len(places) >= _LONG_AXIS
        if header is not None:
            long |= self.is_data(header)
            return bool(_is_monotonic(row) and ((apart and (titled or long)) or (alone and titled and long)))
        # pandas numbers the columns that have no names.
        steps, whole = np.diff(row), not (row % 1).any() and (samples % 1 > 0).any()
        numbered = (
            whole and steps[0] and (steps == steps[0]).all() and (len(row) > 4 or list(row[:2]) == [0, 1])
        )
        ordered = _is_monotonic(row) and len(row) > (2 if label is not None else 4)
        return bool(numbered or (alone and long) or (apart and (titled or ordered)))

    def _numbers(self, at: int, places: list[int]) -> np.ndarray:
        cells = [self.rows[at][column] if column < len(self.rows[at]) else "" for column in places]
        return np.array([min(readings(cell).values(), key=abs, default=np.nan) for cell in cells])


def find_layout(rows: list[list[str]], place: str, given: range | None) -> Layout:
    """`given` has the rows of the header, where the user has said."""
    head = _Head(rows, given.stop if given else 0, place)
    if given is None:
        header, start = _find_table(head)
    else:
        header = list(given)
        if header and not head.cells(header[-1]):
            raise TableError(f"{place}: line {given.stop} is empty; see --header-row")
        data = (
            at for at in range(given.stop, len(rows)) if head.is_data(at) or head.is_data(at, timed=False)
        )
        start = next(data, head.body[0])
    widths = Counter(len(row) for row in rows[start:] if any(row))
    names, units, used = [""] * max(widths), {}, set(header)
    if header:
        beside = [
            at for at in range(max(header[0] - 2, 0), start) if given is None and not head.is_data(at, False)
        ]
        names, used = joined_names(rows, header, beside, head.columns)
        for at in range(header[0] + 1, start):
            if at not in used and (units := units_in(rows[at], head.columns)):
                used.add(at)
                break
        # R gives the column of row names no heading; nor has a date that a space parts from its time.
        width = widths.most_common(1)[0][0]
        last_used = any(len(row) == width and row[-1].strip() for row in rows[start:])
        if width == len(names) + 1 and last_used and _has_row_names(rows[start:], head.columns, names[0]):
            names, units = ["", *names], {at + 1: unit for at, unit in units.items()}
    lines = (" ".join(filter(None, map(tidy, rows[at]))) for at in range(start) if at not in used)
    left_out, notes = [line for line in lines if line.strip("-= ")], []
    if left_out:
        examples = name_some([repr(line[:40]) for line in left_out], 3)
        notes.append(f"Left out {counted(len(left_out), 'line')} above the data: {examples}.")
    if header and given is None and head.is_data(header[0]):
        notes.append(
            "Took the first row of numbers for the columns' names. If it is data, pass --header-row none."
        )
    heading = frozenset(cell.strip() for at in range(min(used, default=start), start) for cell in rows[at])
    return Layout(names, units, bool(header), start, heading, zone_in_title(left_out), notes)


def _find_table(head: _Head) -> tuple[list[int], int]:
    """The row of the header, if there is one, and the first row of data."""
    rows, top = head.rows, head.preamble()
    start = next((at for at in range(top, len(rows)) if head.is_data(at) and head.is_full(at)), head.body[0])
    if not (numbers_first := head.is_axis(start)):
        width = len(rows[head.body[0]])
        while start > top and (
            (head.is_data(start - 1) and 2 * len(rows[start - 1]) > width)
            or set(head.kinds[start - 1]) <= {"empty", "status"}
        ):
            start -= 1
        while not "".join(rows[start]).strip(" -"):
            start += 1
    header = find_header([row[:_COLUMNS_SEEN] for row in rows[top:start]], head.columns, head.fill)
    if header is not None:
        header += top
        # Under a title, the row of wavelengths is still the header.
        if numbers_first and len(head.cells(header)) < 0.8 * head.fill:
            header = None
    if header is None:
        named = ("text", "number") in zip(head.kinds[start], head.columns, strict=False)
        if not (numbers_first or (named and "time" not in head.kinds[start] and start + 1 < len(rows))):
            return [], start
        header, start = start, start + 1
    # Numbers under the header are data even without a time, so that their loss is told.
    while start > header + 1 and head.is_data(start - 1, timed=False):
        start -= 1
    while head.is_axis(start, header) or (start + 1 < len(rows) and not head.cells(start)):
        start += 1
    if head.is_data(header) and not head.is_data(start) and start + 1 < len(rows):
        start += bool(units_in(rows[start], head.columns))
    return [header], start


def _usual(column: tuple[Kind, ...]) -> Kind:
    counts = Counter(kind for kind in column if kind not in ("empty", "status"))
    return counts.most_common(1)[0][0] if counts else "empty"


def _filled(row: list[Kind]) -> int:
    return len(row) - row.count("empty")


def _is_monotonic(row: np.ndarray) -> bool:
    """An axis may step back once, where a second detector takes over."""
    steps = np.diff(row)
    return bool(max((steps > 0).sum(), (steps < 0).sum()) >= len(steps) - (len(steps) > 12))


def _has_row_names(rows: list[list[str]], columns: list[Kind], first_name: str) -> bool:
    firsts = [row[0].strip() for row in rows if row]
    if columns[0] == "time":
        return columns[1] == "time" or not TIME_NAME.fullmatch(plain(first_name))
    return columns[0] == "text" or firsts == [str(number + 1) for number in range(len(firsts))]

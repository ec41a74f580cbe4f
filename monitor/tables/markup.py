"""The tables of an HTML page or of Excel's XML, which report tools often save under the name .xls."""

from collections.abc import Iterable
from html.parser import HTMLParser

# A workbook has no more, so no span is longer.
_MAX_COLUMNS = 16_384


class _Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[str, list[list[str]]] = {}
        self._title = ""
        self._rows: list[list[str]] = []
        # The place of the cell that is being read; and for each column, the last row that a cell covers.
        self._cell: int | None = None
        self._covered: dict[int, int] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name.rpartition(":")[2]: value or "" for name, value in attrs}

        def number(name: str, default: int = 0) -> int:
            return min(int(given[name][:9]), _MAX_COLUMNS) if given.get(name, "").isdecimal() else default

        tag = tag.rpartition(":")[2]
        if tag == "worksheet":
            self._title = given.get("name", "")
        elif tag == "table":
            self._rows = self.tables[self._title or str(len(self.tables) + 1)] = []
            self._cell, self._covered = None, {}
        elif tag in ("tr", "row"):
            self._rows.append([])
            self._cell = None
        elif tag in ("td", "th", "cell") and self._rows:
            row = self._rows[-1]
            row += [""] * (number("index") - 1 - len(row))
            while self._covered.get(len(row), 0) >= len(self._rows):
                row.append("")
            self._cell = len(row)
            row += [""] * max(number("colspan", 1) + number("mergeacross"), 1)
            if below := number("rowspan", 1) - 1 + number("mergedown"):
                self._covered |= dict.fromkeys(range(self._cell, len(row)), len(self._rows) + below)
            if len(row) > _MAX_COLUMNS:
                raise ValueError(f"a row has more than {_MAX_COLUMNS:,} columns")
        elif tag == "br":
            self.handle_data(" ")
        elif tag == "comment":
            self._cell = None

    def handle_endtag(self, tag: str) -> None:
        if tag.rpartition(":")[2] in ("td", "th", "cell", "table"):
            self._cell = None

    def handle_data(self, data: str) -> None:
        if self._cell is not None:
            self._rows[-1][self._cell] += data


def markup_tables(blocks: Iterable[bytes]) -> dict[str, list[list[str]]]:
    """By the name of their sheet, or else by number. A table's rows are of one length."""
    parser = _Tables()
    for block in blocks:
        parser.feed(block.decode(errors="replace"))
    parser.close()
    for rows in parser.tables.values():
        width = max(map(len, rows), default=0)
        rows[:] = [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]
    return parser.tables

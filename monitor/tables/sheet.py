"""What every source of cells is brought to."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from monitor.errors import TableError
from monitor.records import TagIndex, name_some
from monitor.tables.layout import Layout
from monitor.tables.options import DEFAULTS, NONE, ReadOptions
from monitor.tables.words import default_name


@dataclass
class RawSheet:
    # What messages call it.
    place: str
    # A column without a name has "".
    names: list[str]
    # Blocks of rows. Their columns are "0", "1" and so on, of any type.
    blocks: Iterator[pl.DataFrame]
    # By column number.
    units: dict[int, str] = field(default_factory=dict)
    has_header: bool = True
    # The cells of the header and under it, and the time zone that a title states.
    heading: frozenset[str] = frozenset()
    zone: str | None = None
    # A guess will do.
    n_rows: int = 0
    # Made for people to read, so it may hold empty rows, totals and a footer.
    decorated: bool = True
    # Rows that a caller handed over are never dropped.
    is_file: bool = True
    # The decimal mark that its format suggests.
    usual_decimal: str | None = None
    # The times are known to be in this column.
    time_column: int | None = None
    # The reader keeps here the columns that have held only plain numbers, which may then come as floats.
    plain_numbers: set[str] = field(default_factory=set)
    # And whether those numbers have a decimal comma.
    decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)
    # As they apply to this sheet.
    options: ReadOptions = DEFAULTS

    @classmethod
    def of(cls, place: str, layout: Layout, blocks: Iterator[pl.DataFrame], n_rows: int) -> "RawSheet":
        sheet = cls(place, layout.names, blocks, layout.units, layout.has_header, layout.heading, layout.zone)
        sheet.n_rows, sheet.notes = n_rows, layout.notes
        return sheet

    def name(self, column: int) -> str:
        return self.names[column] or default_name(column)

    def find(self, name: str) -> int | None:
        """Any column can also be called by its place, as `column3`."""
        found = TagIndex(self.names[::-1]).find(name)
        if found is None:
            return TagIndex(list(map(default_name, range(len(self.names))))).find(name)
        return len(self.names) - 1 - found

    def chosen(self, option: str) -> list[int]:
        """The columns that an option names."""
        columns = []
        for name in self.options.columns(option):
            if (at := self.find(name)) is None:
                if name.casefold() == NONE:
                    continue
                raise TableError(f"{self.place} has no column {name!r}; it has {name_some(self.names)}")
            columns.append(at)
        return list(dict.fromkeys(columns))


def numbered(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with the column names of a `RawSheet`, and with text for anything but numbers and times."""
    columns = []
    for at, column in enumerate(frame):
        kind = column.dtype
        if kind.is_nested() or kind in (pl.Binary, pl.Object, pl.Duration):
            column = pl.Series(
                [None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String
            )
        elif not (kind.is_numeric() or kind in (pl.Datetime, pl.Date, pl.Boolean)):
            column = column.cast(pl.String)
        columns.append(column.alias(str(at)))
    return pl.DataFrame(columns)

"""Print and export the tables of `analyze` and `regress`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click

from monitor.cli.printing import print_table, printable
from monitor.errors import InputError
from monitor.reports.page import remarks
from monitor.reports.sheet import Sheet
from monitor.tables import write_csv

export_option = click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write every table, whole, as CSV.",
)


def print_sheet(sheet: Sheet, max_rows: int = 30, max_columns: int = 12) -> None:
    header, rows, cut = sheet.excerpt(max_rows, max_columns)
    click.echo(f"\n{printable(sheet.title)}")
    print_table(header, rows)
    if cut:
        click.echo(f"(the first {cut}; --export writes them all)")


def print_remarks(set_aside: Mapping[str, str], notes: Sequence[str]) -> None:
    for remark in remarks(set_aside, notes):
        click.echo(f"note: {printable(remark)}")


def protect(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    """Refuse to write over a file that is being read, or to write one file twice."""
    read = {path.resolve() for path in inputs if path}
    read |= {file.resolve() for folder in read if folder.is_dir() for file in folder.iterdir()}
    written = set()
    for path in filter(None, outputs):
        if (place := path.resolve()) in read:
            raise InputError(f"{path} is an input, and would be overwritten; write somewhere else")
        if place in written and not place.is_char_device():
            raise InputError(f"{path} is named for two outputs; give each its own file")
        written.add(place)


def export_sheets(folder: Path, sheets: Mapping[str, Sheet], inputs: Iterable[Path | None]) -> None:
    files = {folder / f"{name}.csv": sheet for name, sheet in sheets.items()}
    protect(inputs, files)
    folder.mkdir(parents=True, exist_ok=True)
    for path, sheet in files.items():
        write_csv(sheet.named_columns(), path, sheet.times)

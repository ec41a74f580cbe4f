"""Output and options that several commands share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

FILE = click.Path(dir_okay=False, path_type=Path)

data_argument = click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
config_option = click.option("--config", type=FILE, help="Do so for every unit of this config.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
report_option = click.option("--report", type=FILE, metavar="FILE.html", help="Write a report with plots.")


def tag_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for flag, job in (("--exclude", "Leave out the tags"), ("--include", "Use only the tags")):
        text = f"{job} with this name or pattern, such as 'TI1*'. Repeatable."
        command = click.option(flag, multiple=True, metavar="PATTERN", help=text)(command)
    return command


def curve_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option("--server-key", type=FILE, help="For CURVE: the daemon's .key file.")(command)
    return click.option("--key", type=FILE, help="For CURVE: our own .key_secret file.")(command)


def print_json(value: Any) -> None:
    """NumPy values are welcome. NaN becomes null."""
    import msgspec

    click.echo(msgspec.json.encode(value, enc_hook=lambda array: array.tolist()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], err: bool = False) -> None:
    """Aligned columns, never wrapped or cut. Users' text is not read as markup."""
    from rich.cells import cell_len

    body = [list(row) for row in rows]
    numeric = [any(isinstance(row[i], int | float) for row in body) for i in range(len(header))]
    lines = [[_cell(value) for value in row] for row in [list(header), *body]]
    widths = [max(cell_len(cell) for cell in column) for column in zip(*lines, strict=True)]
    for line in lines:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (
            pad + cell if right else cell + pad for cell, pad, right in zip(line, pads, numeric, strict=True)
        )
        click.echo("  ".join(cells).rstrip(), err=err)


def printable(text: str) -> str:
    """Text from a file or the network, with no control characters for a terminal to act on."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    return f"{value:.5g}" if isinstance(value, float) else printable(str(value))

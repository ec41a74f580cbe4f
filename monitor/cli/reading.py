"""The options of every command that reads data files."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from monitor.records import Table
from monitor.tables import ReadOptions, read_table

# By the field of `ReadOptions` that each sets.
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "start": ("--from", {"metavar": "TIME", "help": "Use rows from this time on, e.g. 2026-03-13T08:00."}),
    "end": ("--to", {"metavar": "TIME", "help": "Use rows before this time."}),
    "skip": ("--skip", {"metavar": "FROM/TO", "multiple": True, "help": "Leave a period out. Repeatable."}),
    "period": ("--period", {"metavar": "DURATION", "help": "Bring all tags to one clock, e.g. 1m."}),
    "max_age": ("--max-age", {"metavar": "DURATION", "help": "On that clock, older values are missing."}),
    "hold": ("--hold", {"metavar": "DURATION", "help": "Hold the last good value this long into a gap."}),
    "timezone": ("--timezone", {"metavar": "ZONE", "help": "Of times without one.  [default: UTC]"}),
    "day_first": ("--day-first/--month-first", {"default": None, "help": "How to read 01/02/2026."}),
    "time_column": ("--time-column", {"metavar": "NAME", "help": "The column that holds the times."}),
    "time_format": ("--time-format", {"metavar": "FORMAT", "help": "For odd times, e.g. '%y%m%d %H%M'."}),
    "good_quality": (
        "--good-quality",
        {"metavar": "CODE", "multiple": True, "help": "The quality code of a good value. Repeatable."},
    ),
    "decimal": ("--decimal", {"metavar": "[.|,]", "help": "The decimal mark, where 1,234 leaves doubt."}),
    "encoding": ("--encoding", {"metavar": "NAME", "help": "The text encoding, e.g. cp1251."}),
    "sheet": ("--sheet", {"metavar": "NAME", "help": "The sheet of a workbook."}),
}


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them to the command as one `ReadOptions`, named `reading`."""

    @functools.wraps(command)
    def gathering(*arguments: Any, **given: Any) -> Any:
        reading = ReadOptions(**{field: given.pop(f"reading_{field}") for field in _OPTIONS})
        return command(*arguments, reading=reading, **given)

    decorated: Callable[..., Any] = gathering
    for field, (flag, settings) in reversed(_OPTIONS.items()):
        decorated = click.option(flag, f"reading_{field}", **settings)(decorated)
    return decorated


def read(paths: Sequence[str | os.PathLike[str]], reading: ReadOptions) -> Table:
    """Read the files, with a progress bar where stderr is a terminal."""
    if not sys.stderr.isatty():
        return read_table(paths, reading)
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=1)
        return read_table(paths, reading, lambda share: bar.update(task, completed=share))

"""The options of every command that reads data files."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from monitor.batch.splitting import in_sequence
from monitor.records import Table
from monitor.tables import ReadOptions, read_table
from monitor.tables.options import COLUMN_OPTIONS, FILE_OPTIONS, names_file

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
    "header_row": ("--header-row", {"metavar": "N", "help": "The line with the names: 3, 3-4 or none."}),
    "time_column": (
        "--time-column",
        {"metavar": "NAME", "help": "The column of times; e.g. lab.csv=Sampled."},
    ),
    "tag_column": ("--tag-column", {"metavar": "NAME", "help": "Of a row per reading. Repeat to join."}),
    "value_column": ("--value-column", {"metavar": "NAME", "help": "Of a row per reading. Repeatable."}),
    "quality_column": ("--quality-column", {"metavar": "NAME", "help": "Says if values are good; or none."}),
    "time_format": ("--time-format", {"metavar": "FORMAT", "help": "For odd times, e.g. '%y%m%d %H%M'."}),
    "good_quality": (
        "--good-quality",
        {"metavar": "CODE", "help": "The quality code of a good value. Repeatable."},
    ),
    "decimal": ("--decimal", {"metavar": "[.|,]", "help": "The decimal mark, where 1,234 leaves doubt."}),
    "encoding": ("--encoding", {"metavar": "NAME", "help": "The text encoding, e.g. cp1251."}),
    "sheet": ("--sheet", {"metavar": "NAME", "help": "The sheet of a workbook."}),
}
# These take a value, which FILE= before it keeps to one file.
_BY_FILE = [field for field in FILE_OPTIONS if "metavar" in _OPTIONS[field][1]]
_LISTS = (*COLUMN_OPTIONS, "good_quality")


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them to the command as one `ReadOptions`, named `reading`."""

    @functools.wraps(command)
    def gathering(*arguments: Any, **given: Any) -> Any:
        typed = {field: given.pop(f"reading_{field}") for field in _OPTIONS}
        paths = [*given.get("data", ()), *(value for value in given.values() if isinstance(value, Path))]
        return command(*arguments, reading=_gather(typed, paths), **given)

    decorated: Callable[..., Any] = gathering
    for field, (flag, settings) in reversed(_OPTIONS.items()):
        if field in _BY_FILE:
            settings = settings | {"multiple": True, "metavar": f"[FILE=]{settings['metavar']}"}
        decorated = click.option(flag, f"reading_{field}", **settings)(decorated)
    return decorated


def _gather(typed: dict[str, Any], paths: list[Path]) -> ReadOptions:
    shared = {field: value for field, value in typed.items() if field not in _BY_FILE}
    per_file: dict[str, dict[str, Any]] = {}
    for field in _BY_FILE:
        for text in typed[field]:
            name, _, value = text.partition("=")
            # A column's name may hold an equals sign too.
            file = _file_named(name, paths) if value else None
            options, value = (shared, text) if file is None else (per_file.setdefault(file, {}), value)
            options[field] = (*options.get(field, ()), value) if field in _LISTS else value
    return ReadOptions(**shared, per_file=per_file)


def _file_named(name: str, paths: list[Path]) -> str | None:
    files = (file for path in paths for file in (sorted(path.glob("*")) if path.is_dir() else [path]))
    found = {str(file) for file in files if names_file(name, file)}
    if len(found) > 1:
        raise click.UsageError(f"several of the files are called {name}; give its path before the =")
    return found.pop() if found else None


def read_batches(
    paths: Sequence[Path], reading: ReadOptions, tags: Sequence[str], given: Sequence[str | None]
) -> Table:
    """`tags` are a model's columns of batch and phase, and `given` the files' own names for the two."""
    if any(given[len(tags) :]):
        raise click.UsageError("--phase goes with a model that was trained with --phase")
    own = [name or tag for tag, name in zip(tags, given, strict=False)]
    table = read(paths, reading.with_text(*own))
    renamed = {table.tags[at]: tag for at, tag in zip(table.columns(own), tags, strict=True)}
    table.tags = [renamed.get(tag, tag) for tag in table.tags]
    table.texts = {renamed.get(tag, tag): texts for tag, texts in table.texts.items()}
    return in_sequence(table, tags[0])


def read(paths: Sequence[str | os.PathLike[str]], reading: ReadOptions) -> Table:
    """Read the files, with a progress bar where stderr is a terminal."""
    if not sys.stderr.isatty():
        return read_table(paths, reading)
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=1)
        return read_table(paths, reading, lambda share: bar.update(task, completed=share))

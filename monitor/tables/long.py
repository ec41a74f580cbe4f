"""Sheets with a row per reading: time, tag and value."""

import re

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Indices, Table, tag_key
from monitor.tables.content import Content
from monitor.tables.meanings import Meaning, interpret, is_text, tell
from monitor.tables.options import ANY_TEXT, ReadOptions
from monitor.tables.resampling import Changes, from_changes
from monitor.tables.words import counted, tidy

# WinCC logs its own starts and stops as $RT_OFF$ and the like.
_SYSTEM_ROW = re.compile(r"\$\w+\$")


def tag_numbers(content: Content) -> tuple[list[str], Indices]:
    """The tags in the order met, each under its first spelling, and the tag of each row."""
    assert content.roles.tag is not None
    cells = content.cells[content.roles.tag].cast(pl.String).fill_null("")
    numbers: dict[str, int] = {}
    tags: list[str] = []
    by_spelling = {}
    for written in cells.unique(maintain_order=True):
        name = tidy(written)
        if tag_key(name) not in numbers:
            numbers[tag_key(name)] = len(tags)
            tags.append(name)
        by_spelling[written] = numbers[tag_key(name)]
    return tags, cells.replace_strict(by_spelling, return_dtype=pl.Int64).to_numpy()


def long_table(parts: list[tuple[Content, Array]], options: ReadOptions) -> Table:
    """All sheets pass through one assembler, so a value holds from one file into the next."""
    outline = Table([], np.empty(0))
    changes = [_changes(content, times, outline) for content, times in parts]
    if not outline.tags:
        raise TableError(f"{parts[0][0].sheet.place} has no tag with numbers")
    outline.set_aside = {name: why for name, why in outline.set_aside.items() if name not in outline.tags}
    return from_changes(outline, Changes(*map(np.concatenate, zip(*changes, strict=True))), options)


def _changes(content: Content, times: Array, outline: Table) -> Changes:
    """Also adds the sheet's tags, units and notes to `outline`."""
    tags, numbers = tag_numbers(content)
    values = content.values[:, 0]
    sensors = []
    for tag in tags:
        if _SYSTEM_ROW.fullmatch(tag):
            outline.set_aside[tag] = "a message of the logger"
        elif tag:
            sensors.append(tag)
    if "" in tags:
        outline.notes.append(
            f"Left out {counted(int((numbers == tags.index('')).sum()), 'row')} without a tag."
        )
    outline.tags += [tag for tag, at in zip(sensors, outline.find(sensors), strict=True) if at is None]
    columns = np.array([-1 if at is None else at for at in outline.find(tags)])[numbers]
    if content.roles.unit is not None:
        units = pl.DataFrame({"tag": columns, "unit": content.cells[content.roles.unit].cast(pl.String)})
        for at, unit in units.drop_nulls().unique(maintain_order=True).iter_rows():
            if at >= 0 and tidy(unit):
                outline.units.setdefault(outline.tags[at], tidy(unit))
    outline.notes += content.notes
    tell(outline, _interpret(content, content.columns[0], values, columns, outline.tags))
    used = columns >= 0
    return Changes(times[used], columns[used], values[used])


def _interpret(
    content: Content, at: int, values: Array, columns: Indices, tags: list[str]
) -> dict[str, Meaning]:
    """The words of one column of values, tag by tag. `columns` has each row's place among `tags`."""
    if (words := content.words.get(at)) is None:
        return {}
    options, meanings = content.sheet.options, {}
    order = np.argsort(columns, kind="stable")
    starts = np.searchsorted(columns[order], np.arange(len(tags) + 1))
    by_tag = words.with_columns(tag=columns[words["row"].to_numpy()]).filter(pl.col("tag") >= 0)
    for (column,), met in by_tag.group_by("tag", maintain_order=True):
        tag, rows = tags[column], order[starts[column] : starts[column + 1]]
        own, met = values[rows], met.with_columns(row=np.searchsorted(rows, met["row"].to_numpy()))
        meanings[tag] = interpret(
            own, met, f"{content.sheet.place}, tag {tag!r}", options.is_text(tag), options.is_label(tag)
        )
        if ANY_TEXT in options.text_tags and is_text(tag, own, meanings[tag], set()):
            meanings[tag] = interpret(own, met, tag, as_text=True)
        values[rows] = own
    return meanings

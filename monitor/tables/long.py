"""Sheets with a row per reading: time, tag and value."""

import re

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Indices, Table, name_some
from monitor.tables.content import Content
from monitor.tables.dates import Times
from monitor.tables.meanings import Meaning, interpret, is_text, mixed_units, tell
from monitor.tables.options import ANY_TEXT, ReadOptions
from monitor.tables.resampling import Changes, from_changes
from monitor.tables.series import Series, find_series
from monitor.tables.timing import in_utc
from monitor.tables.words import counted, tidy

# WinCC logs its own starts and stops as $RT_OFF$ and the like.
_SYSTEM_ROW = re.compile(r"\$\w+\$")


def long_table(parts: list[tuple[Content, Times]], options: ReadOptions) -> Table:
    """All sheets pass through one assembler, so a value holds from one file into the next."""
    outline, changes = Table([], np.empty(0)), []
    all_series = find_series([content for content, _ in parts], [times.seconds for _, times in parts])
    for (content, times), series in zip(parts, all_series, strict=True):
        seconds = in_utc(content, times, series.numbers)
        _account(content, series, outline)
        changes += [_changes(content, at, seconds, series, outline) for at in content.columns]
    if not outline.tags:
        raise TableError(f"{parts[0][0].sheet.place} has no tag with numbers")
    outline.set_aside = {name: why for name, why in outline.set_aside.items() if name not in outline.tags}
    return from_changes(outline, Changes(*map(np.concatenate, zip(*changes, strict=True))), options)


def _account(content: Content, series: Series, outline: Table) -> None:
    """Says in `outline` what became of the columns and rows that are no readings."""
    roles, tags = content.roles, series.tags
    used, reasons = {*roles.time, *series.columns, *content.columns, roles.unit}, roles.reasons(content.sheet)
    for at, name in enumerate(content.sheet.names):
        if at not in used and (name or at in reasons or at in roles.texts):
            outline.set_aside[content.name(at)] = reasons.get(at, "not the time, tag or value of a reading")
    outline.set_aside |= dict.fromkeys(filter(_SYSTEM_ROW.fullmatch, tags), "a message of the logger")
    notes = list(content.notes)
    if series.columns != roles.tags:
        notes.append(f"Named the tags by {name_some([content.name(at) for at in series.columns])}.")
    if "" in tags:
        notes.append(
            f"Left out {counted(int((series.numbers == tags.index('')).sum()), 'row')} without a tag."
        )
    outline.notes += [note for note in notes if note not in outline.notes]


def _changes(content: Content, at: int, times: Array, series: Series, outline: Table) -> Changes:
    """Of one column of values. Also adds its tags and their units to `outline`."""
    values = content.values[:, content.columns.index(at)]
    suffix = f".{content.name(at)}" if len(content.columns) > 1 else ""
    tags = [tag + suffix if tag and not _SYSTEM_ROW.fullmatch(tag) else "" for tag in series.tags]
    outline.tags += [
        tag for tag, known in zip(tags, outline.find(tags), strict=True) if tag and known is None
    ]
    columns = np.array([-1 if known is None else known for known in outline.find(tags)])[series.numbers]
    if suffix and at in content.sheet.units:
        outline.units |= {tag: content.sheet.units[at] for tag in tags if tag}
    if content.roles.unit is not None and content.roles.unit not in series.columns:
        units = pl.DataFrame({"tag": columns, "unit": content.cells[content.roles.unit].cast(pl.String)})
        for column, written in units.drop_nulls().unique(maintain_order=True).iter_rows():
            if column >= 0 and (unit := tidy(written)):
                tag = outline.tags[column]
                if (first := outline.units.setdefault(tag, unit)).casefold() != unit.casefold():
                    raise mixed_units(f"{content.sheet.place}, tag {tag!r}", first, unit)
    tell(outline, _interpret(content, at, values, times, columns, outline.tags))
    used = columns >= 0
    return Changes(times[used], columns[used], values[used])


def _interpret(
    content: Content, at: int, values: Array, times: Array, columns: Indices, tags: list[str]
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
        chosen = options.chosen(times[rows]) if options.chooses_period else None
        meanings[tag] = interpret(
            own,
            met,
            f"{content.sheet.place}, tag {tag!r}",
            options.is_text(tag),
            options.is_label(tag),
            chosen,
        )
        if ANY_TEXT in options.text_tags and is_text(tag, own, meanings[tag], set()):
            meanings[tag] = interpret(own, met, tag, as_text=True, chosen=chosen)
        values[rows] = own
    return meanings

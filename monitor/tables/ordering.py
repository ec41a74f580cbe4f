"""Rows in time order, each once, from one table or several."""

from dataclasses import replace

import numpy as np

from monitor.errors import TableError
from monitor.records import Array, Indices, Mask, Table, name_some, tag_key
from monitor.tables.words import counted
from monitor.times import format_time


def take(table: Table, rows: Indices | Mask | slice, *notes: str) -> Table:
    return replace(
        table,
        values=table.values[rows],
        times=None if table.times is None else table.times[rows],
        labels=None if table.labels is None else np.array(table.labels, object)[rows].tolist(),
        notes=[*table.notes, *notes],
        source_rows=None if table.source_rows is None else table.source_rows[rows],
    )


def put_in_order(table: Table) -> Table:
    """Oldest first. Rows of one time keep their order."""
    times = table.times
    if times is None or (times[1:] >= times[:-1]).all():
        return table
    if (times[1:] <= times[:-1]).all():
        return take(table, slice(None, None, -1), "The rows were newest first, and were turned round.")
    return take(
        table, np.argsort(times, kind="stable"), "The rows were out of order, and were sorted by time."
    )


def drop_repeats(table: Table) -> Table:
    """Drop the rows of a sorted table that repeat both the time and the values of another."""
    if table.times is None or not (same := table.times[1:] == table.times[:-1]).any():
        return table
    shared = np.flatnonzero(np.append(same, False) | np.append(False, same))
    cells = np.ascontiguousarray(np.column_stack((table.times[shared], table.values[shared])))
    cells[~np.isfinite(cells)] = np.nan
    _, firsts = np.unique(cells.view(f"V{cells[0].nbytes}").ravel(), return_index=True)
    keep = np.ones(len(table.times), bool)
    keep[shared] = False
    keep[shared[firsts]] = True
    times = table.times[keep]
    if repeats := len(keep) - len(times):
        table = take(table, keep, f"Dropped {counted(repeats, 'repeated row')}.")
    if len(clashes := times[1:][times[1:] == times[:-1]]):
        cure = "If the clocks went back then, pass --timezone."
        if 2 * len(clashes) >= len(times):
            cure = "If each row is a reading of one tag, pass --tag-column."
        note = (
            f"Kept {counted(len(clashes), 'row')} with the time of another but other values, first at "
            f"{format_time(clashes[0])}. {cure}"
        )
        table = replace(table, notes=[*table.notes, note])
    return table


def combine(tables: list[Table], places: list[str]) -> Table:
    """Files with the same tags follow each other; files with other tags are joined by time."""
    if len({table.times is None for table in tables}) > 1:
        untimed = [place for place, table in zip(places, tables, strict=True) if table.times is None]
        raise TableError(f"{name_some(untimed)} has no time column, but the other files have one")
    groups: dict[frozenset[str], list[Table]] = {}
    for table in tables:
        groups.setdefault(frozenset(map(tag_key, table.tags)), []).append(table)
    if len(groups) > 1 and len(set(places)) > 1:
        everywhere = frozenset.intersection(*groups)
        partial = {
            tag_key(tag): tag for table in tables for tag in table.tags if tag_key(tag) not in everywhere
        }
        tables[-1].notes.append(f"Not every file has {name_some(list(partial.values()))}.")
    if tables[0].times is None:
        if len(groups) > 1 and not frozenset.intersection(*groups):
            raise TableError(f"{name_some(places)} have different tags, and no times to join them by")
        return _stack(tables)
    parts = [drop_repeats(put_in_order(_stack(group))) for group in groups.values()]
    return parts[0] if len(parts) == 1 else _join(parts)


def _frame(tables: list[Table], n_rows: int) -> Table:
    """An empty table with the tags, units and notes of all."""
    whole = Table([], np.empty(0))
    for table in tables:
        whole.tags += [tag for tag, at in zip(table.tags, whole.find(table.tags), strict=True) if at is None]
        for at, unit in zip(whole.columns(list(table.units)), table.units.values(), strict=True):
            if (known := whole.units.setdefault(whole.tags[at], unit)).casefold() != unit.casefold():
                raise TableError(f"{whole.tags[at]} is in {known} in one file and in {unit} in another")
        for at, texts in zip(whole.columns(list(table.texts)), table.texts.values(), strict=True):
            whole.texts[whole.tags[at]] = texts | whole.texts.get(whole.tags[at], {})
        whole.set_aside |= table.set_aside
        whole.notes += [note for note in table.notes if note not in whole.notes]
    whole.set_aside = {name: why for name, why in whole.set_aside.items() if name not in whole.tags}
    whole.values = np.full((n_rows, len(whole.tags)), np.nan)
    return whole


def _stack(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    whole = _frame(tables, sum(len(table.values) for table in tables))
    start = 0
    for table in tables:
        whole.values[start : (start := start + len(table.values)), whole.columns(table.tags)] = table.values
    if tables[0].times is not None:
        whole.times = np.concatenate([_times(table) for table in tables])
    if any(table.labels for table in tables):
        whole.labels = [label for table in tables for label in table.labels or [""] * len(table.values)]
    return whole


def _join(tables: list[Table]) -> Table:
    # A time that one file has twice stays two rows: complex numbers sort by time, then by turn.
    keys = [t + 1j * (np.arange(len(t)) - np.searchsorted(t, t)) for t in map(_times, tables)]
    moments = np.unique(np.concatenate(keys))
    whole = _frame(tables, len(moments))
    whole.times = moments.real.copy()
    for table, key in zip(tables, keys, strict=True):
        cells = np.searchsorted(moments, key)[:, None], whole.columns(table.tags)
        known = whole.values[cells]
        if (clash := np.isfinite(known) & np.isfinite(table.values) & (known != table.values)).any():
            row, column = np.argwhere(clash)[0]
            raise TableError(
                f"the files disagree on {table.tags[column]} at {format_time(key[row].real)}: "
                f"{known[row, column]:g} and {table.values[row, column]:g}; remove one"
            )
        whole.values[cells] = np.where(np.isfinite(known), known, table.values)
    return whole


def _times(table: Table) -> Array:
    assert table.times is not None
    return table.times

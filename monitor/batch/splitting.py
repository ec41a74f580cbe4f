"""A table of stacked batches, taken apart."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Indices, Table
from monitor.times import sampling_period

_BATCH_NAME = re.compile(
    r"(.*[\W_])?(batch|lot|wafer|charge|run)[\W_]*(id|no|nr|num|number|name|code)?\W*", re.IGNORECASE
)
# Batches whose rows change places this often were sorted by a time that they share.
_INTERLEAVED = 3


class Batch(NamedTuple):
    name: str
    # Its rows in the table.
    rows: Indices
    values: Array
    # For each row, its phase's code or NaN, and the sampling periods since the row before.
    phases: Array
    advances: Array


def name_of(code: float, texts: Mapping[float, str]) -> str:
    return texts.get(code) or f"{code:.16g}"


def texts_of(table: Table, tag: str | None) -> dict[float, str]:
    return table.texts.get(table.tags[table.columns([tag])[0]], {}) if tag else {}


def batch_names(table: Table, batch: str) -> list[str | None]:
    """For each row."""
    texts = texts_of(table, batch)
    return [name_of(code, texts) if code == code else None for code in table.arranged([batch])[:, 0].tolist()]


def batch_rows(codes: Array) -> list[Indices]:
    """The rows of each batch. A row with no name is of none, and a name may come again for a later batch."""
    named = np.flatnonzero(np.isfinite(codes))
    _, firsts, which = np.unique(codes[named], return_index=True, return_inverse=True)
    if len(firsts) * _INTERLEAVED < np.count_nonzero(np.diff(which)) > len(named) / _INTERLEAVED:
        named = named[np.argsort(firsts[which], kind="stable")]
    return np.split(named, np.flatnonzero(np.diff(codes[named])) + 1) if len(named) else []


def advances_of(times: Array, before: float, period: float | None) -> Array:
    """Sampling periods from each row to the one before, so that lost samples do not hold a batch back."""
    if period is None:
        return np.ones(len(times))
    # Half a period of jitter at each end is no lost sample.
    steps = np.diff(times, prepend=before) / period
    return np.where(steps > 1.75, np.rint(steps), 1.0)


def period_within(table: Table, batch: str) -> float | None:
    """The waits between batches do not count."""
    if (times := table.times) is None:
        return None
    steps = [np.diff(times[rows]) for rows in batch_rows(table.arranged([batch])[:, 0])]
    return sampling_period(np.cumsum(np.concatenate([[0.0], *steps])))


def split_batches(
    table: Table, tags: list[str], batch: str, phase: str | None, period: float | None
) -> list[Batch]:
    codes, names = table.arranged([batch])[:, 0], texts_of(table, batch)
    phases = table.arranged([phase])[:, 0] if phase else np.full(len(codes), np.nan)
    values = table.arranged(tags)
    batches = [
        Batch(
            name_of(codes.item(rows[0]), names),
            rows,
            np.where(np.isfinite(values[rows]), values[rows], np.nan),
            phases[rows],
            np.ones(len(rows)) if table.times is None else advances_of(table.times[rows], np.nan, period),
        )
        for rows in batch_rows(codes)
    ]
    if not batches:
        raise InputError(f"{batch} names no batch on any row")
    return batches


def in_sequence(table: Table, batch: str | None) -> Table:
    """Batches that share their times, put one after the other."""
    if batch is None or table.find([batch]) == [None]:
        return table
    codes = table.arranged([batch])[:, 0]
    order = np.concatenate([np.empty(0, np.intp), *batch_rows(codes)])
    if (np.diff(order) > 0).all():
        return table
    order = np.concatenate([order, np.flatnonzero(~np.isfinite(codes))])
    return replace(
        table,
        values=table.values[order],
        times=None,
        labels=table.labels and [table.labels[row] for row in order],
        notes=[*table.notes, "The batches overlap, so they were put one after the other, without times."],
        source_rows=None if table.source_rows is None else table.source_rows[order],
    )


def batch_column_notes(table: Table) -> list[str]:
    """For training without --batch: a column that is named like a batch's, and holds for rows on end."""
    texts = [name for name, why in table.set_aside.items() if why == "text"]
    for name in filter(_BATCH_NAME.fullmatch, [*table.tags, *texts]):
        if name in table.tags:
            codes = table.arranged([name])[:, 0]
            if np.nansum(codes % 1) or not 1 < len(batch_rows(codes)) <= len(codes) / _INTERLEAVED:
                continue
        return [
            f"{name} looks like the name of a batch, but the rows were taken as one continuous run. "
            f"To judge each batch against the good ones, pass --batch {name!r}."
        ]
    return []

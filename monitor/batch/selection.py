"""Which tags of a table of batches to learn from, and why not the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.batch.splitting import Batch, batch_rows, period_within, split_batches, texts_of
from monitor.errors import InputError
from monitor.preprocess.outliers import LARGEST
from monitor.preprocess.screening import screen
from monitor.records import Array, Indices, Table, name_some

# A batch with fewer rows is a stray name.
_MIN_SAMPLES = 3
# A reading is an error this many spans outside the range that all but this share of the batches keep to.
_ERROR_SPANS, _FEW_BATCHES = 3.0, 0.2


class Selection(NamedTuple):
    # As the table spells them.
    batch: str
    phase: str | None
    tags: list[str]
    batches: list[Batch]
    phase_names: dict[float, str]
    period: float | None
    constants: dict[str, float]
    longest_holds: Array
    set_aside: dict[str, str]
    notes: list[str]


def select_batches(
    table: Table, batch: str, phase: str | None, exclude: Sequence[str], include: Sequence[str] = ()
) -> Selection:
    batch, phase = table.tags[table.columns([batch])[0]], phase and table.tags[table.columns([phase])[0]]
    rows = batch_rows(table.arranged([batch])[:, 0])
    if not rows or np.median([len(own) for own in rows]) < _MIN_SAMPLES:
        raise InputError(
            f"{batch} does not name batches: few of its values last for {_MIN_SAMPLES} rows or more"
        )
    labels = [batch, *filter(None, [phase])]
    columns, constants, set_aside = screen(table, exclude, labels, np.sort(np.concatenate(rows)), include)
    for at in [at for at in columns if _is_clock(table.values[:, at], rows)]:
        set_aside[table.tags[at]] = "it counts the samples of each batch"
        del columns[at]
    if not columns:
        raise InputError("no tag is left to work with, but those that count samples")
    tags, period = [table.tags[at] for at in columns], period_within(table, batch)
    batches = [it for it in split_batches(table, tags, batch, phase, period) if len(it.rows) >= _MIN_SAMPLES]
    if (
        phase
        and np.median([np.count_nonzero(np.diff(it.phases) > 0) / len(it.rows) for it in batches]) > 0.25
    ):
        raise InputError(f"{phase} does not name phases: it changes on most rows")
    notes = _drop_errors(batches, tags)
    holds = np.array([column.longest_hold for column in columns.values()], float)
    return Selection(
        batch, phase, tags, batches, texts_of(table, phase), period, constants, holds, set_aside, notes
    )


def _drop_errors(batches: list[Batch], tags: list[str]) -> list[str]:
    """Make values missing that are far outside what most batches span: one 99999 would blind its tag."""
    lows, highs = (np.array([end.reduce(it.values) for it in batches]) for end in (np.fmin, np.fmax))
    low = np.nanquantile(lows, _FEW_BATCHES, axis=0, method="higher")
    high = np.nanquantile(highs, 1 - _FEW_BATCHES, axis=0, method="lower")
    reach = np.where(high > low, _ERROR_SPANS * (high - low), LARGEST)
    found = []
    for batch in batches:
        errors = (batch.values < low - reach) | (batch.values > high + reach)
        batch.values[errors] = np.nan
        found += [f"{tags[at]} in batch {batch.name}" for at in np.flatnonzero(errors.any(axis=0))]
    return [f"Values far outside their tag's range were taken as missing: {name_some(found)}."] * bool(found)


def _is_clock(column: Array, rows: list[Indices]) -> bool:
    """Whether it rises evenly within each batch, give or take a lost row."""
    steps = np.concatenate([np.diff(column[own]) for own in rows])
    usual = np.median(steps)
    return bool(usual > 0 and np.isclose(steps, usual, rtol=1e-3, atol=0).mean() > 0.95)

"""Which tags of a table of batches to learn from, and why not the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.batch.splitting import Batch, batch_rows, period_within, split_batches, texts_of
from monitor.errors import InputError
from monitor.preprocess.screening import screen
from monitor.records import Array, Indices, Table

# A batch with fewer rows is a stray name.
_MIN_SAMPLES = 3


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
    holds = np.array([column.longest_hold for column in columns.values()], float)
    return Selection(batch, phase, tags, batches, texts_of(table, phase), period, constants, holds, set_aside)


def _is_clock(column: Array, rows: list[Indices]) -> bool:
    """Whether it rises evenly within each batch, give or take a lost row."""
    steps = np.concatenate([np.diff(column[own]) for own in rows])
    usual = np.median(steps)
    return bool(usual > 0 and np.isclose(steps, usual, rtol=1e-3, atol=0).mean() > 0.95)

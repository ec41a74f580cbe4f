"""From a table to the complete rows that every kind of analysis works on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.preprocess.imputation import PcaImputer
from monitor.preprocess.outliers import without_errors
from monitor.preprocess.scaling import check_scale
from monitor.preprocess.screening import constant_columns, screen
from monitor.records import Array, Mask, Table

MIN_ROWS = 3
MAX_TAGS = 5000
# Rows may be firms or cities, of which the largest dwarfs the rest, so only the absurd is an outlier.
_FENCE = 1e6


class Prepared(NamedTuple):
    table: Table
    tags: list[str]
    # A copy of the rows that are `used`, with nothing missing.
    values: Array
    used: Mask
    set_aside: dict[str, str]
    notes: list[str]


def prepare(
    table: Table, include: Sequence[str], exclude: Sequence[str], log: Sequence[str], scale: str = "auto"
) -> Prepared:
    _check_rows(len(table.values))
    table = without_errors(table, _FENCE)
    notes = list(table.notes)
    columns, _, set_aside = screen(table, exclude, include=include)
    tags = [table.tags[at] for at in columns]
    if len(tags) > MAX_TAGS:
        raise InputError(f"{len(tags)} tags are too many to analyze; the most is {MAX_TAGS}")
    values = _logged(table, tags, log)
    check_scale(scale, tags, values)
    return Prepared(table, tags, *_completed(values, tags, notes), set_aside, notes)


def _check_rows(count: int) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"an analysis needs {MIN_ROWS} rows with most of their values, but there are {count}"
        )


def _logged(table: Table, tags: list[str], log: Sequence[str]) -> Array:
    values = table.values.take(table.columns(tags), axis=1)
    for tag in {table.tags[column] for column in table.columns(log)}.intersection(tags):
        column = values[:, tags.index(tag)]
        for row in np.flatnonzero(column <= 0):
            raise InputError(f"--log needs values above 0, but {tag!r} is {column[row]:g} in row {row + 1}")
        np.log(column, out=column)
    return values


def _completed(values: Array, tags: list[str], notes: list[str]) -> tuple[Array, Mask]:
    """The rows that have most of their values, with the rest estimated, and which rows those are."""
    missing = ~np.isfinite(values)
    if not missing.any():
        return values, np.ones(len(values), bool)
    imputer, _ = PcaImputer.fit(values)
    scaled, _, used = imputer.impute(values)
    values = np.where(missing, scaled * imputer.stds + imputer.means, values)[used]
    _check_rows(len(values))
    for column in constant_columns(values):
        raise InputError(f"{tags[column]!r} varies only on rows that lack most other values; --exclude it")
    if estimated := int(missing[used].sum()):
        notes.append(f"missing cells estimated from the rest of their rows: {estimated}")
    if not used.all():
        notes.append(f"rows left out, as over a quarter of their values are missing: {(~used).sum()}")
    return values, used


def on_every_row(values: Array, used: Mask) -> Array:
    spread = np.full((len(used), *values.shape[1:]), np.nan)
    spread[used] = values
    return spread

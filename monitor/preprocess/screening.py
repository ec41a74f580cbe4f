"""Which columns of a table can be modelled, and why not the rest."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.preprocess.outliers import LARGEST, Outliers, find_outliers, sorted_sample
from monitor.preprocess.patterns import matching_columns
from monitor.records import (
    RECORDED_FLAGS,
    Array,
    Indices,
    Mask,
    Table,
    name_some,
)
from monitor.stats.series import runs

# A tag that lacks a larger share of its values is set aside.
MAX_MISSING = 0.5
# A spread this small beside the reading is rounding in the arithmetic, as in a long sum of one value.
_ROUNDING = 1e-12


class ColumnProfile(NamedTuple):
    """Rows are positions among those profiled."""

    missing: Indices
    outliers: Outliers
    low: float
    high: float
    longest_hold: int
    # The least difference between two of its values.
    step: float

    @property
    def is_constant(self) -> bool:
        return bool(is_constant(self.high - self.low, self.high))


class Screening(NamedTuple):
    # The columns to model, by their position in the table.
    columns: dict[int, ColumnProfile]
    constants: dict[str, float]
    # Every other column but the targets, with the reason.
    set_aside: dict[str, str]


def is_constant(spread: Array | float, level: Array | float) -> Mask:
    """Whether a range or a standard deviation, of readings near `level`, is no more than rounding."""
    return np.asarray(~(spread > np.maximum(_ROUNDING * np.abs(level), 1 / LARGEST)))


def constant_columns(values: Array) -> Indices:
    """Missing values do not count."""
    lows, highs = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    return np.flatnonzero(is_constant(highs - lows, highs))


def profile(values: Array) -> ColumnProfile:
    values = present = np.ascontiguousarray(values)
    missing, rows = np.empty(0, np.intp), None
    low, high = values.min(), values.max()
    if not -LARGEST < low <= high < LARGEST:
        known = np.abs(values) < LARGEST
        missing, rows, present = np.flatnonzero(~known), np.flatnonzero(known), values[known]
        if not len(present):
            return ColumnProfile(missing, Outliers(), np.nan, np.nan, 0, 0.0)
        low, high = present.min(), present.max()
    sample = sorted_sample(present)
    outliers = find_outliers(present, sample)
    if rows is not None:
        outliers = Outliers(*(rows[found] for found in outliers))
    starts, ends = runs(present[1:] == present[:-1])
    steps = np.diff(sample)
    step = steps[~is_constant(steps, sample[1:])].min(initial=high - low)
    hold = int((ends - starts).max(initial=0)) + 1
    return ColumnProfile(missing, outliers, float(low), float(high), hold, float(step))


def count_missing(columns: Iterable[ColumnProfile], rows: int) -> Indices:
    """For each row."""
    return np.bincount(np.concatenate([column.missing for column in columns]), minlength=rows)


def screen(
    table: Table,
    exclude: Sequence[str],
    targets: Sequence[str] = (),
    rows: Indices | None = None,
    include: Sequence[str] = (),
) -> Screening:
    """Judges each column but the `targets`, on some `rows` or on all.

    With `include`, it passes over the other columns in silence. That and `exclude` hold names or patterns.
    """
    count = len(table.values if rows is None else rows)
    chosen = slice(None) if count == len(table.values) else rows
    excluded = matching_columns(exclude, table)
    included = matching_columns(include, table) if include else {*table.tags, *table.set_aside}
    set_aside = {name: reason for name, reason in table.set_aside.items() if name in included}
    profiles = {}
    for at, tag in enumerate(table.tags):
        if tag in targets or tag not in included:
            continue
        if tag in RECORDED_FLAGS:
            set_aside[tag] = "a flag of the recording"
        elif tag in excluded:
            set_aside[tag] = "excluded"
        else:
            profiles[at] = profile(table.values[chosen, at])

    filled = [column for column in profiles.values() if len(column.missing) < count]
    # An outage of the whole unit is held against no tag.
    outage = int((count_missing(filled, count) == len(filled)).sum()) if filled else 0
    columns, constants = {}, {}
    for at, column in profiles.items():
        tag = table.tags[at]
        if len(column.missing) - outage > MAX_MISSING * (count - outage):
            set_aside[tag] = f"{len(column.missing) / count:.0%} of its values are missing"
        elif column.is_constant:
            set_aside[tag], constants[tag] = f"constant at {column.low + 0:.10g}", column.low
        else:
            columns[at] = column
    if not columns:
        reasons = name_some([f"{tag} ({reason})" for tag, reason in set_aside.items()])
        hint = "; if tags are logged only when they change, pass --hold" * (len(constants) < len(profiles))
        raise InputError(f"no tag is left to work with; set aside: {reasons}{hint}")
    return Screening(columns, constants, set_aside)

"""Gross outliers: values so far from the rest of their tag that one would decide a whole fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.records import Array, Indices, Table, name_some

# A value beyond this is no reading, and its square would soon overflow.
LARGEST = 1e50
# A state that comes this many times is routine.
ROUTINE = 3
# A tag's usual range holds all but the outer 2% on each side. The fence stands this many ranges beyond it.
_FENCE, _OUTER = 50, 0.02
_SAMPLE, _MIN_VALUES = 2000, 20
_NO_ROWS = np.empty(0, np.intp)


class Outliers(NamedTuple):
    """Positions among one tag's values."""

    # No readings at all, such as -9999 from a failed transmitter.
    errors: Indices = _NO_ROWS
    # Real readings beyond the fence: those that came once or twice, and those that recur, as the flow of a
    # standby pump does.
    rare: Indices = _NO_ROWS
    routine: Indices = _NO_ROWS


def sorted_sample(present: Array) -> Array:
    return np.sort(present[:: -(-len(present) // _SAMPLE)])


def find_outliers(present: Array, sample: Array, fence: float = _FENCE) -> Outliers:
    """`present` are a tag's values in time order, none of them NaN, and `sample` their `sorted_sample`."""
    bottom, top = -LARGEST, LARGEST
    if len(sample) >= _MIN_VALUES:
        outer = int(np.ceil(_OUTER * len(sample)))
        bottom, top = max(sample[outer], bottom), min(sample[-1 - outer], top)
    reach = fence * (top - bottom)
    far = np.flatnonzero((present < max(bottom - reach, -LARGEST)) | (present > min(top + reach, LARGEST)))
    if not len(far):
        return Outliers()
    # An error code repeats, and a slip stands alone. Values that run on and vary a little are real.
    values = present[far].clip(-LARGEST, LARGEST)
    readable, steps = np.abs(values) < LARGEST, np.abs(np.diff(values))
    moving = (np.diff(far) == 1) & (steps > 0) & (steps < np.abs(values[1:]) / 2)
    run = np.cumsum(np.diff(far, prepend=-2) > 1)
    real = (2 * np.bincount(run, np.append(False, moving)) > np.bincount(run))[run] & readable
    # An excursion ends only back in the usual range, however often it crosses the fence.
    excursions = np.unique(np.cumsum((present >= bottom) & (present <= top))[far[real]])
    routine = real & (len(excursions) >= ROUTINE)
    # A tag that rests at one value has no range by which to call a reading too far.
    judged = ~readable | (top > bottom)
    return Outliers(far[~real & judged], far[real & ~routine & judged], far[routine])


def without_errors(table: Table, fence: float = _FENCE) -> Table:
    """With the outliers that are no readings made missing, and a note of them."""
    errors = {}
    for at, column in enumerate(table.values.T):
        present = column[known := ~np.isnan(column)]
        if len(present) and len(found := find_outliers(present, sorted_sample(present), fence).errors):
            errors[at] = np.flatnonzero(known)[found]
    if not errors:
        return table
    values = table.values.copy()
    tags = name_some([f"{table.tags[at]} ({values[rows[0], at]:g})" for at, rows in errors.items()])
    for at, rows in errors.items():
        values[rows, at] = np.nan
    note = f"outliers taken as missing: {sum(map(len, errors.values()))}, in {tags}"
    return replace(table, values=values, notes=[*table.notes, note])

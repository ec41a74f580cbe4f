"""Changes of single tags, and rows at any spacing, brought to one clock by the assembler."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.engine.ingest.assembler import Assembler
from monitor.errors import TableError
from monitor.records import Array, Indices, Table
from monitor.tables.matrix import GrowingMatrix
from monitor.tables.options import ReadOptions, seconds
from monitor.tables.words import counted
from monitor.times import format_duration, format_time

_BATCH = 200_000
_MAX_CELLS = 1_000_000_000
# So many second values may be corrections. Many more are another series under the same name.
_FEW_CLASHES = 3
_ROUND_PERIODS = np.array(
    [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30]
    + [60 * minutes for minutes in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30, 60, 120, 240, 360, 480, 720, 1440)]
)


class Changes(NamedTuple):
    times: Array
    columns: Indices
    values: Array


def from_changes(outline: Table, changes: Changes, options: ReadOptions) -> Table:
    """Fill in a table that has only its tags, from a long file's readings in any order."""
    order = np.argsort(changes.times, kind="stable")
    times, columns, values = changes.times[order], changes.columns[order], changes.values[order]
    stamps = times[np.append(True, times[1:] > times[:-1])]
    n_tags = len(outline.tags)

    # From each reading to its tag's next. NumPy sorts narrow integers in linear time.
    by_tag = np.argsort(columns.astype(np.min_scalar_type(n_tags)), kind="stable")
    owners = columns[by_tag]
    gaps = np.where(owners[1:] == owners[:-1], np.diff(times[by_tag]), np.nan)
    ordered = values[by_tag]
    unchanged = ordered[1:] == ordered[:-1]
    if len(clashes := times[by_tag[1:][(gaps == 0) & ~unchanged]]):
        where = f"for one time in {counted(len(clashes), 'place')}, first at {format_time(clashes.min())}"
        if len(clashes) > max(_FEW_CLASHES, len(times) / 4):
            raise TableError(
                f"a tag has two values {where}; if another column, such as the machine, tells them apart, "
                "name it and the tag's with --tag-column, and if the clocks went back, pass --timezone"
            )
        outline.notes.append(
            f"A tag has two values {where}; the later line counts. If the clocks went back, pass --timezone."
        )

    period = seconds(options.period) or _natural_period(stamps, gaps[gaps > 0])
    if (max_age := seconds(options.max_age)) is not None:
        assembler = Assembler(n_tags, period, max_age)
    else:
        polled = unchanged & (gaps > 0)
        ages = np.maximum(_polled_ages(n_tags, owners[1:][polled], gaps[polled]), period)
        in_step = len(times) >= 0.9 * len(stamps) * n_tags
        assembler = Assembler(n_tags, period, ages, _silence(stamps, period, in_step))
    parts = (slice(start, start + _BATCH) for start in range(0, len(times), _BATCH))
    batches = (Changes(times[part], columns[part], values[part]) for part in parts)
    # On a clock of our own choosing, the last readings get their row too.
    return _assemble(outline, assembler, batches, stamps, 0 if options.period else period - 1e-5)


def from_rows(table: Table, times: Array, period: float, max_age: float | None) -> Table:
    """An empty cell (NaN) leaves its tag unchanged; an infinite one is a bad reading."""
    stamps = np.unique(times)
    if max_age is not None:
        assembler = Assembler(len(table.tags), period, max_age)
    elif np.isnan(table.values).mean() > 0.5:
        # Mostly empty: an export of changes, laid out wide.
        assembler = Assembler(len(table.tags), period, None, _silence(stamps, period, in_step=False))
    else:
        spacing = float(np.median(np.diff(stamps))) if len(stamps) > 1 else period
        assembler = Assembler(len(table.tags), period, _silence(stamps, max(period, spacing), in_step=True))

    def batches() -> Iterator[Changes]:
        step = max(_BATCH // len(table.tags), 1)
        for start in range(0, len(times), step):
            block = table.values[start : start + step]
            rows, columns = np.nonzero(~np.isnan(block))
            yield Changes(times[start + rows], columns, block[rows, columns])

    return _assemble(table, assembler, batches(), stamps, 0)


def _natural_period(stamps: Array, gaps: Array) -> float:
    """The clock that the readings are on, or else the round period nearest to a tag's usual spacing."""
    if not len(gaps):
        return 1.0
    usual = float(np.median(gaps))
    if np.mean(np.abs(gaps - usual) < 1e-3) > 0.5:
        return max(round(usual, 3), 0.001)
    steps = np.round(np.diff(stamps) * 1000).astype(np.int64)
    # Changes only, but all on one clock.
    if (grid := int(np.gcd.reduce(steps))) == np.median(steps) and 1000 * usual <= 4 * grid:
        return grid / 1000
    return float(_ROUND_PERIODS[np.abs(np.log(_ROUND_PERIODS / usual)).argmin()])


def _polled_ages(n_tags: int, columns: Indices, gaps: Array) -> Array:
    """A tag that reports unchanged values is polled, so its silence is a fault. Others may just be steady."""
    longest = np.zeros(n_tags)
    np.maximum.at(longest, columns, gaps)
    return np.where(np.bincount(columns, minlength=n_tags) >= 3, 3 * longest, np.inf)


def _silence(stamps: Array, period: float, in_step: bool) -> float:
    """How long all tags may go without a reading before it is an outage."""
    if len(stamps) < 2:
        return period
    steps = np.diff(stamps)
    usual = float(np.quantile(steps, 0.9, method="lower"))
    if not in_step:
        return max(period, 20 * usual)
    # Just short of the next row, which a reading that was not followed must not fill.
    return max(period, usual) - 1e-5


def _assemble(
    outline: Table, assembler: Assembler, batches: Iterable[Changes], stamps: Array, beyond: float
) -> Table:
    period = assembler.period
    n_rows = math.ceil(np.minimum(np.diff(stamps), assembler.silence).sum() / period)
    if n_rows * len(outline.tags) > _MAX_CELLS:
        raise TableError(
            f"a row every {format_duration(period)} makes {n_rows:,} rows; pass a longer --period"
        )
    matrix, times = GrowingMatrix(len(outline.tags), n_rows), []
    for batch in batches:
        block = assembler.push(*batch)
        matrix.append(block.values)
        times.append(block.times)
    block = assembler.advance(stamps[-1] + beyond)
    matrix.append(block.values)
    if not matrix.n_rows:
        raise TableError(f"no row falls on a clock of {format_duration(period)}; pass a shorter --period")
    note = f"Made a row every {format_duration(period)} from each tag's last value."
    return replace(
        outline,
        values=matrix.finish(),
        times=np.concatenate([*times, block.times]),
        labels=None,
        source_rows=None,
        notes=[*outline.notes, note],
    )

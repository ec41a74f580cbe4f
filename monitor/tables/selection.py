"""The last steps for any table: a common clock, held gaps and the periods chosen."""

from dataclasses import replace

import numpy as np

from monitor.errors import TableError
from monitor.records import Array, Table
from monitor.tables.options import ReadOptions, seconds
from monitor.tables.ordering import take
from monitor.tables.resampling import from_rows
from monitor.tables.words import counted
from monitor.times import format_duration, format_time

_STEP = 4096


def select(table: Table, options: ReadOptions, own: bool = False) -> Table:
    """Infinities, which mark bad readings up to here, become NaN. Only our `own` table is changed."""
    if options.timezone:
        table = replace(table, zone=options.zone())
    times = table.times
    chosen = options.chooses_period
    if times is None and (chosen or options.period or options.hold):
        raise TableError(
            "--from, --to, --skip, --period and --hold need times, and the data has none; "
            "name their column with --time-column"
        )
    if options.max_age is not None and options.period is None:
        raise TableError("--max-age needs --period or a long file; to bridge gaps in rows, pass --hold")
    if times is not None and len(times) and (period := seconds(options.period)):
        table, own = from_rows(table, times, period, seconds(options.max_age)), True
    for start in range(0, len(table.values), _STEP):
        if (infinite := np.isinf(table.values[start : start + _STEP])).any():
            if not own:
                table, own = replace(table, values=table.values.copy()), True
            table.values[start : start + _STEP][infinite] = np.nan
    if (times := table.times) is None or not len(times):
        return table
    if hold := seconds(options.hold):
        values = table.values if own else table.values.copy()
        note = (
            f"Held {counted(_hold(values, times, hold), 'missing value')} for up to {format_duration(hold)}."
        )
        table = replace(table, values=values, notes=[*table.notes, note])
    return _choose(table, times, options) if chosen else table


def _hold(values: Array, times: Array, longest: float) -> int:
    """Fill gaps in place with the last good value, and count the cells filled."""
    rows, filled = np.arange(len(values)), 0
    for column in np.flatnonzero(np.isnan(values).any(axis=0)):
        missing = np.isnan(values[:, column])
        last = np.maximum.accumulate(np.where(missing, -1, rows))
        held = missing & (last >= 0) & (times - times[last] <= longest + 1e-6)
        values[held, column] = values[last[held], column]
        filled += int(held.sum())
    return filled


def _choose(table: Table, times: Array, options: ReadOptions) -> Table:
    if not len(rows := np.flatnonzero(options.chosen(times))):
        raise TableError(
            "--from, --to and --skip leave no rows; the data runs from "
            f"{format_time(times[0])} to {format_time(times[-1])}"
        )
    note = f"Chose {len(rows):,} of {counted(len(times), 'row')} by time."
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    table = replace(table, skipped=[*table.skipped, *options.skipped()])
    return take(table, slice(rows[0], rows[-1] + 1) if unbroken else rows, note)

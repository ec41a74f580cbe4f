"""Rows on a steady clock, from tags that each report when they change."""

import math

import msgspec
import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Block, Indices

# Epoch seconds as floats resolve a quarter of a microsecond, so this close to a tick is on it.
_SLACK = 1e-6
_SILENT_PERIODS = 60


class AssemblerState(msgspec.Struct):
    # For each tag, its last reading and the time of it.
    values: Array
    times: Array
    # The first row that is not complete, in periods since the epoch.
    next_tick: float = -math.inf
    newest: float = -math.inf


class Assembler:
    """A row falls on each multiple of `period`, and holds each tag's last reading at or before it.

    A reading older than `max_age` (one for all tags, or one each) is missing; with None it stands until
    the next. No row is made once every tag has been quiet for `silence`, which defaults to `max_age`, or
    to 60 periods where there is none.
    """

    def __init__(
        self, n_tags: int, period: float, max_age: float | Array | None = None, silence: float | None = None
    ) -> None:
        self.period = period
        self.max_age = np.broadcast_to(math.inf if max_age is None else max_age, n_tags)
        oldest = float(self.max_age.max(initial=0))
        self.silence = oldest if silence is None else min(oldest, silence)
        if self.silence == math.inf:
            self.silence = _SILENT_PERIODS * period
        if not (0 < period < math.inf and self.silence >= 0):
            raise InputError("the period must be above 0, and the maximum age must not be negative")
        self.state = AssemblerState(np.full(n_tags, np.nan), np.full(n_tags, -np.inf))
        self._no_rows = Block(np.empty(0), np.empty((0, n_tags)))

    def push(self, times: Array, columns: Indices, values: Array) -> Block:
        """Take changes in any order, and give the rows before the newest. NaN is a bad reading.

        Times must be finite, and after those of earlier pushes and of complete rows.
        """
        times, columns, values = np.asarray(times, float), np.asarray(columns), np.asarray(values, float)
        if len(times) > 1 and (times[1:] < times[:-1]).any():
            order = np.argsort(times, kind="stable")
            times, columns, values = times[order], columns[order], values[order]
        if not len(times):
            return self._no_rows
        rows = self._rows(self._tick(times[-1]), times, columns, values)
        self._hold(times, columns, values)
        return rows

    def advance(self, until: float) -> Block:
        """Complete the rows up to and including the sample time `until`."""
        if self.state.newest == -math.inf:
            return self._no_rows
        nothing = self._no_rows.times
        return self._rows((until + _SLACK) // self.period + 1, nothing, np.empty(0, np.intp), nothing)

    def take_late(self, time: float, columns: Indices, values: Array) -> int:
        """Readings from before the last push serve the rows to come, unless their tag has a newer one.

        Gives how many missed their own row. A repeat of a tag's last reading missed nothing.
        """
        state = self.state
        last = state.times[columns]
        news = last <= time
        state.values[columns[news]], state.times[columns[news]] = values[news], time
        state.newest = max(state.newest, time)
        return int(np.count_nonzero(last != time)) if self._tick(time) < state.next_tick else 0

    def start_after(self, time: float) -> None:
        """Make the rows after `time` next. A set-point is not sent again, so the held values stay."""
        state = self.state
        np.minimum(state.times, time, out=state.times)
        state.newest, state.next_tick = -math.inf, (time + _SLACK) // self.period + 1

    def _tick(self, time: float) -> float:
        """The first row that a reading made at `time` can be in."""
        return float(math.ceil((time - _SLACK) / self.period))

    def _ticks(self, times: Array) -> Array:
        return np.ceil((times - _SLACK) / self.period)

    def _hold(self, times: Array, columns: Indices, values: Array) -> None:
        # Where a column repeats, NumPy keeps the last value assigned.
        self.state.values[columns] = values
        self.state.times[columns] = times
        self.state.newest = max(self.state.newest, float(times[-1]))

    def _rows(self, end: float, times: Array, columns: Indices, values: Array) -> Block:
        """Complete the rows before tick `end`, from the held readings and these changes."""
        state = self.state
        if end <= state.next_tick:
            return self._no_rows
        ticks = self._ticks(times)
        # Each change keeps rows coming until the next change, or for one silence.
        first = state.next_tick if state.newest > -math.inf else float(ticks[0])
        starts = np.concatenate(([first], ticks))
        quiet = np.floor((np.concatenate(([state.newest], times)) + self.silence + _SLACK) / self.period) + 1
        counts = np.maximum(np.minimum(quiet, np.concatenate((ticks, [end]))) - starts, 0).astype(np.intp)
        before = np.cumsum(counts) - counts
        row_ticks = np.repeat(starts - before, counts) + np.arange(before[-1] + counts[-1])
        state.next_tick = end

        # For each cell, which reading it holds. The spare last row takes the changes of open rows.
        n_tags = len(state.values)
        reading = np.empty((len(row_ticks) + 1, n_tags), np.intp)
        reading[:] = np.arange(n_tags)
        reading[before[1:], columns] = np.arange(n_tags, n_tags + len(times))
        reading = np.maximum.accumulate(reading, axis=0, out=reading)[:-1]
        row_times = np.round(row_ticks * self.period, 6)
        rows = np.concatenate((state.values, values))[reading]
        ages = row_times[:, None] - np.concatenate((state.times, times))[reading]
        rows[ages > self.max_age + _SLACK] = np.nan
        return Block(row_times, rows)

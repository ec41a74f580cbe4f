"""Live changes of single tags, put in order for the assembler.

Changes are taken one by one as they arrived, so that no batching alters a row. Each waits `late_after` for
others to overtake it. Which clock counts has been settled before they come here.
"""

import math
from itertools import pairwise

import msgspec
import numpy as np

from monitor.engine.gauges import Counts
from monitor.engine.ingest.assembler import Assembler, AssemblerState
from monitor.engine.ingest.sender_clock import SenderClock
from monitor.records import Array, Block, Indices, mentioned
from monitor.times import GAP_PERIODS, Now

# Wider than the assembler's own, so that what is in time here is in time there.
_SLACK = 3e-6


class Updates(msgspec.Struct, gc=False):
    times: Array
    columns: Indices
    values: Array

    def __getitem__(self, which: slice | Indices) -> "Updates":
        return Updates(self.times[which], self.columns[which], self.values[which])


class ReorderBufferState(msgspec.Struct):
    assembler: AssemblerState
    newest: float = -math.inf
    # The rows up to this time are complete.
    until: float = -math.inf
    waiting: list[Updates] = []


class ReorderBuffer:
    def __init__(
        self,
        assembler: Assembler,
        state: ReorderBufferState,
        late_after: float,
        silence: float,
        counts: Counts,
    ) -> None:
        assembler.state = state.assembler
        self.clock = SenderClock()
        # The caller empties these: the rows made, whether any change was news, and the times at which the
        # sender had news, at least half a period apart.
        self.rows: list[Block] = []
        self.heard = False
        self.sent: list[float] = []
        self._assembler, self._state, self._counts = assembler, state, counts
        self._period, self._late_after, self._silence = assembler.period, late_after, silence
        self._longest_step = max(silence, GAP_PERIODS * self._period)
        self._next_sent = -math.inf

    def succeed(self, old: "ReorderBuffer", columns: Indices) -> None:
        """Go on with what `old` holds. For each of its columns, `columns` has ours or -1.

        A gateway that sends only changes would not repeat them for a new model.
        """
        self.clock = old.clock
        state, before = self._state, old._state
        if state is before or self._period != old._period:
            return
        kept, ours, theirs = columns >= 0, state.assembler, before.assembler
        ours.values[columns[kept]], ours.times[columns[kept]] = theirs.values[kept], theirs.times[kept]
        ours.next_tick, ours.newest = theirs.next_tick, theirs.newest
        state.newest, state.until = before.newest, before.until
        for changes in before.waiting:
            moved = Updates(changes.times, columns[changes.columns], changes.values)
            state.waiting.append(moved[(moved.columns >= 0).nonzero()[0]])

    def push(self, times: Array, values: Array, now: Now) -> None:
        rows, columns = np.divmod(np.flatnonzero(mentioned(values)), values.shape[1])
        if not len(rows):
            return
        times = np.where(np.isnan(times), now.wall, times)
        self._sort_out(Updates(times[rows], columns, values[rows, columns]), now)
        if self._state.until + _SLACK >= self._state.assembler.next_tick * self._period:
            self._release()

    def fill_in(self, time: float, values: Array, now: Now) -> bool:
        """A second gateway may lag, but only resending or a clock set back makes a tag older than itself."""
        self._release()
        lags = bool((self._state.assembler.times[mentioned(values)] < time).any())
        if lags:
            self.push(np.array([time]), values[None], now)
        return lags

    def start_over(self) -> None:
        state = self._state
        state.until = max(state.until, state.newest)
        self._release()
        state.newest = -math.inf

    def on_tick(self, now: Now, clock_in_doubt: bool) -> None:
        """While it is open which clock counts, no row is made up; nor is any after a silence."""
        state = self._state
        reached = self.clock.reached(now.steady) - self._late_after
        state.until = max(state.until, min(reached, state.newest + (0 if clock_in_doubt else self._silence)))
        self._release()

    def _sort_out(self, changes: Updates, now: Now) -> None:
        state, times = self._state, changes.times
        edges = [0, *((times[1:] != times[:-1]).nonzero()[0] + 1).tolist(), len(times)]
        unqueued, first_news = 0, None
        for start, end in pairwise(edges):
            time = times.item(start)
            if not state.until + _SLACK < time <= state.newest + self._longest_step:
                self._queue(changes[unqueued:start])
                unqueued = start
                if time > state.newest + self._longest_step:
                    self._resume(time)
                else:
                    unqueued = end
                    self._take_late(changes[start:end], time)
            if time > state.newest:
                first_news = time if first_news is None else first_news
                self._move_on(time)
        self._queue(changes[unqueued:] if unqueued else changes)
        if first_news is not None:
            self.clock.note(first_news, state.newest, now.steady, self._silence)

    def _move_on(self, time: float) -> None:
        state = self._state
        state.newest, state.until = time, max(state.until, time - self._late_after)
        if time >= self._next_sent:
            self.sent.append(time)
            self._next_sent = time + self._period / 2

    def _queue(self, changes: Updates) -> None:
        if len(changes.times):
            self._state.waiting.append(changes)
            self.heard = True

    def _take_late(self, changes: Updates, time: float) -> None:
        self._release()
        self._counts.skipped["late"] += self._assembler.take_late(time, changes.columns, changes.values)
        self.heard |= time > self._state.newest

    def _resume(self, time: float) -> None:
        """At the first change, or the first after a gap."""
        state = self._state
        begun = state.newest > -math.inf
        self.start_over()
        # A gateway may open with a few old readings, which make no rows worth scoring.
        if not begun or np.isinf(state.assembler.times).mean() > 0.5:
            state.until, self._next_sent = time - self._late_after - 2 * _SLACK, -math.inf
            self._assembler.start_after(state.until)

    def _release(self) -> None:
        """Hand the assembler all that has waited long enough."""
        state = self._state
        made = []
        if state.waiting:
            changes = _joined(state.waiting)
            due = changes.times <= state.until + _SLACK
            rest, changes = changes[(~due).nonzero()[0]], changes[due.nonzero()[0]]
            state.waiting = [rest] if len(rest.times) else []
            made.append(self._assembler.push(changes.times, changes.columns, changes.values))
        made.append(self._assembler.advance(state.until))
        self.rows += [block for block in made if len(block.times)]


def _joined(parts: list[Updates]) -> Updates:
    if len(parts) == 1:
        return parts[0]
    return Updates(*map(np.concatenate, zip(*map(msgspec.structs.astuple, parts), strict=True)))

"""Rows for a unit with no `period`. Each sample is one, unless several gateways each send a part of it."""

from bisect import bisect_left

import msgspec
import numpy as np

from monitor.engine.gauges import Counts
from monitor.records import Array, Block, Mask, mentioned
from monitor.times import Now

_MAX_OPEN_VALUES = 200_000
# After this many rows in a row without its tags, a gateway is no longer waited for.
_GIVE_UP_AFTER = 3


class OpenRow(msgspec.Struct):
    time: float
    since: float
    values: Array


class JoinerState(msgspec.Struct):
    # The last row given out.
    last: Block | None = None
    # The columns that a row waits for. There are none until a second gateway has shown itself.
    awaited: list[int] = []
    open: list[OpenRow] = []
    incomplete: int = 0


class Joiner:
    """A row waits for `late_after`, and then until the next has begun or `longest_wait` is over."""

    def __init__(
        self, state: JoinerState, needed: Mask, late_after: float, longest_wait: float, counts: Counts
    ) -> None:
        # The rows made. The caller empties it.
        self.rows: list[Block] = []
        self._state, self._needed, self._counts = state, needed, counts
        self._late_after, self._longest_wait = late_after, max(late_after, longest_wait)

    def push(self, times: Array, values: Array, now: Now) -> None:
        state = self._state
        if not state.awaited:
            self._give(times, values)
            return
        for time, row in zip(times.tolist(), values, strict=True):
            state.open.append(OpenRow(time, now.steady, row.copy()))
            self._close_if_whole(len(state.open) - 1)
        self.on_tick(now)

    def fill_in(self, time: float, values: Array, now: Now) -> bool:
        state, sent = self._state, mentioned(values)
        place = bisect_left(state.open, time, key=lambda row: row.time)
        if place < len(state.open) and (row := state.open[place]).time == time:
            news = sent & ~mentioned(row.values)
            row.values = np.where(news, values, row.values)
            self._close_if_whole(place)
            return bool(news.any())
        if state.last is None:
            return False
        had = mentioned(state.last.values[-1])
        if not (sent & ~had & self._needed).any():
            return False
        state.awaited = np.flatnonzero((sent | had) & self._needed).tolist()
        # Its row has been scored. An earlier one may yet turn out to be of a clock that was set back.
        missed_its_row = time == state.last.times.item(-1)
        self._counts.skipped["late"] += missed_its_row
        return missed_its_row

    def start_over(self) -> None:
        self._close(len(self._state.open))

    def on_tick(self, now: Now) -> None:
        state, due = self._state, 0
        for row in state.open:
            wait = self._longest_wait if row is state.open[-1] else self._late_after
            if now.steady - row.since < wait and (len(state.open) - due) * len(row.values) < _MAX_OPEN_VALUES:
                break
            due += 1
        if due:
            state.incomplete += due
            if state.incomplete >= _GIVE_UP_AFTER:
                state.awaited, state.incomplete, due = [], 0, len(state.open)
            self._close(due)

    def _close_if_whole(self, place: int) -> None:
        """Each gateway sends in order, so nothing more will come for the rows before a whole one."""
        state = self._state
        if mentioned(state.open[place].values)[state.awaited].all():
            state.incomplete = 0
            self._close(place + 1)

    def _close(self, count: int) -> None:
        closed, self._state.open = self._state.open[:count], self._state.open[count:]
        if closed:
            self._give(np.array([row.time for row in closed]), np.array([row.values for row in closed]))

    def _give(self, times: Array, values: Array) -> None:
        block = Block(times, values)
        self.rows.append(block)
        self._state.last = block if len(times) == 1 else Block(times[-1:].copy(), values[-1:].copy())

"""Live changes of single tags, put in order for the assembler.

Changes are judged one by one as they arrived, so that no batching alters a row. Each waits `late_after`
for others to overtake it. One that is off the stream's clock is held as out of order: if the stream goes on
it was late, and if more like it follow, the sender's clock has moved and the rows follow it.
"""

import math
from itertools import pairwise

import msgspec
import numpy as np

from monitor.engine.gauges import Counts
from monitor.engine.ingest.assembler import Assembler, AssemblerState
from monitor.engine.ingest.sender_clock import SenderClock
from monitor.records import Array, Block, Indices
from monitor.times import GAP_PERIODS, Now

# Wider than the assembler's own, so that what is in time here is in time there.
_SLACK = 3e-6
# The periods that held updates must run on for: at once, or once they have kept coming for `_PROOF_SECONDS`.
_PROOF_AHEAD, _PROOF_BEHIND = (2, 1), (50, 3)
_PROOF_SECONDS = 5.0
_MAX_HELD_VALUES = 200_000


class Updates(msgspec.Struct, gc=False):
    times: Array
    columns: Indices
    values: Array

    def __getitem__(self, which: slice | Indices) -> "Updates":
        return Updates(self.times[which], self.columns[which], self.values[which])


class OutOfOrder(msgspec.Struct):
    ahead: bool
    since: float
    held: list[Updates] = []
    values: int = 0
    periods: int = 0
    last_period: float = -math.inf


class ReorderBufferState(msgspec.Struct):
    assembler: AssemblerState
    newest: float = -math.inf
    # The rows up to this time are complete.
    until: float = -math.inf
    waiting: list[Updates] = []
    out_of_order: OutOfOrder | None = None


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
        # The times at which the sender had news, at least half a period apart. The caller empties it.
        self.sent: list[float] = []
        self._assembler, self._state, self._counts = assembler, state, counts
        self._period, self._late_after, self._silence = assembler.period, late_after, silence
        self._longest_step = max(silence, GAP_PERIODS * self._period)
        self._next_sent = -math.inf
        self._rows: list[Block] = []
        self._heard = False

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

    def push(self, changes: Updates, now: Now) -> tuple[Block | None, bool]:
        """Gives the rows completed, and whether any change was news."""
        self._sort_out(changes, now)
        if self._state.until + _SLACK >= self._state.assembler.next_tick * self._period:
            self._release()
        return self._outcome()

    def on_tick(self, now: Now) -> tuple[Block | None, bool]:
        state = self._state
        if (
            state.out_of_order
            and state.out_of_order.ahead
            and now.steady - state.out_of_order.since > self._silence
        ):
            self._follow(state.out_of_order, now)
        reached = self.clock.reached(now.steady) - self._late_after
        # While it is open which clock counts, no row is made up; nor is any after a silence.
        state.until = max(
            state.until, min(reached, state.newest + (0 if state.out_of_order else self._silence))
        )
        self._release()
        return self._outcome()

    def _outcome(self) -> tuple[Block | None, bool]:
        rows, heard, self._rows, self._heard = self._rows, self._heard, [], False
        if len(rows) > 1:
            return Block(*map(np.concatenate, zip(*rows, strict=True))), heard
        return rows[0] if rows else None, heard

    def _sort_out(self, changes: Updates, now: Now) -> None:
        state, times = self._state, changes.times
        if state.newest == -math.inf:
            self._begin(times.item(0))
        edges = [0, *((times[1:] != times[:-1]).nonzero()[0] + 1).tolist(), len(times)]
        unqueued, first_news = 0, None
        for start, end in pairwise(edges):
            time = times.item(start)
            if state.until + _SLACK < time <= state.newest + self._longest_step:
                if time > state.newest:
                    if state.out_of_order:
                        self._drop_held()
                    first_news = time if first_news is None else first_news
                    self._move_on(time)
                continue
            self._queue(changes[unqueued:start])
            unqueued = end
            self._take_out_of_order(changes[start:end], time, now)
        self._queue(changes[unqueued:] if unqueued else changes)
        if first_news is not None:
            self.clock.note(min(first_news, state.newest), state.newest, now.steady, self._silence)

    def _move_on(self, time: float) -> None:
        state = self._state
        state.newest, state.until = time, max(state.until, time - self._late_after)
        if time >= self._next_sent:
            self.sent.append(time)
            self._next_sent = time + self._period / 2

    def _queue(self, changes: Updates) -> None:
        if len(changes.times):
            self._state.waiting.append(changes)
            self._heard = True

    def _take_out_of_order(self, changes: Updates, time: float, now: Now) -> None:
        state = self._state
        self._release()
        ahead = time > state.until + _SLACK
        # A second gateway may lag, but only a clock that went back makes a tag older than itself.
        off_clock = ahead or bool((state.assembler.times[changes.columns] > time).any())
        if state.out_of_order and state.out_of_order.ahead != ahead and off_clock:
            self._drop_held()
        if off_clock and not state.out_of_order:
            state.out_of_order = OutOfOrder(ahead, now.steady)
        if not (run := state.out_of_order) or run.ahead != ahead:
            self._take_late(changes, time, now)
            return
        run.held.append(changes[np.arange(len(changes.times))])
        run.values += len(changes.times)
        at_once, in_time = _PROOF_AHEAD if ahead else _PROOF_BEHIND
        full = run.values > _MAX_HELD_VALUES
        waited = full
        if off_clock and (period := time // self._period) > run.last_period:
            run.periods, run.last_period = run.periods + 1, period
            waited |= now.steady - run.since >= _PROOF_SECONDS
        agrees_with_ours = ahead and abs(time - now.wall) <= self._longest_step
        if agrees_with_ours or run.periods >= (in_time if waited else at_once):
            self._follow(run, now)
        elif full:
            self._drop_held()

    def _take_late(self, changes: Updates, time: float, now: Now | None = None) -> None:
        state = self._state
        self._counts.skipped["late"] += self._assembler.take_late(time, changes.columns, changes.values)
        if now and time > state.newest:
            self._move_on(time)
            self.clock.note(time, time, now.steady, self._silence)
            self._heard = True

    def _drop_held(self) -> None:
        run, self._state.out_of_order = self._state.out_of_order, None
        assert run is not None
        if run.ahead:
            self._counts.skipped["late"] += run.values
            return
        for changes in run.held:
            self._take_late(changes, changes.times.item(0))

    def _follow(self, run: OutOfOrder, now: Now) -> None:
        state = self._state
        first = run.held[0].times.item(0)
        state.out_of_order, state.until = None, max(state.until, state.newest)
        self._release()
        if not run.ahead:
            self._counts.restarts += 1
        # A gateway may open with a few old readings, which make no rows worth scoring.
        if not run.ahead or np.isinf(state.assembler.times).mean() > 0.5:
            self._begin(first)
        state.newest = math.nextafter(first, -math.inf)
        self._sort_out(_joined(run.held), now)

    def _begin(self, time: float) -> None:
        state = self._state
        state.newest, state.until = math.nextafter(time, -math.inf), time - self._late_after
        self._next_sent = -math.inf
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
        self._rows += [block for block in made if len(block.times)]


def _joined(parts: list[Updates]) -> Updates:
    if len(parts) == 1:
        return parts[0]
    return Updates(*map(np.concatenate, zip(*map(msgspec.structs.astuple, parts), strict=True)))

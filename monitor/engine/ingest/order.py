"""Which samples are new: those that move the stream's time on, or fill in tags that it still lacks.

Any other sample is off the stream's clock, and is held. If the stream goes on, the held ones were resent or
late. If instead they keep pace with real time, which resent history does not, the sender's clock was set,
and the stream starts over from them. So it does for a replay, which says what it is, or else repeats the
whole of a stream that never kept pace.
"""

import math
from typing import Protocol

import msgspec
import numpy as np

from monitor.engine.gauges import Counts
from monitor.records import MANY_ROWS, Array, Arrivals
from monitor.times import Now

# Held samples keep pace while their times run no faster than this, give or take some seconds of jitter.
_FASTEST_PACE, _JITTER = 1.5, 1.0
# They must go on doing so for this many seconds, and come this many more times, a second or more apart.
_PROOF_SECONDS, _PROOF_ARRIVALS = 5.0, 2
# A gateway that has resent everything goes on with new samples within this many seconds. A file has ended.
_END_SECONDS = 2.0
_MAX_HELD_VALUES = 200_000
# Several gateways may feed a unit, each counting its own `seq`.
_MAX_OTHER_SENDERS = 3
# The loss at which most samples have long been lost. One gap adds little to it: an outage is `no_data`.
FULL_LOSS, _LOSS_PER_GAP = 50, 10


class Sample(msgspec.Struct):
    time: float
    seq: float
    values: Array


class OffClock(msgspec.Struct):
    """Held samples. They have kept pace from the time `first`, which came at `since`, until `paced_at`."""

    samples: list[Sample]
    since: float
    paced_at: float
    first: float
    newest: float
    arrivals: int = 0
    # Whether they began where a file did, and whether they have also shown all that a replay can.
    rerun: bool = False
    whole: bool = False


class Jump(msgspec.Struct):
    """A step ahead by more than the time that has passed. It stands once a later sample follows it."""

    time_before: float
    since: float
    withheld: list[Sample] = []


class Position(msgspec.Struct):
    """Where a stream has got to. It outlasts a restart and a change of model."""

    time: float = -math.inf
    seq: float = math.nan
    other_seqs: list[float] = []
    # How far the sender's clock was ahead of ours at `time`.
    offset: float = 0.0
    # The latest time before the clock was set back, and the offset that it then proved to have. Until it is
    # past that time again, a later time alone cannot tell new samples from history.
    time_left: float = -math.inf
    proved_offset: float = 0.0
    # The times at which senders' runs began: the last one, and the earliest.
    last_run: float = math.nan
    first_run: float = math.nan
    # Whether it has kept pace with real time, as a plant does. Until then, an earlier `time` and `offset`.
    live: bool = False
    mark: tuple[float, float] = (-math.inf, 0.0)
    # Samples in a row that had the same time, and recent samples lost less those that came.
    repeats: int = 0
    loss: int = 0
    off_clock: OffClock | None = None
    jump: Jump | None = None

    def drop_held(self) -> None:
        self.off_clock = self.jump = None

    def pass_over(self, seq: float) -> None:
        """A sender may number its lab results among its samples, which is no gap."""
        if seq == self.seq + 1:
            self.seq = seq


class RowMaker(Protocol):
    """Turns new samples into rows."""

    def push(self, times: Array, values: Array, now: Now) -> None: ...

    def fill_in(self, time: float, values: Array, now: Now) -> bool:
        """Take a sample that is no later than the newest, if it has tags that were still to come."""

    def start_over(self) -> None:
        """Finish the open rows. The samples that follow may be earlier."""


class Sequencer:
    def __init__(
        self, position: Position, rows: RowMaker, counts: Counts, longest_step: float, disorder: float | None
    ) -> None:
        """Where rows are assembled, `disorder` is the time within which samples may come in any order."""
        self.position = position
        self._rows, self._counts = rows, counts
        self._longest_step, self._disorder = longest_step, disorder

    def admit(self, arrivals: Arrivals, now: Now) -> None:
        """Pass on the samples that are new."""
        at, (times, seqs, values, begins, _) = self.position, arrivals
        if at.time == -math.inf:
            self._note_run(times.item(0))
        if len(times) > MANY_ROWS and self._all_follow_on(arrivals):
            at.time, at.seq, at.offset = times.item(-1), seqs.item(-1), times.item(-1) - now.wall
            at.repeats, at.loss = 0, max(at.loss - len(times), 0)
            self._rows.push(times, values, now)
            return
        start = 0
        for row, (time, seq) in enumerate(zip(times.tolist(), seqs.tolist(), strict=True)):
            if not (begins and row in begins) and self._follows_on(time, seq, now):
                self._move_on(time, seq, now)
                continue
            if start < row:
                self._rows.push(times[start:row], values[start:row], now)
            start = row + 1
            if begins and row in begins:
                self._begin(begins[row], time)
            self._sort_out(Sample(time, seq, values[row].copy()), now)
        if not start:
            self._rows.push(times, values, now)
        elif start < len(times):
            self._rows.push(times[start:], values[start:], now)

    def on_tick(self, now: Now) -> None:
        """A jump or a replay that nothing has contradicted for long stands."""
        at = self.position
        if (jump := at.jump) and jump.withheld and now.steady - jump.since > self._longest_step:
            self._settle_jump(jump, now)
        if (held := at.off_clock) and held.whole and now.steady - held.paced_at >= _END_SECONDS:
            self._replay(held, now)
        if not at.live and abs(run := at.time - at.mark[0]) >= _PROOF_SECONDS:
            elapsed = run - (at.offset - at.mark[1])
            at.live, at.mark = 0 < run <= _FASTEST_PACE * elapsed < math.inf, (at.time, at.offset)

    def _all_follow_on(self, arrivals: Arrivals) -> bool:
        at, (times, seqs, _, begins, _) = self.position, arrivals
        if begins or at.off_clock or at.jump or not at.time < times.item(0):
            return False
        steps, numbers = times[1:] - times[:-1], np.concatenate(([at.seq], seqs))
        if times.item(0) <= at.time_left or steps.item(-1) > self._longest_step:
            return False
        return bool(steps.min() > 0 and not np.count_nonzero(np.abs(numbers[1:] - numbers[:-1] - 1) > 0))

    def _follows_on(self, time: float, seq: float, now: Now) -> bool:
        """The usual sample: there is nothing to decide."""
        at = self.position
        if time != time:
            if seq <= at.seq:
                return False
            if self._disorder is None:
                return True
            time = now.wall
        if at.jump or (time <= at.time_left and self._is_from_before(time, seq, now)):
            return False
        if time > at.time:
            return time - at.time <= self._longest_step or not self._jumps(time, now)
        return self._disorder is not None and time >= at.time - self._disorder and not at.off_clock

    def _is_from_before(self, time: float, seq: float, now: Now) -> bool:
        """Of a time that the clock passes twice: whether it has not come again yet, or its `seq` is old."""
        at = self.position
        # A low count on a sample that only fills in may be a second gateway's, unless history is coming.
        judged = time > at.time or at.off_clock is not None
        old_seq = judged and all(seq <= count for count in (at.seq, *at.other_seqs))
        return old_seq or time - now.wall - at.proved_offset > _PROOF_SECONDS

    def _jumps(self, time: float, now: Now) -> bool:
        """Whether a time is further on than both the sender's clock and ours can have got."""
        at, ahead = self.position, time - now.wall
        if at.time == -math.inf:
            return ahead > self._longest_step
        return min(time - at.time, ahead - at.offset, abs(ahead)) > self._longest_step

    def _move_on(self, time: float, seq: float, now: Now) -> None:
        at = self.position
        if time != time and self._disorder is not None:
            time = now.wall
        if at.off_clock and not time <= at.time:
            self._drop_held()
        if seq == at.seq + 1:
            at.seq = seq
        elif seq == seq:
            if seq <= 1 and seq < at.seq:
                self._note_run(time)
            self._note_seq(seq, count_gap=not time < at.time)
        if time > at.time:
            at.time, at.offset, at.repeats = time, time - now.wall, 0
        if at.loss:
            at.loss -= 1

    def _note_seq(self, seq: float, count_gap: bool) -> None:
        """It goes on from the nearest count below it. With none, it is a new sender's."""
        at = self.position
        counts = [count for count in (at.seq, *at.other_seqs) if count == count]
        if below := [count for count in counts if count < seq]:
            counts.remove(max(below))
            if count_gap and (gap := int(seq - max(below) - 1)):
                self._counts.missed += gap
                # One is taken off again for the sample that came.
                at.loss = min(at.loss + min(gap, _LOSS_PER_GAP), FULL_LOSS + 1)
        at.seq, at.other_seqs = seq, counts[:_MAX_OTHER_SENDERS]

    def _begin(self, what: str, time: float) -> None:
        """A gateway that restarts resends its latest samples. A program that is run again sends them all."""
        at = self.position
        if time <= at.time and (what == "replay" or self._begins_again(time)):
            self._start_over(-math.inf)
            at.live = False
        self._note_run(time)

    def _note_run(self, time: float) -> None:
        at = self.position
        if time > at.time:
            # The pause between two files is no sign of a live stream.
            at.last_run, at.first_run, at.mark = time, min(time, at.first_run), (-math.inf, 0.0)

    def _begins_again(self, time: float) -> bool:
        """Only a file is sent again from its start. What a live gateway sends again is history."""
        at = self.position
        return not at.live and (time == at.last_run or time <= at.first_run)

    def _replay(self, held: OffClock, now: Now) -> None:
        self.position.off_clock = None
        self._start_over(-math.inf)
        self.admit(_stack(held.samples), now)

    def _sort_out(self, sample: Sample, now: Now) -> None:
        at, time = self.position, sample.time
        if time != time:
            if sample.seq <= 1 and sample.seq < at.seq:
                # With no time to go by, a count that starts again is believed.
                self._counts.restarts += 1
                at.seq = math.nan
            if sample.seq <= at.seq:
                self._hold(sample, now.wall, now)
                return
            if self._disorder is None:
                self._take(sample, now)
                return
            time = now.wall
        if (held := at.off_clock) and held.whole and time == held.samples[0].time < held.newest:
            self._replay(held, now)
        # An assembler would take the end of a rerun for values that were overtaken.
        ends_rerun = at.off_clock and at.off_clock.rerun and self._disorder is not None and time <= at.time
        if ends_rerun or (time <= at.time_left and self._is_from_before(time, sample.seq, now)):
            self._hold(sample, time, now)
            return
        if jump := at.jump:
            if time > at.time:
                self._settle_jump(jump, now)
            elif jump.time_before < time < at.time - self._longest_step:
                self._counts.skipped["late"] += len(jump.withheld)
                at.time, at.offset, at.jump = jump.time_before, 0.0, None
        if time > at.time and self._jumps(time, now):
            at.jump = Jump(at.time, now.steady)
        if time > at.time or (self._disorder is not None and time >= at.time - self._disorder):
            self._take(sample, now)
        elif self._rows.fill_in(time, sample.values, now):
            if sample.seq == sample.seq:
                self._note_seq(sample.seq, count_gap=False)
        elif time == at.time and sample.seq > at.seq:
            at.repeats += 1
            self._take(sample, now)
        else:
            self._hold(sample, time, now)

    def _take(self, sample: Sample, now: Now) -> None:
        self._move_on(sample.time, sample.seq, now)
        jump = self.position.jump
        # One stray time costs nothing where it makes one row. An assembler would make up rows to reach it.
        if jump and self._disorder is not None:
            jump.withheld.append(sample)
            if len(jump.withheld) * len(sample.values) > _MAX_HELD_VALUES:
                self._settle_jump(jump, now)
        else:
            self._rows.push(np.array([sample.time]), sample.values[None], now)

    def _settle_jump(self, jump: Jump, now: Now) -> None:
        self.position.jump = None
        if jump.withheld:
            times, _, values, *_ = _stack(jump.withheld)
            self._rows.push(times, values, now)

    def _hold(self, sample: Sample, time: float, now: Now) -> None:
        at = self.position
        if sample.seq == at.seq + 1:
            # A gateway may number what it resends afresh, which is no gap.
            at.seq = sample.seq
        held = at.off_clock
        if held and _same(sample, held.samples[-1]):
            self._counts.skipped["duplicate"] += 1
            return
        if not held or not 0 <= time - held.first <= _FASTEST_PACE * (now.steady - held.since) + _JITTER:
            fresh = OffClock([], now.steady, now.steady, time, time)
            if held and held.rerun and time >= held.newest:
                fresh.samples, fresh.rerun, fresh.whole = held.samples, True, held.whole
            else:
                self._drop_held()
                fresh.rerun = time < at.time and self._begins_again(time)
            held = at.off_clock = fresh
        full = len(held.samples) * len(sample.values) >= _MAX_HELD_VALUES
        if held.rerun or not full:
            held.samples.append(sample)
        else:
            self._skip(sample)
        if time > held.newest:
            held.newest = time
            if now.steady - held.paced_at >= _JITTER:
                held.paced_at, held.arrivals = now.steady, held.arrivals + 1
        # A count that starts again at a time never seen is another file's.
        if held.rerun and (time == at.time or (sample.seq <= 1 and time < at.first_run)):
            held.whole = True
        if held.rerun and full:
            self._replay(held, now)
        elif held.arrivals >= _PROOF_ARRIVALS and now.steady - held.since >= _PROOF_SECONDS:
            at.off_clock = None
            self._start_over(max(at.time, at.time_left))
            at.time = math.nextafter(held.first, -math.inf)
            at.offset = at.proved_offset = max(held.newest, held.first + now.steady - held.since) - now.wall
            self.admit(_stack(held.samples), now)

    def _start_over(self, time_left: float) -> None:
        at = self.position
        self._drop_held()
        if at.jump:
            self._counts.skipped["late"] += len(at.jump.withheld)
        self._rows.start_over()
        self._counts.restarts += 1
        at.time, at.time_left, at.seq, at.other_seqs, at.jump = -math.inf, time_left, math.nan, [], None

    def _drop_held(self) -> None:
        held, self.position.off_clock = self.position.off_clock, None
        for sample in held.samples if held else ():
            self._skip(sample)

    def _skip(self, sample: Sample) -> None:
        at = self.position
        self._counts.skipped["duplicate" if sample.seq <= at.seq or sample.time == at.time else "late"] += 1


def _same(one: Sample, other: Sample) -> bool:
    """Whether a sender is stuck on one time and `seq`. Partial updates share those, but not their tags."""
    return np.array_equal((one.time, one.seq), (other.time, other.seq), equal_nan=True) and np.array_equal(
        np.isnan(one.values), np.isnan(other.values)
    )


def _stack(samples: list[Sample]) -> Arrivals:
    times, seqs, values = zip(*map(msgspec.structs.astuple, samples), strict=True)
    return Arrivals(np.array(times), np.array(seqs), np.array(values))

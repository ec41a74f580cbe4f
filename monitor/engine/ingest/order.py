"""Which samples are new: duplicates and late ones are dropped, and a stream that starts over is followed.

A sample that is behind the stream is held. If a new sample comes next, the held ones were duplicates or
late. If instead they run on in order, the publisher or its clock has started over, and all are scored.
"""

import math

import msgspec
import numpy as np

from monitor.engine.gauges import Counts
from monitor.records import MANY_ROWS, Array, Arrivals

_SHORTEST_RUN = 3
# How many samples, or how many seconds of them, show that a stream has started over.
_LIKELY = (50, 1.0)
_NO_SEQ = (50, 5.0)
_UNLIKELY = (1000, 5.0)


class Held(msgspec.Struct):
    time: float
    seq: float
    values: Array


class Position(msgspec.Struct):
    time: float = -math.inf
    time_before: float = -math.inf
    seq: float = math.nan
    held: list[Held] = []
    held_since: float = 0.0


class Sequencer:
    def __init__(self, position: Position, counts: Counts, by_time: bool) -> None:
        """Partial updates share their times, so for them only `seq` counts."""
        self.position = position
        self._counts = counts
        self._by_time = by_time

    def admit(self, arrivals: Arrivals, now: float) -> Arrivals:
        """The samples to score."""
        at = self.position
        if len(arrivals.times) > MANY_ROWS and self._all_follow_on(arrivals):
            at.time_before, at.time = arrivals.times[-2:].tolist()
            at.seq = arrivals.seqs.item(-1)
            return arrivals
        times = arrivals.times.tolist() if self._by_time else [math.nan] * len(arrivals.times)
        # None for as long as every row so far is to be scored.
        admitted: list[Held] | None = None
        for row, (time, seq) in enumerate(zip(times, arrivals.seqs.tolist(), strict=True)):
            timed = time == time
            if time > at.time or (time == at.time and seq > at.seq) or not (timed or seq <= at.seq):
                while at.held:
                    self._skip(at.held.pop())
                if seq > at.seq + 1:
                    self._counts.missed += int(seq - at.seq - 1)
                if timed:
                    at.time_before, at.time = at.time, time
                at.seq = seq
                if admitted is not None:
                    admitted.append(_row(arrivals, row))
            else:
                if admitted is None:
                    admitted = [_row(arrivals, earlier) for earlier in range(row)]
                admitted += self._hold(_row(arrivals, row), now)
        return arrivals if admitted is None else _stack(admitted)

    def _all_follow_on(self, arrivals: Arrivals) -> bool:
        """Whether there is nothing to sort out: each time is later, and no `seq` is skipped."""
        at, (times, seqs, _) = self.position, arrivals
        if at.held or not self._by_time or not times.item(0) > at.time or seqs.item(0) > at.seq + 1:
            return False
        return bool((times[1:] - times[:-1]).min() > 0 and not np.count_nonzero(seqs[1:] - seqs[:-1] > 1))

    def on_tick(self, now: float) -> Arrivals | None:
        """A short file that was replayed again ends before it has proved anything."""
        if self.position.held and self._proof() is _LIKELY and (released := self._release(now)):
            return _stack(released)
        return None

    def _hold(self, sample: Held, now: float) -> list[Held]:
        """It displaces only those that it does not follow, since a new run has its own repeats and swaps."""
        at = self.position
        while at.held and not self._follows(sample, at.held[-1]):
            self._skip(at.held.pop())
        if not at.held:
            at.held_since = now
        at.held.append(Held(sample.time, sample.seq, sample.values.copy()))
        return self._release(now)

    def _follows(self, sample: Held, last: Held) -> bool:
        return (self._by_time and sample.time > last.time) or sample.seq > last.seq

    def _proof(self) -> tuple[int, float]:
        """A first `seq`, a `seq` that goes on, or a single out-of-order time speak for starting over."""
        at = self.position
        first = at.held[0]
        if first.seq <= 1 or first.seq > at.seq or (self._by_time and first.time > at.time_before):
            return _LIKELY
        return _NO_SEQ if math.isnan(first.seq) else _UNLIKELY

    def _release(self, now: float) -> list[Held]:
        at = self.position
        samples, seconds = self._proof()
        if len(at.held) < samples and (len(at.held) < _SHORTEST_RUN or now - at.held_since < seconds):
            return []
        released, at.held = at.held, []
        self._counts.restarts += 1
        at.seq = released[-1].seq
        times = [sample.time for sample in released if not math.isnan(sample.time)]
        at.time_before, at.time = [-math.inf, -math.inf, *times][-2:]
        return released

    def _skip(self, sample: Held) -> None:
        at = self.position
        self._counts.skipped["duplicate" if sample.seq <= at.seq or sample.time == at.time else "late"] += 1


def _row(arrivals: Arrivals, row: int) -> Held:
    return Held(arrivals.times.item(row), arrivals.seqs.item(row), arrivals.values[row])


def _stack(samples: list[Held]) -> Arrivals:
    return Arrivals(
        np.array([sample.time for sample in samples]),
        np.array([sample.seq for sample in samples]),
        np.array([sample.values for sample in samples]),
    )

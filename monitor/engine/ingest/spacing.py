"""Samples at the spacing that a model's history was trained on, or the `sampling` alarm."""

import math
from itertools import pairwise
from statistics import median

import msgspec
import numpy as np

from monitor.alarms.events import Finding
from monitor.records import MANY_ROWS, Block
from monitor.times import format_duration

# One step under this share of the period is jitter; `_FAST_AFTER` in a row are a faster clock.
_SHORT, _FAST_AFTER = 0.7, 3
# No jitter brings two samples this close.
_TOO_CLOSE = 0.25
# The spacing is judged once in this many steps.
_WINDOW = 20
_RAISE_BEYOND, _CLEAR_WITHIN = 0.1, 0.05


class PaceState(msgspec.Struct):
    alarmed: bool = False
    last_seen: float = math.nan
    last_kept: float = math.nan
    short_steps: int = 0
    # The times not yet judged.
    window: list[float] = []


class Pace:
    def __init__(self, period: float, state: PaceState, assembled: bool) -> None:
        """Where rows are assembled, a sender cannot be too fast."""
        self.state = state
        self._period = period
        self._assembled = assembled

    def thin(self, block: Block) -> Block:
        """Of samples that come too fast, keep those nearest to a period apart. Untimed ones all stay."""
        state, period = self.state, self._period
        short, too_close = _SHORT * period, _TOO_CLOSE * period
        seen, kept, short_steps = state.last_seen, state.last_kept, state.short_steps
        skipped = []
        times = block.times
        if len(times) > MANY_ROWS and (times[1:] - times[:-1]).min() >= short:
            # Only the first can be too soon, and only the last is remembered.
            times = times[[0, -1]]
        for row, time in enumerate(times.tolist()):
            step, seen = time - seen, time
            if 0 <= step < short:
                short_steps += 1
                if time - kept < (period - step / 2 if short_steps >= _FAST_AFTER else too_close):
                    skipped.append(row)
                    continue
            else:
                short_steps = 0
            kept = time
        state.last_seen, state.last_kept, state.short_steps = seen, kept, short_steps
        if not skipped:
            return block
        return Block(np.delete(block.times, skipped), np.delete(block.values, skipped, axis=0))

    def watch(self, times: list[float]) -> list[Finding]:
        state = self.state
        window = state.window
        window += times
        findings = []
        judged = 0
        while len(window) - judged > _WINDOW:
            step = self._wrong_step(window[judged : judged + _WINDOW + 1])
            judged += _WINDOW
            if (step is not None) != state.alarmed:
                state.alarmed = not state.alarmed
                findings.append(Finding("sampling", state.alarmed, window[judged], self._message(step)))
        del window[:judged]
        return findings

    def _wrong_step(self, times: list[float]) -> float | None:
        """Jitter leaves the mean step alone and gaps the median, so both must be off."""
        margin = self._period * (_CLEAR_WITHIN if self.state.alarmed else _RAISE_BEYOND)
        shortest, longest = -math.inf if self._assembled else self._period - margin, self._period + margin
        mean = (times[-1] - times[0]) / _WINDOW
        if shortest <= mean <= longest:
            return None
        usual = median([after - before for before, after in pairwise(times)])
        return None if shortest <= usual <= longest else usual

    def _message(self, step: float | None) -> str:
        period = format_duration(self._period)
        if step is None:
            return f"samples are {period} apart again"
        cure = "send them more often" if step > self._period else f"give the unit `period: {self._period:g}s`"
        if step < _TOO_CLOSE * self._period:
            # Samples that had times would have been thinned.
            cure = f"send each one's `time`, {cure}"
        return (
            f"samples are {format_duration(step)} apart, but the model was trained on {period}, so its "
            f"limits may not hold; {cure}, or train on data at this spacing"
        )

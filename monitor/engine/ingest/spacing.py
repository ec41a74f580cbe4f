"""Thins samples that come faster than a model's history was trained on."""

import math

import msgspec
import numpy as np

from monitor.records import MANY_ROWS, Array, Indices

# One step under this share of the period is jitter; `_FAST_AFTER` in a row are a faster clock.
_SHORT, _FAST_AFTER = 0.7, 3
# No jitter brings two samples this close.
TOO_CLOSE = 0.25


class ThinningState(msgspec.Struct):
    last_seen: float = math.nan
    last_kept: float = math.nan
    short_steps: int = 0


def thin(times: Array, period: float | None, state: ThinningState) -> Indices | None:
    """The samples nearest to a period apart, or None where that is all of them. Untimed ones all stay."""
    if period is None:
        return None
    short, too_close, count = _SHORT * period, TOO_CLOSE * period, len(times)
    seen, kept, short_steps = state.last_seen, state.last_kept, state.short_steps
    skipped = []
    if count > MANY_ROWS and (times[1:] - times[:-1]).min() >= short:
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
    return np.delete(np.arange(count), skipped) if skipped else None

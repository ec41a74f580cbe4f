"""Lab results: which are new, which row each belongs to, and the bias update that they drive."""

import math
from datetime import timedelta

import msgspec
import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Indices
from monitor.times import GAP_PERIODS, format_duration, parse_duration

# With the result that the median holds back, ten results remove 1 - 0.7 ** 9 = 96% of a step.
BIAS_GAIN = 0.3
# The seconds for which an estimate waits for its lab result.
LONGEST_WAIT = 7 * 86400.0
# A row that is stamped this share of a period before a sample is still its own: clocks jitter.
_JITTER = 0.1


class BiasFilter(msgspec.Struct):
    """An EWMA of the median of the last three errors, so that no single result moves it."""

    bias: float = 0.0
    errors: tuple[float, float] = (0.0, 0.0)

    def update(self, error: float, margin: float, gain: float) -> None:
        """`error` is a lab result less the uncorrected estimate for its sample."""
        median = sorted((*self.errors, error))[1]
        self.bias += gain * (median - self.bias)
        self.errors = self.errors[1], error
        # A correction that neither of the last two results bears out came of a few bad ones, or is out of
        # date. Left to decay, it would spoil the estimate for many more.
        if not min(0, *self.errors) - margin <= self.bias <= max(0, *self.errors) + margin:
            self.bias = median


def lab_delay_seconds(delay: str | timedelta | float) -> float:
    seconds = parse_duration(delay.total_seconds() if isinstance(delay, timedelta) else delay)
    if seconds >= LONGEST_WAIT:
        raise InputError(f"a lab delay must be under {format_duration(LONGEST_WAIT)}, not {delay}")
    return seconds


def new_rows(measured: Array, last: float = math.nan) -> Indices:
    """Gateways and historians repeat a lab result until the next, so only a change is a result."""
    rows = np.isfinite(measured).nonzero()[0]
    values = measured[rows]
    return rows[values != np.concatenate(([last], values[:-1]))] if len(rows) else rows


def first_rows(times: Array, moments: Array, period: float | None) -> Indices:
    """For each moment, the first row at or after it: the one in which `--period` would put it."""
    return times.searchsorted(moments - _JITTER * (period or 0))


def own_rows(times: Array, sampled: Array, period: float | None, slack: Array | float = 0.0) -> Indices:
    """The row of each sample; -1 where it was taken before the rows, after them, or in a gap.

    Where rows have been thinned, `slack` is how many more seconds they may be apart.
    """
    rows = first_rows(times, sampled, period)
    waits = np.append(times, np.nan)[rows] - sampled
    # With no period there are no gaps to tell, but there is still a first row.
    longest = GAP_PERIODS * period if period else np.where(rows > 0, np.inf, 0)
    return np.where(waits <= longest + slack, rows, -1)

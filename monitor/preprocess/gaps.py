"""Gaps in time, across which no history reaches, and the spacing that a lagged model needs."""

import math

import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Indices
from monitor.times import GAP_PERIODS, format_duration, sampling_period

# The share by which the usual step may differ from a lagged model's period, in files and live.
SPACING_TOLERANCE = 0.1
_NO_ROW, _FIRST_ROW = np.empty(0, np.intp), np.zeros(1, np.intp)
_FIRST_ROW.flags.writeable = False


def after_gaps(times: Array, period: float | None, previous: float = math.nan) -> Indices:
    """The rows that come more than `GAP_PERIODS` periods after the row before, or before it.

    `previous` is the time before row 0. With no period, only a step back is a gap.
    """
    longest = GAP_PERIODS * period if period else math.inf
    if len(times) == 1:
        # A live block is mostly one row, for which floats are many times quicker than arrays.
        step = times.item() - previous
        return _FIRST_ROW if step < 0 or step > longest else _NO_ROW
    steps = times - np.concatenate(([previous], times[:-1]))
    return ((steps < 0) | (steps > longest)).nonzero()[0]


def segment_numbers(times: Array | None, count: int, period: float | None) -> Indices:
    """For each of `count` rows, how many gaps came before it."""
    starts = _NO_ROW if times is None else after_gaps(times, period)
    return np.repeat(np.arange(len(starts) + 1), np.diff(starts, prepend=0, append=count))


def check_spacing(times: Array | None, period: float | None, what: str) -> None:
    """Refuse rows whose usual step is not the `period` at which `what` draws on past rows."""
    found = sampling_period(times)
    if found and period and abs(found - period) > SPACING_TOLERANCE * period:
        raise InputError(
            f"the rows are {format_duration(found)} apart, but {what} draws on past rows "
            f"{format_duration(period)} apart; pass --period {period:g}s"
        )

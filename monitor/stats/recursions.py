"""Filters that run along a stream, a row at a time. Each updates the state that it is given in place.

A row marked as a spike counts on its own row, and is then forgotten.
"""

import math

import numpy as np

from monitor.compiled import compiled
from monitor.records import Array, Mask

# A spike's SPE is this many times that of each of the few rows before it.
_SPIKE_RATIO, ROWS_BEFORE_SPIKE = 3.0, 4
_ROWS_TO_FIRST_LEVEL = 8


@compiled
def ewma_of_spe(
    spe: Array,
    weight: float,
    bound: float,
    growth: float,
    spike_spe: float,
    lags: int,
    state: Array,
    before: Array,
) -> tuple[Array, Mask, Mask]:
    """The EWMA on each row, which rows are spikes, and which were predicted from one.

    `state` is the EWMA, and for how many more rows a spike spoils the prediction. `before` is the last SPEs.
    """
    ewma, spikes = np.empty(len(spe)), np.zeros(len(spe), np.bool_)
    echoes = spikes.copy()
    q, spoiled = state[0], state[1]
    for t in range(len(spe)):
        if spoiled:
            ewma[t], echoes[t] = q, True
            spoiled -= 1
        else:
            # Past the bound it grows slowly and without end, so it can exceed any limit.
            damped = spe[t] if spe[t] <= bound else bound * (1 + growth * math.log(spe[t] / bound))
            ewma[t] = q + weight * (damped - q)
            spikes[t] = spe[t] > spike_spe and spe[t] > _SPIKE_RATIO * before.max()
            if spikes[t]:
                spoiled = lags
            else:
                q = min(ewma[t], bound)
        for at in range(len(before) - 1):
            before[at] = before[at + 1]
        before[-1] = spe[t]
    state[0], state[1] = q, spoiled
    return ewma, spikes, echoes


@compiled
def moving_mean(rows: Array, spikes: Mask, past: Array) -> Array:
    """Of each row and the `past` rows before it. Summed afresh, so that a huge value leaves no trace."""
    (count, width), depth = rows.shape, len(past)
    means = np.empty((count, width))
    remembered = np.concatenate((past, rows))
    for t in range(count):
        mean = means[t]
        for j in range(width):
            mean[j] = rows[t, j]
        for back in range(depth):
            for j in range(width):
                mean[j] += remembered[t + back, j]
        for j in range(width):
            mean[j] /= depth + 1
        if spikes[t]:
            remembered[t + depth] = remembered[t + depth - 1]
    past[:] = remembered[count:]
    return means


@compiled
def track_level(
    rows: Array,
    spikes: Mask,
    known_off: Mask,
    restarts: Mask,
    weight: float,
    reach: Array,
    level: Array,
    ages: Array,
) -> Array:
    """The level before each row: an EWMA that slows down for a row that is beyond `reach` of it.

    One weight serves all the tags, so their levels keep the relations between them. The level starts again,
    as a plain mean, on `restarts`, and when a run of `known_off` rows ends or outlasts its memory. Until it
    has some rows to go by, a row is its own level. `ages` are the level's, and that run's.
    """
    count, width = rows.shape
    levels = np.empty((count, width))
    age, run = ages[0], ages[1]
    for t in range(count):
        if restarts[t]:
            age = min(age, 0)
        if not spikes[t]:
            if run * weight >= 1 or (run and not known_off[t]):
                age = min(age, 0)
            run = run + 1 if known_off[t] else 0
        base = level if age >= _ROWS_TO_FIRST_LEVEL else rows[t]
        farthest = 1.0
        for j in range(width):
            levels[t, j] = base[j]
            farthest = max(farthest, abs(rows[t, j] - level[j]) / reach[j])
        if not spikes[t]:
            age += 1
            share = 1 / max(age, 1) if age * weight < 1 else weight / farthest
            for j in range(width):
                level[j] = (1 - share) * level[j] + share * rows[t, j]
    ages[0], ages[1] = age, run
    return levels


@compiled
def largest_square(rows: Array) -> Array:
    """Of each row. NumPy takes several times as long over short rows."""
    largest = np.zeros(len(rows))
    for t in range(len(rows)):
        for value in rows[t]:
            largest[t] = max(largest[t], value * value)
    return largest

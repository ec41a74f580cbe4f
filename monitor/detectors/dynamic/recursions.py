"""The dynamic detector's equations: products of matrices on a whole block, and recursions a row at a time.

Each function updates the state that it is given in place. A row marked as a spike counts on its own row, and
is then forgotten.
"""

import math

import numpy as np

from monitor.compiled import compiled
from monitor.records import Array, Mask

# A spike's SPE is this many times that of each of the few rows before it.
_SPIKE_RATIO, ROWS_BEFORE_SPIKE = 3.0, 4
_ROWS_TO_FIRST_LEVEL = 8


# Of `q`: its weight, the bound on its memory, its growth beyond that, the least SPE of a spike, and the lags.
QTerms = tuple[float, float, float, float, int]


def _statistics(
    windows: Array,
    missing: Mask,
    warming: int,
    other_spe: Array,
    restarts: Mask,
    matrices: tuple[Array, Array, Array, Array],
    q_terms: QTerms,
    level_terms: tuple[float, Array, float],
    state: tuple[Array, Array, Array, Array, Array, Array, Array],
) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
    """T², Q, shift and step, and what they were worked out from.

    `windows` are the rows, each followed by its past, with estimates where values are `missing`. The first
    `warming` have no past, and `other_spe` is what their innovations leave out. `missing`, `other_spe` and
    `restarts` may have no rows.
    """
    predictor, projection, shift_weights, step_weights = matrices
    level_weight, reach, shift_limit = level_terms
    q_state, last_spe, last_innovations, shift_past, step_past, level, level_ages = state
    count, width = len(windows), len(projection)

    innovations = windows @ predictor
    innovations[:warming] = 0.0
    spe = _sum_of_squares(innovations)
    for t in range(len(other_spe)):
        spe[t] += other_spe[t]
    q, spikes, echoes = _ewma_of_spe(spe, q_terms, q_state, last_spe)
    innovations = _after(last_innovations, innovations)
    _copy(innovations[count:], last_innovations)

    rows = np.empty((count, width))
    for t in range(count):
        for j in range(width):
            rows[t, j] = windows[t, j]
        if echoes[t] and len(missing):
            # A spike must not live on in the estimates of missing tags.
            for j in range(width):
                rows[t, j] *= not missing[t, j]
    t2 = _sum_of_squares(rows @ projection)

    means = _moving_mean(rows, spikes, shift_past)
    shift = _largest_square(means @ shift_weights)

    departures, levels, step = rows, rows, shift
    if len(step_weights):
        recent = _moving_mean(rows, spikes, step_past)
        # A return from what `shift` has seen is no step.
        known_off = shift > shift_limit
        levels = _track_level(recent, spikes, known_off, restarts, level_weight, reach, level, level_ages)
        departures = recent - levels
        step = _largest_square(departures @ step_weights)
    statistics = np.empty((count, 4))
    for t in range(count):
        statistics[t, 0], statistics[t, 1], statistics[t, 2], statistics[t, 3] = (
            t2[t],
            q[t],
            shift[t],
            step[t],
        )
    return statistics, rows, innovations, spe, means, departures, levels


def _standardised_windows(values: Array, means: Array, scales: Array, past: Array, lags: int) -> Array:
    """Each standardised row followed by the one before it, and so on back."""
    (count, width), depth = values.shape, len(past)
    rows = np.empty((depth + count, width))
    _copy(past, rows[:depth])
    windows = np.empty((count, (lags + 1) * width))
    for t in range(count):
        for j in range(width):
            rows[depth + t, j] = (values[t, j] - means[j]) * scales[j]
        for lag in range(lags + 1):
            source, target = rows[depth + t - lag], windows[t, lag * width :]
            for j in range(width):
                target[j] = source[j]
    _copy(rows[count:], past)
    return windows


def _ewma_of_spe(spe: Array, terms: QTerms, state: Array, before: Array) -> tuple[Array, Mask, Mask]:
    """The EWMA on each row, which rows are spikes, and which were predicted from one.

    `state` is the EWMA, and for how many more rows a spike spoils the prediction. `before` is the last SPEs.
    """
    weight, bound, growth, spike_spe, lags = terms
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


def _moving_mean(rows: Array, spikes: Mask, past: Array) -> Array:
    """Of each row and the `past` rows before it. Summed afresh, so that a huge value leaves no trace."""
    (count, width), depth = rows.shape, len(past)
    means = np.empty((count, width))
    remembered = _after(past, rows)
    for t in range(count):
        mean = means[t]
        for j in range(width):
            mean[j] = rows[t, j]
        for back in range(depth):
            for j in range(width):
                mean[j] += remembered[t + back, j]
        for j in range(width):
            mean[j] *= 1 / (depth + 1)
        if spikes[t]:
            _copy(remembered[t + depth - 1 : t + depth], remembered[t + depth : t + depth + 1])
    _copy(remembered[count:], past)
    return means


def _track_level(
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
        if len(restarts) and restarts[t]:
            age = min(age, 0)
        if not spikes[t]:
            if run * weight >= 1 or (run and not known_off[t]):
                age = min(age, 0)
            run = run + 1 if known_off[t] else 0
        base = level if age >= _ROWS_TO_FIRST_LEVEL else rows[t]
        farthest = 1.0
        for j in range(width):
            levels[t, j] = base[j]
            if abs(rows[t, j] - level[j]) > farthest * reach[j]:
                farthest = abs(rows[t, j] - level[j]) / reach[j]
        if not spikes[t]:
            age += 1
            share = 1 / max(age, 1) if age * weight < 1 else weight / farthest
            for j in range(width):
                level[j] = (1 - share) * level[j] + share * rows[t, j]
    ages[0], ages[1] = age, run
    return levels


def _sum_of_squares(rows: Array) -> Array:
    sums = np.empty(len(rows))
    for t in range(len(rows)):
        total = 0.0
        for j in range(rows.shape[1]):
            total += rows[t, j] * rows[t, j]
        sums[t] = total
    return sums


def _largest_square(rows: Array) -> Array:
    largest = np.empty(len(rows))
    for t in range(len(rows)):
        most = 0.0
        for j in range(rows.shape[1]):
            most = max(most, rows[t, j] * rows[t, j])
        largest[t] = most
    return largest


def _after(past: Array, rows: Array) -> Array:
    joined = np.empty((len(past) + len(rows), rows.shape[1]))
    _copy(past, joined[: len(past)])
    _copy(rows, joined[len(past) :])
    return joined


def _copy(source: Array, target: Array) -> None:
    """numba takes seconds to compile an assignment to a slice."""
    for t in range(len(source)):
        for j in range(source.shape[1]):
            target[t, j] = source[t, j]


statistics = compiled(
    _statistics, _ewma_of_spe, _moving_mean, _track_level, _sum_of_squares, _largest_square, _after, _copy
)
standardised_windows = compiled(_standardised_windows, _copy)
moving_mean = compiled(_moving_mean, _after, _copy)
track_level = compiled(_track_level)

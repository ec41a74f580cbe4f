"""Seeded processes with known properties, and models of them."""

import numpy as np
from scipy.signal import lfilter

import monitor


def autoregressive(random, rows, columns, memory):
    """Unit variance; `memory` is the correlation of a row with the next."""
    noise = random.standard_normal((rows + 2000, columns))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[2000:]


def process(rows, tags=10, memory=0.8, seed=0):
    """Three hidden drivers, read by noisy sensors at all sorts of levels."""
    random = np.random.default_rng(seed)
    driven = autoregressive(random, rows, 3, memory) @ random.standard_normal((3, tags))
    return driven + 0.3 * random.standard_normal((rows, tags)) + random.uniform(0, 50, tags)


def names(rows):
    return [f"T{column}" for column in range(rows.shape[1])]


def train(rows, period=None, **options):
    times = None if period is None else 1_773_439_200.0 + period * np.arange(len(rows))
    return monitor.train(rows, names(rows), times, **options)


def biased(rows, tag, deviations, start=0, end=None):
    faulty = rows.copy()
    faulty[start:end, tag] += deviations * rows[:, tag].std()
    return faulty


def with_gaps(rows, share, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)

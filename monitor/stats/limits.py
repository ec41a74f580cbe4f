"""Control limits: the textbook's, for independent Gaussian samples, and those measured on held-out rows."""

import math
from statistics import NormalDist

import numpy as np

from monitor.records import Array
from monitor.stats.series import runs

# The tail is fitted to about this many scores.
_TAIL_ROWS = 50
# A limit is raised by this many standard errors of its statistic's level, taken between blocks.
_MARGIN, _MARGIN_BLOCKS = 2.0, 10


def t2_limit(n_samples: int, n_components: int, confidence: float) -> float:
    """Hotelling's T² limit for a sample outside the training set."""
    n, a = n_samples, n_components
    return a * (n * n - 1) / (n * (n - a)) * f_quantile(a, n - a, confidence)


def f_quantile(numerator: float, denominator: float, confidence: float) -> float:
    from scipy.special import fdtri

    return float(fdtri(numerator, denominator, confidence))


def q_limit(residual_eigenvalues: Array, confidence: float) -> float:
    """Jackson and Mudholkar's limit, or Box's where theirs does not exist."""
    theta1, theta2, theta3 = (float((residual_eigenvalues**power).sum()) for power in (1, 2, 3))
    h0 = 1 - 2 * theta1 * theta3 / (3 * theta2**2)
    normal = NormalDist().inv_cdf(confidence)
    base = normal * h0 * math.sqrt(2 * theta2) / theta1 + 1 + theta2 * h0 * (h0 - 1) / theta1**2
    if h0 > 1e-6 and base > 0:
        return theta1 * math.pow(base, 1 / h0)
    return box_limit(theta1, 2 * theta2, confidence)


def box_limit(mean: float, variance: float, confidence: float) -> float:
    """The quantile of the scaled chi-square that has this mean and variance."""
    from scipy.special import chdtri

    return variance / (2 * mean) * float(chdtri(2 * mean**2 / variance, 1 - confidence))


def joint_limits(statistics: Array, false_rate: float) -> Array:
    """Limits of which one or more is exceeded on the share `false_rate` of samples like these.

    Each statistic has an equal chance. Those that rise together spend less of the false rate between them.
    """
    tail = _tail_share(len(statistics), false_rate)
    high = statistics > np.quantile(statistics, 1 - tail, axis=0)
    each = false_rate * tail / max(high.any(axis=1).mean(), tail)
    return np.array([tail_limit(column, each, tail) for column in statistics.T])


def tail_limit(scores: Array, rate: float, tail: float | None = None) -> float:
    """What the share `rate` of scores like these exceed. They are in time order.

    The highest share `tail` is taken as exponential, so that the limit can lie beyond the scores in hand and
    no single score sets it.
    """
    tail = tail or _tail_share(len(scores), rate)
    start, end = np.quantile(scores, [1 - tail, 1 - rate])
    excess = scores.clip(start, end) - start
    # The tail's length is known only as well as its separate episodes tell it. Add a standard error.
    episodes = max(len(runs(excess > 0)[0]), 1)
    length = excess.mean() / (tail - rate) * (1 + 1 / math.sqrt(episodes))
    blocks = np.array_split(scores, min(_MARGIN_BLOCKS, len(scores)))
    levels = np.log([block.mean() + 1e-3 * start + 1e-12 for block in blocks])
    margin = math.exp(_MARGIN * levels.std(ddof=1) / math.sqrt(len(blocks)))
    return float(start + length * math.log(tail / rate)) * margin


def _tail_share(count: int, rate: float) -> float:
    return min(max(2 * rate, min(0.1, _TAIL_ROWS / count)), 0.75)

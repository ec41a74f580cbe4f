"""Finds the stretches of "normal" data that are not, whatever the method."""

from typing import NamedTuple

import numpy as np

from monitor.baseline import Upset
from monitor.preprocess.outliers import ROUTINE
from monitor.preprocess.rows import Rows
from monitor.records import Array, Indices, Mask
from monitor.stats.precision import inverse
from monitor.stats.series import runs

MAX_SET_ASIDE = 0.15
_MIN_ROWS = 50
# Distances are counted from the median row, in steps of the way from there to the upper quartile.
# An upset is far on many rows close together, or gross on one. Where brief excursions recur,
# the limits allow for them.
_FAR, _BRIEF, _LASTING, _GROSS = 20, 3, 9, 200
_BLOCKS = 10
# In a final change, this share of the rows is farther off than that share of the earlier ones. It is
# plain where they are usually this many times as far as the farthest of those.
_MOSTLY, _USUAL, _PLAIN = 0.7, 0.99, 1.25
_MAX_SEARCHED = 20_000
# A tag is slow if most of its variance lies between the means of this many blocks, as it does where
# the data spans fewer than about six of its time constants.
_SWING_BLOCKS = 5


def find_upsets(rows: Rows, outliers: Indices, routine_rows: Indices) -> Mask:
    """An entry for each row. The second look is free of what hid behind the first one's finds."""
    upset = known = np.isin(rows.numbers, outliers)
    if known.mean() > MAX_SET_ASIDE:
        upset = known = np.zeros(len(rows), bool)
    if len(rows) < _MIN_ROWS:
        return known
    routine = np.isin(rows.numbers, routine_rows)
    for _ in range(2):
        before = upset
        upset = known | _far_rows(_distances(rows, rows.where(~before)) * ~routine)
        if np.array_equal(upset, before):
            break
    return upset


def unfinished(upset: Mask) -> int:
    """How many of the last rows belong to a long upset that the data never comes back from."""
    starts, ends = runs(upset)
    length = int(len(upset) - starts[-1]) if len(ends) and ends[-1] > len(upset) - _LASTING else 0
    return length if length and ends[-1] - starts[-1] >= _MIN_ROWS else 0


class FinalChange(NamedTuple):
    # How many of the last rows it takes in.
    length: int
    # Whether it is far beyond all that the earlier rows did. If not, the unit may only have wandered.
    plain: bool


def final_change(rows: Rows, upset: Mask, routine_rows: Indices) -> FinalChange | None:
    """A change that lasts to the end, in up to half the rows.

    It is judged by the rows before it alone: among all the rows, a long or slight change masks itself.
    """
    stride = -(-len(rows) // _MAX_SEARCHED)
    searched = np.arange(len(rows)) % stride == 0
    some, upset = rows.where(searched), upset[searched]
    count, routine = len(some), np.isin(some.numbers, routine_rows)
    start = half = count // 2
    if half < 2 * _MIN_ROWS:
        return None
    # The first half tells roughly where it starts. All the rows before that then judge it.
    for _ in range(2):
        earlier = ~upset & (np.arange(count) < start)
        distances = _distances(some, some.where(earlier))[1] * ~routine
        # Over the rows up to each, so that a slight change stands out from the noise.
        means = np.convolve(distances, np.ones(_LASTING) / _LASTING)[:count]
        calm = earlier & (np.convolve(upset, np.ones(_LASTING))[:count] == 0)
        if calm.sum() < _MIN_ROWS:
            return None
        ratios = means / max(np.quantile(means[calm], _USUAL), 1.0)
        start = half + int(np.cumsum(np.where(ratios > 1, 1, -1)[half:][::-1])[::-1].argmax())
        if count - start < _MIN_ROWS or np.mean(ratios[start:] > 1) < _MOSTLY:
            return None
    plain = ratios > _PLAIN * ratios[calm].max()
    if not (upset[start] or plain[start]):
        # The means are slow to show a slight change.
        start -= _LASTING
    # A slow tag has not shown its range, and goes beyond it with no fault.
    first_half = some.where(~upset & (np.arange(count) < half))
    changed, precision = some.source.take(some.numbers[start:]), _precision(first_half, first_half)
    wandered = _farthest_column(changed, first_half, precision) in slow_columns(first_half)
    return FinalChange(
        len(rows) - (start - 1) * stride - 1, bool(plain[start:].mean() > 0.5) and not wandered
    )


def slow_columns(rows: Rows) -> Indices:
    """The tags that have not shown their range, the slowest first."""
    blocks = rows.blocks(_SWING_BLOCKS)
    offsets = np.array([block.moments.mean - rows.moments.mean for block in blocks]) / rows.scale
    between = np.average(offsets**2, axis=0, weights=[len(block) for block in blocks])
    return np.argsort(-between)[: np.count_nonzero(between > 0.5)]


def describe_upsets(
    rows: Rows, upset: Mask, normal: Rows, tags: list[str], times: Array | None
) -> list[Upset]:
    """Upset rows that are close together make one period."""
    numbers = rows.numbers[upset]
    if not len(numbers):
        return []
    precision = _precision(normal, normal)
    periods = []
    for period in _clusters(numbers):
        values = rows.source.take(period[:: -(-len(period) // 1000)])
        tag = tags[_farthest_column(values, normal, precision)]
        first, last = int(period[0]), int(period[-1])
        start, end = (None, None) if times is None else (float(times[first]), float(times[last]))
        periods.append(Upset(first + 1, last + 1, start, end, tag))
    return periods


def _farthest_column(values: Array, normal: Rows, precision: Array) -> int:
    errors = (values - normal.moments.mean) / normal.scale @ precision
    return int(((errors**2).sum(axis=0) / precision.diagonal()).argmax())


def _distances(rows: Rows, normal: Rows) -> Array:
    """Each row's Mahalanobis distance, and its worst tag's, from the normal rows that are not near it.

    The neighbouring blocks are left out too, so that an upset across two cannot mask itself.
    """
    blocks = rows.blocks(_BLOCKS)
    distances = []
    for at, block in enumerate(blocks):
        first = blocks[max(at - 1, 0)].parts[0].numbers[0]
        last = blocks[min(at + 1, len(blocks) - 1)].parts[-1].numbers[-1]
        others = Rows([part for part in normal.parts if not first <= part.numbers[0] <= last])
        precision = _precision(others, normal)
        weights = 1 / np.sqrt(precision.diagonal())
        # Each tag's standardised error, straight from engineering units.
        to_errors = precision * weights[:, None] / normal.scale
        back = 1 / (weights * normal.scale)
        for part in block.parts:
            for chunk in part.chunks():
                centred = (chunk - others.moments.mean).T
                errors = to_errors @ centred
                worst = np.maximum(errors.max(axis=0), -errors.min(axis=0)) ** 2
                errors *= centred
                distances.append([back @ errors, worst])
    return np.concatenate(distances, axis=1)


def _precision(rows: Rows, units: Rows) -> Array:
    covariance = rows.moments.covariance(units.scale)
    shrinkage = len(covariance) / len(rows) * covariance.diagonal()
    return inverse(covariance + np.diag(units.noise + shrinkage))


def _far_rows(distances: Array) -> Mask:
    sample = distances[:, :: -(-distances.shape[1] // 50_000)]
    middle, upper = np.quantile(sample, [0.5, 0.75], axis=1, keepdims=True)
    # Where most rows are alike, as with on/off tags, the quartile alone is no measure of spread.
    steps = ((distances - middle) / np.maximum(upper - middle, 0.5)).max(axis=0)
    fence = float(_FAR)
    if (steps > fence).mean() > MAX_SET_ASIDE:
        fence = float(np.quantile(steps, 1 - MAX_SET_ASIDE))
    upset: Mask = steps > max(fence, _GROSS)
    far = np.flatnonzero(steps > fence)
    clusters = _clusters(far)
    shortest = _LASTING if len(clusters) >= ROUTINE else _BRIEF
    for cluster in clusters:
        if len(cluster) >= shortest and 3 * len(cluster) > cluster[-1] - cluster[0]:
            upset[cluster[0] : cluster[-1] + 1] = True
    return upset


def _clusters(numbers: Indices) -> list[Indices]:
    return np.split(numbers, np.flatnonzero(np.diff(numbers) > _LASTING) + 1)

"""Looks for operating modes in a sample of rows: cut wherever the rows thin out, then rejoin the alike."""

from itertools import combinations, compress
from typing import NamedTuple

import numpy as np

from monitor.baseline import MAX_MODES
from monitor.preprocess.outliers import ROUTINE
from monitor.records import Array, Indices, Mask
from monitor.stats.moments import Moments
from monitor.stats.precision import inverse
from monitor.training.upsets import MAX_SET_ASIDE

_MAX_TAGS, _COMPONENTS, _BINS = 100, 6, 40
# A cut goes where rows are at most this dense, against the lower of the peaks on its two sides.
_VALLEY, _WORTH_TURNING = 0.25, 0.6
# A cut is crossed at most this often for each row on its smaller side: visits last about 30 rows or more.
_MAX_CROSSINGS = 0.07
# A mode has at least the first share of the rows. With less than the second, it must recur.
_MIN_SHARE, _LARGE_SHARE, _MAX_ABSENCE = 0.02, 0.05, 5
# How far apart two modes are at the least, in the sum of their standard deviations.
_PLAIN, _DISTINCT = 4.0, 3.0
# Groups differ in one tag alone where they are no farther apart than this without it.
_ALIKE = 2.0
_MAX_PLAIN, _MIN_LOADS, _OFF_LINE = 8, 4, 0.05
# A tag with fewer changes than this is a set-point or a lab result. Its steps prove no mode.
_MIN_CHANGES = 40
_RIDGE = 0.02


class _Cut(NamedTuple):
    depth: float
    axis: Array
    level: float


class Clusters:
    """`values` are rows in time order, and `following` the row after each. A group is positions in them."""

    def __init__(self, values: Array, following: Array, min_count: float, readings_only: bool) -> None:
        low, high = np.quantile(values, [0.005, 0.995], axis=0, method="nearest")
        changes = np.count_nonzero(values[1:] != values[:-1], axis=0)
        tags = np.flatnonzero((high > low) & (changes >= _MIN_CHANGES * readings_only))
        if len(tags) > _MAX_TAGS:
            tags = tags[_valleys(values[:, tags], 1)[0].argsort()[:_MAX_TAGS]]
        both = np.stack([values[:, tags], following[:, tags]]).clip(low[tags], high[tags])
        self._values, self._following = (both - both[0].mean(axis=0)) / both[0].std(axis=0)
        self._min_count = max(min_count, 4, _MIN_SHARE * len(values))
        # Rows with no time order cannot show that a mode lasts.
        self._ordered = (self._values * self._following).mean(axis=0).max(initial=0) > 0.3

    def plain(self) -> list[Indices]:
        """The modes that are plainly distinct, or none. What is left over is few enough to be upsets."""
        groups = self._states(_PLAIN)
        large = self._large(groups)
        recurring = any(self._visits(group) >= ROUTINE for group in groups[1:large])
        if len(groups[0]) >= (1 - MAX_SET_ASIDE) * len(self._values) and not recurring:
            return []
        modes = self._without_upsets(groups, large)
        return [] if len(modes) > _MAX_PLAIN or self._are_loads(modes) else modes

    def auto(self) -> list[Indices]:
        groups = self._states(_DISTINCT)
        modes = self._without_upsets(groups, self._large(groups))
        return modes if len(modes) <= MAX_MODES else []

    def exactly(self, count: int) -> tuple[list[Indices], bool]:
        """Also whether they are distinct. Where too few are, the largest is halved."""
        for lasting in (self._ordered, False):
            groups = self._rejoin(self._cut_up(lasting), _DISTINCT)
            if len(groups) >= count:
                return self._rejoin(self._without_upsets(groups, count), np.inf, count), True
        while len(groups) < count:
            largest, *groups = sorted(groups, key=len, reverse=True)
            standard = _standardised(self._values[largest])[0]
            order = (standard @ _components(standard)[:, :1]).sum(axis=1).argsort()
            groups += [np.sort(half) for half in np.array_split(largest[order], 2)]
        return groups, False

    def _states(self, least: float) -> list[Indices]:
        """Groups that differ in one tag alone count as one, since that is what a faulty sensor gives.

        Two that both recur, and are too large to be upsets, are normal in any case. They stay apart.
        """
        groups = self._rejoin(self._cut_up(self._ordered), least)
        states = np.arange(len(groups))
        large = MAX_SET_ASIDE * len(self._values)
        usual = [len(group) > large and self._visits(group) >= ROUTINE for group in groups]
        for a, b in combinations(range(len(groups)), 2):
            if not (usual[a] and usual[b]) and self._separation(groups[a], groups[b], excuse=True) < _ALIKE:
                states[states == states[b]] = states[a]
        joined = [np.concatenate(list(compress(groups, states == state))) for state in np.unique(states)]
        return sorted(map(np.sort, joined), key=len, reverse=True)

    def _without_upsets(self, groups: list[Indices], min_count: int) -> list[Indices]:
        """Drops the smallest groups that do not recur, up to the share that upsets may have."""
        kept, spare = groups[:min_count], MAX_SET_ASIDE * len(self._values)
        for group in reversed(groups[min_count:]):
            if len(group) <= spare and self._visits(group) < ROUTINE:
                spare -= len(group)
            else:
                kept.append(group)
        return kept

    def _large(self, groups: list[Indices]) -> int:
        return max(sum(len(group) >= _LARGE_SHARE * len(self._values) for group in groups), 1)

    def _visits(self, group: Indices) -> int:
        """A few rows that fall elsewhere do not end a visit."""
        return 1 + int(np.count_nonzero(np.diff(group) > _MAX_ABSENCE))

    def _are_loads(self, groups: list[Indices]) -> bool:
        """Levels along one line that never come back. The next will be new, and one model covers it."""
        if len(groups) < _MIN_LOADS or min(map(self._visits, groups)) > 1:
            return False
        means = np.array([self._values[group].mean(axis=0) for group in groups])
        spans = np.linalg.svdvals(means - means.mean(axis=0))
        return bool(spans[1:].max(initial=0) < _OFF_LINE * spans[0])

    def _cut_up(self, lasting: bool) -> list[Indices]:
        waiting = [np.arange(len(self._values))]
        groups: list[Indices] = []
        while waiting:
            group = waiting.pop(0)
            side = self._cut(group, lasting) if len(waiting) + len(groups) < 2 * MAX_MODES else None
            if side is None:
                groups.append(group)
            else:
                waiting += [group[side], group[~side]]
        return groups

    def _cut(self, group: Indices, lasting: bool) -> Mask | None:
        """Tries each tag and the leading components, and then turns the best of them to part the sides."""
        if len(group) < 2 * self._min_count or not self._values.size:
            return None
        values, mean, scale = _standardised(self._values[group])
        following = (self._following[group] - mean) / scale

        def cuts(axes: Array) -> list[_Cut]:
            positions = values @ axes
            depths, levels = _valleys(positions, self._min_count)
            if lasting:
                sides = positions > levels
                smaller = np.minimum(sides.sum(axis=0), (~sides).sum(axis=0))
                crossings = (sides != (following @ axes > levels)).sum(axis=0)
                depths[(crossings > _MAX_CROSSINGS * smaller) & (depths < _VALLEY)] = np.inf
            return [_Cut(depths[at], axes[:, at], levels[at]) for at in depths.argsort()[:3]]

        found = cuts(np.hstack([_components(values), np.eye(values.shape[1])]))
        for cut in found[:]:
            for _ in range(2):
                if cut.depth < _WORTH_TURNING and 0 < (side := values @ cut.axis > cut.level).mean() < 1:
                    apart, precision = _contrast(Moments.of(values[side]), Moments.of(values[~side]))
                    (cut,) = cuts((precision @ apart)[:, None])
                    found.append(cut)
        best = min(found, key=lambda cut: cut.depth)
        side = values @ best.axis > best.level
        return side if best.depth < _VALLEY and 0 < side.mean() < 1 else None

    def _rejoin(self, groups: list[Indices], least: float, min_count: int = 1) -> list[Indices]:
        """Joins the closest two until all are `least` apart. The largest comes first."""
        left = dict(enumerate(groups))
        apart = {(a, b): self._separation(left[a], left[b]) for a, b in combinations(left, 2)}
        while len(left) > min_count and min(apart.values()) < least:
            a, b = min(apart, key=apart.__getitem__)
            joined = np.union1d(left.pop(a), left.pop(b))
            apart = {pair: far for pair, far in apart.items() if a not in pair and b not in pair}
            apart |= {(a, other): self._separation(joined, left[other]) for other in left}
            left[a] = joined
        return sorted(left.values(), key=len, reverse=True)

    def _separation(self, one: Indices, other: Indices, excuse: bool = False) -> float:
        """Found on half of each group and measured on the rest, since some axis parts any two stretches.

        `excuse` leaves out the tag that does most for it.
        """
        first, second = sorted((one, other), key=np.median)
        (early, late), (next_early, next_late) = (
            np.array_split(self._values[at], 2) for at in (first, second)
        )
        outer, inner = (early, next_late), (late, next_early)
        separations = []
        for taught, tried in ((outer, inner), (inner, outer)):
            apart, precision = _contrast(*map(Moments.of, taught))
            axis = precision @ apart
            if excuse:
                worst = (axis**2 / precision.diagonal()).argmax()
                axis -= precision[worst] * axis[worst] / precision[worst, worst]
                axis[worst] = 0.0
            (centre, spread), (other_centre, other_spread) = (middle(side @ axis) for side in tried)
            separations.append(float((centre - other_centre) / (spread + other_spread + 1e-6)))
        return min(separations)


def middle(values: Array) -> tuple[Array, Array]:
    """The centre and standard deviation of each column, unmoved by the rows on the way in and out."""
    low, centre, high = np.quantile(values, [0.2, 0.5, 0.8], axis=0)
    return centre, (high - low) / 1.683


def within(groups: list[Moments]) -> Array:
    """The precision of a row about its group's mean, where each tag has a variance of about 1 in all."""
    rows = sum(group.rows for group in groups)
    covariance = np.mean([group.scatter / group.rows for group in groups], axis=0)
    return inverse(covariance + np.diag((_RIDGE + len(covariance) / rows) * covariance.diagonal() + 1e-6))


def _contrast(one: Moments, other: Moments) -> tuple[Array, Array]:
    return one.mean - other.mean, within([one, other])


def _standardised(values: Array) -> tuple[Array, Array, Array]:
    mean, scale = values.mean(axis=0), values.std(axis=0) + 1e-6
    return (values - mean) / scale, mean, scale


def _components(standard: Array) -> Array:
    return np.asarray(np.linalg.eigh(standard.T @ standard).eigenvectors[:, ::-1][:, :_COMPONENTS], float)


def _valleys(positions: Array, min_count: float) -> tuple[Array, Array]:
    """For each column, the depth and place of the deepest dip in its histogram with `min_count` each side."""
    ordered, width = np.sort(positions, axis=0), positions.shape[1]
    outer = len(positions) // 200
    low, step = ordered[outer], (ordered[-1 - outer] - ordered[outer]) / _BINS + 1e-300
    bins = ((positions.clip(low, ordered[-1 - outer]) - low) / step).astype(np.intp).clip(0, _BINS - 1)
    counts = np.bincount((bins * width + np.arange(width)).ravel(), minlength=_BINS * width)
    counts = counts.reshape(_BINS, width)
    padded = np.pad(counts, ((1, 1), (0, 0)))
    density = padded[:-2] + counts + padded[2:]
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    below = counts.cumsum(axis=0)
    parted = (below - counts >= min_count) & (len(positions) - below >= min_count)
    depths = np.where(parted, (density + 2) / (peaks + 2), np.inf)
    deepest = depths.argmin(axis=0)
    return depths.min(axis=0), low + (deepest + 0.5) * step

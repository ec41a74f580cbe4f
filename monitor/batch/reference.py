"""Learning the trajectory from good batches: their phases, and each tag's mean and scale at each step."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from monitor.batch.splitting import Batch, name_of
from monitor.batch.trajectory import UNKNOWN, Length, Phase, Trajectory
from monitor.records import Array, Indices

# The standard deviation of a normal distribution, from its median absolute deviation.
MAD_TO_STD = 1.4826
# A phase is warped where its length varies by more than this share, and this many samples.
_UNEVEN_SHARE, _UNEVEN_SAMPLES = 0.1, 3.0
_WARP_PASSES = 3
# By the clock, a phase has the steps that this share of the batches reach. Later samples stay on the last.
_REACHED_BY = 0.2
# A variance is pooled over this many steps each way.
_NEIGHBOURS = 3
# A scale is at least these shares of the tag's usual scale, and of its range; and half its resolution.
_MIN_OF_USUAL, _MIN_OF_RANGE = 0.3, 1e-3
# A length is taken to vary by at least this share, or one sample.
_MIN_LENGTH_SPREAD = 0.01

# A phase's code, and how many times the batch had been in it before.
Visit = tuple[float | None, int]


def visits_of(batch: Batch) -> dict[Visit, slice]:
    known = np.flatnonzero(~np.isnan(batch.phases))
    if not len(known):
        return {(None, 0): slice(0, len(batch.rows))}
    starts = known[np.diff(batch.phases[known], prepend=np.nan) != 0].tolist()
    seen, visits = Counter[float](), dict[Visit, slice]()
    for start, end in zip(starts, [*starts[1:], len(batch.rows)], strict=True):
        code = batch.phases.item(start)
        visits[code, seen[code]] = slice(start if visits else 0, end)
        seen[code] += 1
    return visits


def length_spread(lengths: Array, spread: float) -> float:
    """Of the logarithms of lengths: `spread`, unless that is less than counting in samples allows."""
    return max(spread, _MIN_LENGTH_SPREAD, 1 / float(np.median(lengths)))


def fit_trajectory(batches: Sequence[Batch], names: Mapping[float, str], overlong_rate: float) -> Trajectory:
    """`overlong_rate` is the share of good batches that may be called too long."""
    visits = [visits_of(batch) for batch in batches]
    starts: dict[Visit, list[float]] = {}
    for batch, own in zip(batches, visits, strict=True):
        for visit, rows in own.items():
            starts.setdefault(visit, []).append(rows.start / len(batch.rows))
    if len(starts) > 1:
        starts.pop((None, 0), None)
    rate = overlong_rate / (len(starts) + (len(starts) > 1))
    phases: list[Phase] = []
    steps = [np.full(len(batch.rows), UNKNOWN) for batch in batches]
    for visit in sorted(starts, key=lambda visit: np.median(starts[visit])):
        spans = [(at, own[visit]) for at, own in enumerate(visits) if visit in own]
        ages = [np.cumsum(batches[at].advances[rows]) for at, rows in spans]
        first = phases[-1].first + phases[-1].steps if phases else 0
        phase = _phase(visit[0], names, first, np.array([it[-1] for it in ages]), rate)
        for (at, rows), age in zip(spans, ages, strict=True):
            # Warping starts from each batch stretched evenly.
            pace = (phase.steps - 1) / max(age[-1] - 1, 1) if phase.warped else 1
            steps[at][rows] = first + np.minimum(np.rint((age - 1) * pace), phase.steps - 1)
        phases.append(phase)
    length = _length(np.array([batch.advances.sum() for batch in batches]), rate)
    values = np.concatenate([batch.values for batch in batches])
    trajectory = Trajectory(phases, length, *_profile(values, np.concatenate(steps), phases))
    for _ in range(_WARP_PASSES * any(phase.warped for phase in phases)):
        aligned = np.concatenate([trajectory.follow(batch).steps for batch in batches])
        trajectory = Trajectory(phases, length, *_profile(values, aligned, phases))
    return trajectory


def _phase(code: float | None, names: Mapping[float, str], first: int, lengths: Array, rate: float) -> Phase:
    usual = float(np.median(lengths))
    spread = MAD_TO_STD * np.median(np.abs(lengths - usual))
    warped = bool(spread > max(_UNEVEN_SHARE * usual, _UNEVEN_SAMPLES))
    steps = int(usual if warped else np.quantile(lengths, 1 - _REACHED_BY))
    name = "" if code is None else name_of(code, names)
    return Phase(code, name, first, steps, _length(lengths, rate), warped)


def _length(lengths: Array, rate: float) -> Length:
    """The limit is a prediction bound for log-normal lengths."""
    from scipy.special import stdtrit

    logs, count = np.log(lengths), len(lengths)
    spread = length_spread(lengths, float(logs.std(ddof=count > 1)))
    reach = stdtrit(max(count - 1, 4), 1 - rate) * spread * np.sqrt(1 + 1 / count)
    limit = max(float(np.exp(logs.mean() + reach)), lengths.max() + 1)
    return Length(float(lengths.min()), float(np.median(lengths)), float(lengths.max()), float(limit))


def _profile(values: Array, steps: Indices, phases: list[Phase]) -> tuple[Array, Array]:
    """Each tag's mean and scale at each step."""
    values, steps = values[steps != UNKNOWN], steps[steps != UNKNOWN]
    count = phases[-1].first + phases[-1].steps
    means, scales = np.zeros((count, values.shape[1])), np.ones((count, values.shape[1]))
    for tag, column in enumerate(values.T):
        read = ~np.isnan(column)
        if not read.any():
            continue
        at, readings = steps[read], column[read]
        counts = np.bincount(at, minlength=count)
        seen = np.flatnonzero(counts)
        means[:, tag] = np.interp(np.arange(count), seen, np.bincount(at, readings)[seen] / counts[seen])
        squares = np.bincount(at, (readings - means[at, tag]) ** 2, count)
        freedom = np.maximum(counts - 1.0, 0)
        own = squares / np.maximum(freedom, 1)
        usual = float(np.median(own[freedom > 0])) if freedom.any() else 0.0
        # One pseudo-reading at the overall variance stands in where few batches came.
        overall = squares.sum() / max(freedom.sum(), 1)
        pooled = (_nearby(squares) + overall) / (_nearby(freedom) + 1)
        levels = np.unique(readings)
        resolution = float(np.median(np.diff(levels))) if len(levels) > 1 else 0.0
        floor = max(_MIN_OF_USUAL**2 * usual, (_MIN_OF_RANGE * np.ptp(levels)) ** 2, (resolution / 2) ** 2)
        scales[:, tag] = np.sqrt(np.maximum(np.maximum(own, pooled), floor or 1.0))
    return means, scales


def step_means(squares: Array, steps: Indices, count: int) -> Array:
    """Each column's mean at each step, or around the step if that is more."""
    rows = np.bincount(steps, minlength=count)
    seen, means = np.flatnonzero(rows), np.empty((count, squares.shape[1]))
    for at, column in enumerate(squares.T):
        sums = np.bincount(steps, column, count)
        own = np.maximum(sums[seen] / rows[seen], _nearby(sums)[seen] / _nearby(rows)[seen])
        means[:, at] = np.interp(np.arange(count), seen, own)
    return means


def _nearby(sums: Array | Indices) -> Array:
    return np.convolve(np.pad(sums, _NEIGHBOURS), np.ones(2 * _NEIGHBOURS + 1), "valid")

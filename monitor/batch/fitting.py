"""Fitting the batch detector, and setting its limits on batches that were left out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from monitor.batch.detector import FAST, OVERRUN, SLOW, STATISTICS, WEIGHTS, BatchDetector, smooth
from monitor.batch.reference import MAD_TO_STD, Visit, fit_trajectory, length_spread, step_means, visits_of
from monitor.batch.splitting import Batch
from monitor.batch.trajectory import Trajectory
from monitor.records import Array, Indices
from monitor.stats.decomposition import signs
from monitor.stats.precision import Precision, definite_inverse

MIN_BATCHES = 5
# Samples in a row over a limit that raise the alarm.
ON_DELAY = 3
_FOLDS = 10
# What is added to the diagonal of a correlation matrix. It grows where tags outnumber batches.
_SHRINKAGE = 0.003
# The least variances: of an average, by its weight; of that over its spread; and of a tag's error.
_MIN_VARIANCE, _MIN_DIAGONAL, _MIN_ERROR_VARIANCE = 0.25, 0.5, 0.5
# Of the false rate, the shares for the tags and for lengths. The rest allows for limits that come from
# a few dozen batches, and for good batches like those that were set aside.
_TAG_SHARE, _OVERLONG_SHARE = 0.6, 0.1
# A batch is unusual this many robust standard deviations above the rest, on a scale of logarithms.
_UNUSUAL, _MAX_UNUSUAL = 5.0, 0.15
_MIN_PEAK_SPREAD = 0.2


class BatchFit(NamedTuple):
    detector: BatchDetector
    # For each batch, its statistics under a model that had not seen it.
    held_out: list[Array]
    # The positions of the batches that were set aside, each with the reason.
    unusual: dict[int, str]
    # Whether there were too few batches to show the false rate.
    too_few: bool


def batches_needed(false_rate: float) -> int:
    """With fewer, a new good batch is above all those left out more often than the false rate allows."""
    return int(np.ceil(round(1 / false_rate, 6))) - 1


def fit_batches(
    batches: Sequence[Batch], tags: list[str], names: Mapping[float, str], false_rate: float, keep: bool
) -> BatchFit:
    """`names` are those of the phases. With `keep`, no batch is set aside."""
    most = 0 if keep else min(int(_MAX_UNUSUAL * len(batches)), len(batches) - MIN_BATCHES)
    unusual = dict(list(_odd_lengths(batches).items())[:most])
    # One search only: a second would go on to peel the good batches that were like the first ones.
    for may_search in (True, False):
        good = [at for at in range(len(batches)) if at not in unusual]
        held_out, worst_tags = _cross_validate(batches, good, names, false_rate)
        log_peaks = np.log(np.fmax([_peaks(held_out[at][:, :OVERRUN]) for at in good], 1.0))
        levels = (log_peaks - np.median(log_peaks, axis=0)).max(axis=1)
        if not (may_search and (far := _far(levels, _MIN_PEAK_SPREAD)[: most - len(unusual)])):
            break
        unusual |= {good[at]: f"{tags[worst_tags[good[at]]]} is far from the other batches" for at in far}
    detector = fit_detector([batches[at] for at in good], names, false_rate)
    limits = np.append(_limits(log_peaks, _TAG_SHARE * false_rate), 1.0)
    loadings, scores = _multiway_pca(detector.trajectory, batches, good)
    detector = replace(detector, limits=limits, loadings=loadings, batch_scores=scores)
    return BatchFit(detector, held_out, unusual, len(good) < batches_needed(false_rate))


def fit_detector(batches: Sequence[Batch], names: Mapping[float, str], false_rate: float) -> BatchDetector:
    """With no limits or multiway components yet."""
    trajectory = fit_trajectory(batches, names, _OVERLONG_SHARE * false_rate)
    count, width = trajectory.means.shape
    followed = [smoothed(trajectory, batch) for batch in batches]
    steps = np.concatenate([own for own, _ in followed])
    averages = np.concatenate([own for _, own in followed], axis=1)
    # The floor grows from the start of a batch, as the variance of an average of noise does.
    weights, ages = np.array(WEIGHTS)[:, None, None], np.arange(1, count + 1)[:, None]
    floors = _MIN_VARIANCE * weights * (1 - (1 - weights) ** (2 * ages))
    spreads = np.sqrt(np.maximum([step_means(own**2, steps, count) for own in averages], floors))
    averages /= spreads[:, steps]
    covariances = averages.transpose(0, 2, 1) @ averages / len(steps)
    # A tag that follows its trajectory exactly is judged by its least spread alone.
    diagonals = np.einsum("vtt->vt", covariances)
    diagonals[:] = np.maximum(diagonals, _MIN_DIAGONAL) + max(
        _SHRINKAGE, (width / len(batches)) ** 2 * _SHRINKAGE
    )
    precisions = np.array([definite_inverse(matrix) for matrix in covariances])
    errors = Precision(precisions[SLOW]).expect(averages[SLOW], None)[1]
    return BatchDetector(
        statistics=STATISTICS,
        limits=np.ones(len(STATISTICS)),
        means=trajectory.means.mean(axis=0),
        stds=np.sqrt(trajectory.means.var(axis=0) + (trajectory.scales**2).mean(axis=0)),
        trajectory=trajectory,
        weights=np.array(WEIGHTS),
        spreads=spreads,
        precisions=precisions,
        error_variances=np.maximum(step_means(errors, steps, count), _MIN_ERROR_VARIANCE),
        loadings=np.zeros((count, width, 2)),
        batch_scores=np.zeros((1, 2)),
    )


def smoothed(trajectory: Trajectory, batch: Batch) -> tuple[Indices, Array]:
    """Each row's step, and its averages at the two speeds."""
    steps = trajectory.follow(batch).steps
    deviations = trajectory.deviations(batch.values, steps)
    return steps, smooth(deviations, np.array(WEIGHTS), np.zeros((3, deviations.shape[1])))


def peak_ratio(statistics: Array, limits: Array) -> float:
    """Over 1 where a batch would have raised the alarm."""
    return float(np.nan_to_num(_peaks(np.fmax.reduce(statistics / limits, axis=1)[:, None]).item()))


def _cross_validate(
    batches: Sequence[Batch], good: list[int], names: Mapping[float, str], false_rate: float
) -> tuple[list[Array], list[int]]:
    """Each batch's statistics, and the tag that is most to blame at their peak."""
    held_out, worst_tags = [np.empty(0)] * len(batches), [0] * len(batches)
    folds = min(_FOLDS, len(good))
    fold_of = dict.fromkeys(range(len(batches)), 0) | {at: place % folds for place, at in enumerate(good)}
    for fold in range(folds):
        detector = fit_detector([batches[at] for at in good if fold_of[at] != fold], names, false_rate)
        for at in (at for at, own in fold_of.items() if own == fold):
            batch = batches[at]
            reading = detector.measure(
                {}, np.column_stack((batch.values, batch.phases, batch.advances)), False
            )
            held_out[at] = reading.statistics
            peak = np.nan_to_num(reading.statistics[:, :OVERRUN]).max(axis=1).argmax()
            worst_tags[at] = int(reading.diagnose(np.array([peak])).contributions.argmax())
    return held_out, worst_tags


def _peaks(statistics: Array) -> Array:
    """For each statistic, the highest limit at which it alone would have raised the alarm."""
    scored = statistics[~np.isnan(statistics[:, 0])]
    if len(scored) < ON_DELAY:
        return np.full(statistics.shape[1], np.nan)
    peaks: Array = sliding_window_view(scored, ON_DELAY, axis=0).min(axis=2).max(axis=0)
    return peaks


def _limits(log_peaks: Array, rate: float) -> Array:
    """Those that a new good batch passes at this rate, all together. Each statistic has its own spread."""
    usual = np.median(log_peaks, axis=0)
    spreads = np.maximum(np.quantile(log_peaks, 0.9, axis=0) - usual, _MIN_PEAK_SPREAD)
    levels, count = np.sort(((log_peaks - usual) / spreads).max(axis=1)), len(log_peaks)
    if (count + 1) * rate >= 1:
        level = np.quantile(levels, 1 - rate, method="weibull")
    else:
        # Beyond the highest batch, the tail is taken to be exponential, through the median and that decile.
        level = max(levels[-1], 1) - np.log((count + 1) * rate) / np.log(0.5 / 0.1)
    limits: Array = np.exp(usual + spreads * level)
    return limits


def _far(values: Array, min_spread: float) -> list[int]:
    """The positions of those far above the rest, the farthest first."""
    centre = np.median(values)
    spread = max(MAD_TO_STD * float(np.median(np.abs(values - centre))), min_spread)
    order: list[int] = np.argsort(-values)[: np.count_nonzero(values > centre + _UNUSUAL * spread)].tolist()
    return order


def _odd_lengths(batches: Sequence[Batch]) -> dict[int, str]:
    """Batches that ran far longer than the rest, or had a phase that did, or were cut short."""
    totals = np.array([batch.advances.sum() for batch in batches])
    odd: dict[int, str] = {}
    for sign in (1, -1):
        for at in _far(sign * np.log(totals), length_spread(totals, 0.02)):
            odd[at] = f"it has {totals[at]:g} samples, where {np.median(totals):g} is usual"
    phases: dict[Visit, dict[int, float]] = {}
    for at, batch in enumerate(batches):
        for visit, rows in visits_of(batch).items():
            phases.setdefault(visit, {})[at] = batch.advances[rows].sum()
    for own in phases.values():
        lengths, positions = np.array(list(own.values())), list(own)
        for at in _far(np.log(lengths), length_spread(lengths, 0.02)):
            why = f"a phase has {lengths[at]:g} samples, where {np.median(lengths):g} is usual"
            odd.setdefault(positions[at], why)
    return odd


def _multiway_pca(trajectory: Trajectory, batches: Sequence[Batch], good: list[int]) -> tuple[Array, Array]:
    """Two components of the good batches, each unfolded into one row; and the scores of all."""
    count, width = trajectory.means.shape
    unfolded = np.zeros((len(batches), count, width))
    for row, batch in zip(unfolded, batches, strict=True):
        steps, averages = smoothed(trajectory, batch)
        reached = np.maximum.accumulate(steps)
        row[: reached[-1] + 1] = averages[FAST, reached.searchsorted(np.arange(reached[-1] + 1))]
    rows = unfolded.reshape(len(batches), -1)
    vectors = np.linalg.svd(rows[good], full_matrices=False)[2][:2].T
    # Scores are in standard deviations of the good batches.
    vectors = vectors * signs(vectors) / np.maximum((rows[good] @ vectors).std(axis=0, ddof=1), 1e-9)
    return vectors.reshape(count, width, 2), rows @ vectors

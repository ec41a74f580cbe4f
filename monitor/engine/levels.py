"""Levels other than the trained ones, about which the process alarm is armed after a lasting change."""

import msgspec
import numpy as np

from monitor.alarms.events import Suspect
from monitor.baseline import Baseline
from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory
from monitor.records import Array, Indices, Mask

# Tags are moved until the rest usually stand at no more than this share of their limits.
_EXPLAINED = 0.7
# Limits are widened to this many times what nine in ten of the last samples kept within, and no further
# than `MAX_WIDENING`. A level taken from a few samples is as uncertain as one more sample, which doubles
# the variance about it.
_MARGIN, _LEVEL_WIDENING, MAX_WIDENING = 1.5, 2.0, 4.0


class Levels(msgspec.Struct, dict=True):
    """The trained model is never changed: these offsets are taken off each sample before it is scored."""

    offsets: Array
    # For each statistic, what its limit is multiplied by.
    widening: Array
    memory: Memory | None = None

    @classmethod
    def at(cls, detector: Detector, offsets: Array, needed: Array | float = 1.0) -> "Levels":
        least = np.where(np.isin(detector.statistics, detector.level_statistics), _LEVEL_WIDENING, 1.0)
        return cls(offsets, np.clip(needed, least, MAX_WIDENING))

    def score(self, detector: Detector, values: Array) -> BlockStatistics:
        if self.memory is None:
            self.memory = detector.start()
        if "widened" not in vars(self):
            vars(self)["widened"] = detector.widened(self.widening)
        reading: BlockStatistics = vars(self)["widened"].score(
            self.memory, values - self.offsets, not np.isnan(values).any()
        )

        def diagnose(rows: Indices, without: Mask | None = None) -> Diagnosis:
            found = reading.diagnose(rows, without)
            return found._replace(expected=found.expected + self.offsets)

        return reading._replace(diagnose=diagnose)


def column_medians(values: Array, default: Array | float) -> Array:
    """Of the values that are present; `default` for a column with none."""
    medians: Array = np.nanmedian(np.where(np.isnan(values).all(axis=0), default, values), axis=0)
    return medians


def present_levels(
    baseline: Baseline, window: Array, culprits: list[Suspect], swings_about: Array | None
) -> tuple[Levels, bool]:
    """The levels of the last samples, and whether those samples fit them.

    Tags of an alarm that came and went keep the offsets that it `swings_about`, if wider limits will do.
    """
    detector = baseline.detector
    if swings_about is not None and (found := _fitted(detector, window, swings_about))[1]:
        return found
    offsets = _offsets(detector, window)
    for suspect in culprits:
        # One that has gone dead is taken to be where it was last seen.
        if np.isnan(window[-1, column := baseline.tags.index(suspect.tag)]) and not offsets[column]:
            offsets[column] = suspect.offset
    return _fitted(detector, window, offsets)


def _offsets(detector: Detector, window: Array) -> Array:
    """Of the fewest tags that explain the window. The mean of a tag that cycles says little of its level."""
    rows = np.arange(len(window))
    gaps = np.isnan(window)
    diagnose = detector.score(detector.start(), window, not gaps.any()).diagnose
    moved: Mask = np.zeros(window.shape[1], bool)
    found = diagnose(rows)
    while not moved.any() or np.median(np.nan_to_num(found.ratios)) > _EXPLAINED:
        blame = np.where(moved, -1.0, np.median(found.contributions, axis=0))
        if blame.max() <= 0:
            break
        # More at a time as they mount up, so that a wide unit takes few rounds.
        moved[np.argsort(-blame)[: 1 + np.count_nonzero(moved) // 8]] = True
        found = diagnose(rows, np.tile(moved, (len(rows), 1)))
    errors = window - found.expected
    offsets = column_medians(errors, 0.0)
    # A tag that swings about its old level has no new one.
    offsets *= moved & (np.abs(offsets) > column_medians(np.abs(errors - offsets), 0.0))
    return offsets


def _fitted(detector: Detector, window: Array, offsets: Array) -> tuple[Levels, bool]:
    trial = Levels(offsets, np.ones(len(detector.statistics)))
    reading = trial.score(detector, window)
    peaks = np.quantile(np.nan_to_num(reading.statistics / reading.limits)[len(window) // 4 :], 0.9, axis=0)
    levels = Levels.at(detector, offsets, _MARGIN * peaks)
    levels.memory = trial.memory
    return levels, bool(peaks.max() <= MAX_WIDENING)

"""Limits from the scores of rows that the model has not seen, whatever the method."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.detectors import AnyDetector
from monitor.detectors.base import Method
from monitor.preprocess.rows import held_out_stretches
from monitor.records import Array, Indices
from monitor.stats.limits import joint_limits


class HeldOut(NamedTuple):
    """Training rows, each scored by a detector that was fitted without the part that it is in."""

    # Positions in the table, rising. Of long data, a sample.
    rows: Indices
    # A column for each of the detector's statistics.
    statistics: Array


def calibrate(method: Method, held_out: HeldOut, confidence: float, textbook: bool) -> AnyDetector:
    """The detector for all the method's rows, with its limits."""
    detector = method.fit(method.rows)
    if textbook:
        return replace(detector, limits=method.textbook_limits(confidence))
    least = method.textbook_limits(1 - (1 - confidence) / len(detector.statistics))
    limits = np.maximum(joint_limits(held_out.statistics, 1 - confidence), least)
    return replace(detector, limits=limits)


def score_held_out(method: Method) -> HeldOut:
    scored, statistics = [], []
    for part, pieces in held_out_stretches(method.rows):
        detector = method.fit(method.rows.without([part]))
        for numbers, lead in pieces:
            reading = detector.score(detector.start(), method.rows.source.take(numbers), True)
            scored.append(numbers[lead:])
            statistics.append(reading.statistics[lead:])
    return HeldOut(np.concatenate(scored), np.concatenate(statistics))

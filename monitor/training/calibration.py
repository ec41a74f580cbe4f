"""Limits from the scores of rows that the model has not seen, whatever the method."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.detectors import AnyDetector
from monitor.detectors.base import Method
from monitor.preprocess.rows import Rows, held_out_stretches
from monitor.records import Array, Indices
from monitor.stats.limits import joint_limits

_UNSEEN_BLOCKS = 3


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


def score_unseen(method: Method, confidence: float, textbook: bool) -> HeldOut:
    """Each third of the rows over the limits of a monitor that was trained from scratch on the other two.

    Held-out parts lie between rows like them, and have a say in the method's choices and in the limits.
    On short data that flatters the monitor, and this does not.
    """
    scored, ratios = [], []
    for block in method.rows.blocks(_UNSEEN_BLOCKS):
        others = Rows.of(block.source, method.rows.without(block.parts).numbers)
        trial = type(method)(others, method.components)
        detector = calibrate(trial, score_held_out(trial), confidence, textbook)
        for numbers in np.split(block.numbers, block.breaks[1:]):
            reading = detector.score(detector.start(), block.source.take(numbers), True)
            scored.append(numbers)
            ratios.append(reading.statistics / detector.limits)
    return HeldOut(np.concatenate(scored), np.concatenate(ratios))


def score_held_out(method: Method) -> HeldOut:
    scored, statistics = [], []
    for part, pieces in held_out_stretches(method.rows):
        detector = method.fit(method.rows.without([part]))
        for numbers, lead in pieces:
            reading = detector.score(detector.start(), method.rows.source.take(numbers), True)
            scored.append(numbers[lead:])
            statistics.append(reading.statistics[lead:])
    return HeldOut(np.concatenate(scored), np.concatenate(statistics))

"""Loads the compiled code that scoring needs, so that no live sample waits for it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from monitor.alarms.delay import AlarmRule
from monitor.engine.spec import UnitSpec
from monitor.engine.state import UnitState
from monitor.engine.unit import Unit
from monitor.records import Block
from monitor.times import Now

_ROWS, _HAND_OVER_AFTER = 40, (0.0, 8)


def warm_up(specs: Iterable[UnitSpec]) -> None:
    """Score a made-up fault, up to its hand-over, on a stream of its own for each kind of model."""
    kinds = {}
    for spec in specs:
        detector, monitor = spec.baseline.detector, spec.baseline.monitors[0]
        kinds[type(detector), type(monitor), monitor.statistics, monitor.resolutions is None] = spec
    for spec in kinds.values():
        detector = spec.baseline.detector
        # Far off, and round enough to be taken as rounded.
        fault = 10 ** np.ceil(4 + np.log10(np.abs(detector.means) + detector.stds))
        # The other columns, such as the one that names a batch, stay at 1.
        rows = np.ones((_ROWS, len(spec.tags)))
        rows[:, : len(fault)] = fault
        rows[_ROWS // 2, 0] = rows[-2, 0] = np.nan
        brief = replace(spec, rule=AlarmRule(), running=None, faults=None, hand_over_after=_HAND_OVER_AFTER)
        unit, times = (
            Unit(brief, UnitState(), Now(0, 0)),
            (spec.sampling_period or 1.0) * np.arange(_ROWS, dtype=np.float64),
        )
        # NumPy gives one row another layout than several, and each layout has code of its own.
        for part in np.split(np.arange(_ROWS), [1, _ROWS // 2, _ROWS // 2 + 1]):
            unit.on_rows(Block(times[part], rows[part]))

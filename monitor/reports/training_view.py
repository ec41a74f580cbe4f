"""The little of its data that the charts of a training need, so that a model can keep it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.alarms.running import RunState
from monitor.baseline import Upset
from monitor.records import Array, Mask, Table
from monitor.training import Training

_MAX_UPSETS = 6
_MIN_AROUND = 100
_ROWS_AT_ONCE = 1024


class UpsetTrend(NamedTuple):
    upset: Upset
    # Its worst tag, from well before it to well after.
    rows: slice
    values: Array


@dataclass(frozen=True)
class TrainingView:
    training: Training
    # With its times, and no values.
    table: Table
    # On the first two components, of the held-out rows of the commonest mode.
    scores: Array
    stopped: Mask
    trends: list[UpsetTrend]


def view_of(training: Training, table: Table) -> TrainingView:
    baseline, count = training.baseline, len(table.values)
    rows = training.held_out.rows[training.modes == baseline.summary.commonest_mode]
    columns, scores = table.columns(baseline.tags), np.empty((len(rows), min(baseline.summary.components, 2)))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        piece = slice(start, start + _ROWS_AT_ONCE)
        values = table.values[rows[piece, None], columns]
        # A missing value counts as the mean here, which is near enough for a picture.
        scores[piece] = baseline.project(np.where(np.isfinite(values), values, baseline.detector.means))[
            :, :2
        ]
    stopped = np.zeros(count, bool)
    if running := baseline.running:
        stopped = running.stopped(table.values[:, table.columns(running.tags)], RunState())

    # The last one may be a change that lasts, which a note asks the reader to judge.
    upsets = baseline.summary.upsets
    longest = sorted(upsets[:-1], key=lambda upset: upset.first_row - upset.last_row)[: _MAX_UPSETS - 1]
    trends = []
    for upset in sorted(longest, key=lambda upset: upset.first_row) + upsets[-1:]:
        around = max(_MIN_AROUND, 3 * (upset.last_row - upset.first_row))
        span = slice(max(upset.first_row - around, 0), upset.last_row + around)
        trends.append(UpsetTrend(upset, span, table.values[span, table.columns([upset.tag])[0]].copy()))
    times = None if table.times is None else table.times.copy()
    outline = replace(table, tags=[], values=np.empty((count, 0)), times=times, labels=None, source_rows=None)
    return TrainingView(training, outline, scores, stopped, trends)

"""Training from end to end: take the data in, find its modes, fit a monitor to each, and sum up."""

import hashlib
import zlib
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.baseline import Baseline, Settings, Summary
from monitor.batch.splitting import batch_column_notes
from monitor.detectors import METHODS, AnyDetector
from monitor.detectors.modal import Modal
from monitor.errors import InputError
from monitor.preprocess.patterns import chosen
from monitor.records import Indices, Table
from monitor.training.batches import fit_batch_baseline
from monitor.training.calibration import HeldOut, score_unseen
from monitor.training.data import select_data
from monitor.training.forecast import forecast_false_alarms, slow_tags
from monitor.training.modes import fit_modes, split_into_modes
from monitor.training.single import Single, fit_single

# Memory grows with the square of this, and time with its cube.
MAX_TAGS = 3000
# Data of up to this many values is cheap enough to train on three more times.
_MAX_RETRAINED_CELLS = 250_000


class Training(NamedTuple):
    baseline: Baseline
    held_out: HeldOut
    # For each held-out row, its position in `baseline.monitors`.
    modes: Indices


def fit_baseline(table: Table, settings: Settings, now: float) -> Baseline:
    return fit(table, settings, now).baseline


def fit(table: Table, settings: Settings, now: float) -> Training:
    if settings.method not in METHODS and not settings.batch:
        raise InputError(f"method cannot be {settings.method!r}; choose from {', '.join(METHODS)}")
    if (width := len(chosen(table.tags, settings.include, settings.exclude))) > MAX_TAGS:
        raise InputError(
            f"{width} tags are more than the {MAX_TAGS} that a model takes; split them into units"
        )
    if settings.batch:
        baseline, held_out = fit_batch_baseline(table, settings, now, _fingerprint(table))
        return Training(baseline, held_out, np.zeros(len(held_out.rows), np.intp))
    kind = METHODS[settings.method]
    data = select_data(table, settings, kind.min_rows)
    detector: AnyDetector | Modal
    if split := split_into_modes(table, data, settings, kind.min_rows):
        detector, singles, modes = fit_modes(kind, table, data, settings, split)
    else:
        singles, modes = [fit_single(kind, table, data, settings, is_last=True)], []
        detector = singles[0].detector
    held_out, held_modes = _merged([single.held_out for single in singles])
    limits = np.array([single.detector.limits for single in singles])
    ratios = HeldOut(held_out.rows, held_out.statistics / limits[held_modes])
    method = max((single.method for single in singles), key=lambda method: len(method.rows))
    slow = slow_tags(method.rows, data.tags)
    forecast = forecast_false_alarms(
        ratios,
        np.ones(limits.shape[1]),
        1 - settings.confidence,
        data.period,
        slow,
        len(table.values),
        partial(_unseen, singles, settings),
        share=settings.alarm_share,
    )

    used = [single.method.rows for single in singles]
    first, last = min(rows.numbers[0] for rows in used), max(rows.numbers[-1] for rows in used)
    summary = Summary(
        fingerprint=_fingerprint(table),
        trained_at=now,
        rows_read=len(table.values),
        rows_used=sum(map(len, used)),
        start=None if table.times is None else float(table.times[first]),
        end=None if table.times is None else float(table.times[last]),
        rows_left_out=data.rows_left_out,
        set_aside=data.set_aside,
        values_filled=len(data.rows.source.missing),
        upsets=sorted((upset for it in singles for upset in it.upsets), key=lambda upset: upset.first_row),
        modes=modes,
        eigenvalues=method.axes.eigenvalues,
        loadings=method.axes.eigenvectors[:, : method.components].copy(),
        false_rate=forecast.false_rate,
        alarms_per_day=forecast.alarms_per_day,
        too_short=forecast.too_short,
        notes=data.notes + forecast.notes + batch_column_notes(table),
    )
    baseline = Baseline(
        columns=list(table.tags),
        tags=data.tags,
        units=dict(table.units),
        detector=detector,
        period=data.period,
        constants=data.constants,
        longest_holds=data.longest_holds,
        rule=forecast.rule,
        running=data.running,
        settings=settings,
        summary=summary,
    )
    return Training(baseline, held_out, held_modes)


def _unseen(singles: list[Single], settings: Settings) -> HeldOut | None:
    methods = [it.method for it in singles if len(it.method.rows) >= 2 * it.method.min_rows]
    if not 0 < sum(len(it.rows) * len(it.rows.scale) for it in methods) <= _MAX_RETRAINED_CELLS:
        return None
    try:
        trials = [score_unseen(it, settings.confidence, settings.limits == "textbook") for it in methods]
    except InputError:
        # Two thirds of the rows cannot carry as many components as all of them do.
        return None
    return _merged(trials)[0]


def _merged(scores: list[HeldOut]) -> tuple[HeldOut, Indices]:
    """The held-out rows of all the modes in time order, and the mode of each."""
    rows, statistics = map(np.concatenate, zip(*scores, strict=True))
    modes = np.repeat(np.arange(len(scores)), [len(it.rows) for it in scores])
    order = rows.argsort()
    return HeldOut(rows[order], statistics[order]), modes[order]


def _fingerprint(table: Table) -> str:
    """Tells one table from another. A CRC of each column keeps it quick; it is no proof against forgery."""
    columns = [*table.values.T, *([] if table.times is None else [table.times])]
    checks = [zlib.crc32(np.ascontiguousarray(column, "<f8").data) for column in columns]
    return hashlib.sha256(repr((table.tags, len(table.values), checks)).encode()).hexdigest()[:16]

"""From a table to the designs that regression learns from: which tags, which rows, and what was left out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.preprocess.gaps import segment_numbers
from monitor.preprocess.outliers import without_errors
from monitor.preprocess.scaling import check_scale
from monitor.preprocess.screening import constant_columns, screen
from monitor.records import Array, Indices, Mask, Table, name_some
from monitor.soft_sensors.design import Design
from monitor.soft_sensors.domain import ApplicabilityDomain, fit_domain
from monitor.soft_sensors.lab import own_rows
from monitor.soft_sensors.lags import search_lags
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.results import LagSearch
from monitor.times import format_duration, sampling_period

MIN_ROWS = 4
MAX_FEATURES = 20_000
# Measured inputs teach better than estimated ones, so incomplete rows are dropped while they are this rare.
_RARE = 0.1
# A target is held if it changes on at most this share of its rows, yet has too many values to be a state.
_SELDOM, _MANY_VALUES = 0.1, 10


class Prepared(NamedTuple):
    tags: list[str]
    domain: ApplicabilityDomain
    lags: int
    lag_search: LagSearch | None
    # Each design, with the names of its targets.
    designs: list[tuple[list[str], Design]]
    set_aside: dict[str, str]
    notes: list[str]


def as_measured(table: Table, targets: Sequence[str]) -> Table:
    """Without error codes, and without the repeats of a lab value that a historian holds until the next."""
    table = without_errors(table)
    for column in table.find(targets):
        if column is None or table.times is None:
            continue
        rows = np.flatnonzero(np.isfinite(table.values[:, column]))
        new = np.diff(present := table.values[rows, column], prepend=np.nan) != 0
        if new.sum() <= _SELDOM * len(rows) and len(np.unique(present[new])) >= _MANY_VALUES:
            note = f"{table.tags[column]} is held between samples, so only its {new.sum()} new values count"
            table = replace(table, values=table.values.copy(), notes=[*table.notes, note])
            table.values[rows[~new], column] = np.nan
    return table


def at_sample_times(table: Table, targets: Sequence[str], delay: float) -> Table:
    """With each value of a target moved back by `delay`, to the row on which its sample was taken."""
    if not delay:
        return table
    if (times := table.times) is None:
        raise InputError("--lab-delay needs times, and the data has none; see --time-column")
    values, period = table.values.copy(), sampling_period(times)
    for column in table.find(targets):
        if column is not None:
            stamped = np.flatnonzero(np.isfinite(values[:, column]))
            rows = own_rows(times, times[stamped] - delay, period)
            values[:, column] = np.nan
            values[rows[rows >= 0], column] = table.values[stamped[rows >= 0], column]
    note = f"moved {name_some(targets)} back by the lab delay of {format_duration(delay)}"
    return replace(table, values=values, notes=[*table.notes, note])


def prepare(table: Table, targets: Sequence[str], period: float | None, options: Options) -> Prepared:
    y = table.values[:, table.columns(targets)]
    _check_targets(targets, y)
    tags, values, set_aside = _inputs(table, targets, options)
    domain = fit_domain(values)
    scaled, _, usable = domain.impute(values)
    segments = segment_numbers(table.times, len(values), period)
    history, complete = _history(usable, segments), _history(_known(values), segments)

    def designs(lags: int, notes: list[str]) -> Iterator[tuple[list[str], Design]]:
        for columns in _groups(y, options.method):
            names = [targets[column] for column in columns]
            rows = _rows(names, _known(y[:, columns]), history >= lags, complete >= lags, notes)
            chosen = y[rows][:, columns]
            _check_targets(names, chosen)
            means, stds = chosen.mean(axis=0), chosen.std(axis=0, ddof=1)
            yield (
                names,
                Design(scaled, domain.means, domain.stds, lags, rows, (chosen - means) / stds, means, stds),
            )

    lags, search = options.fixed_lags, None
    if options.lags == "auto":
        search = search_lags([design for _, design in designs(0, [])], history, options)
        lags = search.chosen
    notes: list[str] = []
    return Prepared(tags, domain, lags, search, list(designs(lags, notes)), set_aside, notes)


def _check_targets(targets: Sequence[str], y: Array) -> None:
    for target, count in zip(targets, np.isfinite(y).sum(axis=0), strict=True):
        if count < MIN_ROWS:
            raise InputError(f"a fit needs {MIN_ROWS} values of the target {target!r}, but it has {count}")
    for column in constant_columns(y):
        raise InputError(f"the target {targets[int(column)]!r} is constant, so there is nothing to predict")


def _inputs(
    table: Table, targets: Sequence[str], options: Options
) -> tuple[list[str], Array, dict[str, str]]:
    columns, _, set_aside = screen(table, options.exclude, targets, include=options.include)
    tags = [table.tags[at] for at in columns]
    lags = options.fixed_lags
    if lags > len(table.values) - MIN_ROWS:
        raise InputError(f"--lags {lags} leaves too few of the {len(table.values)} rows; use fewer lags")
    if lags and len(tags) * (lags + 1) > MAX_FEATURES:
        raise InputError(
            f"{len(tags)} inputs with {lags} lags make over {MAX_FEATURES} coefficients; "
            "use fewer lags, or --exclude some tags"
        )
    values = table.values.take(list(columns), axis=1)
    check_scale(options.scale, tags, values)
    return tags, values, set_aside


def _known(values: Array) -> Mask:
    return np.asarray(np.isfinite(values).all(axis=1))


def _history(good: Mask, segments: Indices) -> Indices:
    """For each good row, how many good ones run up to it with no gap in time; -1 for the others."""
    rows = np.arange(len(good))
    starts = np.where(good, rows * (np.diff(segments, prepend=0) > 0), rows + 1)
    return rows - np.maximum.accumulate(starts)


def _groups(y: Array, method: str) -> list[list[int]]:
    """Targets measured on the same rows share a model. No target loses rows to a sparser one, but in cls."""
    if method == "cls":
        return [list(range(y.shape[1]))]
    groups: dict[int | bytes, list[int]] = {}
    for column, measured in enumerate(np.isfinite(y).T):
        groups.setdefault(column if method == "network" else measured.tobytes(), []).append(column)
    return list(groups.values())


def _rows(names: list[str], measured: Mask, usable: Mask, complete: Mask, notes: list[str]) -> Indices:
    rows = np.flatnonzero(measured & usable)
    estimated = int((~complete[rows]).sum())
    if estimated <= _RARE * len(rows):
        rows = rows[complete[rows]]
    else:
        notes.append(f"{name_some(names)}: missing inputs were estimated from the others in {estimated} rows")
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"a fit needs {MIN_ROWS} rows with both {name_some(names)} and the inputs, but there are "
            f"{len(rows)}; put them on one clock with --period, or --exclude the sparse inputs"
        )
    if lost := int(measured.sum()) - len(rows):
        notes.append(f"{name_some(names)}: {lost} of {measured.sum()} rows were left out for lack of inputs")
    return rows

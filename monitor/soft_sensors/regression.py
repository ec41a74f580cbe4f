"""Fit a soft sensor to a table, and judge it on rows that it has not seen."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.errors import InputError
from monitor.records import Table
from monitor.soft_sensors.figures import agreement, assess, margin
from monitor.soft_sensors.folds import make_folds
from monitor.soft_sensors.linear import collinearity_warning, fit_linear
from monitor.soft_sensors.network import fit_network
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.preparation import Prepared, as_measured, at_sample_times, prepare
from monitor.soft_sensors.results import LagSearch, Pairs, Regression, TargetResult
from monitor.soft_sensors.sensor import SoftSensor
from monitor.times import sampling_period

_ENOUGH_FOR_A_MARGIN = 10


def fit_regression(table: Table, targets: Sequence[str], test: Table | None, options: Options) -> Regression:
    """Every other tag that is not excluded is an input."""
    if test is not None and options.test_share:
        raise InputError("give --test or --test-share, not both")
    names = _target_names(table, targets)
    table = at_sample_times(as_measured(table, names), names, options.delay_seconds)
    if test is not None:
        test = at_sample_times(as_measured(test, names), names, options.delay_seconds)
    learned = round(len(table.values) * (1 - options.test_share))
    times = None if table.times is None else table.times[:learned]
    period = None if times is None else sampling_period(times)
    prepared = prepare(replace(table, values=table.values[:learned], times=times), names, period, options)

    found: dict[str, TargetResult] = {}
    for group, design in prepared.designs:
        folds = make_folds(len(design), times is not None, options)
        fit = (fit_network if options.method == "network" else fit_linear)(design, folds.positions, options)
        found |= {name: assess(fit, design, column, folds.name) for column, name in enumerate(group)}
    results = {name: found[name] for name in names}

    test_table = table if options.test_share else test
    if test_table is not None:
        sensor = _assemble(prepared, results, table, period, options)
        _test(sensor, results, test_table, learned if options.test_share else 0)
    return Regression(
        sensor=_assemble(prepared, results, table, period, options),
        options=options,
        table=table,
        test_table=test_table,
        features=[
            f"{tag}[-{lag}]" if lag else tag for lag in range(prepared.lags + 1) for tag in prepared.tags
        ],
        targets=results,
        lag_search=prepared.lag_search,
        set_aside=prepared.set_aside,
        notes=[
            *table.notes,
            *prepared.notes,
            *(f"test file: {note}" for note in (test.notes if test else [])),
        ],
        warnings=_warnings(results, prepared.lag_search, options),
    )


def _target_names(table: Table, targets: Sequence[str]) -> list[str]:
    if not targets:
        raise InputError("name at least one target")
    for target in targets:
        if target in table.set_aside:
            raise InputError(f"{target!r} cannot be a target: {table.set_aside[target]}")
    return list(dict.fromkeys(table.tags[column] for column in table.columns(targets)))


def _assemble(
    prepared: Prepared, results: dict[str, TargetResult], table: Table, period: float | None, options: Options
) -> SoftSensor:
    domain, shape = prepared.domain, (prepared.lags + 1, len(prepared.tags), -1)
    means = np.array([result.fitted.measured.mean() for result in results.values()])
    slopes = np.column_stack([result.standardized * result.std for result in results.values()])
    weights, output_weights, output_biases = slopes, None, None
    if layers := [result.fit.layers for result in results.values() if result.fit.layers]:
        stds = np.array([result.std for result in results.values()])
        weights = np.hstack([layer[0] for layer in layers])
        biases = np.concatenate([layer[1] for layer in layers])
        own_units = np.eye(len(layers)).repeat(len(biases) // len(layers), axis=0)
        output_weights = own_units * np.vstack([layer[2] for layer in layers]) * stds
        output_biases = np.concatenate([layer[3] for layer in layers]) * stds + means
    else:
        centre = np.tile(domain.means, prepared.lags + 1)
        biases = np.array([result.intercept + centre @ result.coefficients for result in results.values()])
    return SoftSensor(
        method=options.method,
        tags=prepared.tags,
        targets=list(results),
        units={tag: table.units[tag] for tag in [*prepared.tags, *results] if tag in table.units},
        period=period,
        lags=prepared.lags,
        lab_delay=options.delay_seconds,
        bias_gain=float(options.bias_gain),
        domain=domain,
        weights=weights.reshape(shape),
        biases=biases,
        output_weights=output_weights,
        output_biases=output_biases,
        sensitivities=slopes.reshape(shape),
        margins=np.array([result.figures["margin"] for result in results.values()]),
        figures={
            name: {key: value for key, value in result.figures.items() if math.isfinite(value)}
            for name, result in results.items()
        },
    )


def _test(sensor: SoftSensor, results: dict[str, TargetResult], table: Table, first_row: int) -> None:
    """Add to each result how the stored sensor does on the rows from `first_row`."""
    try:
        predicted, measured = sensor.predict_table(table).values, table.arranged(sensor.targets)
    except InputError as error:
        raise InputError(f"cannot test the fit: {error}") from error
    for column, (name, result) in enumerate(results.items()):
        rows = first_row + np.flatnonzero(np.isfinite(measured + predicted)[first_row:, column])
        if not len(rows):
            raise InputError(f"no test row has both {name!r} and the inputs; test on more rows")
        result.tested = Pairs(rows, measured[rows, column], predicted[rows, column])
        result.agreement["test"] = agreement(result.tested)
        if len(rows) >= _ENOUGH_FOR_A_MARGIN:
            result.figures["margin"] = max(result.figures["margin"], margin(result.tested))


def _warnings(results: dict[str, TargetResult], search: LagSearch | None, options: Options) -> list[str]:
    warnings = []
    if search and search.chosen == search.tried[-1]:
        warnings.append(
            f"--lags auto could try no more than {search.chosen} on this data; more may do better"
        )
    for name, result in results.items():
        fit = result.fit
        if options.rule.isdigit() and fit.components < int(options.rule):
            warnings.append(
                f"the rows and inputs support only {fit.components} components, "
                f"not the {options.components} asked for"
            )
        elif options.rule == "cv" and len(fit.tried) == fit.components == options.max_components:
            warnings.append(f"PRESS still falls at {fit.components} components; raise --max-components")
        if collinear := collinearity_warning(fit.condition_number):
            warnings.append(collinear)
        if any(not figures["r2"] > 0 for figures in result.agreement.values() if figures["rows"] > 1):
            warnings.append(f"on held-out rows, the model predicts {name} no better than its mean does")
    return list(dict.fromkeys(warnings))

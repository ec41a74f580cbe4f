"""The bias update and the `soft_sensor` alarm, tried on a table that has the lab results."""

from typing import Any, NamedTuple

import numpy as np

from monitor.alarms.delay import DelayTimer
from monitor.engine.lab.comparison import Matches, biases_by_row, compare
from monitor.errors import InputError
from monitor.records import Array, Mask, Table
from monitor.soft_sensors import Prediction, SoftSensor
from monitor.soft_sensors.lab import BiasFilter, first_rows, new_rows, own_rows
from monitor.times import sampling_period


class LabBacktest(NamedTuple):
    # By row: what was added to the estimate, and the alarm's condition.
    biases: Array
    alarm: Mask
    figures: dict[str, Any]


def backtest_labs(
    sensor: SoftSensor, table: Table, prediction: Prediction, turnaround: float = 0.0
) -> dict[str, LabBacktest]:
    """For each target that has results. Each is known from its stamp, or `turnaround` after its sample."""
    if table.times is None and (turnaround or sensor.lab_delay):
        if turnaround:
            raise InputError("--lab-turnaround needs times, and the data has none; see --time-column")
        return {}
    found = {}
    for at, column in enumerate(table.find(sensor.targets)):
        if column is None or not len(stamped := new_rows(table.values[:, column])):
            continue
        sampled = known = stamped
        if (times := table.times) is not None and (turnaround or sensor.lab_delay):
            period, taken = sampling_period(times), times[stamped] - sensor.lab_delay
            sampled = own_rows(times, taken, period)
            known = np.maximum(stamped, first_rows(times, taken + turnaround, period))
        expected = np.where(sampled >= 0, prediction.values[sampled, at], np.nan)
        results = Matches(known, table.values[stamped, column], expected, prediction.margins[sampled, at])
        matches = results.with_estimates()
        comparison = compare(matches, BiasFilter(), sensor.bias_gain, DelayTimer())
        biases, alarm = (
            biases_by_row(matches, comparison, len(table.values)),
            np.zeros(len(table.values), bool),
        )
        for result, active in comparison.flips:
            alarm[matches.rows[result] :] = active
        # Each result judges the estimate as it stood when its sample was taken.
        errors = matches.measured - matches.expected
        figures = {
            "matched": len(errors),
            "unmatched": len(stamped) - len(errors),
            "rmse": _rmse(errors),
            "rmse_corrected": _rmse(errors - biases[sampled[np.isfinite(expected)]]),
            "bias": comparison.biases.item(-1),
            "alarms": sum(active for _, active in comparison.flips),
        }
        found[sensor.targets[at]] = LabBacktest(biases, alarm, figures)
    return found


def _rmse(errors: Array) -> float | None:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else None

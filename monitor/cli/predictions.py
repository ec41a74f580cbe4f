"""`pcamon score` on a soft sensor."""

from pathlib import Path
from typing import Any

import click

from monitor.cli.printing import printable
from monitor.cli.sources import sources
from monitor.engine.lab.backtest import backtest_labs
from monitor.records import Table
from monitor.soft_sensors import SoftSensor
from monitor.times import parse_duration

turnaround_option = click.option(
    "--lab-turnaround",
    metavar="DURATION",
    help="For a soft sensor's bias update: a result is known this long after its sample was taken.",
)


def predictions(
    sensor: SoftSensor, table: Table, turnaround: str | None, report: Path | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns to write, and by target the figures of the bias update."""
    prediction = sensor.predict_table(table)
    labs = backtest_labs(sensor, table, prediction, parse_duration(turnaround or 0))
    if report:
        from monitor.reports.predictions import prediction_page

        prediction_page(sensor, table, prediction, labs).write(report, sources())
    columns: dict[str, Any] = prediction.columns(sensor.targets)
    for target, lab in labs.items():
        columns |= {
            f"{target}_corrected": columns[f"{target}_predicted"] + lab.biases,
            f"{target}_bias": lab.biases,
            f"{target}_alarm": lab.alarm,
        }
    return columns, {target: lab.figures for target, lab in labs.items()}


def print_labs(labs: dict[str, Any], err: bool) -> None:
    for target, it in labs.items():
        text = f"{target}: {it['matched']:,} of {it['matched'] + it['unmatched']:,} results have an estimate"
        if it["matched"]:
            text += (
                f". RMSE {it['rmse']:.4g}, and {it['rmse_corrected']:.4g} with the bias update, "
                f"which ends at {it['bias']:+.4g}. Alarms: {it['alarms']}"
            )
        click.echo(printable(f"{text}."), err=err)

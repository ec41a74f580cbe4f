"""`pcamon inspect`: what a model is, and what it was trained on."""

from pathlib import Path
from typing import Any

import click

from monitor.baseline import Baseline
from monitor.batch.quality import QualityModel
from monitor.cli.batch_quality import show_model
from monitor.cli.model_summary import describe, longest_holds, print_fields, print_summary
from monitor.cli.printing import FILE, json_option, print_json, print_table
from monitor.soft_sensors import SoftSensor
from monitor.storage.model_file import read_model
from monitor.times import format_duration


@click.command()
@click.argument("model", type=FILE)
@json_option
def command(model: Path, as_json: bool) -> None:
    content, model_id = read_model(model, Baseline | SoftSensor | QualityModel)
    if isinstance(content, QualityModel):
        show_model(content, model_id, as_json)
    elif isinstance(content, SoftSensor):
        _show_soft_sensor(content, model_id, as_json)
    elif as_json:
        print_json(describe(content, model_id))
    else:
        print_summary(content, model_id, every_tag=True)
        _print_tags(content)


def _print_tags(baseline: Baseline) -> None:
    header = ["Tag", "Units"]
    columns: list[list[Any]] = [baseline.tags, [baseline.units.get(tag) for tag in baseline.tags]]
    places = [f" in {name}" for name in baseline.detector.mode_names] or [""]
    for place, monitor in zip(places, baseline.monitors, strict=True):
        header += [f"Mean{place}", "Std dev"]
        columns += [monitor.means.tolist(), monitor.stds.tolist()]
    click.echo()
    print_table([*header, "Longest hold"], zip(*columns, longest_holds(baseline), strict=True))


def _show_soft_sensor(sensor: SoftSensor, model_id: str, as_json: bool) -> None:
    if as_json:
        shown = ("method", "tags", "targets", "units", "period", "lags", "lab_delay", "bias_gain", "figures")
        print_json({"kind": "soft_sensor", "id": model_id} | {name: getattr(sensor, name) for name in shown})
        return
    spacing = f", {format_duration(sensor.period)} apart" if sensor.period else ""
    print_fields(
        [
            ("Model", f"{model_id}, a soft sensor by {sensor.method}"),
            ("Targets", ", ".join(sensor.targets)),
            ("Inputs", ", ".join(sensor.tags)),
            ("Lags", f"{sensor.lags}{spacing}" if sensor.lags else ""),
            ("Lab delay", format_duration(sensor.lab_delay) if sensor.lab_delay else ""),
            ("Bias gain", f"{sensor.bias_gain:g}"),
        ]
    )
    names = list(dict.fromkeys(name for figures in sensor.figures.values() for name in figures))
    rows = [[target, *map(figures.get, names)] for target, figures in sensor.figures.items()]
    click.echo()
    print_table(["Target", *names], rows)

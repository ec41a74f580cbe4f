"""What `train` and `inspect` say about a monitor, as text and as JSON."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import click
import numpy as np
from msgspec import to_builtins
from msgspec.structs import asdict

from monitor.baseline import ENDLESS_HOLD, Baseline
from monitor.cli.printing import print_table, printable
from monitor.reports.batch_sheets import batch_sheets
from monitor.reports.model_summary import (
    modes_sheet,
    shifts_caption,
    shifts_sheet,
    summary_fields,
    upsets_sheet,
)
from monitor.reports.sheet import Sheet
from monitor.times import format_time

_UPSETS_SHOWN, _SHIFTS_SHOWN = 10, 60


def describe(baseline: Baseline, model_id: str) -> dict[str, Any]:
    detector, summary = baseline.detector, baseline.summary
    return {
        "kind": "monitor",
        "id": model_id,
        "method": baseline.settings.method,
        "tags": baseline.tags,
        "units": baseline.units,
        "components": summary.components,
        "limits": dict(zip(detector.statistics, detector.limits, strict=True)),
        "period": baseline.period,
        "alarm_rule": baseline.rule,
        "running": baseline.running,
        "settings": baseline.settings,
        "constants": baseline.constants,
        "means": detector.means,
        "deviations": detector.stds,
        # With modes, those of the mode in which each tag must move farthest.
        "detectable_shifts": np.max(baseline.detectable_shifts, axis=0),
        "longest_holds": longest_holds(baseline),
        **_with_written_times(asdict(summary)),
        "upsets": [_with_written_times(asdict(upset)) for upset in summary.upsets],
        "modes": [
            to_builtins(mode)
            | {
                "limits": it.named_limits,
                "means": it.means,
                "deviations": it.stds,
                "detectable_shifts": shifts,
            }
            for mode, it, shifts in zip(
                summary.modes, baseline.monitors, baseline.detectable_shifts, strict=False
            )
        ],
    }


def longest_holds(baseline: Baseline) -> list[int | None]:
    """None for a tag that rests throughout a mode."""
    return [int(hold) if hold < ENDLESS_HOLD else None for hold in baseline.longest_holds]


def print_summary(baseline: Baseline, model_id: str, every_tag: bool = False) -> None:
    summary = baseline.summary
    model = f"{model_id}, {baseline.settings.method}, trained {format_time(round(summary.trained_at))}"
    print_fields([("Model", model), *summary_fields(baseline)])
    for sheet in (modes_sheet(baseline), *batch_sheets(baseline)):
        _print_sheet(sheet)
    _print_sheet(Sheet.of_rows("", ["Tag set aside", "Why"], summary.set_aside.items()))
    _print_sheet(upsets_sheet(summary.upsets, _UPSETS_SHOWN))
    if len(summary.upsets) > _UPSETS_SHOWN:
        click.echo(f"and {len(summary.upsets) - _UPSETS_SHOWN:,} shorter ones, which --json lists")
    shifts, shown = shifts_sheet(baseline), None if every_tag else _SHIFTS_SHOWN
    _print_sheet(replace(shifts, columns=[column[:shown] for column in shifts.columns]))
    if shown and len(shifts) > shown:
        click.echo(f"and {len(shifts) - shown:,} more, which pcamon inspect lists")
    click.echo(shifts_caption(baseline))
    for note in summary.notes:
        click.echo(f"\nNote: {printable(note)}")


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    """Those that have something to say."""
    for name, text in fields:
        if text:
            click.echo(f"{name:<12}{printable(text)}")


def _with_written_times(fields: dict[str, Any]) -> dict[str, Any]:
    times = [name for name in ("trained_at", "start", "end") if fields.get(name) is not None]
    return fields | {name: format_time(fields[name]) for name in times}


def _print_sheet(sheet: Sheet) -> None:
    if len(sheet):
        click.echo()
        print_table(sheet.header, zip(*sheet.columns, strict=True))

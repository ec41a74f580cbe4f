"""The report of `pcamon score` on a monitor."""

import os
from collections.abc import Sequence

import numpy as np

from monitor.baseline import Baseline
from monitor.engine.backtest import Backtest
from monitor.engine.results import Scores
from monitor.records import Indices, Table
from monitor.reports.control_charts import Shade, control_charts, shade
from monitor.reports.drawing import BLUE, GREY, ORANGE, RED, Timeline, drawing
from monitor.reports.episodes import Episode, study
from monitor.reports.page import Chart, Listing, Section, write_page
from monitor.reports.sheet import Sheet
from monitor.stats.series import runs
from monitor.times import format_duration, format_time

_MAX_STUDIED = 12
_MAX_LISTED = 500
_MAX_CONTRIBUTORS = 7


def write_backtest_report(path: str | os.PathLike[str], result: Backtest, notes: Sequence[str] = ()) -> None:
    baseline, scores = result.baseline, result.scores
    table = Table(baseline.inputs, result.values, result.times)
    timeline, spans = Timeline(table), np.column_stack(runs(scores.alarm))
    unscored = np.isin(scores.quality, ["bad", "stopped"])
    shades = [Shade("alarm", scores.alarm, RED), Shade("stopped, or bad data", unscored, GREY)]
    charts = control_charts(timeline, scores.statistics, scores.limits, shades)
    sections = [
        Section("Control charts", charts, "Every peak is drawn, and short alarms are widened to show.")
    ]
    if others := [episode for episode in result.episodes if episode.alarm != "process"]:
        rows = [
            [
                other.alarm,
                _place(table, other.first_row - 1),
                _length(table, other.first_row - 1, other.first_row - 1 + other.rows),
                other.message,
            ]
            for other in others
        ]
        sheet = Sheet.of_rows("In order of time", ["alarm", "raised", "lasted", "message"], rows)
        sections.append(Section("Sensor and data alarms", [Listing(sheet, wide=True)]))
    if len(spans):
        longest = np.sort(np.argsort(spans[:, 0] - spans[:, 1], kind="stable")[:_MAX_STUDIED])
        chosen = {int(index) + 1: (int(spans[index, 0]), int(spans[index, 1])) for index in longest}
        text = f"The {_MAX_STUDIED} longest are drawn below." if len(spans) > _MAX_STUDIED else ""
        sections.append(Section("Process alarms", [_listing(table, scores, spans)], text))
        for episode in study(result, chosen):
            sections.append(_episode_section(episode, baseline, table, timeline, scores))

    headline = f"{len(scores):,} rows"
    if table.times is not None:
        headline += f" from {_place(table, 0)} to {_place(table, len(scores) - 1)}"
    headline += (
        f"; {len(spans):,} process alarm{'' if len(spans) == 1 else 's'}; "
        f"{scores.exceeded.mean():.1%} of rows over a limit, and {scores.alarm.mean():.1%} in alarm"
    )
    warnings = (
        [f"{unscored.mean():.1%} of rows were not scored: stopped, or bad data"] if unscored.any() else []
    )
    write_page(path, "Backtest", headline, sections, notes, warnings)


def _listing(table: Table, scores: Scores, spans: Indices) -> Listing:
    rows = []
    for number, (start, stop) in enumerate(spans[:_MAX_LISTED].tolist(), 1):
        ratios = [
            values[start:stop] / scores.limits[name][start:stop] for name, values in scores.statistics.items()
        ]
        suspects = ", ".join(f"{suspect.tag} ({suspect.share:.0%})" for suspect in scores.suspects(start))
        cleared = _place(table, stop) if stop < len(scores) else "still active"
        peak = float(f"{np.nanmax(ratios):.3g}")
        rows.append([number, _place(table, start), cleared, _length(table, start, stop), peak, suspects])
    header = ["episode", "raised", "cleared", "lasted", "peak ÷ limit", "suspects when raised"]
    cut = f"The first {_MAX_LISTED} of {len(spans):,}." if len(spans) > _MAX_LISTED else ""
    return Listing(Sheet.of_rows("In order of time", header, rows), cut, wide=True, most_rows=_MAX_LISTED)


def _episode_section(
    episode: Episode, baseline: Baseline, table: Table, timeline: Timeline, scores: Scores
) -> Section:
    worst = np.argsort(-np.maximum(episode.at_onset, episode.overall), kind="stable")[:_MAX_CONTRIBUTORS]
    contributions = Sheet(
        "Contributions",
        ["tag", "% at the onset", "% over the episode"],
        [[baseline.tags[tag] for tag in worst], 100 * episode.at_onset[worst], 100 * episode.overall[worst]],
    )
    caption = "The onset says most about the cause; later, the fault spreads to other tags."
    parts: list[Chart | Listing] = [Listing(contributions, caption, bars=[1, 2])]
    x, measured, expected = (
        timeline.x[episode.window],
        np.vstack(episode.measured),
        np.vstack(episode.expected),
    )
    for position, column in enumerate(episode.suspects):
        tag = baseline.tags[column]
        unit = baseline.units.get(tag)
        with drawing(f"{tag} ({unit})" if unit else tag, height=2.5) as drawn:
            drawn.line(x, expected[:, position], color=ORANGE, label="expected")
            drawn.line(x, measured[:, position], color=BLUE, label="measured")
            drawn.along(timeline)
            shade(drawn, x, Shade("alarm", scores.alarm[episode.window], RED))
        parts.append(drawn.chart)
    when = f"{_place(table, episode.start)}, for {_length(table, episode.start, episode.stop)}"
    return Section(f"Episode {episode.number}: {when}", parts)


def _place(table: Table, row: int) -> str:
    return f"row {row + 1}" if table.times is None else format_time(table.times[row])


def _length(table: Table, start: int, stop: int) -> str:
    if table.times is None:
        return f"{stop - start} rows"
    return format_duration(float(table.times[min(stop, len(table.times) - 1)] - table.times[start]))

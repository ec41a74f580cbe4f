"""The report of `pcamon score` on a monitor."""

import os
from collections.abc import Sequence

import numpy as np

from monitor.baseline import Baseline
from monitor.engine.backtest import Backtest, Episode
from monitor.engine.results import Scores
from monitor.records import Table
from monitor.reports.control_charts import Shade, control_charts, shade
from monitor.reports.drawing import BLUE, GREY, ORANGE, RED, drawing
from monitor.reports.episodes import EpisodeStudy, study
from monitor.reports.page import Chart, Listing, Page, Section
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import Timeline
from monitor.times import format_duration, format_time

_MAX_STUDIED = 12
_MAX_LISTED = 500
_MAX_CONTRIBUTORS = 7


def write_backtest_report(path: str | os.PathLike[str], result: Backtest, notes: Sequence[str] = ()) -> None:
    baseline, scores = result.spec.baseline, result.scores
    table = Table(result.spec.tags, result.values, result.times)
    timeline, episodes = Timeline(table), result.process_episodes
    unscored = np.isin(scores.quality, ["bad", "stopped"])
    shades = [Shade("alarm", scores.alarm, RED), Shade("stopped, or bad data", unscored, GREY)]
    charts = control_charts(timeline, scores.statistics, scores.limits, shades)
    sections = [
        Section("Control charts", charts, "Every peak is drawn, and short alarms are widened to show.")
    ]
    if others := [episode for episode in result.episodes if episode.alarm != "process"]:
        rows = [
            [other.alarm, _place(table, other.span.start), _length(other), other.message] for other in others
        ]
        sheet = Sheet.of_rows("In order of time", ["alarm", "raised", "lasted", "message"], rows)
        sections.append(Section("Sensor and data alarms", [Listing(sheet, wide=True)]))
    if episodes:
        longest = sorted(sorted(range(len(episodes)), key=lambda at: -episodes[at].rows)[:_MAX_STUDIED])
        text = f"The {_MAX_STUDIED} longest are drawn below." if len(episodes) > _MAX_STUDIED else ""
        sections.append(Section("Process alarms", [_listing(table, scores, episodes)], text))
        for at, studied in zip(longest, study(result, [episodes[at] for at in longest]), strict=True):
            title = f"Episode {at + 1}: {_place(table, studied.span.start)}, for {_length(episodes[at])}"
            sections.append(Section(title, _episode_parts(studied, baseline, timeline, scores)))

    headline = f"{len(scores):,} rows"
    if table.times is not None:
        headline += f" from {_place(table, 0)} to {_place(table, len(scores) - 1)}"
    headline += (
        f"; {len(episodes):,} process alarm{'' if len(episodes) == 1 else 's'}; "
        f"{scores.exceeded.mean():.1%} of rows over a limit, and {scores.alarm.mean():.1%} in alarm"
    )
    warnings = (
        [f"{unscored.mean():.1%} of rows were not scored: stopped, or bad data"] if unscored.any() else []
    )
    Page("Backtest", headline, sections, notes, warnings).write(path)


def _listing(table: Table, scores: Scores, episodes: list[Episode]) -> Listing:
    rows = []
    for number, episode in enumerate(episodes[:_MAX_LISTED], 1):
        span = episode.span
        ratios = [values[span] / scores.limits[name][span] for name, values in scores.statistics.items()]
        suspects = ", ".join(f"{suspect.tag} ({suspect.share:.0%})" for suspect in episode.suspects)
        cleared = _place(table, span.stop) if episode.cleared else "still active"
        peak = float(f"{np.nanmax(ratios):.3g}")
        rows.append([number, _place(table, span.start), cleared, _length(episode), peak, suspects])
    header = ["episode", "raised", "cleared", "lasted", "peak ÷ limit", "suspects when raised"]
    cut = f"The first {_MAX_LISTED} of {len(episodes):,}." if len(episodes) > _MAX_LISTED else ""
    return Listing(Sheet.of_rows("In order of time", header, rows), cut, wide=True, max_rows=_MAX_LISTED)


def _episode_parts(
    episode: EpisodeStudy, baseline: Baseline, timeline: Timeline, scores: Scores
) -> list[Chart | Listing]:
    worst = np.argsort(-np.maximum(episode.at_onset, episode.overall), kind="stable")[:_MAX_CONTRIBUTORS]
    contributions = Sheet(
        "Contributions",
        ["tag", "% at the onset", "% over the episode"],
        [[baseline.tags[tag] for tag in worst], 100 * episode.at_onset[worst], 100 * episode.overall[worst]],
    )
    caption = "The onset says most about the cause; later, the fault spreads to other tags."
    parts: list[Chart | Listing] = [Listing(contributions, caption, bars=[1, 2])]
    rows = np.concatenate(episode.rows)
    x, measured, expected = timeline.x[rows], np.vstack(episode.measured), np.vstack(episode.expected)
    for position, column in enumerate(episode.suspects):
        tag = baseline.tags[column]
        unit = baseline.units.get(tag)
        with drawing(f"{tag} ({unit})" if unit else tag, height=2.5) as drawn:
            drawn.line(x, expected[:, position], color=ORANGE, label="expected")
            drawn.line(x, measured[:, position], color=BLUE, label="measured")
            drawn.along(timeline)
            shade(drawn, x, Shade("alarm", scores.alarm[rows], RED))
        parts.append(drawn.chart)
    return parts


def _place(table: Table, row: int) -> str:
    return f"row {row + 1}" if table.times is None else format_time(table.times[row])


def _length(episode: Episode) -> str:
    return f"{episode.rows} rows" if episode.seconds is None else format_duration(episode.seconds)

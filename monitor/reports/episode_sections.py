"""A section of the backtest's report for each episode: its suspects against their expected values."""

from typing import NamedTuple

import numpy as np

from monitor.engine.backtest import Backtest, Episode
from monitor.records import name_some
from monitor.reports.control_charts import Shade, shade
from monitor.reports.drawing import BLUE, ORANGE, drawing
from monitor.reports.episodes import EpisodeStudy, study
from monitor.reports.grid import Link
from monitor.reports.page import Chart, Listing, Section
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import Timeline

OVERVIEW = "overview"
_MAX_CONTRIBUTORS = 7


class Numbered(NamedTuple):
    episode: Episode
    # Among those of its kind of alarm.
    number: int
    has_section: bool

    @property
    def kind(self) -> str:
        return "Drift" if self.episode.alarm == "drift" else "Episode"

    @property
    def label(self) -> str:
        return f"{'D' * (self.episode.alarm == 'drift')}{self.number}"

    @property
    def anchor(self) -> str:
        return f"{self.kind.lower()}-{self.number}" if self.has_section else ""


def suspects_text(episode: Episode) -> str:
    if episode.alarm == "drift":
        return name_some([it.deviation() for it in episode.suspects], 4) if episode.suspects else "unsteady"
    later = name_some([suspect.tag for suspect in episode.later_suspects], 4)
    named = ", ".join(f"{suspect.tag} ({suspect.share:.0%})" for suspect in episode.suspects)
    return named + f"; later also {later}" * bool(episode.later_suspects)


def episode_sections(
    result: Backtest, numbered: list[Numbered], timeline: Timeline, shades: list[Shade]
) -> list[Section]:
    sections = []
    for it, studied in zip(numbered, study(result, [it.episode for it in numbered]), strict=True):
        episode, span = it.episode, it.episode.span
        length = timeline.length(span.start, span.stop)
        title = f"{it.kind} {it.label}: {timeline.place(span.start)}, for {length}"
        parts: list[Chart | Listing] = [*_trends(result, studied, timeline, shades)]
        if episode.alarm == "process":
            parts.append(_contributions(result, studied))
        links = [Link("Back to the charts", OVERVIEW), Link("Back to the list", episode.alarm)]
        sections.append(Section(title, parts, _story(episode, timeline), it.anchor, links))
    return sections


def _story(episode: Episode, timeline: Timeline) -> str:
    end = "was still active at the end"
    if episode.cleared:
        ended = "was handed over to the drift alarm" if episode.handed_over else "cleared"
        end = f"{ended} at {timeline.place(episode.span.stop)}"
    found = name_some([suspect.deviation() for suspect in episode.suspects], 4)
    text = f"The change began at {timeline.place(episode.onset_row - 1)}, and the alarm {end}."
    return text + f" When it rose: {found}." * bool(episode.suspects)


def _trends(result: Backtest, studied: EpisodeStudy, timeline: Timeline, shades: list[Shade]) -> list[Chart]:
    baseline, charts = result.spec.baseline, []
    rows, expected = np.concatenate(studied.rows), np.vstack(studied.expected)
    x, onset = timeline.x[rows], timeline.x[studied.episode.onset_row - 1]
    for position, column in enumerate(studied.suspects):
        tag, measured = baseline.tags[column], result.values[rows, column]
        unit = baseline.units.get(tag)
        with drawing(f"{tag} ({unit})" if unit else tag, height=2.4) as drawn:
            drawn.line(x, expected[:, position], color=ORANGE, label="expected")
            drawn.line(x, measured, color=BLUE, label="measured")
            drawn.axes.axvline(onset, color="black", linestyle=":", label="onset")
            drawn.along(timeline)
            for shading in shades:
                shade(drawn, x, shading._replace(rows=shading.rows[rows]))
        charts.append(drawn.chart)
    return charts


def _contributions(result: Backtest, studied: EpisodeStudy) -> Listing:
    tags = result.spec.baseline.tags
    raised = {tags.index(suspect.tag): suspect.share or 0.0 for suspect in studied.episode.suspects}
    others = np.argsort(-studied.overall, kind="stable")[:_MAX_CONTRIBUTORS].tolist()
    shown = list(dict.fromkeys([*studied.suspects, *others]))[:_MAX_CONTRIBUTORS]
    rows = [[tags[at], 100 * raised.get(at, np.nan), 100 * studied.overall[at]] for at in shown]
    sheet = Sheet.of_rows("Contributions", ["tag", "% when raised", "% over the episode"], rows)
    caption = "The suspects come first. The start says most about the cause; later, a fault spreads."
    return Listing(sheet, caption, bars=[1, 2])

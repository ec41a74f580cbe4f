"""The report of `pcamon train`."""

from datetime import UTC

import numpy as np

from monitor.baseline import Baseline
from monitor.records import Array, Table
from monitor.reports.batches import training_sections
from monitor.reports.component_charts import variance_charts
from monitor.reports.control_charts import Shade, control_charts, shade
from monitor.reports.drawing import BLUE, GREY, LANE, ORANGE, RED, drawing
from monitor.reports.model_summary import (
    model_headline,
    model_source,
    modes_sheet,
    shifts_caption,
    shifts_sheet,
    summary_sheet,
    upsets_sheet,
)
from monitor.reports.page import Chart, Listing, Page, Section, set_aside_listing
from monitor.reports.periods import periods_listing
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import Timeline
from monitor.reports.training_view import TrainingView, UpsetTrend
from monitor.stats.limits import t2_limit
from monitor.training import Training


def training_page(baseline: Baseline, view: TrainingView | None) -> Page:
    """Without a view, the page has what a model file holds."""
    summary, commonest = baseline.summary, baseline.summary.commonest_mode
    structure: list[Chart | Listing] = []
    if summary.components and not summary.batches:
        structure += variance_charts(summary.eigenvalues, summary.components, baseline.settings.components)
        if view and summary.components > 1:
            structure.append(_score_plot(baseline, view.scores))
        structure.append(_loadings(baseline))
    sections = [
        Section(
            "What to expect",
            [
                Listing(summary_sheet(baseline), wide=True),
                Listing(shifts_sheet(baseline), shifts_caption(baseline), max_rows=len(baseline.tags)),
            ],
        ),
        *training_sections(baseline),
        *([_modes(view.training, view.table)] if view and summary.modes else []),
        _set_aside(baseline, view),
        Section(
            "Held-out control charts",
            _held_out_charts(view) if view else [],
            "Each row is scored by a model that was fitted without it and its neighbours. "
            "Of long data, evenly spread stretches are scored."
            if view
            else "",
        ),
        Section(
            "Principal components",
            structure,
            f"Of mode {summary.modes[commonest].name}, the commonest." if summary.modes else "",
        ),
    ]
    zone = view.table.zone if view else UTC
    sources = {"Model": model_source(baseline, zone)}
    return Page("Training", model_headline(baseline), sections, summary.notes, zone=zone, sources=sources)


def _modes(training: Training, table: Table) -> Section:
    baseline, timeline = training.baseline, Timeline(table)
    names = baseline.detector.mode_names
    caption = "The rows that each mode was learned from. Of long data, evenly spread stretches are shown."
    with drawing("Modes in time", caption, wide=True, height=1 + LANE * len(names)) as drawn:
        for mode in range(len(names)):
            x = timeline.x[training.held_out.rows[training.modes == mode]]
            drawn.dots(x, np.full(len(x), float(mode)), color=BLUE)
        drawn.name_lanes([f"mode {name}" for name in names])
        drawn.along(timeline)
    means = [monitor.means for monitor in baseline.monitors]
    parts: list[Chart | Listing] = [
        drawn.chart,
        Listing(modes_sheet(baseline)),
        Listing(Sheet("Means", ["tag", *(f"mode {name}" for name in names)], [baseline.tags, *means])),
    ]
    return Section("Operating modes", parts, "Each has a monitor of its own.")


def _set_aside(baseline: Baseline, view: TrainingView | None) -> Section:
    summary = baseline.summary
    parts: list[Chart | Listing] = [*set_aside_listing(summary.set_aside)]
    if summary.upsets:
        parts.append(Listing(upsets_sheet(summary.upsets), wide=True))
    if view:
        timeline = Timeline(view.table)
        parts += [_upset_chart(baseline, trend, timeline) for trend in view.trends]
        parts += periods_listing(timeline, [_stopped(view)])
    return Section("What was set aside", parts, "" if parts else "No tag or upset was set aside.")


def _stopped(view: TrainingView) -> Shade:
    return Shade("stopped or settling", view.stopped, GREY)


def _upset_chart(baseline: Baseline, trend: UpsetTrend, timeline: Timeline) -> Chart:
    upset, x = trend.upset, timeline.x[trend.rows]
    numbers = trend.rows.start + 1 + np.arange(len(x))
    unit = baseline.units.get(upset.tag)
    title = f"{upset.tag}{f' ({unit})' if unit else ''}, set aside from {timeline.place(upset.first_row - 1)}"
    caption = "The tag that was farthest from normal. Operation like the shaded stretch will raise alarms."
    with drawing(title, caption, height=2.4) as drawn:
        drawn.line(x, trend.values, color=BLUE, linewidth=0.8)
        drawn.along(timeline)
        shade(
            drawn, x, Shade("set aside", (numbers >= upset.first_row) & (numbers <= upset.last_row), ORANGE)
        )
    return drawn.chart


def _held_out_charts(view: TrainingView) -> list[Chart]:
    (baseline, held_out, modes), table = view.training, view.table
    detector, count = baseline.detector, len(table.values)
    statistics = np.full((len(detector.statistics), count), np.nan)
    statistics[:, held_out.rows] = held_out.statistics.T
    # A row that was not scored is shown with the limits of the next that was.
    modes = modes[held_out.rows.searchsorted(np.arange(count)).clip(max=len(modes) - 1)]
    limits = np.array([monitor.limits for monitor in baseline.monitors])[modes].T
    upsets = np.zeros(count, bool)
    for upset in baseline.summary.upsets:
        upsets[upset.first_row - 1 : upset.last_row] = True
    return control_charts(
        Timeline(table),
        dict(zip(detector.statistics, statistics, strict=True)),
        dict(zip(detector.statistics, limits, strict=True)),
        [Shade("set aside as an upset", upsets, ORANGE), _stopped(view)],
    )


def _score_plot(baseline: Baseline, scores: Array) -> Chart:
    summary, confidence = baseline.summary, baseline.settings.confidence
    radii = np.sqrt(
        summary.eigenvalues[:2]
        * t2_limit(max([mode.rows for mode in summary.modes] or [summary.rows_used]), 2, confidence)
    )
    angles, shares = np.linspace(0, 2 * np.pi, 90), summary.eigenvalues / summary.eigenvalues.sum()
    caption = "The ellipse is for these two components alone. Separate clouds are separate operating modes."
    with drawing("Scores", caption, height=3.8) as drawn:
        drawn.dots(scores[:, 0], scores[:, 1], color=BLUE)
        label = f"T² at {100 * confidence:g}%"
        drawn.axes.plot(radii[0] * np.cos(angles), radii[1] * np.sin(angles), color=RED, label=label)
        drawn.axes.set(xlabel=f"PC1 ({shares[0]:.1%} of the variance)", ylabel=f"PC2 ({shares[1]:.1%})")
    return drawn.chart


def _loadings(baseline: Baseline) -> Listing:
    summary = baseline.summary
    count = min(summary.components, 4)
    loadings = summary.loadings[:, :count] * np.sqrt(summary.eigenvalues[:count])
    # Tags are grouped by the component that they follow most, the strongest first.
    order = np.lexsort((-np.abs(loadings).max(axis=1), np.abs(loadings).argmax(axis=1)))
    header = ["tag", *(f"PC{number + 1}" for number in range(count))]
    sheet = Sheet("Loadings", header, [[baseline.tags[tag] for tag in order], *loadings[order].T])
    caption = "Each tag's correlation with the leading components. Blue is positive, and orange negative."
    return Listing(sheet, caption, bars=range(1, count + 1))

"""Batches in reports: tags inside the band of the good ones, the score plot, and end quality."""

import numpy as np

from monitor.baseline import Baseline
from monitor.batch.detector import BatchDetector
from monitor.batch.quality import QualityFit
from monitor.batch.splitting import batch_rows
from monitor.batch.trajectory import BAND
from monitor.engine.backtest import Backtest
from monitor.records import Array, Indices, Mask
from monitor.reports.batch_sheets import (
    batch_sheets,
    quality_headline,
    quality_sheets,
    verdicts,
    verdicts_headline,
)
from monitor.reports.drawing import BLUE, GREEN, GREY, RED, drawing
from monitor.reports.page import Chart, Listing, Page, Section, set_aside_listing
from monitor.reports.sheet import Sheet

_MAX_DRAWN, _TAGS_DRAWN, _MAX_BANDS, _MAX_LISTED = 6, 4, 24, 500
_BAND = f"The band is {BAND:g} standard deviations of the good batches, either side of their mean."


def training_sections(baseline: Baseline) -> list[Section]:
    """None for a continuous unit."""
    if not isinstance(detector := baseline.detector, BatchDetector):
        return []
    batches = baseline.summary.batches
    rows = [[it.name, it.samples, it.peak, it.unusual or ""] for it in batches]
    sheet = Sheet.of_rows("Batches", ["batch", "samples", "peak ÷ limit", "set aside because"], rows)
    plot = _score_plot(baseline, detector, [], np.empty((0, 2)), np.empty(0, bool))
    listings = [
        *map(Listing, batch_sheets(baseline)),
        Listing(sheet, "Each is judged by a model that had not seen it.", wide=True),
    ]
    bands = [_band_chart(baseline, detector, tag) for tag in range(min(len(baseline.tags), _MAX_BANDS))]
    return [Section("Batches", [plot, *listings]), Section("The course of a good batch", bands, _BAND)]


def backtest_sections(result: Backtest) -> list[Section]:
    """None for a continuous unit."""
    baseline, scores = result.spec.baseline, result.scores
    if not isinstance(detector := baseline.detector, BatchDetector) or scores.batch is None:
        return []
    found = verdicts(result.events)
    names, bad = [it["batch"] for it in found], np.array([it["verdict"] != "good" for it in found], bool)
    plot = _score_plot(baseline, detector, names, np.reshape([it["scores"] for it in found], (-1, 2)), bad)
    listed = [[it["batch"], it["verdict"], it["samples"], it["message"].partition(": ")[2]] for it in found]
    sheet = Sheet.of_rows("Verdicts", ["batch", "verdict", "samples", "why"], listed)
    sections = [
        Section("Batches", [plot, Listing(sheet, wide=True, max_rows=_MAX_LISTED)], verdicts_headline(found))
    ]
    codes = result.values[:, result.spec.tags.index(baseline.batch_tags[0])]
    rows_of = {scores.batch[rows[0]]: rows[scores.steps[rows] >= 0] for rows in batch_rows(codes)}
    for batch in [it for it in found if it["verdict"] != "good"][:_MAX_DRAWN] or found[-1:]:
        if not len(rows := rows_of.get(batch["batch"], np.empty(0, np.intp))):
            continue
        values, steps = result.values[rows, : len(baseline.tags)], scores.steps[rows]
        away = np.nansum(detector.trajectory.deviations(values, steps) ** 2, axis=0)
        tags = dict.fromkeys([*map(baseline.tags.index, batch["suspects"]), *np.argsort(-away).tolist()])
        charts = [
            _band_chart(baseline, detector, tag, (steps, values[:, tag], scores.alarm[rows]))
            for tag in list(tags)[:_TAGS_DRAWN]
        ]
        text = f"{batch['message']}. These are its suspects and farthest tags. {_BAND}"
        sections.append(Section(f"Batch {batch['batch']}", charts, text[0].upper() + text[1:]))
    return sections


def quality_page(fit: QualityFit) -> Page:
    model, sheets = fit.model, quality_sheets(fit)
    sections = []
    for at, target in enumerate(model.targets):
        with drawing("Q² as the batch goes on", "How early the result can be told.") as progress:
            progress.line(100 * model.shares, model.q2[:, at], color=BLUE)
            progress.axes.set(xlabel="% of the batch", ylabel="cross-validated Q²")
        with drawing("Estimated against measured", "Each by a model that had not seen the batch.") as parity:
            known = ~np.isnan(fit.measured[:, at])
            parity.dots(fit.measured[known, at], fit.held_out[known, at], color=BLUE)
            middle = float(np.nanmean(fit.measured[:, at]))
            parity.axes.axline((middle, middle), slope=1, color=GREY)
            parity.axes.set(xlabel="measured", ylabel="estimated")
        sections.append(Section(target, [progress.chart, parity.chart]))
    sections.append(Section("Figures", [*map(Listing, sheets.values()), *set_aside_listing(fit.set_aside)]))
    return Page("End quality", quality_headline(fit), sections, fit.notes)


def _score_plot(
    baseline: Baseline, detector: BatchDetector, names: list[str], scores: Array, bad: Mask
) -> Chart:
    batches, trained = baseline.summary.batches, detector.batch_scores
    caption = "Each dot is a whole batch, by multiway PCA, in standard deviations of the good ones."
    unusual = np.array([bool(it.unusual) for it in batches])
    groups = [("good in training", trained[~unusual], GREY), ("good", scores[~bad], BLUE)]
    if names:
        label, odd, odd_names = "not good", scores[bad], np.array(names)[bad].tolist()
    else:
        label, odd, odd_names = "unusual", trained[unusual], [it.name for it in batches if it.unusual]
    with drawing("Batch scores", caption, height=3.8) as drawn:
        for name, points, colour in [*groups, (label, odd, RED)]:
            if len(points):
                drawn.dots(points[:, 0], points[:, 1], color=colour, label=name)
        drawn.name_points(odd, odd_names, RED)
        drawn.axes.set(xlabel="component 1", ylabel="component 2")
    return drawn.chart


def _band_chart(
    baseline: Baseline, detector: BatchDetector, tag: int, batch: tuple[Indices, Array, Mask] | None = None
) -> Chart:
    """`batch` has each sample's step, value and alarm. The band is then drawn as it was aligned to them."""
    trajectory, name = detector.trajectory, baseline.tags[tag]
    steps = np.arange(len(trajectory.means)) if batch is None else batch[0]
    x, (low, high) = np.arange(1.0, len(steps) + 1), trajectory.band(steps, tag)
    unit = baseline.units.get(name)
    with drawing(f"{name} ({unit})" if unit else name, height=2.4) as drawn:
        shown = np.unique(np.linspace(0, len(x) - 1, 400).astype(int))
        drawn.axes.fill_between(
            x[shown], low[shown], high[shown], color=GREEN, alpha=0.2, linewidth=0, label="good batches"
        )
        for phase in trajectory.phases[1:]:
            if (steps >= phase.first).any():
                drawn.axes.axvline(
                    (steps >= phase.first).argmax() + 0.5, color=GREY, linewidth=0.6, linestyle=":"
                )
        if batch is None:
            drawn.line(x, (low + high) / 2, color=GREEN)
        else:
            drawn.line(x, batch[1], color=BLUE, label="this batch")
            if batch[2].any():
                drawn.line(x, np.where(batch[2], batch[1], np.nan), color=RED, label="in alarm")
        drawn.counted("step" if batch is None else "sample")
    return drawn.chart

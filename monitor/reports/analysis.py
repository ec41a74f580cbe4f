"""The report of `pcamon analyze`."""

import numpy as np

from monitor.analysis.results import Analysis, GroupAnalysis
from monitor.reports.analysis_sheets import analysis_headline, analysis_sheets, analysis_title
from monitor.reports.component_charts import variance_charts
from monitor.reports.drawing import BLUE, GREY, ORANGE, drawing
from monitor.reports.groups import groups_page
from monitor.reports.names import short_names
from monitor.reports.page import Chart, Listing, Page, Section, set_aside_listing

_MAX_ARROWS = 15
_MAX_NAMED_ROWS = 60
_BROWN = "#8a3f05"


def analysis_page(result: Analysis | GroupAnalysis) -> Page:
    if isinstance(result, GroupAnalysis):
        return groups_page(result)
    sheets = analysis_sheets(result)
    signs = "Blue bars are positive and orange bars negative."
    matrix = sheets.pop("matrix")
    ranking = [Listing(sheets.pop("ranking"), signs, bars=[2])] if "ranking" in sheets else []
    loadings = Listing(
        sheets.pop("loadings"),
        f"A communality is the share of a tag's variance that is kept. {signs}",
        wide=result.components > 3,
        bars=range(2, 2 + result.components),
    )
    variance = [Listing(sheets.pop(name)) for name in ("eigenvalues", "rules", "factors") if name in sheets]
    rest = [Listing(sheet, wide=len(sheet.header) > 5) for sheet in sheets.values()]
    sections = [
        Section(
            "Variance", [*variance_charts(result.eigenvalues, result.components, result.rule), *variance]
        ),
        Section("Structure", [*([_biplot(result)] if result.components > 1 else []), loadings, *ranking]),
        Section(
            "Tables",
            [
                Listing(matrix, wide=True, bars=range(1, len(matrix.header)), max_rows=60),
                *rest,
                *set_aside_listing(result.set_aside),
            ],
        ),
    ]
    return Page(
        analysis_title(result), analysis_headline(result), sections, result.notes, zone=result.table.zone
    )


def _biplot(result: Analysis) -> Chart:
    scores, loadings = result.scores[:, :2], result.loadings[:, :2]
    longest = np.argsort(-np.hypot(*loadings.T), kind="stable")[:_MAX_ARROWS]
    tips = loadings[longest] * 0.8 / np.abs(loadings / np.nanmax(np.abs(scores), axis=0)).max()
    which = f"the {_MAX_ARROWS} longest " if len(loadings) > _MAX_ARROWS else "the "
    caption = f"Dots are rows. Arrows are {which}loadings, stretched alike. Overlapping names are left out."
    with drawing("Biplot", caption, wide=True, height=5) as drawn:
        axes = drawn.axes
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.axvline(0, color=GREY, linewidth=0.6)
        drawn.dots(scores[:, 0], scores[:, 1], color=BLUE)
        for tip in tips:
            arrow = {
                "arrowstyle": "->",
                "color": ORANGE,
                "alpha": 0.55,
                "linewidth": 0.9,
                "shrinkA": 0,
                "shrinkB": 0,
            }
            axes.annotate("", tuple(tip), (0, 0), arrowprops=arrow)
        axes.update_datalim(tips)
        axes.margins(0.08)
        axes.set_xlabel(f"{result.names[0]} ({result.explained[0]:.1%} of the variance)")
        axes.set_ylabel(f"{result.names[1]} ({result.explained[1]:.1%})")
        names = short_names(result.tags)
        drawn.name_points(tips, [names[tag] for tag in longest], _BROWN)
        if labels := result.table.labels:
            known = np.flatnonzero(np.isfinite(scores[:, 0]))
            farthest = known[np.argsort(-np.hypot(*scores[known].T))[:_MAX_NAMED_ROWS]]
            drawn.name_points(scores[farthest], short_names([labels[row] for row in farthest]), BLUE)
    return drawn.chart

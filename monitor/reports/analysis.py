"""The report of `pcamon analyze`."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from monitor.analysis import Analysis
from monitor.records import Array
from monitor.reports.analysis_sheets import analysis_headline, analysis_sheets, analysis_title
from monitor.reports.component_charts import variance_charts
from monitor.reports.drawing import BLUE, GREY, ORANGE, drawing
from monitor.reports.page import Chart, Listing, Page, Section, set_aside_listing

_MAX_ARROWS = 15
_MAX_NAMED_ROWS = 60
_LONGEST_NAME = 24
_BROWN = "#8a3f05"


def analysis_page(result: Analysis) -> Page:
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
        Section("Variance", [*variance_charts(result.eigenvalues, result.components), *variance]),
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
    return Page(analysis_title(result), analysis_headline(result), sections, result.notes)


def _biplot(result: Analysis) -> Chart:
    scores, loadings = result.scores[:, :2], result.loadings[:, :2]
    longest = np.argsort(-np.hypot(*loadings.T), kind="stable")[:_MAX_ARROWS]
    tips = loadings[longest] * 0.8 / np.abs(loadings / np.nanmax(np.abs(scores), axis=0)).max()
    which = f"the {_MAX_ARROWS} longest " if len(loadings) > _MAX_ARROWS else "the "
    caption = f"Dots are rows. Arrows are {which}loadings, stretched alike. Overlapping names are left out."
    with drawing("Biplot", caption, wide=True, height=6) as drawn:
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
        taken: list[Bbox] = []
        _name_points(axes, tips, [result.tags[tag] for tag in longest], _BROWN, taken)
        if labels := result.table.labels:
            known = np.flatnonzero(np.isfinite(scores[:, 0]))
            farthest = known[np.argsort(-np.hypot(*scores[known].T))[:_MAX_NAMED_ROWS]]
            _name_points(axes, scores[farthest], [labels[row] for row in farthest], BLUE, taken)
    return drawn.chart


def _name_points(axes: Axes, points: Array, names: Sequence[str], colour: str, taken: list[Bbox]) -> None:
    """Put each name in the first free place beside its point. Sizes are in typographic points."""
    axes.autoscale_view()
    to_points = 72 / axes.figure.dpi
    frame = Bbox(axes.bbox.get_points() * to_points)
    for point, whole in zip(points, names, strict=True):
        name = whole if len(whole) <= _LONGEST_NAME else f"{whole[: _LONGEST_NAME - 1]}…"
        # Matplotlib cannot measure glyphs that only the browser has.
        width, height = 5.0 * cell_len(name) + 2, 10
        x, y = axes.transData.transform(point) * to_points
        sides = [4, -4 - width][:: 1 if point[0] >= 0 else -1]
        for left, bottom in [(side, bottom) for side in sides for bottom in (-5, 1, -11, 7, -17)]:
            box = Bbox.from_bounds(x + left, y + bottom, width, height)
            if frame.x0 <= box.x0 and box.x1 <= frame.x1 and not box.count_overlaps(taken):
                taken.append(box)
                anchor, align = (left, "left") if left > 0 else (left + width, "right")
                axes.annotate(
                    name,
                    tuple(point),
                    (anchor, bottom + 2),
                    textcoords="offset points",
                    color=colour,
                    ha=align,
                )
                break

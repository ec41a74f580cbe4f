"""The report of `pcamon analyze --method lda`."""

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from monitor.analysis.results import GroupAnalysis
from monitor.records import Array
from monitor.reports.analysis_sheets import analysis_headline, analysis_sheets, analysis_title
from monitor.reports.drawing import BLUE, GREY, drawing
from monitor.reports.names import short_names
from monitor.reports.page import Chart, Listing, Page, Section, set_aside_listing
from monitor.stats.thinning import spread

_MARKERS = "osD^v"
_COLOURS = 10
_MAX_DOTS, _MAX_BARS, _BINS = 3000, 15, 40


def groups_page(result: GroupAnalysis) -> Page:
    sheets = analysis_sheets(result)
    confusion = Listing(
        sheets["confusion"],
        "A row for each true group, and a column for each group that its rows were taken for.",
        wide=len(result.groups) > 4,
    )
    separation = "F is what a tag shows alone. F to remove is what it adds to all the others."
    rest = [Listing(sheets[name], wide=len(sheets[name].header) > 5) for name in ("means", "coefficients")]
    sections = [
        Section("Groups", [_plane(result) if result.components > 1 else _histogram(result), confusion]),
        Section("Tags", [_strongest(result), Listing(sheets["separation"], separation)]),
        Section("Tables", [Listing(sheets["axes"]), *rest, *set_aside_listing(result.set_aside)]),
    ]
    return Page(
        analysis_title(result), analysis_headline(result), sections, result.notes, zone=result.table.zone
    )


def _dark(number: int) -> str:
    """A group's colour, dark enough to be read on its own dots."""
    red, green, blue = to_rgb(f"C{number % _COLOURS}")
    return to_hex((0.6 * red, 0.6 * green, 0.6 * blue))


def _members(result: GroupAnalysis) -> list[Array]:
    known = np.isfinite(result.scores[:, 0])
    return [result.scores[known & (result.actual == name)] for name in result.groups]


def _axis(result: GroupAnalysis, number: int) -> str:
    return f"{result.names[number]} ({result.explained[number]:.1%} of the separation)"


def _plane(result: GroupAnalysis) -> Chart:
    caption = "Dots are rows, and crosses the groups' means. Overlapping names are left out."
    with drawing("Discriminant scores", caption, wide=True, height=5) as drawn:
        axes = drawn.axes
        for number, scores in enumerate(_members(result)):
            x, y = scores[spread(scores[:, 0], scores[:, 1], _MAX_DOTS // len(result.groups)), :2].T
            marker = _MARKERS[number // _COLOURS % len(_MARKERS)]
            axes.plot(x, y, marker, color=f"C{number % _COLOURS}", markeredgewidth=0, alpha=0.55)
        axes.plot(*result.centroids[:, :2].T, "+", color="black", markersize=8)
        axes.margins(0.08)
        axes.set(xlabel=_axis(result, 0), ylabel=_axis(result, 1))
        for number, name in enumerate(short_names(result.groups)):
            drawn.name_points(result.centroids[[number], :2], [name], _dark(number))
    return drawn.chart


def _histogram(result: GroupAnalysis) -> Chart:
    members = [scores[:, 0] for scores in _members(result)]
    edges = np.histogram_bin_edges(np.concatenate(members), _BINS)
    with drawing("Discriminant scores", "Each name stands at its group's mean.", wide=True) as drawn:
        peaks = []
        for number, scores in enumerate(members):
            counts = np.histogram(scores, edges)[0]
            drawn.axes.stairs(counts, edges, fill=True, color=f"C{number % _COLOURS}", alpha=0.5)
            peaks.append(counts.max())
        drawn.axes.margins(y=0.12)
        drawn.axes.set(xlabel=_axis(result, 0), ylabel="rows")
        drawn.name_points(
            np.column_stack([result.centroids[:, 0], peaks]), short_names(result.groups), "black"
        )
    return drawn.chart


def _strongest(result: GroupAnalysis) -> Chart:
    order = result.tag_order[:_MAX_BARS]
    caption = "The share of each tag's variance that lies between the groups."
    with drawing("Tags that separate the groups", caption, height=1 + 0.22 * len(order)) as drawn:
        axes, names = drawn.axes, short_names(result.tags, 36)
        axes.barh(np.arange(len(order)), 100 * result.between_shares[order], color=BLUE, alpha=0.35)
        for place, tag in enumerate(order):
            axes.text(1, place, names[tag], va="center")
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.set(xlim=(0, 100), ylim=(len(order) - 0.4, -0.6), yticks=[], xlabel="% of the variance")
    return drawn.chart

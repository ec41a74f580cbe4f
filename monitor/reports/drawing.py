"""A matplotlib figure as inline SVG. Text stays text, so the browser supplies the glyphs of any script."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from monitor.records import Array, Table
from monitor.reports.page import Chart, Page
from monitor.reports.thinning import peaks, spread

BLUE, ORANGE, RED, GREY = "#1f6bb0", "#d9822b", "#c62828", "#6b7683"
_MAX_DOTS = 1500
_LONGEST_NAME = 24
# By the step between ticks, from years to seconds; and for a tick that starts the next larger step.
_DATES = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S.%f"]
_FIRST_DATES = ["", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M:%S"]
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pcamon",
    "text.parse_math": False,
    "font.size": 9,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "#e8ebef",
}


class _NotebookFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been started."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


class Timeline:
    """Where each row of a table lies along a chart: at its time, or else at its number."""

    def __init__(self, table: Table) -> None:
        self.timed = table.times is not None
        # Matplotlib counts days from the same epoch.
        self.x: Array = np.arange(1.0, len(table.values) + 1) if table.times is None else table.times / 86400


class Drawing:
    """Made by `drawing`. Once its block has ended, `chart` is the result."""

    chart: Chart

    def __init__(self, axes: Axes, wide: bool) -> None:
        self.axes = axes
        self._buckets = 600 if wide else 200

    def line(self, x: Array, y: Array, **style: Any) -> None:
        rows = peaks(y, self._buckets)
        x, y = x[rows], y[rows]
        self.axes.plot(x, y, **style)
        # A value between two gaps makes no line.
        gaps = np.pad(np.isnan(y), 1, constant_values=True)
        if (alone := gaps[:-2] & gaps[2:] & ~gaps[1:-1]).any():
            self.axes.plot(x[alone], y[alone], ".", color=style["color"])

    def dots(self, x: Array, y: Array, **style: Any) -> None:
        rows = spread(x, y, _MAX_DOTS)
        size = 4.5 if len(rows) < 200 else 2.8
        self.axes.plot(x[rows], y[rows], "o", markersize=size, markeredgewidth=0, alpha=0.7, **style)

    def along(self, timeline: Timeline) -> None:
        self.axes.margins(x=0.005)
        if not timeline.timed:
            self.counted("row")
            return
        locator = AutoDateLocator(UTC, minticks=3, maxticks=10 if self._buckets > 200 else 7)  # type: ignore[no-untyped-call]
        self.axes.xaxis.set_major_locator(locator)
        labels = ConciseDateFormatter(locator, UTC, _DATES, zero_formats=_FIRST_DATES)  # type: ignore[no-untyped-call]
        self.axes.xaxis.set_major_formatter(labels)
        self.axes.set_xlabel("time (UTC)")

    def counted(self, label: str) -> None:
        self.axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        self.axes.set_xlabel(label)

    def logarithmic(self) -> None:
        self.axes.set_yscale("log")
        low, high = self.axes.get_ylim()
        axis = self.axes.yaxis
        axis.set_minor_locator(NullLocator())
        if high < 100 * low:
            axis.set_major_locator(
                MaxNLocator(4) if high < 5 * low else LogLocator(subs=(1, 2, 5), numticks=9)
            )
        # The usual labels are mathtext, which is switched off.
        axis.set_major_formatter("{x:g}")


@contextmanager
def drawing(title: str, caption: str = "", wide: bool = False, height: float = 3.2) -> Iterator[Drawing]:
    # "default" keeps a user's own matplotlibrc out of the report.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        width = 11.6 if wide else 5.6
        figure = _NotebookFigure(figsize=(width, height))
        # Fixed margins line up the charts that stand above one another.
        figure.subplots_adjust(
            left=0.85 / width, right=1 - 0.25 / width, bottom=0.5 / height, top=1 - 0.3 / height
        )
        drawn = Drawing(figure.add_subplot(), wide)
        yield drawn
        if drawn.axes.get_legend_handles_labels()[0]:
            drawn.axes.legend(
                loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, borderaxespad=0
            )
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    drawn.chart = Chart(title, _inline(text.getvalue(), width, height), figure, caption, wide)


def titled_figures(page: Page) -> dict[str, Figure]:
    """The page's charts, each with its title drawn on it. One that repeats is led by its section's."""
    charts = [(it.title, part) for it in page.sections for part in it.parts if isinstance(part, Chart)]
    counts = Counter(chart.title for _, chart in charts)
    figures = {}
    for section, chart in charts:
        title = chart.title if counts[chart.title] == 1 else f"{section}: {chart.title}"
        figure = figures[title] = chart.figure
        figure.subplots_adjust(top=1 - 0.55 / figure.get_figheight())
        figure.axes[0].set_title(title, loc="left", pad=22, fontsize=11, parse_math=False)
    return figures


def _inline(svg: str, width: float, height: float) -> Markup:
    """Without the prologue, repeated ids and needless digits. Matplotlib has escaped the text."""
    body = svg[svg.index(">", svg.index("<svg")) + 1 :]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r"<[^>]+>", lambda tag: re.sub(r"(\.\d\d)\d+|\s(?=\s)", r"\1", tag[0]), body)
    return Markup(f'<svg viewBox="0 0 {72 * width:g} {72 * height:g}">{body}')


def name_points(axes: Axes, points: Array, names: Sequence[str], colour: str, taken: list[Bbox]) -> None:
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

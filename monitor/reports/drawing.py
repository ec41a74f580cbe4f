"""A matplotlib figure as inline SVG. Text stays text, so the browser supplies the glyphs of any script."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from monitor.records import Array
from monitor.reports.names import short_names
from monitor.reports.page import Chart, Page
from monitor.reports.timeline import Timeline, in_zone, rows_after_gaps
from monitor.stats.thinning import peaks, spread

BLUE, ORANGE, RED, GREY = "#1f6bb0", "#d9822b", "#c62828", "#6b7683"
GREEN, PURPLE = "#2e7d32", "#6a3fb5"
_MAX_DOTS = 1500
# In inches. Text stays readable where the first fills a sheet of A4, and the second half of one or a phone.
_WIDE, _NARROW = 9.5, 4.6
LANE = 0.36
# In typographic points. Chinese needs the taller line.
_FONT, LINE = 9.5, 14.0
# By the step between ticks, from years to seconds; and for a tick that starts the next larger step.
_DATES = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S.%f"]
_FIRST_DATES = ["", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M:%S"]
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": _FONT,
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


class _DateLocator(AutoDateLocator):
    """Days are counted from each month's first, so the tick before it may come too near to be read."""

    def __call__(self) -> Any:
        ticks = np.asarray(super().__call__())  # type: ignore[no-untyped-call]
        steps = np.diff(ticks, append=np.inf)
        return ticks[steps > 0.7 * steps[:-1].max(initial=0)]


class Drawing:
    """Made by `drawing`. Once its block has ended, `chart` is the result."""

    chart: Chart

    def __init__(self, axes: Axes, wide: bool) -> None:
        self.axes = axes
        self._buckets = 600 if wide else 200
        # What depends on the chart's size is done for each size. Each step gives the artists that it adds.
        self.fittings: list[Callable[[], Sequence[Artist]]] = []
        self._taken: list[Bbox] = []

    @property
    def frame(self) -> Bbox:
        """The axes' place, in typographic points."""
        return Bbox(self.axes.bbox.get_points() * 72 / self.axes.figure.dpi)

    def line(self, x: Array, y: Array, **style: Any) -> None:
        """It breaks where values are missing, and where there are no rows."""
        gaps = rows_after_gaps(x, self._buckets)
        rows = np.unique(np.concatenate([peaks(y, self._buckets), gaps - 1, gaps]))
        breaks = rows.searchsorted(gaps)
        x, y = np.insert(x[rows], breaks, x[gaps]), np.insert(y[rows].astype(float), breaks, np.nan)
        self.axes.plot(x, y, **style)
        # A value between two gaps makes no line.
        missing = np.pad(np.isnan(y), 1, constant_values=True)
        if (alone := missing[:-2] & missing[2:] & ~missing[1:-1]).any():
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
        self.axes.set_xlabel(f"time ({timeline.zone})")

        def fit_ticks() -> list[Artist]:
            fewest, most = (3, 10) if self.frame.width > 400 else (2, 5)
            locator = _DateLocator(timeline.zone, minticks=fewest, maxticks=most)  # type: ignore[no-untyped-call]
            labels = ConciseDateFormatter(locator, timeline.zone, _DATES, zero_formats=_FIRST_DATES)  # type: ignore[no-untyped-call]
            self.axes.xaxis.set(major_locator=locator, major_formatter=labels)
            return []

        self.fittings.append(fit_ticks)

    def name_lanes(self, names: Sequence[str]) -> None:
        """Lanes 0, 1, 2 and so on run from the top, `LANE` high. Each name stands over its lane."""
        self.axes.set(yticks=[], ylim=(len(names) - 0.7, -0.8))
        for lane, name in enumerate(short_names(names, 30)):
            self.axes.text(0.005, lane - 0.28, name, transform=self.axes.get_yaxis_transform())

    def name_ticks(self, names: Sequence[str]) -> None:
        """Name the places 0, 1, 2 and so on along the chart: as many as there is room for."""

        def fit_ticks() -> list[Artist]:
            count = max(int(self.frame.width / (max(map(text_width, names)) + LINE)), 1)
            step = -(-len(names) // count)
            named = range(step // 2, len(names) - step // 3, step)
            self.axes.set_xticks(named, [names[at] for at in named])
            return []

        self.fittings.append(fit_ticks)

    def name_points(self, points: Array, names: Sequence[str], colour: str) -> None:
        """Put each name in the first free place beside its point, or leave it out."""
        self.fittings.append(partial(self._place_names, points, names, colour))

    def _place_names(self, points: Array, names: Sequence[str], colour: str) -> list[Artist]:
        axes, frame = self.axes, self.frame
        axes.autoscale_view()
        placed: list[Artist] = []
        for point, name in zip(points, names, strict=True):
            width = text_width(name) + 2
            x, y = axes.transData.transform(point) * 72 / axes.figure.dpi
            sides = [4, -4 - width][:: 1 if point[0] >= 0 else -1]
            for left, bottom in [(side, LINE * up) for side in sides for up in (-0.5, 0, -1, 0.5, -1.5)]:
                box = Bbox.from_bounds(x + left, y + bottom, width, LINE)
                if (
                    frame.contains(*box.p0)
                    and frame.contains(*box.p1)
                    and not box.count_overlaps(self._taken)
                ):
                    self._taken.append(box)
                    anchor, align = (left, "left") if left > 0 else (left + width, "right")
                    style: dict[str, Any] = {"textcoords": "offset points", "color": colour, "ha": align}
                    placed.append(axes.annotate(name, tuple(point), (anchor, bottom + 4), **style))
                    break
        return placed

    def counted(self, label: str) -> None:
        self.axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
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

    def render(self, width: float, height: float, salt: str) -> tuple[Markup, list[Artist]]:
        """The chart at one size, and the artists that were added for that size."""
        axes, figure = self.axes, self.axes.get_figure(root=True)
        assert figure is not None
        labels = axes.get_legend_handles_labels()[1]
        columns = _legend_columns(labels, 72 * (width - 0.4))
        above = 0.1 + max(-(-len(labels) // columns), 1) * (LINE + 2) / 72
        height += above - 0.3
        figure.set_size_inches(width, height)
        # Fixed margins line up the charts that stand above one another.
        figure.subplots_adjust(
            left=0.85 / width, right=1 - 0.3 / width, bottom=0.55 / height, top=1 - above / height
        )
        if labels:
            style = {"frameon": False, "borderaxespad": 0, "columnspacing": 1, "handlelength": 1.4}
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, **style)
        self._taken = []
        added = [artist for fit in self.fittings for artist in fit()]
        text = io.StringIO()
        # Ids come from the salt. A chart that is shown must share none with one that is hidden.
        with matplotlib.rc_context({"svg.hashsalt": salt}):
            figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return _inline(text.getvalue(), width, height), added


@contextmanager
def drawing(title: str, caption: str = "", wide: bool = False, height: float = 3.0) -> Iterator[Drawing]:
    # "default" keeps a user's own matplotlibrc out of the report.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        warnings.filterwarnings("ignore", "AutoDateLocator was unable")
        figure = _NotebookFigure()
        drawn = Drawing(figure.add_subplot(), wide)
        yield drawn
        narrow = None
        if wide:
            narrow, added = drawn.render(_NARROW, height, "phone")
            for artist in added:
                artist.remove()
        svg, _ = drawn.render(_WIDE if wide else _NARROW, height, "page")
    drawn.chart = Chart(title, svg, figure, caption, wide, narrow)


def text_width(text: str) -> float:
    """In typographic points. Glyphs that only the browser has, such as Chinese, are taken to be square."""
    known = "".join(letter for letter in text if cell_len(letter) == 1 and letter.isprintable())
    width = text_to_path.get_text_width_height_descent(known, FontProperties(size=_FONT), False)[0]
    return float(width + _FONT * (len(text) - len(known)))


def _legend_columns(labels: list[str], room: float) -> int:
    widths = [text_width(label) + 3.2 * _FONT for label in labels]
    fitting = (
        count
        for count in range(len(labels), 1, -1)
        if sum(column.max() for column in np.array_split(widths, count)) <= room
    )
    return next(fitting, 1)


def titled_figures(page: Page) -> dict[str, Figure]:
    """The page's charts, each with its title drawn on it. One that repeats is led by its section's."""
    charts = [(it.title, part) for it in page.sections for part in it.parts if isinstance(part, Chart)]
    counts = Counter(chart.title for _, chart in charts)
    figures = {}
    for section, chart in charts:
        title = chart.title if counts[chart.title] == 1 else f"{section}: {chart.title}"
        title = in_zone(title, page.zone)
        figure = figures[title] = chart.figure
        top, height = figure.subplotpars.top, figure.get_figheight()
        figure.subplots_adjust(top=top - 0.25 / height)
        figure.axes[0].set_title(
            title, loc="left", pad=72 * (1 - top) * height, fontsize=11, parse_math=False
        )
    return figures


def _inline(svg: str, width: float, height: float) -> Markup:
    """Without the prologue, repeated ids, new tabs and needless digits. Matplotlib has escaped the text."""
    body = svg[svg.index(">", svg.index("<svg")) + 1 :]
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(r'(<a [^>]*) target="_blank"', r"\1", body)
    body = re.sub(r"<[^>]+>", lambda tag: re.sub(r"(\.\d\d)\d+|\s(?=\s)", r"\1", tag[0]), body)
    return Markup(f'<svg viewBox="0 0 {72 * width:g} {72 * height:g}">{body}')

"""Control charts, and the stretches of rows that are shaded on them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist

from monitor.records import Array, Mask
from monitor.reports.drawing import BLUE, GREY, LINE, RED, Drawing, drawing, text_width
from monitor.reports.page import Chart
from monitor.reports.scores_summary import statistic_name
from monitor.reports.timeline import DAY, Timeline, rows_after_gaps
from monitor.stats.series import runs

_MEANINGS = {
    "t2": "How far the unit has moved along its usual patterns.",
    "q": "How far the tags have stopped agreeing with each other.",
    "shift": "The largest lasting offset of one tag from what the others expect of it.",
    "step": "The largest sudden change in one tag, from its recent level, that the others do not explain. "
    "It lies at the foot of the chart while there is no settled level to compare with.",
}
_COLUMNS = 500
# As multiples of the limit. On a log scale, values beyond these would take the room that the rest needs.
_LOWEST, _HIGHEST = 1e-2, 1e6


class Shade(NamedTuple):
    label: str
    rows: Mask
    colour: str
    # Along the foot of the chart only, so that it shows beside the others.
    strip: bool = False


class Mark(NamedTuple):
    """A label over a row, which leads to the section with this anchor."""

    row: int
    label: str
    anchor: str


def stretches(x: Array, flags: Mask) -> list[tuple[float, float]]:
    """Starts and widths, widened and merged to the chart's resolution: none vanishes, and they stay few."""
    width = (x[-1] - x[0]) / _COLUMNS or 1
    # A stretch ends where the rows do.
    gaps = rows_after_gaps(x, _COLUMNS)
    starts, ends = runs(np.insert(flags, gaps, False))
    rows = np.insert(np.arange(len(x)), gaps, 0)
    starts, ends = rows[starts], rows[ends - 1] + 1
    cells = np.zeros(_COLUMNS + 2, int)
    np.add.at(cells, ((x[starts] - x[0]) / width).astype(int), 1)
    np.add.at(cells, ((x[ends - 1] - x[0]) / width).astype(int) + 1, -1)
    return [
        (x[0] + start * width, (stop - start) * width)
        for start, stop in zip(*runs(np.cumsum(cells) > 0), strict=True)
    ]


def shade(drawn: Drawing, x: Array, shading: Shade) -> None:
    if not shading.rows.any():
        return
    bands = stretches(x, shading.rows)
    everywhere = drawn.axes.get_xaxis_transform()
    height, alpha = (0.05, 0.8) if shading.strip else (1, 0.15)
    drawn.axes.broken_barh(
        bands, (0, height), transform=everywhere, facecolor=shading.colour, alpha=alpha, label=shading.label
    )


def _hatch_skipped(drawn: Drawing, timeline: Timeline) -> None:
    spans = np.clip(np.reshape(timeline.skipped, (-1, 2)) / DAY, timeline.x[0], timeline.x[-1])
    if bands := [(start, end - start) for start, end in spans if end > start]:
        style: dict[str, Any] = {"facecolor": "none", "edgecolor": GREY, "hatch": "//", "linewidth": 0}
        drawn.axes.broken_barh(
            bands, (0, 1), transform=drawn.axes.get_xaxis_transform(), label="skipped", **style
        )


def _number(drawn: Drawing, x: Array, marks: Sequence[Mark]) -> None:
    """In two lines along the top. The first marks have the first claim to the room."""
    axes = drawn.axes
    low, high = axes.get_ylim()
    axes.set_ylim(low, high * (high / low) ** 0.36)

    def place() -> list[Artist]:
        (first, last), room = axes.get_xlim(), drawn.frame.width
        lines: list[list[tuple[float, float]]] = [[], []]
        placed: list[Artist] = []
        for mark in marks:
            middle, half = room * (x[mark.row] - first) / (last - first), text_width(mark.label) / 2 + 2
            for line, taken in enumerate(lines):
                if all(abs(middle - other) > half + its_half for other, its_half in taken):
                    taken.append((middle, half))
                    text = axes.annotate(
                        mark.label,
                        (x[mark.row], 1),
                        (0, -LINE * (line + 0.8)),
                        ("data", "axes fraction"),
                        "offset points",
                    )
                    text.set(ha="center", color=BLUE, url=f"#{mark.anchor}")
                    placed.append(text)
                    break
        return placed

    drawn.fittings.append(place)


def control_charts(
    timeline: Timeline,
    statistics: Mapping[str, Array],
    limits: Mapping[str, Array],
    shades: list[Shade],
    marks: Sequence[Mark] = (),
) -> list[Chart]:
    """`limits` has a value for every row, as they may depend on the operating mode."""
    charts = []
    scored = ~np.isnan(np.fmax.reduce(list(statistics.values())))
    rows = "rows" if scored.all() else "the rows scored"
    for name, values in statistics.items():
        limit = limits[name]
        over = f"Over its limit on {np.mean((values > limit)[scored]):.1%} of {rows}." if scored.any() else ""
        if (values > limit * _HIGHEST).any():
            over += f" Peaks are cut at a million times the limit; the highest is {np.nanmax(values):.3g}."
        with drawing(
            statistic_name(name), f"{_MEANINGS.get(name, '')} {over}", wide=True, height=2.5 if marks else 2.1
        ) as drawn:
            drawn.line(
                timeline.x, np.clip(values, limit * _LOWEST, limit * _HIGHEST), color=BLUE, linewidth=0.7
            )
            if np.ptp(limit):
                drawn.line(timeline.x, limit, color=RED, label="limit")
            else:
                drawn.axes.axhline(limit[0], color=RED, label=f"limit {limit[0]:.4g}")
            drawn.along(timeline)
            drawn.logarithmic()
            for shading in shades:
                shade(drawn, timeline.x, shading)
            _hatch_skipped(drawn, timeline)
            if marks:
                _number(drawn, timeline.x, marks)
        charts.append(drawn.chart)
    return charts

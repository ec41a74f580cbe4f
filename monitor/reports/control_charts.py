"""Control charts, and the stretches of rows that are shaded on them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.records import Array, Mask
from monitor.reports.drawing import BLUE, RED, Drawing, drawing
from monitor.reports.page import Chart
from monitor.reports.timeline import Timeline
from monitor.stats.series import runs

_NAMES = {"t2": "T²", "q": "Q"}
_MEANINGS = {
    "t2": "How far the unit has moved along its usual patterns.",
    "q": "How far the tags have stopped agreeing with each other.",
    "shift": "The largest lasting offset of one tag from what the others expect of it.",
}
_COLUMNS = 500
# As multiples of the limit. On a log scale, values beyond these would take the room that the rest needs.
_LOWEST, _HIGHEST = 1e-2, 1e6


class Shade(NamedTuple):
    label: str
    rows: Mask
    colour: str


def shade(drawn: Drawing, x: Array, shading: Shade) -> None:
    """Stretches are widened and merged to the chart's resolution: none vanishes, and they stay few."""
    if not shading.rows.any():
        return
    width = (x[-1] - x[0]) / _COLUMNS or 1
    starts, ends = runs(shading.rows)
    cells = np.zeros(_COLUMNS + 2, int)
    np.add.at(cells, ((x[starts] - x[0]) / width).astype(int), 1)
    np.add.at(cells, ((x[ends - 1] - x[0]) / width).astype(int) + 1, -1)
    bands = [
        (x[0] + start * width, (stop - start) * width)
        for start, stop in zip(*runs(np.cumsum(cells) > 0), strict=True)
    ]
    everywhere = drawn.axes.get_xaxis_transform()
    drawn.axes.broken_barh(
        bands, (0, 1), transform=everywhere, facecolor=shading.colour, alpha=0.15, label=shading.label
    )


def control_charts(
    timeline: Timeline, statistics: Mapping[str, Array], limits: Mapping[str, Array], shades: list[Shade]
) -> list[Chart]:
    """`limits` has a value for every row, as they may depend on the operating mode."""
    charts = []
    for name, values in statistics.items():
        limit, known = limits[name], np.isfinite(values)
        over = (
            f"Over its limit on {np.mean(values[known] > limit[known]):.1%} of rows." if known.any() else ""
        )
        if (values > limit * _HIGHEST).any():
            over += f" Peaks are cut at a million times the limit; the highest is {np.nanmax(values):.3g}."
        with drawing(
            _NAMES.get(name, name.capitalize()), f"{_MEANINGS.get(name, '')} {over}", wide=True, height=2.3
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
        charts.append(drawn.chart)
    return charts

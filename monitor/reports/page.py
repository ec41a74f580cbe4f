"""A report's page: sections of charts and tables in one HTML file that fetches nothing and runs nothing."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from monitor.reports.sheet import Sheet
from monitor.storage.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    figure: "Figure"
    caption: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Listing:
    sheet: Sheet
    caption: str = ""
    wide: bool = False
    # The positions of the columns to draw as bars, on one scale.
    bars: Sequence[int] = ()
    max_rows: int = 200


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Chart | Listing]
    text: str = ""


@dataclass(frozen=True)
class Page:
    title: str
    headline: str
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def write(self, path: str | os.PathLike[str]) -> None:
        page = render("page.html", **vars(self))
        with atomic_write(path) as file:
            file.write(page.encode(errors="replace"))


def set_aside_listing(set_aside: Mapping[str, str]) -> list[Listing]:
    return (
        [Listing(Sheet.of_rows("Columns set aside", ["column", "why"], set_aside.items()))]
        if set_aside
        else []
    )


def remarks(set_aside: Mapping[str, str], notes: Sequence[str]) -> list[str]:
    return [*(f"set aside {tag}: {reason}" for tag, reason in set_aside.items()), *notes]


def render(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("monitor.reports", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": _cell, "longest_bar": _longest_bar}
    return environment.get_template(template).render(values)


def _cell(value: Any, largest: float = 0) -> str:
    """Numbers that are compared with a `largest` share their decimals, so that they line up."""
    if value is None or value != value:
        return ""
    if 0.01 <= largest < 1000:
        return f"{value:.{3 if largest < 10 else 1}f}"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return str(value)


def _longest_bar(rows: Sequence[Sequence[Any]], bars: Sequence[int]) -> float:
    sizes = [abs(row[bar]) for row in rows for bar in bars if bar < len(row) and math.isfinite(row[bar])]
    return float(max(sizes, default=0) or 1)

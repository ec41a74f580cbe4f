"""A report's page: sections of charts and tables in one HTML file that fetches nothing and runs nothing."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import partial
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from monitor.reports.grid import Link, cell_text, lay_out
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import in_zone
from monitor.storage.atomic import atomic_write
from monitor.times import format_time

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    figure: "Figure"
    caption: str = ""
    wide: bool = False
    # A wide chart, drawn again for a phone.
    narrow_svg: Markup | None = None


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
    # What a `Link` to it names, and its own links.
    anchor: str = ""
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Page:
    title: str
    headline: str
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    zone: tzinfo = UTC
    # What it was made from, by name: the data, the model, the options.
    sources: Mapping[str, str] = field(default_factory=dict)

    def write(self, path: str | os.PathLike[str], sources: Mapping[str, str] | None = None) -> None:
        """`sources` go before the page's own, and are joined with those of the same name."""
        named = dict(sources or {})
        for name, text in self.sources.items():
            named[name] = f"{named[name]}, {text}" if name in named else text
        named["Written"] = in_zone(format_time(time.time() // 60 * 60), self.zone)
        page = render("page.html", **vars(replace(self, sources=named)))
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


def render(template: str, zone: tzinfo = UTC, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("monitor.reports", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    local = partial(in_zone, zone=zone)
    environment.filters |= {"cell": cell_text, "local": local, "lay_out": partial(lay_out, zone=zone)}
    return environment.get_template(template).render(values)

"""How a model or a result shows itself: at a prompt, in a notebook, as figures and as a report."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from monitor.reports.page import Page, render
from monitor.reports.sheet import Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Summary(NamedTuple):
    title: str
    headline: str
    sheets: Sequence[Sheet] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


class Presentable:
    """A subclass gives its summary, which must be quick, and its report's page."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def _page(self) -> Page:
        """Import the report here, so that nothing else waits for matplotlib."""
        raise NotImplementedError

    def __repr__(self) -> str:
        summary = self._summary()
        return f"<{summary.title}: {summary.headline}>"

    def _repr_html_(self) -> str:
        return render("summary.html", **self._summary()._asdict())

    def figures(self) -> dict[str, "Figure"]:
        """The report's charts by their titles, drawn anew at each call."""
        from monitor.reports.drawing import titled_figures

        return titled_figures(self._page())

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the page that the command's `--report` writes."""
        self._page().write(path)

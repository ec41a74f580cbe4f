"""`monitor.analyze`."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.analysis.analyzing import analyze_table
from monitor.analysis.results import Analysis, GroupAnalysis
from monitor.api.options import as_tags, split_options
from monitor.api.presentation import Presentable, Summary
from monitor.api.rows import CallerRows, read_rows
from monitor.reports.analysis_sheets import analysis_headline, analysis_sheets, analysis_title
from monitor.reports.page import Page, remarks

_OPTIONS = list(inspect.signature(analyze_table).parameters)[1:]


class _Result(Presentable):
    # The sheets that a notebook shows, where they exist.
    _SHOWN = ("eigenvalues", "loadings", "ranking", "axes", "separation", "confusion")

    def __init__(self, found: Analysis | GroupAnalysis, rows: CallerRows) -> None:
        vars(self).update(vars(found))
        self._found, self._rows = found, rows
        self.table, self.scores = rows.restore_table(found.table), rows.restore(found.scores)

    def tables(self) -> dict[str, Any]:
        """What `--export` writes, as DataFrames."""
        return {name: self._rows.sheet_frame(sheet) for name, sheet in analysis_sheets(self._found).items()}

    def _summary(self) -> Summary:
        found, sheets = self._found, analysis_sheets(self._found)
        shown = [sheets[name] for name in self._SHOWN if name in sheets]
        notes = remarks(found.set_aside, found.notes)
        return Summary(analysis_title(found), analysis_headline(found), shown, notes)

    def _page(self) -> Page:
        from monitor.reports.analysis import analysis_page

        return analysis_page(self._found)


class AnalysisResult(_Result, Analysis):
    """An analysis whose `table`, `scores`, `composite` and `rank` follow the caller's rows."""

    def __init__(self, found: Analysis, rows: CallerRows) -> None:
        super().__init__(found, rows)
        if found.composite is not None:
            self.composite = rows.restore(found.composite)
            self.rank = rows.restore(np.array(found.rank, object)).tolist()

    def to_frame(self) -> Any:
        """Each row's scores, and its composite score and rank where there is a ranking."""
        columns = dict(zip(self.names, self.scores.T, strict=True))
        if self.composite is not None:
            columns |= {"composite": self.composite, "rank": np.array(self.rank, float)}
        return self._rows.frame(columns)


class GroupAnalysisResult(_Result, GroupAnalysis):
    """A discriminant analysis whose `table`, `scores`, `actual` and `predicted` follow the caller's rows."""

    def __init__(self, found: GroupAnalysis, rows: CallerRows) -> None:
        super().__init__(found, rows)
        self.actual, self.predicted = rows.restore(found.actual), rows.restore(found.predicted)

    def to_frame(self) -> Any:
        """Each row's group, the one that it was taken for, and its scores."""
        scores = dict(zip(self.names, self.scores.T, strict=True))
        return self._rows.frame({"group": self.actual, "predicted": self.predicted, **scores})


def analyze(
    rows: Any, tags: Sequence[str] | None = None, times: Any = None, **options: Any
) -> AnalysisResult | GroupAnalysisResult:
    """Analyze an array with `tags`, a DataFrame, or a path or paths.

    The options are those of `pcamon analyze`, such as `components=3` or `rank="eigenvalue"`.
    """
    reading, choices = split_options(options, _OPTIONS)
    choices |= {name: as_tags(choices[name]) for name in ("include", "exclude", "log") if name in choices}
    if choices.get("groups") is not None:
        choices["groups"] = str(choices["groups"])
    table, given = read_rows(rows, tags, times, reading.with_labels(choices.get("groups")))
    found = analyze_table(table, **choices)
    return AnalysisResult(found, given) if isinstance(found, Analysis) else GroupAnalysisResult(found, given)

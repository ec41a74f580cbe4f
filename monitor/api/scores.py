"""What `model.score` gives."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from monitor.alarms.events import Suspect
from monitor.api.presentation import Presentable, Summary
from monitor.api.rows import CallerRows
from monitor.baseline import Baseline
from monitor.engine import results
from monitor.engine.backtest import backtest
from monitor.engine.diagnosis import diagnose, expected_values, overlaps, shares
from monitor.engine.results import ScoredBlock
from monitor.engine.scorer import score_table
from monitor.engine.spec import UnitSpec
from monitor.errors import InputError
from monitor.records import Array, Indices, Table
from monitor.reports.page import Page
from monitor.reports.scores_summary import scores_headline, statistics_sheet, suspects_sheet
from monitor.storage.model_file import model_id

# To copy more of a caller's array would slow scoring, and double its memory.
_MAX_COPIED = 100_000
# The quality of a row that `start`, `end` or `skip` left out.
SKIPPED = "skipped"


class Scores(Presentable, results.NamedStatistics[Array]):
    """An entry for each of the caller's rows."""

    def __init__(self, baseline: Baseline, table: Table, rows: CallerRows) -> None:
        """`table` is in time order, with a column for each of the baseline's inputs."""
        self._baseline, self._rows = baseline, rows
        if rows.library is None and table.values.size <= _MAX_COPIED:
            times = None if table.times is None else table.times.copy()
            table = replace(table, values=table.values.copy("K"), times=times)
        self._table = table
        blocks = score_table(UnitSpec.of(baseline), table.values, table.times, table.names)
        self._found = found = results.Scores(baseline, len(table.values), blocks)
        self.statistics = {name: rows.restore(values) for name, values in found.statistics.items()}
        self.limits = {name: rows.restore(values) for name, values in found.limits.items()}
        self.exceeded, self.alarm = rows.restore(found.exceeded), rows.restore(found.alarm)
        self.drift = rows.restore(found.drift)
        self.quality, self.suspect = rows.restore(found.quality, SKIPPED), rows.restore(found.suspect)
        self.mode = None if found.mode is None else rows.restore(found.mode)
        self.batch = None if found.batch is None else rows.restore(found.batch)

    def __len__(self) -> int:
        return self._rows.count

    @property
    def tags(self) -> list[str]:
        """The columns of `contributions` and `expected`."""
        return list(self._baseline.tags)

    def suspects(self, row: int) -> list[Suspect]:
        """The suspect tags of an exceeded row, each with its value, expected value and share."""
        return self._found.suspects(int(self._table_rows[row])) if self.exceeded[row] else []

    @cached_property
    def contributions(self) -> Array:
        """Rows by tags: each tag's share of what is unusual in its row."""
        return shares(self._diagnosed(lambda block, rows: diagnose(block, rows).contributions))

    @cached_property
    def expected(self) -> Array:
        """Rows by tags, in engineering units. A row's suspects have the values that `suspects` gives."""
        return self._diagnosed(expected_values)

    def to_frame(self, part: str = "scores") -> Any:
        """The columns that `pcamon score` writes; or "contributions" or "expected", with a column per tag."""
        if part in ("contributions", "expected"):
            return self._rows.frame(dict(zip(self.tags, getattr(self, part).T, strict=True)))
        if part != "scores":
            raise InputError(f"to_frame takes 'scores', 'contributions' or 'expected', not {part!r}")
        columns = {name: self._rows.restore(values) for name, values in self._found.columns().items()}
        return self._rows.frame(columns | {"quality": self.quality})

    @cached_property
    def _table_rows(self) -> Array:
        return self._rows.restore(np.arange(len(self._found)))

    def _diagnosed(self, part: Callable[[ScoredBlock, Indices], Array]) -> Array:
        table = self._table
        values = np.full((len(table.values), len(self.tags)), np.nan)
        whole = [slice(0, len(values))]
        for _, block, own, rows in overlaps(UnitSpec.of(self._baseline), table.values, table.times, whole):
            self._check_unchanged(block.reading.statistics[:, 1], self._found.q[rows])
            values[rows] = part(block, own)
        return self._rows.restore(values)

    @staticmethod
    def _check_unchanged(now: Array, before: Array) -> None:
        if not np.allclose(now, before, equal_nan=True):
            raise InputError("the array has been changed since it was scored; score it again")

    def _summary(self) -> Summary:
        found = self._found
        sheets = [statistics_sheet(found), suspects_sheet(found)]
        return Summary("Scores", scores_headline(found), list(filter(len, sheets)), self._table.notes)

    def _page(self) -> Page:
        from monitor.reports.backtest import backtest_page

        result = backtest(self._baseline, model_id(self._baseline), self._table)
        self._check_unchanged(result.scores.q, self._found.q)
        return backtest_page(result, self._table)

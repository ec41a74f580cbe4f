"""`monitor.regress`."""

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from monitor.api.options import as_tags, split_options
from monitor.api.presentation import Presentable, Summary
from monitor.api.rows import CallerRows, array_names, read_rows
from monitor.records import Array, tag_key
from monitor.reports.page import Page, remarks
from monitor.reports.regression_sheets import regression_headline, regression_sheets, summary_sheets
from monitor.soft_sensors import Prediction, SoftSensor
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.regression import fit_regression
from monitor.soft_sensors.results import Pairs, Regression, TargetResult
from monitor.storage.model_file import write_model


class _Targets(dict[str, TargetResult]):
    """Found whatever the letter case, as `target` is."""

    def __missing__(self, name: str) -> TargetResult:
        for known, target in self.items():
            if tag_key(known) == tag_key(str(name)):
                return target
        raise KeyError(name)


class Predictor:
    """A soft sensor on a caller's data. `columns` are those of the fit, which a model file does not hold."""

    def __init__(self, sensor: SoftSensor, columns: Sequence[str] | None = None) -> None:
        self.sensor, self.tags, self.targets = sensor, sensor.tags, sensor.targets
        self._columns = columns or sensor.tags

    def __repr__(self) -> str:
        return repr(self.sensor)

    def predict(self, rows: Any, times: Any = None, intervals: bool = False, **options: Any) -> Any:
        """As `RegressionResult.predict`."""
        sensor, columns = self.sensor, self._columns
        without_targets = [tag for tag in columns if tag not in sensor.targets]
        names = array_names(rows, columns, without_targets, sensor.tags)
        table, given = read_rows(rows, names, times, split_options(options)[0])
        prediction = sensor.predict_table(table)
        prediction = Prediction(*map(given.restore, prediction))
        if intervals:
            return given.frame(prediction.columns(sensor.targets))
        names = [f"{target}_predicted" for target in sensor.targets]
        if len(names) == 1:
            return given.series(names[0], prediction.values[:, 0])
        if given.library is None:
            return prediction.values
        return given.frame(dict(zip(names, prediction.values.T, strict=True)))


class RegressionResult(Presentable, Regression):
    """A regression whose tables are in the caller's order, so the `rows` of its pairs are the caller's."""

    def __init__(self, found: Regression, rows: CallerRows, test_rows: CallerRows) -> None:
        super().__init__(**vars(found))
        self._found, self._rows = found, rows
        self.table = rows.restore_table(found.table)
        if found.test_table is not None:
            same = found.test_table is found.table
            self.test_table = self.table if same else test_rows.restore_table(found.test_table)
        placed = {
            name: replace(
                target,
                fitted=_placed(target.fitted, rows),
                held_out=_placed(target.held_out, rows),
                tested=target.tested and _placed(target.tested, test_rows),
            )
            for name, target in found.targets.items()
        }
        self.targets = _Targets(placed)

    def predict(self, rows: Any, times: Any = None, intervals: bool = False, **options: Any) -> Any:
        """A prediction for each row: a Series, or for several targets a DataFrame; an array for an array.

        With `intervals`, a DataFrame with the columns that `pcamon score` writes.
        """
        return Predictor(self.sensor, self.table.tags).predict(rows, times, intervals, **options)

    def to_frame(self) -> Any:
        """For each row and target: the measured value, and those of the fit, its folds and `test_share`."""
        columns: dict[str, Array] = {}
        for name, target in self.targets.items():
            columns[name] = self.table.arranged([name])[:, 0]
            parts = {"fitted": target.fitted, "cross_validated": target.held_out}
            if target.tested and self.options.test_share:
                parts["tested"] = target.tested
            for part, pairs in parts.items():
                column = columns[f"{name}_{part}"] = np.full(self._rows.count, np.nan)
                column[pairs.rows] = pairs.predicted
        return self._rows.frame(columns)

    def tables(self) -> dict[str, Any]:
        """What `--export` writes, as DataFrames."""
        return {name: self._rows.sheet_frame(sheet) for name, sheet in regression_sheets(self._found).items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the soft sensor, for `load_model`, `pcamon score` and the daemon."""
        write_model(path, self.sensor)

    def _summary(self) -> Summary:
        errors = ", ".join(
            f"{name} {target.figures['rmsecv']:.3g} (R² {target.figures['r2_cv']:.3f})"
            for name, target in self.targets.items()
        )
        return Summary(
            "Soft sensor",
            f"{regression_headline(self)}; RMSECV of {errors}",
            list(summary_sheets(self).values()),
            remarks(self.set_aside, self.notes),
            self.warnings,
        )

    def _page(self) -> Page:
        from monitor.reports.regression import regression_page

        return regression_page(self._found)


def regress(
    rows: Any,
    target: Any,
    tags: Sequence[str] | None = None,
    times: Any = None,
    test: Any = None,
    **options: Any,
) -> RegressionResult:
    """Fit a soft sensor for one target or a list, on an array with `tags`, a DataFrame, or a path or paths.

    The options are those of `pcamon regress`, such as `lags="auto"` or `test_share=0.2`.
    """
    reading, choices = split_options(options, [field.name for field in fields(Options)])
    choices |= {name: as_tags(choices.get(name)) for name in ("include", "exclude")}
    chosen = Options(**choices)
    table, given = read_rows(rows, tags, times, reading)
    test_table, test_given = None, given
    if test is not None:
        # `start` and `end` choose the rows to learn from.
        whole = replace(reading, start=None, end=None)
        test_table, test_given = read_rows(test, array_names(test, table.tags), None, whole)
    return RegressionResult(fit_regression(table, as_tags(target), test_table, chosen), given, test_given)


def _placed(pairs: Pairs, rows: CallerRows) -> Pairs:
    return pairs._replace(rows=rows.positions(pairs.rows))

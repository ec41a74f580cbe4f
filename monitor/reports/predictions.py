"""The report of `pcamon score` on a soft sensor."""

import numpy as np

from monitor.engine.lab.backtest import LabBacktest
from monitor.records import Table
from monitor.reports.control_charts import Shade, shade
from monitor.reports.drawing import BLUE, GREEN, GREY, ORANGE, drawing
from monitor.reports.page import Chart, Listing, Page, Section
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import Timeline
from monitor.soft_sensors import Prediction, SoftSensor
from monitor.soft_sensors.figures import agreement
from monitor.soft_sensors.preparation import at_sample_times
from monitor.soft_sensors.results import Pairs
from monitor.storage.model_file import model_id

_PALE_BLUE = "#a9c8e6"
_UPDATE = {
    "matched": "results",
    "rmse": "RMSE without",
    "rmse_corrected": "RMSE with",
    "bias": "last correction",
    "alarms": "alarms",
}
_COMPARED = {"rows": "rows", "rmse": "RMSE", "r2": "R²", "slope": "slope", "intercept": "intercept"}


def prediction_page(
    sensor: SoftSensor, table: Table, prediction: Prediction, labs: dict[str, LabBacktest]
) -> Page:
    if table.times is not None:
        table = at_sample_times(table, sensor.targets, sensor.lab_delay)
    timeline, sections = Timeline(table), []
    for position, (name, column) in enumerate(zip(sensor.targets, table.find(sensor.targets), strict=True)):
        predicted, margins = prediction.values[:, position], prediction.margins[:, position]
        measured = np.full(len(predicted), np.nan) if column is None else table.values[:, column]
        with drawing("Prediction", wide=True) as drawn:
            drawn.line(timeline.x, predicted + margins, color=_PALE_BLUE, label="95% interval")
            drawn.line(timeline.x, predicted - margins, color=_PALE_BLUE)
            drawn.line(timeline.x, predicted, color=BLUE, label="predicted")
            if name in labs:
                drawn.line(
                    timeline.x, predicted + labs[name].biases, color=GREEN, label="with the bias update"
                )
            if np.isfinite(measured).any():
                drawn.dots(timeline.x, measured, color=ORANGE, label="measured")
            drawn.along(timeline)
            shade(drawn, timeline.x, Shade("outside the applicability domain", prediction.outside, GREY))
        parts: list[Chart | Listing] = [drawn.chart]
        if len(rows := np.flatnonzero(np.isfinite(measured + predicted))):
            pairs = Pairs(rows, measured[rows], predicted[rows])
            figures, inside = agreement(pairs), 100 * float(np.mean(np.abs(pairs.residuals) <= margins[rows]))
            header, row = (
                [*_COMPARED.values(), "% inside the interval"],
                [*map(figures.get, _COMPARED), inside],
            )
            parts.append(Listing(Sheet.of_rows("Predicted against measured", header, [row]), wide=True))
        if name in labs:
            figures = labs[name].figures
            sheet = Sheet.of_rows(
                "The bias update", list(_UPDATE.values()), [list(map(figures.get, _UPDATE))]
            )
            parts.append(Listing(sheet, "A result judges the estimate as it stood at its sample.", wide=True))
        unit = sensor.units.get(name)
        sections.append(Section(f"{name} ({unit})" if unit else name, parts))
    share = np.isfinite(prediction.values).all(axis=1).mean()
    headline = (
        f"{len(table.values):,} rows; {share:.1%} have a prediction, "
        f"and {prediction.outside.mean():.1%} lie outside the applicability domain"
    )
    return Page(
        "Soft sensor predictions",
        headline,
        sections,
        table.notes,
        zone=table.zone,
        sources={"Model": f"id {model_id(sensor)}"},
    )

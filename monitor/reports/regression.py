"""The report of `pcamon regress`."""

import numpy as np

from monitor.reports.component_charts import why_kept
from monitor.reports.drawing import BLUE, GREY, ORANGE, RED, drawing
from monitor.reports.names import short_names
from monitor.reports.page import Chart, Listing, Page, Section, set_aside_listing
from monitor.reports.regression_sheets import (
    coefficients_sheet,
    components_sheet,
    lags_sheet,
    regression_headline,
    summary_sheets,
)
from monitor.reports.timeline import Timeline
from monitor.soft_sensors.linear import WORTHWHILE
from monitor.soft_sensors.results import Pairs, Regression, TargetResult

_MAX_TARGETS = 10
# With more coefficients than this, a chart shows their shape and the table lists the strongest first.
_MANY_FEATURES = 30


def regression_page(result: Regression) -> Page:
    fit, held_out = summary_sheets(result).values()
    summary = [Listing(held_out, wide=True), Listing(fit, wide=True)]
    if result.lag_search:
        summary.append(Listing(lags_sheet(result.lag_search)))
    sections = [Section("Summary", [*summary, *set_aside_listing(result.set_aside)])]
    sections += [_target_section(result, name) for name in list(result.targets)[:_MAX_TARGETS]]
    notes = list(result.notes)
    if len(result.targets) > _MAX_TARGETS:
        notes.append(f"only the first {_MAX_TARGETS} targets have charts")
    return Page(
        "Soft sensor", regression_headline(result), sections, notes, result.warnings, result.table.zone
    )


def _target_section(result: Regression, name: str) -> Section:
    target = result.targets[name]
    unit = result.sensor.units.get(name)
    parts: list[Chart | Listing] = [_against_measured(target), _residuals(target)]
    parts.append(_trend("Cross-validated predictions", target.held_out, Timeline(result.table)))
    if target.tested and result.test_table:
        parts.append(_trend("Predictions on the test rows", target.tested, Timeline(result.test_table)))
    if len(target.fit.tried) > 1:
        parts += [_press(target, result.options.rule), Listing(components_sheet(name, target))]
    many = len(result.features) > _MANY_FEATURES
    if many:
        parts.append(_coefficient_profile(result, target))
    caption = "Standardized: standard deviations of the target per standard deviation of the input."
    caption += " The strongest come first." if many else ""
    parts.append(Listing(coefficients_sheet(result, name, many), caption, wide=many, bars=[2]))
    if target.fit.curves:
        parts.append(_error_curves(target))
    return Section(f"{name} ({unit})" if unit else name, parts)


def _held_out(target: TargetResult) -> list[tuple[str, Pairs, str]]:
    return [
        ("cross-validated", target.held_out, BLUE),
        *([("test", target.tested, ORANGE)] if target.tested else []),
    ]


def _against_measured(target: TargetResult) -> Chart:
    with drawing(
        "Predicted against measured", "Each row is predicted by a model that never saw it."
    ) as drawn:
        for label, pairs, colour in _held_out(target):
            drawn.dots(pairs.measured, pairs.predicted, color=colour, label=label)
        middle = float(target.fitted.measured.mean())
        drawn.axes.axline((middle, middle), slope=1, color=GREY, linewidth=0.8, label="perfect")
        drawn.axes.set(xlabel="measured", ylabel="predicted")
    return drawn.chart


def _residuals(target: TargetResult) -> Chart:
    with drawing("Residuals", "A curve or a funnel is something that the model misses.") as drawn:
        for label, pairs, colour in _held_out(target):
            drawn.dots(pairs.predicted, pairs.residuals, color=colour, label=label)
        drawn.axes.axhline(0, color=GREY, linewidth=0.8)
        for sign, legend in ((1, "95% interval"), (-1, None)):
            drawn.axes.axhline(sign * target.figures["margin"], color=RED, linestyle="--", label=legend)
        drawn.axes.set(xlabel="predicted", ylabel="measured − predicted")
    return drawn.chart


def _trend(title: str, pairs: Pairs, timeline: Timeline) -> Chart:
    with drawing(title, wide=True, height=2.6) as drawn:
        drawn.line(timeline.x[pairs.rows], pairs.measured, color=ORANGE, label="measured")
        drawn.line(timeline.x[pairs.rows], pairs.predicted, color=BLUE, label="predicted")
        drawn.along(timeline)
    return drawn.chart


def _press(target: TargetResult, rule: str) -> Chart:
    fit, press = target.fit, target.press
    why = why_kept(rule, fit.components)
    if rule == "cv":
        why = f"Kept {fit.components}: the fewest with a PRESS within {WORTHWHILE - 1:.0%} of the lowest."
    with drawing("PRESS", f"The sum of squared errors on held-out rows. {why}") as drawn:
        drawn.axes.plot(fit.tried, press, "o-", color=BLUE)
        drawn.axes.axvline(fit.components, color=RED, linestyle="--", label="kept")
        if press.max() > 10 * press.min() > 0:
            drawn.logarithmic()
        drawn.counted("components")
        drawn.axes.set_ylabel("PRESS")
    return drawn.chart


def _coefficient_profile(result: Regression, target: TargetResult) -> Chart:
    lags = result.sensor.lags
    caption = "By input, in the order of the file" + (
        f"; within each, from lag 0 to lag {lags}." if lags else "."
    )
    by_input = target.standardized.reshape(lags + 1, -1).T
    tags = result.sensor.tags
    with drawing("Standardized coefficients", caption, wide=True, height=2.6) as drawn:
        drawn.axes.axhline(0, color=GREY, linewidth=0.8)
        drawn.line(np.arange(by_input.size) / (lags + 1), by_input.ravel(), color=BLUE)
        drawn.axes.margins(x=0.01)
        drawn.name_ticks(short_names(tags, 16))
    return drawn.chart


def _error_curves(target: TargetResult) -> Chart:
    caption = "A pair of curves per member of the committee. Each keeps the weights at its dot."
    with drawing("The network's errors in training", caption) as drawn:
        for member, curve in enumerate(target.fit.curves):
            training, validation = (curve * target.std).T
            drawn.axes.plot(training, color=GREY, label=None if member else "training")
            drawn.axes.plot(validation, color=BLUE, label=None if member else "validation")
            drawn.axes.plot(validation.argmin(), validation.min(), "o", color=RED, zorder=3)
        drawn.logarithmic()
        drawn.counted("step")
        drawn.axes.set_ylabel("RMSE")
    return drawn.chart

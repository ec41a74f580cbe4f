"""Charts of a principal component model, for the reports of analysis and of training."""

import numpy as np

from monitor.records import Array
from monitor.reports.drawing import BLUE, GREY, drawing
from monitor.reports.page import Chart
from monitor.stats.components import DEFAULT_RULE, cumulative_variance, parse_rule

_MIN_SHOWN = 30
_REASONS = {
    "kaiser": "those with more than the mean variance",
    "scree": "those before the elbow of the scree plot",
    "parallel": "those with more variance than unrelated tags would show by chance",
    "cv": "the number that best predicts values that were held out",
}


def why_kept(rule: int | str | None, kept: int) -> str:
    rule = parse_rule(rule or DEFAULT_RULE)
    if rule.isdigit():
        return f"Kept {kept}, because --components asked for {rule}."
    reason = _REASONS.get(rule) or f"the fewest that hold {100 * float(rule[4:]):g}% of the variance"
    return f"Kept {kept}, by the rule {rule}: {reason}."


def variance_charts(eigenvalues: Array, kept: int, rule: int | str | None) -> list[Chart]:
    """The scree plot, and the cumulative variance."""
    shown = min(len(eigenvalues), max(_MIN_SHOWN, 2 * kept))
    cumulative = 100 * np.cumsum(eigenvalues) / eigenvalues.sum()
    rest = f" The first {shown} of {len(eigenvalues)} are shown." if shown < len(eigenvalues) else ""
    why, rule = why_kept(rule, kept), parse_rule(rule or DEFAULT_RULE)
    if rule.startswith("cpv") and (asked := cumulative_variance(eigenvalues, float(rule[4:]))) > kept:
        why = f"Kept {kept}, the most that this method can use here; the rule {rule} would keep {asked}."
    return [
        _by_component(
            "Scree plot",
            f"The variance along each component.{rest} {why}",
            "eigenvalue",
            eigenvalues[:shown],
            kept,
        ),
        _by_component(
            "Cumulative variance",
            f"Up to component {kept}: {cumulative[kept - 1]:.1f}%.",
            "% of the variance",
            cumulative[:shown],
            kept,
        ),
    ]


def _by_component(title: str, caption: str, label: str, values: Array, kept: int) -> Chart:
    numbers = np.arange(1, len(values) + 1)
    with drawing(title, caption) as drawn:
        drawn.axes.plot(numbers, values, "o-", color=GREY, markerfacecolor="white", label="left out")
        drawn.axes.plot(numbers[:kept], values[:kept], "o-", color=BLUE, label="kept")
        drawn.axes.set_ylim(bottom=0)
        drawn.axes.set_ylabel(label)
        drawn.counted("component")
    return drawn.chart

"""What is said of a table's scores, in a notebook and in the backtest's report alike."""

from collections import Counter

import numpy as np

from monitor.engine.results import Scores
from monitor.reports.sheet import Sheet
from monitor.stats.series import runs

_NAMES = {"t2": "T²"}


def statistic_name(name: str) -> str:
    return _NAMES.get(name, name.capitalize())


def scores_headline(scores: Scores, span: str = "") -> str:
    """Every share is of the rows that were scored."""
    scored, alarms = scores.scored, len(runs(scores.alarm)[0])
    text = f"{len(scores):,} rows{span}; {alarms:,} process alarm{'s' * (alarms != 1)}; "
    if not scored.any():
        return f"{text}no row could be scored"
    rows = "rows" if scored.all() else f"the {scored.sum():,} rows scored"
    over, in_alarm = scores.exceeded[scored].mean(), scores.alarm[scored].mean()
    return f"{text}{over:.1%} of {rows} over a limit, and {in_alarm:.1%} in alarm"


def statistics_sheet(scores: Scores) -> Sheet:
    rows, scored = [], scores.scored
    if scored.any():
        for name, values in scores.statistics.items():
            ratios = (values / scores.limits[name])[scored]
            rows.append([statistic_name(name), 100 * np.mean(ratios > 1), np.fmax.reduce(ratios)])
    return Sheet.of_rows("Statistics", ["statistic", "% of rows over its limit", "peak ÷ limit"], rows)


def suspects_sheet(scores: Scores) -> Sheet:
    counts = Counter(scores.suspect[scores.exceeded].tolist())
    return Sheet.of_rows("Top suspects", ["tag", "rows"], counts.most_common())

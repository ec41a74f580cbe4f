"""The `process` and `bad_data` alarms, put into words."""

import numpy as np

from monitor.alarms.delay import OVER, UNDER, AlarmRule, DelayTimer
from monitor.alarms.events import Finding, severity_of
from monitor.engine.results import BAD, DEGRADED, GOOD, STOPPED, WARMING, ScoredBlock
from monitor.records import Array, name_some

_IS_BAD = bytes.maketrans(GOOD + DEGRADED + WARMING + STOPPED + BAD, UNDER * 4 + OVER)


def process_finding(scored: ScoredBlock, row: int, active: bool, time: float) -> Finding:
    statistics, mode = scored.statistics(row), scored.mode(row)
    if not active:
        message = "suppressed by design: the unit has stopped" if scored.stopped else "back within its limits"
        return Finding("process", False, time, message, statistics, mode=mode)
    name, worst = max(statistics.items(), key=lambda item: item[1].ratio)
    ratio = worst.ratio
    suspects = scored.suspects(row)
    message = f"{name} is {ratio:.3g} times its limit"
    if suspects:
        message += f"; {suspects[0].tag} reads {suspects[0].value:.5g}, expected {suspects[0].expected:.5g}"
    return Finding("process", True, time, message, statistics, suspects, severity_of(ratio), mode)


def bad_data_findings(scored: ScoredBlock, times: Array, latch: DelayTimer, rule: AlarmRule) -> list[Finding]:
    findings = []
    for row, active in latch.changes(scored.quality.translate(_IS_BAD), rule.on_delay, rule.off_delay):
        missing = missing_tags(scored, row)
        message = (
            f"too many tags are missing to score: {name_some(missing)}" if active else "data is usable again"
        )
        findings.append(Finding("bad_data", active, times.item(row), message))
    return findings


def missing_tags(scored: ScoredBlock, row: int) -> list[str]:
    if scored.complete:
        return []
    tags = scored.baseline.tags
    return [tags[column] for column in np.isnan(scored.values[row, : len(tags)]).nonzero()[0].tolist()]

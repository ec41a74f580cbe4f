"""The `process` alarm, put into words. The scorer decides its condition, since every interface gives that."""

from monitor.alarms.events import UNKNOWN, Finding, severity_of
from monitor.engine.results import Change, ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Stateless, Watcher
from monitor.records import Array

HANDED_OVER = "handed over to the drift alarm, and armed about the new level"


class Process(Watcher[Stateless]):
    kind, category, state_type = "process", "alarm", Stateless

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> Stateless:
        return Stateless()

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        if not block.changes:
            return []
        return [
            _finding(self.spec, block, it, times.item(it.row))
            for it in block.changes
            if it.alarm == self.kind
        ]


def _finding(spec: UnitSpec, block: ScoredBlock, change: Change, time: float) -> Finding:
    statistics, mode = change.statistics or block.statistics(change.row), block.mode(change.row)
    if not change.active:
        message = "back within its limits"
        if block.stopped:
            message = "suppressed by design: the unit has stopped"
        elif change.handed_over:
            message = HANDED_OVER
        return Finding("process", False, time, message, statistics, mode=mode)
    name, worst = max(statistics.items(), key=lambda item: item[1].ratio)
    parts = (
        [change.cause]
        if change.cause
        else [suspect.deviation() + " as well" * change.joined for suspect in change.suspects[:1]]
    )
    message = "; ".join([*parts, f"{name} is {worst.ratio:.3g} times its limit"])
    severity = severity_of(worst.ratio)
    return Finding(
        "process",
        True,
        time,
        message,
        statistics,
        change.suspects,
        severity,
        mode,
        change.joined,
        change.onset,
        UNKNOWN if spec.faults else None,
    )

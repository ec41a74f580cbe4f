"""The `process` alarm, put into words. The scorer decides its condition, since every interface gives that."""

from monitor.alarms.events import Finding, severity_of
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Stateless, Watcher
from monitor.records import Array


class Process(Watcher[Stateless]):
    kind, category, state_type = "process", "alarm", Stateless

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> Stateless:
        return Stateless()

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        return [_finding(block, row, active, times.item(row)) for row, active in block.flips]


def _finding(block: ScoredBlock, row: int, active: bool, time: float) -> Finding:
    statistics, mode = block.statistics(row), block.mode(row)
    if not active:
        message = "suppressed by design: the unit has stopped" if block.stopped else "back within its limits"
        return Finding("process", False, time, message, statistics, mode=mode)
    name, worst = max(statistics.items(), key=lambda item: item[1].ratio)
    ratio = worst.ratio
    suspects = block.suspects(row)
    message = f"{name} is {ratio:.3g} times its limit"
    if suspects:
        message += f"; {suspects[0].tag} reads {suspects[0].value:.5g}, expected {suspects[0].expected:.5g}"
    return Finding("process", True, time, message, statistics, suspects, severity_of(ratio), mode)

"""The `bad_data` alarm: samples that lack too many tags to be scored."""

from monitor.alarms.delay import OVER, UNDER, DelayTimer
from monitor.alarms.events import Finding
from monitor.engine.results import BAD, DEGRADED, GOOD, STOPPED, WARMING, ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Watcher
from monitor.records import Array, name_some

_IS_BAD = bytes.maketrans(GOOD + DEGRADED + WARMING + STOPPED + BAD, UNDER * 4 + OVER)


class BadData(Watcher[DelayTimer]):
    kind, category, state_type = "bad_data", "unwatched", DelayTimer

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> DelayTimer:
        return DelayTimer(cls.kind in active)

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        rule, findings = self.spec.rule, []
        for row, active in self.state.changes(
            block.quality.translate(_IS_BAD), rule.on_delay, rule.off_delay
        ):
            missing = name_some(block.missing_tags(row))
            message = f"too many tags are missing to score: {missing}" if active else "data is usable again"
            findings.append(Finding(self.kind, active, times.item(row), message))
        return findings

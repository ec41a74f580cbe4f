"""The `scoring` alarm: a fault in pcamon itself kept a unit's samples from being scored."""

from monitor.alarms.events import Finding
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Flag, Watcher
from monitor.records import Array
from monitor.times import Now


class ScoringFailure(Watcher[Flag]):
    kind, category, state_type = "scoring", "unwatched", Flag

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> Flag:
        return Flag(cls.kind in active)

    def on_failure(self, cause: str, now: Now) -> list[Finding]:
        if self.state.active:
            return []
        self.state.active = True
        return [Finding(self.kind, True, now.wall, f"samples could not be scored: {cause}")]

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        if not self.state.active:
            return []
        self.state.active = False
        return [Finding(self.kind, False, times.item(0), "samples are scored again")]

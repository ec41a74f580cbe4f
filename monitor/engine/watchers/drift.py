"""The `drift` alarm, put into words: tags that stand at a new level, which the process alarm handed over."""

from monitor.alarms.events import Event, Finding, Suspect
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Stateless, Watcher
from monitor.records import Array, name_some
from monitor.times import format_time


class DriftAlarm(Watcher[Stateless]):
    kind, category, state_type = "drift", "alarm", Stateless

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> Stateless:
        return Stateless()

    @classmethod
    def outlasts_model(cls, spec: UnitSpec, alarm: Event) -> bool:
        return False

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        if not block.changes:
            return []
        return [
            drift_finding(it.suspects, it.onset, times.item(it.row), it.joined)
            if it.active and it.onset is not None
            else Finding(self.kind, False, times.item(it.row), "the tags are back at their normal levels")
            for it in block.changes
            if it.alarm == self.kind
        ]


def drift_finding(suspects: list[Suspect], onset: float, time: float, worse: bool) -> Finding:
    what = name_some([suspect.deviation() for suspect in suspects], 3) if suspects else "the unit is unsteady"
    message = f"{what}, since {format_time(round(onset))}"
    return Finding("drift", True, time, message, suspects=suspects, worse=worse, onset=onset)

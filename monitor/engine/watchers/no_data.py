"""The `no_data` alarm: a stream that has gone silent, or never began."""

from monitor.alarms.events import Finding
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Flag, Watcher
from monitor.times import Now, format_duration


class NoData(Watcher[Flag]):
    kind, category, state_type = "no_data", "unwatched", Flag

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> Flag:
        return Flag(cls.kind in active)

    def on_silence(self, seconds: float | None, now: Now) -> list[Finding]:
        if self.state.active and seconds is None:
            message = "samples are arriving again"
        elif not self.state.active and (seconds or 0) > self.spec.no_data_after:
            message = f"no new sample for {format_duration(self.spec.no_data_after)}"
        else:
            return []
        self.state.active = not self.state.active
        return [Finding(self.kind, self.state.active, now.wall, message)]

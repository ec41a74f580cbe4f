"""The `no_data` alarm: a stream that has gone silent, or never began."""

import math

from monitor.alarms.events import Finding
from monitor.engine.ingest.feed import Reception
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Flag, Watcher
from monitor.times import Now, format_duration, format_time


class NoData(Watcher[Flag]):
    kind, category, state_type = "no_data", "unwatched", Flag

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> Flag:
        return Flag(cls.kind in active)

    def on_reception(self, reception: Reception, now: Now) -> list[Finding]:
        if self.state.active and reception.heard:
            message = "samples are arriving again"
        elif (
            not self.state.active
            and reception.news_expected
            and now.steady - reception.heard_at > self.spec.no_data_after
        ):
            message = f"no new sample for {format_duration(self.spec.no_data_after)}"
            if reception.unused:
                time = reception.position.time
                reached = f" from {format_time(time)}" if math.isfinite(time) else ""
                message += (
                    f"; {reception.unused:,} came that did not move on{reached}, so check the sender's clock,"
                    ' or mark a replay with "begins": "replay"'
                )
        else:
            return []
        self.state.active = not self.state.active
        return [Finding(self.kind, self.state.active, now.wall, message)]

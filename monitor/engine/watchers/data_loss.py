"""The `data_loss` alarm: samples still come, but most of those that are sent cannot be scored."""

from monitor.alarms.events import Finding
from monitor.engine.ingest.feed import Reception
from monitor.engine.ingest.order import FULL_LOSS
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Flag, Watcher
from monitor.times import Now, format_time

# A clock that is merely coarse repeats a time less often than this.
STUCK_AFTER = 100


class DataLoss(Watcher[Flag]):
    kind, category, state_type = "data_loss", "unwatched", Flag

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> Flag:
        return Flag(cls.kind in active)

    def on_reception(self, reception: Reception, now: Now) -> list[Finding]:
        at, state = reception.position, self.state
        if not (state.active or at.loss or at.repeats):
            return []
        # Only a model with history has samples of one time thinned.
        stuck = at.repeats >= STUCK_AFTER and self.spec.history_period is not None
        if stuck:
            at.loss = FULL_LOSS
        if state.active and reception.heard and not at.loss:
            message = "samples are getting through again"
        elif state.active or at.loss < FULL_LOSS:
            return []
        elif stuck:
            message = f"the sender's clock is stuck at {format_time(at.time)}, so its samples are not scored"
        else:
            message = "gaps in `seq` show that most samples are lost on the way"
        state.active = not state.active
        return [Finding(self.kind, state.active, now.wall, message)]

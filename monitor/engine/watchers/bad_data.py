"""The `bad_data` alarm: samples that lack too many tags to be scored."""

import msgspec
import numpy as np

from monitor.alarms.events import Finding
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Watcher, bad_rows
from monitor.records import Array, name_some

# Bad samples need not come in a row to blind a unit: it is enough that half of this many are bad.
WINDOW = 50


class BadDataState(msgspec.Struct):
    active: bool = False
    # Samples in a row, so far, that speak for a change.
    run: int = 0
    # A bit for each recent sample, set where it was bad.
    recent: int = 0


class BadData(Watcher[BadDataState]):
    kind, category, state_type = "bad_data", "unwatched", BadDataState

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> BadDataState:
        return BadDataState(cls.kind in active)

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        state, rule, findings = self.state, self.spec.rule, []
        calm = not (state.active or state.run or state.recent)
        if calm and (block.complete or not np.count_nonzero(bad_rows(block))):
            return []
        for row, bad in enumerate(bad_rows(block).tolist()):
            state.run = state.run + 1 if bad != state.active else 0
            state.recent = (state.recent << 1 | bad) % 2**WINDOW
            if state.active and state.run >= rule.off_delay:
                message = "data is usable again"
            elif not state.active and (state.run >= rule.on_delay or self._often_bad()):
                message = f"too many tags are missing to score: {name_some(block.missing_tags(row))}"
            else:
                continue
            state.active, state.run, state.recent = not state.active, 0, 0
            findings.append(Finding(self.kind, state.active, times.item(row), message))
        return findings

    def _often_bad(self) -> bool:
        """One unbroken run is for `on_delay` to judge, however long that is."""
        state = self.state
        return state.run < state.recent.bit_count() >= WINDOW / 2 and state.run > 0

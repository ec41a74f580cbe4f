"""The `sampling` alarm: samples at another spacing than a model's history was trained on."""

import math
from itertools import pairwise
from statistics import median

import msgspec

from monitor.alarms.events import Finding
from monitor.engine.ingest.spacing import TOO_CLOSE
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Watcher
from monitor.preprocess.gaps import SPACING_TOLERANCE
from monitor.records import Array
from monitor.times import format_duration

# The spacing is judged once in this many steps.
_WINDOW = 20


class SamplingState(msgspec.Struct):
    active: bool = False
    # The times not yet judged.
    window: list[float] = []


class SamplingCheck(Watcher[SamplingState]):
    kind, category, state_type = "sampling", "attention", SamplingState

    def __init__(self, spec: UnitSpec, state: SamplingState) -> None:
        super().__init__(spec, state)
        assert spec.history_period is not None
        self._period = spec.history_period

    @classmethod
    def alarms(cls, spec: UnitSpec) -> list[str]:
        return [cls.kind] if spec.history_period else []

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> SamplingState:
        return SamplingState(cls.kind in active)

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        if block.stopped:
            return []
        state = self.state
        window = state.window
        window += times.tolist() if block.sent is None else block.sent
        findings = []
        judged = 0
        while len(window) - judged > _WINDOW:
            step = self._wrong_step(window[judged : judged + _WINDOW + 1])
            judged += _WINDOW
            if (step is not None) != state.active:
                state.active = not state.active
                findings.append(Finding(self.kind, state.active, window[judged], self._message(step)))
        del window[:judged]
        return findings

    def _wrong_step(self, times: list[float]) -> float | None:
        """Jitter leaves the mean step alone and gaps the median, so both must be off."""
        margin = self._period * SPACING_TOLERANCE / (2 if self.state.active else 1)
        # Where rows are assembled, a sender cannot be too fast.
        shortest, longest = -math.inf if self.spec.period else self._period - margin, self._period + margin
        mean = (times[-1] - times[0]) / _WINDOW
        if shortest <= mean <= longest:
            return None
        usual = median([after - before for before, after in pairwise(times)])
        return None if shortest <= usual <= longest else usual

    def _message(self, step: float | None) -> str:
        period = format_duration(self._period)
        if step is None:
            return f"samples are {period} apart again"
        cure = "send them more often" if step > self._period else f"give the unit `period: {self._period:g}s`"
        if step < TOO_CLOSE * self._period:
            # Samples that had times would have been thinned.
            cure = f"send each one's `time`, {cure}"
        return (
            f"samples are {format_duration(step)} apart, but the model was trained on {period}, so its "
            f"limits may not hold; {cure}, or train on data at this spacing"
        )

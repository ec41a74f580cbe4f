"""The `model_stale` alarm: exceedances or drift that have lasted too long to be an upset."""

import math

import msgspec
import numpy as np

from monitor.alarms.delay import OVER
from monitor.alarms.events import Event, Finding, Suspect
from monitor.compiled import compiled
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.suspects import SUSPECTS_NAMED
from monitor.engine.watchers.base import Active, Watcher
from monitor.records import Array, Indices

# Figures are taken over windows of this many samples and smoothed, so they cover about 500.
WINDOW = 100
_SMOOTHING = 0.2
# A model is off at this many times its stated false rate, or with a tag this many deviations away.
STALE_RATE_FACTOR = 10
STALE_DRIFT = 3.0
_GOOD_WINDOWS_TO_CLEAR = 5
# With several modes, a sample counts as at most this many deviations away: a change of grade is no drift.
_FARTHEST_IN_MODE = 10.0
# With one, as at most this many: an error code such as 99999 would outweigh days of sound readings.
_FARTHEST = 100.0


class StalenessState(msgspec.Struct):
    sums: Array
    lacking: Array
    # Each tag's recent mean less its training mean, in standard deviations, each sample in its own mode's.
    drift: Array
    active: bool = False
    rows: int = 0
    exceeded: int = 0
    rate: float = 0.0
    last_time: float = math.nan
    # Sample time, less gaps and stops, since the model last fitted; and windows in a row in which it has.
    seconds_off: float = 0.0
    good_windows: int = 0


class ModelStale(Watcher[StalenessState]):
    kind, category, state_type = "model_stale", "attention", StalenessState

    def __init__(self, spec: UnitSpec, state: StalenessState) -> None:
        super().__init__(spec, state)
        self._baseline = baseline = spec.baseline
        self._stale_rate = min(STALE_RATE_FACTOR * (1 - baseline.settings.confidence), 0.5)
        self._means = np.array([monitor.means for monitor in baseline.monitors])
        self._stds = np.array([monitor.stds for monitor in baseline.monitors])
        means, reach = baseline.detector.means, _FARTHEST * baseline.detector.stds
        self._lowest, self._highest = means - reach, means + reach

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> StalenessState:
        width = len(spec.baseline.tags)
        return StalenessState(np.zeros(width), np.zeros(width), np.zeros(width), cls.kind in active)

    @classmethod
    def outlasts_model(cls, spec: UnitSpec, alarm: Event) -> bool:
        return False

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        if block.stopped:
            return []
        state = self.state
        if block.restarted or math.isnan(state.last_time):
            state.last_time = times.item(0)
        values = block.values[:, : len(state.sums)]
        if (modes := block.reading.modes) is not None:
            values = self._as_in_commonest_mode(values, modes)
        findings = []
        start = 0
        while start < len(values):
            end = min(start + WINDOW - state.rows, len(values))
            _add_up(values[start:end].copy(), self._lowest, self._highest, state.sums, state.lacking)
            state.exceeded += block.verdicts.count(OVER, start, end)
            state.rows += end - start
            state.seconds_off += times.item(end - 1) - state.last_time
            state.last_time = times.item(end - 1)
            if state.rows == WINDOW and self._close_window():
                findings.append(
                    self._finding(times.item(end - 1), 0 if modes is None else modes.item(end - 1))
                )
            start = end
        return findings

    def most_drifted(self) -> dict[str, float]:
        drift = self.state.drift
        worst = np.argsort(-np.abs(drift))[:SUSPECTS_NAMED].tolist()
        return {self._baseline.tags[column]: drift.item(column) for column in worst}

    def _as_in_commonest_mode(self, values: Array, modes: Indices) -> Array:
        away, detector = (values - self._means[modes]) / self._stds[modes], self._baseline.detector
        moved: Array = detector.means + away.clip(-_FARTHEST_IN_MODE, _FARTHEST_IN_MODE) * detector.stds
        return moved

    def _close_window(self) -> bool:
        """Whether the alarm flips."""
        state, detector = self.state, self._baseline.detector
        counts = WINDOW - state.lacking
        away = (state.sums - counts * detector.means) / detector.stds
        # A missing value leaves the drift as it was.
        state.drift += _SMOOTHING / WINDOW * (away - counts * state.drift)
        state.rate += _SMOOTHING * (state.exceeded / WINDOW - state.rate)
        state.sums[:] = state.lacking[:] = state.rows = state.exceeded = 0
        if state.rate > self._stale_rate or np.abs(state.drift).max() > STALE_DRIFT:
            state.good_windows = 0
        else:
            state.good_windows, state.seconds_off = state.good_windows + 1, 0.0
        was_active = state.active
        if was_active:
            state.active = state.good_windows < _GOOD_WINDOWS_TO_CLEAR
        else:
            state.active = not state.good_windows and state.seconds_off >= self.spec.stale_after
        return state.active != was_active

    def _finding(self, time: float, mode: int) -> Finding:
        if not self.state.active:
            return Finding(self.kind, False, time, "the model fits again")
        baseline = self._baseline
        suspects = []
        for tag, drift in self.most_drifted().items():
            column = baseline.tags.index(tag)
            mean = self._means.item(mode, column)
            recent = mean + drift * self._stds.item(mode, column)
            suspects.append(Suspect(tag, recent, mean, units=baseline.units.get(tag)))
        message = (
            f"the unit has long been off its model: {self.state.rate:.0%} of recent samples exceed, and "
            f"{suspects[0].tag} has drifted most; if this is the new normal, train again"
        )
        return Finding(self.kind, True, time, message, suspects=suspects)


@compiled
def _add_up(values: Array, lowest: Array, highest: Array, sums: Array, lacking: Array) -> None:
    for t in range(len(values)):
        for j in range(len(sums)):
            read = values[t, j] == values[t, j]
            sums[j] += min(max(values[t, j], lowest[j]), highest[j]) if read else 0.0
            lacking[j] += not read

"""The `model_stale` alarm: exceedances or drift that have lasted too long to be an upset."""

import math

import msgspec
import numpy as np

from monitor.alarms.delay import OVER, UNDER, DelayTimer
from monitor.alarms.events import Finding, Suspect
from monitor.baseline import Baseline
from monitor.engine.results import SUSPECTS_NAMED, ScoredBlock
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


class AgeingState(msgspec.Struct):
    sums: Array
    lacking: Array
    # Each tag's recent mean less its training mean, in training deviations, each sample in its own mode's.
    drift: Array
    latch: DelayTimer
    rows: int = 0
    exceeded: int = 0
    rate: float = 0.0


class Ageing:
    def __init__(self, baseline: Baseline, stale_after: float, state: AgeingState) -> None:
        self.state = state
        self._baseline = baseline
        self._windows = max(math.ceil(stale_after / (baseline.period or 1.0) / WINDOW), 1)
        self._stale_rate = min(STALE_RATE_FACTOR * (1 - baseline.settings.confidence), 0.5)
        self._means = np.array([monitor.means for monitor in baseline.monitors])
        self._deviations = np.array([monitor.stds for monitor in baseline.monitors])

    @staticmethod
    def fresh(baseline: Baseline, active: bool) -> AgeingState:
        width = len(baseline.tags)
        return AgeingState(np.zeros(width), np.zeros(width), np.zeros(width), DelayTimer(active))

    def watch(self, times: Array, scored: ScoredBlock) -> list[Finding]:
        state = self.state
        values = scored.values[:, : len(state.sums)]
        if (modes := scored.reading.modes) is not None:
            values = self._as_in_commonest_mode(values, modes)
        findings = []
        start = 0
        while start < len(values):
            end = min(start + WINDOW - state.rows, len(values))
            if scored.complete:
                state.sums += np.add.reduce(values[start:end])
            else:
                missing = np.isnan(values[start:end])
                state.sums += np.add.reduce(values[start:end], where=~missing)
                state.lacking += missing.sum(axis=0)
            state.exceeded += scored.verdicts.count(OVER, start, end)
            state.rows += end - start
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
        away, detector = (values - self._means[modes]) / self._deviations[modes], self._baseline.detector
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
        off = state.rate > self._stale_rate or np.abs(state.drift).max() > STALE_DRIFT
        return bool(state.latch.changes(OVER if off else UNDER, self._windows, _GOOD_WINDOWS_TO_CLEAR))

    def _finding(self, time: float, mode: int) -> Finding:
        if not self.state.latch.active:
            return Finding("model_stale", False, time, "the model fits again")
        baseline = self._baseline
        suspects = []
        for tag, drift in self.most_drifted().items():
            column = baseline.tags.index(tag)
            mean = self._means.item(mode, column)
            recent = mean + drift * self._deviations.item(mode, column)
            suspects.append(Suspect(tag, recent, mean, units=baseline.units.get(tag)))
        message = (
            f"the unit has long been off its model: {self.state.rate:.0%} of recent samples exceed, and "
            f"{suspects[0].tag} has drifted most; if this is the new normal, train again"
        )
        return Finding("model_stale", True, time, message, suspects=suspects)

"""The conditions of the `process` and `drift` alarms: what raises them, hands over, and clears them."""

import math
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.alarms.board import RefusedError
from monitor.alarms.events import Event, Suspect
from monitor.alarms.evidence import EvidenceTimer, Step
from monitor.detectors.base import BlockStatistics
from monitor.engine.levels import Levels, column_medians, present_levels
from monitor.engine.results import Change, ScoredBlock, named_statistics
from monitor.engine.spec import UnitSpec
from monitor.engine.suspects import SUSPECTS_NAMED, rank
from monitor.records import Array, Mask

# New levels are taken from this many of the last samples.
_MAX_WINDOW, _MIN_WINDOW = 256, 24
# The most tags that are left out at a time, to look for a new fault in the rest.
_MAX_EXPLAINING = 10
# Tags have not returned while their new levels fit this much better than the old.
_STILL_OFF = 0.8
# What a normal sample counts towards the off-delay of a drift, where it fits the new levels as well.
_WEAK_RETURN = 0.125


class Standing(msgspec.Struct):
    """What is known of a process alarm while it is active."""

    # Those that events have named. It cannot clear while one of them is missing.
    culprits: list[Suspect]
    # The tags that are left out in looking for a new fault, and the timer of that fault.
    explaining: list[str] = []
    other_fault: EvidenceTimer = msgspec.field(default_factory=EvidenceTimer)
    # Samples that those tags explained since they last changed.
    settled: int = 0
    # The last samples before the hand-over, and the alarm's age in samples when they began.
    window: Array | None = None
    window_from: int = 0
    # Which of the trained, accepted and drifted levels it rose about.
    view: int = 0
    # Samples that have spoken for it.
    exceeded: int = 0


class Drift(msgspec.Struct):
    levels: Levels
    suspects: list[Suspect]
    onset: float
    # Samples within the limits that it takes to clear, and how many there have been.
    off_delay: float
    returned: float = 0.0


class ConditionState(msgspec.Struct):
    timer: EvidenceTimer = msgspec.field(default_factory=EvidenceTimer)
    standing: Standing | None = None
    drift: Drift | None = None
    # A drift that a person has taken as normal.
    accepted: Drift | None = None

    @classmethod
    def fresh(
        cls, spec: UnitSpec, active: Mapping[str, Event], old: "ConditionState | None"
    ) -> "ConditionState":
        """With no history, and the condition of each active alarm. `old` was of the same model."""
        tags, state = spec.baseline.tags, cls()
        if old:
            state.drift, state.accepted = old.drift, old.accepted
        if event := active.get("process"):
            state.timer = EvidenceTimer(
                True, since=_seconds(event.since), onset=_seconds(event.onset or event.since)
            )
            culprits = [suspect for suspect in event.suspects if suspect.tag in tags]
            state.standing = Standing(culprits, [suspect.tag for suspect in culprits])
        if (event := active.get("drift")) and not state.drift:
            offsets = {suspect.tag: suspect.offset for suspect in event.suspects}
            levels = Levels.at(spec.baseline.detector, np.array([offsets.get(tag, 0.0) for tag in tags]))
            state.drift = Drift(levels, event.suspects, _seconds(event.onset), spec.rule.off_delay)
        return state

    def accept(self, unit: str) -> None:
        if self.drift is None:
            raise RefusedError(f"{unit} has no active drift alarm, so there are no new levels to accept")
        earlier = self.accepted.suspects if self.accepted else []
        self.accepted, self.drift = self.drift, None
        named = {suspect.tag for suspect in self.accepted.suspects}
        self.accepted.suspects = self.accepted.suspects + [it for it in earlier if it.tag not in named]

    def undo_acceptance(self, unit: str) -> Drift:
        """The accepted levels are a drift again, which clears by itself if the tags have since returned."""
        if self.accepted is None:
            raise RefusedError(f"{unit} has no accepted levels")
        accepted, self.accepted = self.accepted, None
        self.drift = drift = self.drift or replace(accepted, suspects=[], returned=0.0)
        named = {suspect.tag for suspect in drift.suspects}
        drift.suspects = drift.suspects + [it for it in accepted.suspects if it.tag not in named]
        return drift


class _View(NamedTuple):
    """A block from row `first` on, as scored about one set of levels."""

    reading: BlockStatistics
    first: int
    # For each row of the whole block, its worst statistic over its limit.
    ratios: Array
    levels: Levels | None = None

    def other_ratios(self, start: int, end: int, without: Mask) -> Array:
        rows = np.arange(start, end) - self.first
        ratios = self.reading.diagnose(rows, np.tile(without, (len(rows), 1))).ratios
        # A row that could not be scored stays NaN.
        return ratios + 0 * self.ratios[start:end]


class ProcessCondition:
    """A sample speaks for the process alarm if it fits none of the trained, accepted and drifted levels."""

    def __init__(self, spec: UnitSpec, state: ConditionState) -> None:
        self.state = state
        self._baseline, self._detector, self._rule = spec.baseline, spec.baseline.detector, spec.rule
        self._tags = np.array(spec.baseline.tags)
        # A batch has no new level to settle at.
        self._due = seconds, samples = (math.inf, 0) if spec.baseline.batch_tags else spec.hand_over_after
        period = spec.sampling_period
        lead = min(seconds / 2, _MAX_WINDOW * period) if period else seconds / 2
        self._window_due = (
            seconds - lead if seconds < math.inf else seconds,
            max(samples // 2, samples - _MAX_WINDOW),
        )
        self._min_window = min(
            _MIN_WINDOW, max(samples, int(seconds / period) if period and seconds < math.inf else 0) // 2
        )

    def follow(self, block: ScoredBlock, worst: Array, times: Array, missing: Mask | None) -> None:
        """Add the block's changes to it. `worst` is each row's worst statistic over its trained limit."""
        state, count = self.state, len(worst)
        views = [_View(block.reading, 0, worst)]
        if state.accepted:
            views.append(self._view(block, worst, state.accepted.levels, 0))
        row = 0
        while row < count:
            if not (drift := state.drift):
                row = self._follow_process(block, views, times, missing, row, count)
                continue
            drifted = self._view(block, worst, drift.levels, row)
            returned = self._return_row(drift, views, drifted, missing, row)
            row = self._follow_process(
                block, [*views, drifted], times, missing, row, min(returned + 1, count)
            )
            if returned < row and state.drift is drift:
                state.drift = None
                block.changes.append(Change("drift", returned, False))

    def stop(self, block: ScoredBlock) -> None:
        """The unit has stopped, which suppresses the process alarm. A drift stands."""
        if self.state.timer.active:
            block.changes.append(Change("process", 0, False))
        self.reset()

    def reset(self) -> None:
        self.state.timer, self.state.standing = EvidenceTimer(), None

    def forget_history(self) -> None:
        for drift in filter(None, (self.state.drift, self.state.accepted)):
            drift.levels.memory = None

    def _follow_process(
        self, block: ScoredBlock, views: list[_View], times: Array, missing: Mask | None, row: int, end: int
    ) -> int:
        """Take rows up to `end`, or until the drifted levels change. Gives the next row."""
        state, drift = self.state, self.state.drift
        ratios = views[0].ratios if len(views) == 1 else np.min([view.ratios for view in views], axis=0)
        degraded = np.zeros(len(ratios), bool) if missing is None else np.asarray(missing.any(axis=1))
        while row < end and state.drift is drift:
            standing, span = state.standing, slice(row, end)
            if standing is None:
                at, step = state.timer.advance(
                    self._rule, ratios[span], times[span], degraded[span], degraded[span]
                )
            else:
                at, step = self._stand(standing, block, views, ratios, times, degraded, missing, span)
            row += at
            if step is Step.RAISED:
                self._raise(block, views, row)
            elif step is Step.CLEARED:
                state.standing = None
                block.changes.append(self._change(min(views, key=lambda view: view.ratios[row]), row, False))
            elif step is Step.DUE and standing and standing.window is None:
                standing.window, standing.window_from = (
                    block.values[row : row + 1, : len(self._tags)].copy(),
                    state.timer.samples,
                )
            elif step is Step.DUE and standing:
                self._hand_over(standing, block, row, times.item(row))
            row += 1
        return row

    def _stand(
        self,
        standing: Standing,
        block: ScoredBlock,
        views: list[_View],
        ratios: Array,
        times: Array,
        degraded: Mask,
        missing: Mask | None,
        span: slice,
    ) -> tuple[int, Step]:
        """Take rows of an active alarm, up to its next step or a fault in other tags."""
        due = self._window_due
        if standing.window is not None:
            due = self._due[0], max(self._due[1], standing.window_from + self._min_window)
        blind = self._lacks(missing, standing.culprits, len(ratios))[span]
        # A trial finds how far to look for another fault, which may in turn end the run sooner.
        at, _ = replace(self.state.timer).advance(
            self._rule, ratios[span], times[span], degraded[span], blind, due
        )
        view = views[min(standing.view, len(views) - 1)]
        at = self._look_for_another(standing, block, view, times, degraded, span.start, span.start + at + 1)
        span = slice(span.start, span.start + at + 1)
        standing.exceeded += int(np.count_nonzero((ratios[span] > 1) | blind[: at + 1]))
        if standing.window is not None:
            scored = block.values[span, : len(self._tags)][~np.isnan(ratios[span])]
            standing.window = np.concatenate((standing.window, scored[-_MAX_WINDOW:]))[-_MAX_WINDOW:]
        return self.state.timer.advance(
            self._rule, ratios[span], times[span], degraded[span], blind[: at + 1], due
        )

    def _look_for_another(
        self,
        standing: Standing,
        block: ScoredBlock,
        view: _View,
        times: Array,
        degraded: Mask,
        start: int,
        end: int,
    ) -> int:
        """Gives the position, from `start`, of the row on which other tags went wrong, or of the last row.

        They ask for attention only if the first fault had settled. Until then it is taken to be spreading.
        """
        without = np.isin(self._tags, standing.explaining)
        if without.all():
            return end - start - 1
        ratios, span = view.other_ratios(start, end, without), slice(start, end)
        at, step = standing.other_fault.advance(
            self._rule, ratios, times[span], degraded[span], degraded[span]
        )
        standing.settled += int(np.count_nonzero(ratios[: at + 1] <= 1))
        if step is Step.RAISED:
            suspects = self._suspects(block, view, start + at, without)
            if standing.settled >= self._rule.off_delay and suspects:
                standing.culprits = standing.culprits + suspects[:SUSPECTS_NAMED]
                change = self._change(view, start + at, True, suspects, standing.other_fault.onset)
                block.changes.append(change._replace(joined=True))
            standing.explaining = standing.explaining + [suspect.tag for suspect in suspects]
            standing.other_fault, standing.settled = EvidenceTimer(), 0
        return at

    def _raise(self, block: ScoredBlock, views: list[_View], row: int) -> None:
        state = self.state
        # A gross fault is as far from all the levels, so the one that needs fewest tags to explain it counts.
        found = [self._suspects(block, view, row) for view in views]
        position = min(range(len(views)), key=lambda at: (len(found[at]), views[at].ratios[row]))
        view, suspects = views[position], found[position]
        if state.drift and self._some_returned(state.drift, found[-1]):
            state.timer = EvidenceTimer()
            if state.drift.levels.offsets.any():
                block.changes.append(Change("drift", row, True, state.drift.suspects, state.drift.onset))
            return
        explaining = [suspect.tag for suspect in suspects]
        state.standing = Standing(suspects[:SUSPECTS_NAMED], explaining, view=position)
        block.changes.append(self._change(view, row, True, suspects, state.timer.onset))

    def _some_returned(self, drift: Drift, suspects: list[Suspect]) -> bool:
        """Whether all that is new is that drifted tags are back. If so, they are moved no longer."""
        offsets = {suspect.tag: suspect.offset for suspect in drift.suspects}
        back = {it.tag for it in suspects if abs(offsets.get(it.tag, 0) + it.offset) < abs(it.offset) / 2}
        if not back or len(back) < len(suspects):
            return False
        levels = Levels(drift.levels.offsets * ~np.isin(self._tags, list(back)), drift.levels.widening)
        self.state.drift = drift = replace(drift, levels=levels, returned=0.0)
        if len(back) < len(offsets):
            drift.suspects = [it for it in drift.suspects if it.tag not in back]
        else:
            drift.off_delay = self._rule.off_delay * _WEAK_RETURN
        return True

    def _hand_over(self, standing: Standing, block: ScoredBlock, row: int, time: float) -> None:
        """Where the last samples fit no one set of levels, the process alarm stands for another period."""
        state, timer, window = self.state, self.state.timer, standing.window
        assert window is not None
        steady = 2 * standing.exceeded > timer.samples
        levels, fits = present_levels(self._baseline, window, standing.culprits, steady)
        suspects = self._drifted(levels, window) or [
            Suspect(it.tag, it.value, units=it.units) for it in standing.culprits
        ]
        # What came and went must stay away for about as long.
        off_delay = (
            self._rule.off_delay if steady else max(timer.samples * _WEAK_RETURN, self._rule.off_delay)
        )
        old, onset = state.drift, timer.onset if timer.onset == timer.onset else timer.since
        state.drift = Drift(levels, suspects, old.onset if old else onset, off_delay)
        joined = bool(old and {it.tag for it in suspects} - {it.tag for it in old.suspects})
        block.changes.append(Change("drift", row, True, suspects, state.drift.onset, joined=joined))
        timer.hand_over(time, clear=fits)
        standing.window, standing.view, standing.exceeded = None, 2, 0
        if fits:
            state.standing = None
            block.changes.append(Change("process", row, False, handed_over=True))

    def _drifted(self, levels: Levels, window: Array) -> list[Suspect]:
        """The tags that are off their trained or accepted levels, the farthest first."""
        accepted = self.state.accepted.levels.offsets if self.state.accepted else 0 * levels.offsets
        away = levels.offsets - accepted
        away[np.abs(away) <= np.abs(accepted) / 2] = 0.0
        values = column_medians(window, self._detector.means + levels.offsets)
        tags, units = self._baseline.tags, self._baseline.units
        return [
            Suspect(tags[at], values.item(at), values.item(at) - away.item(at), units=units.get(tags[at]))
            for at in np.argsort(-np.abs(away) / self._detector.stds)[: np.count_nonzero(away)].tolist()
        ]

    def _return_row(
        self, drift: Drift, views: list[_View], drifted: _View, missing: Mask | None, row: int
    ) -> int:
        """The row on which the drift clears, or the block's length."""
        normal = np.min([view.ratios for view in views], axis=0)[row:]
        reading = drifted.reading
        unwidened = np.fmax.reduce(reading.statistics / reading.limits * drift.levels.widening, axis=1)
        back = (normal <= 1 - self._rule.deadband) & (unwidened >= _STILL_OFF * normal)
        judged = np.flatnonzero(
            ~np.isnan(normal) & ~self._lacks(missing, drift.suspects, len(drifted.ratios))[row:]
        )
        gained = np.cumsum(np.where(unwidened > 1, 1.0, _WEAK_RETURN)[judged])
        evidence = gained - np.maximum.accumulate(np.where(back[judged], -drift.returned, gained))
        if len(enough := np.flatnonzero(evidence >= drift.off_delay)):
            return row + judged.item(enough[0])
        drift.returned = evidence.item(-1) if len(judged) else drift.returned
        return len(drifted.ratios)

    def _view(self, block: ScoredBlock, worst: Array, levels: Levels, first: int) -> _View:
        reading = levels.score(self._detector, block.values[first:, : len(self._tags)])
        ratios = 0 * worst
        ratios[first:] += np.fmax.reduce(reading.statistics / reading.limits, axis=1)
        return _View(reading, first, ratios, levels)

    def _lacks(self, missing: Mask | None, suspects: list[Suspect], count: int) -> Mask:
        if missing is None:
            return np.zeros(count, bool)
        return np.asarray(missing[:, np.isin(self._tags, [suspect.tag for suspect in suspects])].any(axis=1))

    def _suspects(
        self, block: ScoredBlock, view: _View, row: int, without: Mask | None = None
    ) -> list[Suspect]:
        rows, values = np.array([row - view.first]), block.values[row : row + 1, : len(self._tags)]
        ranking = rank(
            view.reading.diagnose, rows, values, None if without is None else without[None], _MAX_EXPLAINING
        )
        return ranking.named(0, self._baseline)

    def _change(
        self,
        view: _View,
        row: int,
        active: bool,
        suspects: list[Suspect] | None = None,
        onset: float | None = None,
    ) -> Change:
        statistics = named_statistics(view.reading, self._detector.statistics, row - view.first)
        named, offsets = (suspects or [])[:SUSPECTS_NAMED], view.levels.offsets if view.levels else None
        return Change("process", row, active, named, onset, statistics, offsets=offsets)


def _seconds(moment: datetime | None) -> float:
    return moment.timestamp() if moment else math.inf

"""The conditions of the `process` and `drift` alarms: what raises them, hands over, and clears them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.alarms.board import RefusedError
from monitor.alarms.events import Event, Suspect
from monitor.alarms.evidence import EvidenceTimer, Step
from monitor.engine.drift import WEAK_RETURN, Drift, drifted_tags
from monitor.engine.levels import Levels, present_levels
from monitor.engine.results import Change, ScoredBlock
from monitor.engine.spec import NOMINAL_PERIOD, UnitSpec
from monitor.engine.suspects import SUSPECTS_NAMED
from monitor.engine.views import View, least_ratios
from monitor.records import Array, Mask

# New levels are taken from this many of the last samples.
_MAX_WINDOW, _MIN_WINDOW = 256, 24
# The last place among the trained, accepted and drifted levels.
_DRIFTED = 2


class Standing(msgspec.Struct):
    """What is known of a process alarm while it is active."""

    # Those that events have named. It cannot clear while one of them is missing.
    culprits: list[Suspect]
    # The tags that it rose for, and those that went wrong later. A new fault is looked for in the rest.
    first_tags: list[str] = []
    later_tags: list[str] = []
    # The timers of that fault, and of the later tags' return.
    other_fault: EvidenceTimer = msgspec.field(default_factory=EvidenceTimer)
    later_fault: EvidenceTimer = msgspec.field(default_factory=EvidenceTimer)
    # Samples that those tags explained since they last changed.
    settled: int = 0
    # The last samples before the hand-over, and the alarm's age in samples when they began.
    window: Array | None = None
    window_from: int = 0
    # The place of the levels that it rose about.
    view: int = 0

    def seen_from(self, views: list[View]) -> View:
        """Where its levels have since been accepted or dropped, the newest that are left."""
        return views[min(self.view, len(views) - 1)]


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
        """With no history, and the conditions of the active alarms alone. `old` was of the same model."""
        old = old or cls()
        tags, state = spec.baseline.tags, cls(accepted=old.accepted)
        if event := active.get("process"):
            state.timer = replace(old.timer.after_stop(), active=True, interrupted=False)
            state.timer.onset = state.timer.first_onset = _onset(event)
            culprits = [suspect for suspect in event.suspects if suspect.tag in tags]
            state.standing = Standing(culprits, [suspect.tag for suspect in culprits], view=_DRIFTED)
        if event := active.get("drift"):
            offsets = {suspect.tag: suspect.offset for suspect in event.suspects}
            levels = Levels.at(spec.baseline.detector, np.array([offsets.get(tag, 0.0) for tag in tags]))
            state.drift = old.drift or Drift(levels, event.suspects, _onset(event), spec.rule.off_delay)
        return state

    def accept(self, unit: str) -> None:
        if self.drift is None:
            raise RefusedError(f"{unit} has no active drift alarm, so there are no new levels to accept")
        self.drift.name_also(self.accepted.suspects if self.accepted else [])
        self.accepted, self.drift = self.drift, None

    def undo_acceptance(self, unit: str) -> Drift:
        """The accepted levels are a drift again, which clears by itself if the tags have since returned."""
        if self.accepted is None:
            raise RefusedError(f"{unit} has no accepted levels")
        self.drift = drift = self.drift or replace(self.accepted, returned=0.0)
        drift.name_also(self.accepted.suspects)
        self.accepted = None
        return drift


class _Rows(NamedTuple):
    """A block, as the process alarm's timer takes it."""

    # About the trained levels, then any accepted ones, then any drifted ones.
    views: list[View]
    ratios: Array
    times: Array
    degraded: Mask

    def tell(self, change: Change) -> None:
        self.views[0].block.changes.append(change)


class ProcessCondition:
    """A sample speaks for the process alarm if it fits none of the trained, accepted and drifted levels."""

    def __init__(self, spec: UnitSpec, state: ConditionState) -> None:
        self.state = state
        self._baseline, self._rule = spec.baseline, spec.rule
        self._period = period = float(spec.sampling_period or NOMINAL_PERIOD)
        # A batch has no new level to settle at.
        self._due = seconds, samples = (math.inf, 0) if spec.baseline.batch_tags else spec.hand_over_after
        # The window takes at most the later half of the wait.
        self._window_due = (
            max(seconds / 2, seconds - _MAX_WINDOW * period) if spec.sampling_period else seconds / 2,
            max(samples // 2, samples - _MAX_WINDOW),
        )
        self._min_window = int(min(_MIN_WINDOW, max(samples, seconds / period) / 2))

    def follow(self, block: ScoredBlock, worst: Array, times: Array, missing: Mask | None) -> None:
        """Add the block's changes to it. `worst` is each row's worst statistic over its trained limit."""
        state, count = self.state, len(worst)
        block.was_drifting = state.drift is not None
        degraded = np.zeros(count, bool) if missing is None else np.asarray(missing.any(axis=1))
        trained = View(block, block.reading, worst)
        normal = [trained, trained.about(state.accepted.levels, 0)] if state.accepted else [trained]
        row = 0
        while row < count:
            views, clears = normal, count
            if drift := state.drift:
                views = [*normal, trained.about(drift.levels, row)]
                clears = drift.clearing_row(self._rule, normal, views[-1])
            rows, end = _Rows(views, least_ratios(views), times, degraded), min(clears + 1, count)
            # Once the drifted levels change, the rest must be scored about the new ones.
            while row < end and state.drift is drift:
                row = self._step(rows, slice(row, end)) + 1
            if clears < row and state.drift is drift:
                state.drift = None
                rows.tell(Change("drift", clears, False))

    def stop(self, block: ScoredBlock) -> None:
        """The unit has stopped, which suppresses the process alarm. A drift stands."""
        block.was_drifting = self.state.drift is not None
        if self.state.timer.active:
            block.changes.append(Change("process", 0, False))
        self.state.timer, self.state.standing = self.state.timer.after_stop(), None

    def reset(self) -> None:
        self.state.timer, self.state.standing = EvidenceTimer(), None

    def forget_history(self) -> None:
        for drift in filter(None, (self.state.drift, self.state.accepted)):
            drift.levels.memory = None

    def _step(self, rows: _Rows, span: slice) -> int:
        """Take rows up to the next thing that happens, and give the last one taken."""
        state, standing = self.state, self.state.standing
        if standing is None:
            row, step = self._advance(state.timer, rows, span, rows.ratios[span])
            if step is Step.RAISED:
                self._raise(rows, row)
            return row
        row, step = self._stand(standing, rows, span)
        if step is Step.CLEARED:
            state.standing = None
            rows.tell(min(rows.views, key=lambda view: view.ratios[row]).change(row, False, []))
        elif step is Step.DUE and standing.window is None:
            standing.window = rows.views[0].values[row : row + 1].copy()
            standing.window_from = state.timer.samples
        elif step is Step.DUE:
            self._hand_over(standing, rows, row)
        return row

    def _advance(
        self,
        timer: EvidenceTimer,
        rows: _Rows,
        span: slice,
        ratios: Array,
        blind: Mask | None = None,
        due: tuple[float, int] = (math.inf, 0),
    ) -> tuple[int, Step]:
        """The row of the timer's next step, or the last of the span."""
        times, degraded = rows.times[span], rows.degraded[span]
        blind = np.zeros(len(ratios), bool) if blind is None else blind
        at, step = timer.advance(self._rule, self._period, ratios, times, degraded, blind, due)
        return span.start + at, step

    def _raise(self, rows: _Rows, row: int) -> None:
        state, views = self.state, rows.views
        found = [view.suspects(row) for view in views]
        if state.drift and (rest := state.drift.less_returned(self._rule, found[-1], views[-2])):
            if rest.suspects != state.drift.suspects:
                rows.tell(Change("drift", row, True, rest.suspects, rest.onset))
            state.drift, state.timer = rest, EvidenceTimer()
            return
        # A gross fault is as far from all the levels, so the one that needs fewest tags to explain it counts.
        place = min(range(len(views)), key=lambda at: (len(found[at]), views[at].ratios[row]))
        suspects = found[place]
        state.standing = Standing(suspects[:SUSPECTS_NAMED], [it.tag for it in suspects], view=place)
        rows.tell(views[place].change(row, True, suspects, state.timer.onset))

    def _stand(self, standing: Standing, rows: _Rows, span: slice) -> tuple[int, Step]:
        """Take rows of an active alarm, up to its next step or a change in the tags that are wrong."""
        trained, due = rows.views[0], self._window_due
        if standing.window is not None:
            due = self._due[0], max(self._due[1], standing.window_from + self._min_window)
        blind = trained.lacks(standing.culprits, span)
        # A trial finds how far to follow the other tags, which may in turn end the run sooner.
        last, _ = self._advance(replace(self.state.timer), rows, span, rows.ratios[span], blind, due)
        span = slice(span.start, self._follow_other_tags(standing, rows, slice(span.start, last + 1)) + 1)
        ratios = rows.ratios[span]
        if standing.window is not None:
            scored = trained.values[span][~np.isnan(ratios)]
            standing.window = np.concatenate((standing.window, scored[-_MAX_WINDOW:]))[-_MAX_WINDOW:]
        return self._advance(self.state.timer, rows, span, ratios, blind[: len(ratios)], due)

    def _follow_other_tags(self, standing: Standing, rows: _Rows, span: slice) -> int:
        """Gives the row on which more went wrong or the later ones were back, or the last of the span."""
        if not standing.later_tags:
            return self._look_for_another(standing, rows, span)
        view = standing.seen_from(rows.views)
        ratios = view.ratios_without(view.columns(standing.first_tags), span)
        last, _ = self._advance(replace(standing.later_fault), rows, span, ratios)
        timer, last = (
            standing.later_fault,
            self._look_for_another(standing, rows, slice(span.start, last + 1)),
        )
        span = slice(span.start, last + 1)
        _, step = self._advance(timer, rows, span, ratios[: span.stop - span.start])
        # A tag that has just gone wrong has brought a new timer.
        if step is Step.CLEARED and standing.later_fault is timer:
            standing.later_tags = []
        return last

    def _look_for_another(self, standing: Standing, rows: _Rows, span: slice) -> int:
        """Gives the row on which other tags went wrong, or the last of the span.

        They ask for attention only if the first fault had settled. Until then it is taken to be spreading.
        """
        view = standing.seen_from(rows.views)
        without = view.columns(standing.first_tags + standing.later_tags)
        if without.all():
            return int(span.stop) - 1
        ratios = view.ratios_without(without, span)
        row, step = self._advance(standing.other_fault, rows, span, ratios)
        standing.settled += int(np.count_nonzero(ratios[: row + 1 - span.start] <= 1))
        if step is Step.RAISED:
            suspects = view.suspects(row, without)
            if standing.settled >= self._rule.off_delay and suspects:
                named = standing.culprits + suspects[:SUSPECTS_NAMED]
                standing.culprits = list({it.tag: it for it in named}.values())
                rows.tell(view.change(row, True, suspects, standing.other_fault.onset)._replace(joined=True))
            standing.later_tags = standing.later_tags + [it.tag for it in suspects]
            standing.other_fault, standing.later_fault = EvidenceTimer(), EvidenceTimer.until_quiet()
            standing.settled = 0
        return row

    def _hand_over(self, standing: Standing, rows: _Rows, row: int) -> None:
        """Where the last samples fit no one set of levels, the process alarm stands for another period."""
        state, timer, old, window = self.state, self.state.timer, self.state.drift, standing.window
        assert window is not None
        steady = 2 * timer.exceeded > timer.samples
        swings_about = None if steady else standing.seen_from(rows.views).offsets
        levels, fits = present_levels(self._baseline, window, standing.culprits, swings_about)
        normal = rows.views[-2 if old else -1].offsets
        suspects = drifted_tags(self._baseline, levels.offsets, normal, window)
        # What came and went must stay away for about as long.
        off_delay = max(0 if steady else timer.samples * WEAK_RETURN, self._rule.off_delay)
        state.drift = drift = Drift(levels, suspects, old.onset if old else timer.first_onset, off_delay)
        known = {it.tag for it in old.suspects} if old else set()
        if {it.tag for it in suspects} <= known - {it.tag for it in standing.culprits}:
            # No new level accounts for this alarm, so its own tags are named as unsteady.
            drift.name_also([Suspect(it.tag, it.value, units=it.units) for it in standing.culprits])
        joined = bool(old and {it.tag for it in drift.suspects} - known)
        rows.tell(Change("drift", row, True, drift.suspects, drift.onset, joined=joined))
        timer.hand_over(clear=fits)
        standing.window, standing.view = None, _DRIFTED
        if fits:
            state.standing = None
            rows.tell(Change("process", row, False, handed_over=True))


def _onset(event: Event) -> float:
    return (event.onset or event.since or event.time).timestamp()

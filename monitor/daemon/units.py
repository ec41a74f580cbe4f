"""All the units that the daemon serves. A fault in one never stops the others."""

from collections.abc import Callable, Mapping

from monitor.alarms.board import Board
from monitor.alarms.events import Event
from monitor.daemon.logs import Throttle, log
from monitor.engine.spec import UnitSpec
from monitor.engine.state import UnitState
from monitor.engine.unit import Outcome, Unit
from monitor.inputs.source import Batch
from monitor.records import name_some
from monitor.times import Now

_MISSING_LOGGED_EVERY = 600.0


class Units:
    """Events and the states that changed gather here until they are taken to be committed."""

    def __init__(self, on_scored: Callable[[Unit, Outcome], None]) -> None:
        self.by_name: dict[str, Unit] = {}
        self._on_scored = on_scored
        self._events: list[Event] = []
        self._changed: dict[str, UnitState] = {}
        self._throttle = Throttle()
        self._missing_logged: dict[str, tuple[list[str], float]] = {}

    def adopt(self, specs: Mapping[str, UnitSpec], claimed: dict[str, UnitState], now: Now) -> None:
        """Serve these from now on. Each keeps its alarms, and its history if its model is the same."""
        for state in claimed.values():
            # It was read off another process's steady clock.
            state.rebase(now.steady)
        states = claimed | {name: unit.state for name, unit in self.by_name.items()}
        old, self.by_name = self.by_name, {}
        for name, spec in specs.items():
            unit = self.by_name[name] = Unit(spec, states.pop(name), now)
            if name in old:
                unit.succeed(old[name])
            self._gather(unit, unit.flush())
            self._changed[name] = unit.state
        for name, state in states.items():
            # If the unit comes back, no watcher may believe that its alarm still stands.
            state.engine = None
            for alarm in list(state.alarms):
                board = Board(name, state.model or "", state.alarms, {})
                self.record(name, state, [board.retire(alarm, "the unit is no longer configured", now.wall)])

    def score(self, batch: Batch, present: Now) -> None:
        for name, arrivals, received in batch:
            now = present if received is None else Now(received, present.steady)
            unit = self.by_name[name]
            self._changed[name] = unit.state
            try:
                outcome = unit.on_arrivals(arrivals, now)
            except Exception as error:
                unit.gauges.counts.skipped["failed"] += len(arrivals.times)
                outcome = self._failed(unit, error, now)
            self._gather(unit, outcome)

    def on_tick(self, now: Now) -> None:
        for unit in self.by_name.values():
            try:
                outcome = unit.on_tick(now)
                self._log_missing(unit, now)
            except Exception as error:
                outcome = self._failed(unit, error, now)
            self._gather(unit, outcome)

    def record(self, name: str, state: UnitState, events: list[Event]) -> None:
        if events:
            self._events += events
            self._changed[name] = state

    def touch_all(self) -> None:
        self._changed.update((name, unit.state) for name, unit in self.by_name.items())

    def take(self) -> tuple[list[Event], dict[str, UnitState]]:
        taken = self._events, self._changed
        self._events, self._changed = [], {}
        return taken

    def _gather(self, unit: Unit, outcome: Outcome) -> None:
        self.record(unit.spec.name, unit.state, outcome.events)
        if outcome.blocks:
            self._changed[unit.spec.name] = unit.state
            self._on_scored(unit, outcome)

    def _failed(self, unit: Unit, error: Exception, now: Now) -> Outcome:
        self._throttle.warn("scoring", f"unit {unit.spec.name} could not be scored", exc_info=error)
        return unit.on_failure(f"{type(error).__name__}: {error}", now)

    def _log_missing(self, unit: Unit, now: Now) -> None:
        """A renamed tag looks like a dead one, so say which they are."""
        latest = unit.gauges.latest()
        if latest and latest.missing:
            logged, again_at = self._missing_logged.get(unit.spec.name, ([], 0.0))
            if latest.missing != logged and now.steady >= again_at:
                self._missing_logged[unit.spec.name] = latest.missing, now.steady + _MISSING_LOGGED_EVERY
                log.warning("unit %s has no value for %s", unit.spec.name, name_some(latest.missing))

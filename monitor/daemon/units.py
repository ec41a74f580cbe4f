"""All the units that the daemon serves. A fault in one never stops the others."""

from collections.abc import Callable, Mapping

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import Board, RefusedError
from monitor.alarms.events import Event
from monitor.daemon.logs import Throttle, log
from monitor.engine.spec import UnitSpec
from monitor.engine.state import UnitState
from monitor.engine.unit import Outcome, Unit
from monitor.inputs.source import Batch
from monitor.plant.area_rows import AreaRows
from monitor.plant.incidents import Incidents
from monitor.records import name_some
from monitor.times import Now

_MISSING_LOGGED_EVERY = 600.0


class Units:
    """Events and the states that changed gather here until they are taken to be committed."""

    def __init__(self, on_scored: Callable[[Unit, Outcome], None]) -> None:
        self.by_name: dict[str, Unit] = {}
        self.incidents = Incidents({}, {})
        # By area, where it is watched as a whole.
        self._area_rows: dict[str | None, tuple[Unit, AreaRows]] = {}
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
        self._adopt_areas(specs)
        for name, state in states.items():
            # If the unit comes back, no watcher may believe that its alarm still stands.
            state.engine = None
            for alarm in list(state.alarms):
                board = Board(name, state.model or "", state.alarms, {})
                self.record(name, state, [board.retire(alarm, "the unit is no longer configured", now.wall)])

    def _adopt_areas(self, specs: Mapping[str, UnitSpec]) -> None:
        self.incidents = Incidents(specs, {name: unit.state for name, unit in self.by_name.items()})
        self._area_rows = {}
        for whole in (unit for unit in self.by_name.values() if unit.spec.whole_area):
            area = whole.spec.area
            members = {
                name: spec for name, spec in specs.items() if spec.area == area and not spec.whole_area
            }
            self._area_rows[area] = whole, AreaRows(whole.spec, members)

    def act(self, unit: str, action: OperatorAction, now: Now) -> Event:
        """Gives the last event. Raises KeyError for no such unit, alarm or incident."""
        names = [unit] if action.incident is None else self.incidents.unacknowledged(action.incident)
        if not names:
            raise RefusedError(f"incident {action.incident} has nothing left to acknowledge")
        for name in names:
            event = self.by_name[name].act(action, now)
            self.record(name, self.by_name[name].state, [event])
        return event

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
        self._score_areas(present)

    def on_tick(self, now: Now) -> None:
        for unit in self.by_name.values():
            try:
                outcome = unit.on_tick(now)
                self._log_missing(unit, now)
            except Exception as error:
                outcome = self._failed(unit, error, now)
            if outcome.events or outcome.blocks:
                self._gather(unit, outcome)
        self._score_areas(now)

    def _score_areas(self, now: Now) -> None:
        for whole, rows in self._area_rows.values():
            if not rows.waiting:
                continue
            try:
                block = rows.take(
                    [name for name in rows.units if self.by_name[name].board.is_active("no_data")]
                )
                outcome = whole.on_rows(block) if block else whole.flush()
            except Exception as error:
                outcome = self._failed(whole, error, now)
            self._gather(whole, outcome)

    def record(self, name: str, state: UnitState, events: list[Event]) -> None:
        if events:
            self._events += events
            self._changed[name] = state

    def touch_all(self) -> None:
        self._changed.update((name, unit.state) for name, unit in self.by_name.items())

    def take(self, wall: float) -> tuple[list[Event], dict[str, UnitState]]:
        if self._events:
            self.incidents.assign(self._events)
        for event in self._events:
            self._changed[event.unit].load.note(event, wall)
        taken = self._events, self._changed
        self._events, self._changed = [], {}
        return taken

    def _gather(self, unit: Unit, outcome: Outcome) -> None:
        self.record(unit.spec.name, unit.state, outcome.events)
        if outcome.blocks:
            self._changed[unit.spec.name] = unit.state
            self._on_scored(unit, outcome)
            if (area := self._area_rows.get(unit.spec.area)) and unit.spec.name in area[1].units:
                for block in outcome.blocks:
                    assert block.times is not None
                    area[1].add(unit.spec.name, block.times, block.values)

    def _failed(self, unit: Unit, error: Exception, now: Now) -> Outcome:
        self._throttle.warn("scoring", f"unit {unit.spec.name} could not be scored", exc_info=error)
        return unit.on_failure(f"{type(error).__name__}: {error}", now)

    def _log_missing(self, unit: Unit, now: Now) -> None:
        """A renamed tag looks like a dead one, so say which they are."""
        if unit.gauges.lacks_tags and (latest := unit.gauges.latest()) and latest.missing:
            logged, again_at = self._missing_logged.get(unit.spec.name, ([], 0.0))
            if latest.missing != logged and now.steady >= again_at:
                self._missing_logged[unit.spec.name] = latest.missing, now.steady + _MISSING_LOGGED_EVERY
                log.warning("unit %s has no value for %s", unit.spec.name, name_some(latest.missing))

"""The one loop: poll, drain, score, journal, publish."""

import gc
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TypeVar

import zmq

from monitor.alarms.board import Board
from monitor.alarms.events import Event
from monitor.config import InputConfig, OutputConfig
from monitor.daemon.links import Links
from monitor.daemon.logs import Throttle, log_event
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.notify import notify
from monitor.daemon.plan import Plan
from monitor.daemon.units import Units
from monitor.engine.ingest.wire import Intake
from monitor.engine.unit import Outcome, Unit
from monitor.inputs import open_input
from monitor.inputs.base import Input
from monitor.outputs import open_output
from monitor.outputs.base import Output
from monitor.service import Health
from monitor.storage.store import Store
from monitor.times import Now

T = TypeVar("T")

TICK = 1.0
_CALL_TIMEOUT = 10.0
_LAST_DRAIN_SECONDS = 2.0
# A batch holds enough rows of each unit to spread the cost of scoring it, and few enough to stay prompt.
_ROWS_PER_UNIT, _SMALLEST_BATCH, _LARGEST_BATCH = 64, 1000, 65_000


def clock() -> Now:
    return Now(time.time(), time.monotonic())


class Daemon:
    """A `Service`."""

    def __init__(self, plan: Plan, store: Store, mailbox: Mailbox) -> None:
        self.store = store
        self.health = Health()
        self._mailbox = mailbox
        self._throttle = Throttle()
        self._units = Units(store.load(), self._on_scored)
        self._inputs: Links[InputConfig, Input] = Links()
        self._outputs: Links[OutputConfig, Output] = Links()
        self._next_tick = 0.0
        self.adopt(plan, clock())

    @property
    def units(self) -> Mapping[str, Unit]:
        return self._units.by_name

    @property
    def inputs(self) -> list[Input]:
        return self._inputs.open

    @property
    def outputs(self) -> list[Output]:
        return self._outputs.open

    def adopt(self, plan: Plan, now: Now) -> None:
        """Do all that can fail, then swap."""
        with ExitStack() as on_failure:
            inputs = self._inputs.successor(plan.config.inputs, open_input, on_failure)
            outputs = self._outputs.successor(plan.config.outputs, self._open_output, on_failure)
            intake = Intake({name: spec.tags for name, spec in plan.specs.items()}, self._reject)
            on_failure.pop_all()
        self._shut(self._inputs.not_in(inputs), self._outputs.not_in(outputs))
        self.config, self._inputs, self._outputs, self._intake = plan.config, inputs, outputs, intake
        self._batch = min(max(_ROWS_PER_UNIT * len(plan.specs), _SMALLEST_BATCH), _LARGEST_BATCH)
        self._poller = zmq.Poller()
        for pollable in [self._mailbox.pollable, *(source.pollable for source in self.inputs)]:
            self._poller.register(pollable, zmq.POLLIN)
        self._units.adopt(plan.specs, self._unit_time(now))
        self._publish(now)

    def run(self, stopping: Callable[[], bool]) -> None:
        # Models and modules last as long as the process, so the collector need not walk them again.
        gc.freeze()
        # Freeing one large block makes glibc keep smaller ones, where it would fault each batch's in anew.
        bytes(2**23)
        while not stopping():
            wait = max(self._next_tick - time.monotonic(), 0)
            ready = dict(self._poller.poll(int(wait * 1000) + 1))
            emptied = self._score([source for source in self.inputs if source.pollable in ready])
            now = clock()
            self.health.behind_since = None if emptied else self.health.behind_since or now.steady
            if now.steady >= self._next_tick:
                self._tick(now)
            if self._mailbox.pollable in ready:
                self._mailbox.run_all(now)

    def close(self) -> None:
        self._shut(self.inputs, self.outputs)

    def call(self, work: Callable[[Now], T]) -> T:
        future = self._mailbox.post(work)
        try:
            return future.result(_CALL_TIMEOUT)
        finally:
            future.cancel()

    def act(self, unit: str, alarm: str, action: Callable[[Board, Now], Event]) -> Event:
        def work(now: Now) -> Event:
            target = self.units[unit]
            if alarm not in target.spec.alarms:
                raise KeyError(alarm)
            event = action(target.board, now)
            self._units.record(unit, target.state, [event])
            self._publish(now)
            return event

        return self.call(work)

    def _score(self, sources: list[Input]) -> bool:
        """Whether nothing was left waiting."""
        emptied = True
        for source in sources:
            emptied &= source.drain(self._intake, self._batch)
            now = clock()
            self._score_drained(now)
            self._publish(now)
        return emptied

    def _tick(self, now: Now) -> None:
        self._next_tick = now.steady + TICK
        for source in self.inputs:
            source.on_tick(self._intake, now)
        self._score_drained(now)
        self._units.on_tick(self._unit_time(now))
        self._publish(now)
        self.store.on_tick(now)
        for output in self.outputs:
            output.on_tick(self.units, now)
        notify("WATCHDOG=1")

    def _open_output(self, config: OutputConfig) -> Output:
        return open_output(config, self.store)

    def _unit_time(self, now: Now) -> Now:
        """The present, as units are told it."""
        return now

    def _score_drained(self, now: Now) -> None:
        self._units.score(self._intake.take(), now)

    def _commit(self, now: Now) -> list[Event]:
        """The events that now last, and so may be published."""
        events, changed = self._units.take()
        self.store.commit(events, changed, now)
        return events

    def _publish(self, now: Now) -> None:
        if events := self._commit(now):
            for output in self.outputs:
                output.on_events(events)
            for event in events:
                log_event(event)

    def _on_scored(self, unit: Unit, outcome: Outcome) -> None:
        for output in self.outputs:
            try:
                output.on_scores(unit, outcome.pieces)
            except Exception as error:
                self._throttle.warn(output.name, f"output {output.name} failed", exc_info=error)

    def _reject(self, reason: str, detail: str) -> None:
        self.health.rejected[reason] += 1
        self._throttle.warn(reason, f"rejected a message ({reason}): {detail}")

    def _shut(self, inputs: list[Input], outputs: list[Output]) -> None:
        """What has already arrived is scored first."""
        deadline = time.monotonic() + _LAST_DRAIN_SECONDS
        while not self._score(inputs) and time.monotonic() < deadline:
            pass
        for source in inputs:
            source.close()
        for output in outputs:
            output.close()

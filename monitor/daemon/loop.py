"""The one loop: poll, read, score, commit, publish."""

import gc
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TypeVar

import zmq

from monitor.alarms.actions import OperatorAction
from monitor.alarms.events import Event
from monitor.config import OutputConfig
from monitor.config.recording import HistoryOutput
from monitor.daemon.logs import Throttle, log_event
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.named_alarms import name_alarm
from monitor.daemon.notify import notify
from monitor.daemon.opened import Opened
from monitor.daemon.plan import Plan
from monitor.daemon.units import Units
from monitor.engine.ingest.carriers import namesakes
from monitor.engine.ingest.intake import Intake
from monitor.engine.unit import Outcome, Unit
from monitor.inputs.source import Batch, InputStatus, Sink, Source
from monitor.outputs.base import Output
from monitor.plant.incidents import Incidents
from monitor.service import Health
from monitor.storage.store import Store, UnavailableError
from monitor.times import Now

T = TypeVar("T")
# The present as units are told it. Its steady time never goes back, and a unit's silence is measured on it.
Clock = Callable[[], Now]
# Gets an operator's action to the daemon that has the unit.
Route = Callable[[str, OperatorAction], Event]

TICK = 1.0
_CALL_TIMEOUT = 10.0
# A batch holds enough rows of each unit to spread the cost of scoring it, and few enough to stay prompt.
_ROWS_PER_UNIT, _MIN_BATCH, _MAX_BATCH = 64, 1000, 65_000
# Samples gather for this share of the shortest sampling period, and these seconds at most. After a batch of
# this many there is no pause, in which a fast sender's queue could overflow.
_GATHER_SHARE, _MAX_GATHER, _FULL_BATCH = 0.02, 0.05, 200


def system_clock() -> Now:
    return Now(time.time(), time.monotonic())


class Daemon:
    """A `Service`. Its units go by `clock`; ticks, outputs and health go by the system's."""

    def __init__(
        self,
        plan: Plan,
        source: Source,
        store: Store,
        clock: Clock,
        mailbox: Mailbox,
        open_output: Callable[[OutputConfig | HistoryOutput, Store], Output],
        route: Route | None = None,
    ) -> None:
        self.store = store
        self.health = Health()
        self._source, self._clock, self._mailbox = source, clock, mailbox
        self._route = route or self.apply
        self._throttle = Throttle()
        self._units = Units(self._on_scored)
        self._outputs: Opened[OutputConfig | HistoryOutput, Output] = Opened(
            lambda config: open_output(config, store)
        )
        self._next_tick = 0.0
        # Samples in the loop's present turn.
        self._taken = 0
        self.adopt(plan)

    @property
    def units(self) -> Mapping[str, Unit]:
        return self._units.by_name

    @property
    def incidents(self) -> Incidents:
        return self._units.incidents

    @property
    def inputs(self) -> Sequence[InputStatus]:
        return self._source.inputs

    @property
    def outputs(self) -> list[Output]:
        return self._outputs.items

    def adopt(self, plan: Plan) -> None:
        """Do all that can fail, then swap."""
        claimed = self.store.claim([name for name in plan.specs if name not in self.units])
        with ExitStack() as on_failure:
            outputs = self._outputs.successor(plan.outputs, on_failure)
            texts = {name: spec.baseline.texts for name, spec in plan.specs.items()}
            fed = {name: spec.tags for name, spec in plan.specs.items() if not spec.whole_area}
            batch_tags = {
                name: tag for name, spec in plan.specs.items() for tag in spec.baseline.batch_tags[:1]
            }
            # Units that take their `tags` from one export do mean the same instruments by the same names.
            alike = namesakes({name: tags for name, tags in fed.items() if not plan.config.units[name].tags})
            intake = Intake(fed, self._reject, texts, batch_tags, named_only=alike)
            batch_size = min(max(_ROWS_PER_UNIT * len(plan.specs), _MIN_BATCH), _MAX_BATCH)
            overdue_after = max((spec.current_for for spec in plan.specs.values()), default=0.0)
            self._source.configure(plan.config, Sink(intake, batch_size, self._score, overdue_after))
            on_failure.pop_all()
        self._outputs.close(keep=outputs)
        self.config, self._outputs = plan.config, outputs
        periods = (spec.sampling_period or 0.0 for spec in plan.specs.values())
        self._gather_for = min(_GATHER_SHARE * min(periods, default=0.0), _MAX_GATHER)
        self._poller = zmq.Poller()
        for pollable in [self._mailbox.pollable, *(each.pollable for each in self.inputs)]:
            self._poller.register(pollable, zmq.POLLIN)
        removed = [name for name in self.units if name not in plan.specs]
        now = self._clock()
        self._units.adopt(plan.specs, claimed, now)
        self._publish(now)
        self.store.release(removed)

    def run(self, stopping: Callable[[], bool]) -> None:
        # Models and modules last as long as the process, so the collector need not walk them again.
        gc.freeze()
        # Freeing one large block makes glibc keep smaller ones, where it would fault each batch's in anew.
        bytes(2**23)
        while not stopping():
            wait = max(self._next_tick - time.monotonic(), 0)
            ready = dict(self._poller.poll(int(wait * 1000) + 1))
            began, self._taken = time.monotonic(), 0
            emptied = self._source.read(ready)
            now = system_clock()
            self.health.behind_since = None if emptied else self.health.behind_since or now.steady
            if now.steady >= self._next_tick:
                self._tick(now)
            if self._mailbox.pollable in ready:
                self._mailbox.run_all(now)
                # The store also wakes the loop, when it has events to hand back.
                self._publish(now)
            if emptied and 0 < self._taken < _FULL_BATCH:
                self._let_gather(began + self._gather_for - time.monotonic())

    def _let_gather(self, seconds: float) -> None:
        """Waking for each sample costs more than scoring it. One that follows a lull never waits."""
        if seconds > 0:
            zmq.zmq_poll([(self._mailbox.pollable, zmq.POLLIN)], int(seconds * 1000))

    def finish(self) -> None:
        """For a clean stop only. After a failure, the states may not match what the source has read."""
        self._source.finish()
        # A tick may change a state without an event or a score.
        self._units.touch_all()
        self._publish(self._clock())
        self.store.release(self.units)

    def close(self) -> None:
        self._source.close()
        self._outputs.close()

    def call(self, work: Callable[[Now], T]) -> T:
        future = self._mailbox.post(work)
        try:
            return future.result(_CALL_TIMEOUT)
        finally:
            future.cancel()

    def act(self, unit: str, action: OperatorAction) -> Event:
        return self._route(unit, action)

    def apply(self, unit: str, action: OperatorAction) -> Event:
        def work(now: Now) -> Event:
            event = self._units.act(unit, action, now)
            self._publish(now)
            if problem := self.store.problem:
                raise UnavailableError(f"the alarm is {event.event}, but a restart may undo that: {problem}")
            return event

        return name_alarm(self, unit, action, lambda: self.call(work)) if action.fault else self.call(work)

    def _score(self, batch: Batch) -> None:
        now = self._clock()
        self._taken += sum(len(arrivals.times) for _, arrivals, _ in batch)
        self._units.score(batch, now)
        self._publish(now)

    def _tick(self, now: Now) -> None:
        self._next_tick = now.steady + TICK
        self._source.on_tick(now)
        self._units.on_tick(self._clock())
        self._publish(now)
        self.store.on_tick(now)
        for output in self.outputs:
            output.on_tick(self.units, now)
        notify("WATCHDOG=1")

    def _publish(self, now: Now) -> None:
        if events := self.store.commit(*self._units.take(now.wall), now.wall):
            for output in self.outputs:
                output.on_events(events)
            for event in events:
                log_event(event)

    def _on_scored(self, unit: Unit, outcome: Outcome) -> None:
        for output in self.outputs:
            try:
                output.on_scores(unit, outcome.blocks)
            except Exception as error:
                self._throttle.warn(output.name, f"output {output.name} failed", exc_info=error)

    def _reject(self, reason: str, detail: str) -> None:
        self.health.rejected[reason] += 1
        self._throttle.warn(reason, f"rejected a message ({reason}): {detail}")

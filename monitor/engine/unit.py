"""One unit of plant: samples and the time go in, alarm events come out."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import Board
from monitor.alarms.events import Event, Finding, Priority, Suspect, severity_of
from monitor.engine.batches import Progress
from monitor.engine.gauges import Counts, Gauges
from monitor.engine.ingest.feed import Feed, Reception
from monitor.engine.naming import Naming
from monitor.engine.recognition import Recognition, RecognitionState, recognise
from monitor.engine.results import BatchEnd, ScoredBlock
from monitor.engine.scorer import Scorer, ScorerState
from monitor.engine.spec import UnitSpec
from monitor.engine.state import EngineState, UnitState
from monitor.engine.watchers import WATCHERS, watcher_of
from monitor.engine.watchers.base import Watcher
from monitor.engine.watchers.drift import drift_finding
from monitor.engine.watchers.soft_sensor import SoftSensorCheck
from monitor.records import Array, Arrivals, Block
from monitor.times import Now

W = TypeVar("W", bound=Watcher[Any])
# Faults of the data are for an area's own units to report.
_OF_WHOLE_AREA = ("process", "drift", "model_stale", "scoring")


class Outcome(NamedTuple):
    events: list[Event]
    blocks: list[ScoredBlock]


class Unit:
    """`state` is kept up to date in place. A unit built on it goes on where this one stopped."""

    def __init__(self, spec: UnitSpec, state: UnitState, now: Now) -> None:
        self.spec = spec
        self.state = state
        # Its library may change while the unit runs.
        self.recogniser = spec.faults
        self._kinds = [kind for kind in WATCHERS if not spec.whole_area or kind.kind in _OF_WHOLE_AREA]
        # Every alarm that the unit can raise.
        self.priorities: dict[str, Priority] = {
            alarm: "low" if kind.category == "attention" else spec.priority
            for kind in self._kinds
            for alarm in kind.alarms(spec)
        }
        self.board = Board(spec.name, spec.model_id, state.alarms, self.priorities, state.ended)
        self.gauges = Gauges(len(spec.baseline.detector.statistics), Counts())
        self.reception = Reception(state.position, now.steady)
        self._unpublished: list[Event] = []
        same_model = state.model == spec.model_id
        self._reconcile(now.wall)
        before = state.engine
        if state.engine and state.engine.identity != spec.identity:
            state.position.drop_held()
            self._start_afresh(same_model)
        self._build(before, same_model)

    def _build(self, before: EngineState | None = None, same_model: bool = False) -> None:
        """Whatever has no state starts with no history, and with the conditions of its active alarms."""
        spec, state, active = self.spec, self.state, self.state.active_alarms
        engine = state.engine or self._start_afresh(same_model=False)
        self._scorer = Scorer(spec, engine.scorer)
        if self._scorer.batches and before and before is not engine and before.scorer.batch:
            self._scorer.batches.inherit(before.scorer.batch, same_model)
        self._feed = Feed(spec, engine.feed, self.reception, self.gauges.counts)
        if not spec.faults:
            engine.recognition = None
        self._watchers: list[Watcher[Any]] = []
        for kind in self._kinds:
            if kind.alarms(spec):
                if (own := getattr(engine.watchers, kind.kind)) is None:
                    own = kind.fresh(spec, active)
                    if old := before and getattr(before.watchers, kind.kind):
                        kind.inherit(spec, own, old)
                setattr(engine.watchers, kind.kind, own)
                self._watchers.append(kind(spec, own))
        self._on_block = [it.on_block for it in self._watchers if type(it).on_block is not Watcher.on_block]
        self._on_news = [
            it.on_reception for it in self._watchers if type(it).on_reception is not Watcher.on_reception
        ]

    def _start_afresh(self, same_model: bool) -> EngineState:
        """Drifted and accepted levels hold for as long as their model does."""
        state = self.state
        old = state.engine.scorer.condition if state.engine and same_model else None
        scorer = ScorerState.fresh(self.spec, state.active_alarms, state.stopped, old)
        state.engine = EngineState(identity=self.spec.identity, scorer=scorer)
        return state.engine

    def _reconcile(self, now: float) -> None:
        """Journal a change of model, and end the alarms that were about the old one."""
        spec, state, board = self.spec, self.state, self.board
        ended = dict.fromkeys(state.alarms.keys() - self.priorities, "this alarm is no longer configured")
        if state.model not in (None, spec.model_id):
            message = f"model {state.model} was replaced by {spec.model_id}"
            self._unpublished.append(board.notice("model", "changed", message, now))
            for alarm, event in state.active_alarms.items():
                if alarm not in ended and not watcher_of(alarm).outlasts_model(spec, event):
                    ended[alarm] = message
        state.model = spec.model_id
        self._unpublished += [board.retire(alarm, why, now) for alarm, why in sorted(ended.items())]

    def succeed(self, old: "Unit") -> None:
        """After a reload, counts and the length of a silence go on from the unit that this replaces."""
        self.reception.heard_at = old.reception.heard_at
        if old.spec.identity == self.spec.identity:
            self.gauges = old.gauges
        self.gauges.counts = old.gauges.counts
        self._build()
        self._feed.succeed(old._feed)

    def watcher(self, kind: type[W]) -> W:
        return next(watcher for watcher in self._watchers if isinstance(watcher, kind))

    def alarms(self) -> list[Event]:
        """Those that are not normal. An active process alarm's severity is that of the latest sample."""
        alarms = dict(self.state.alarms)
        latest = self.gauges.latest()
        if self.board.is_active("process") and latest and (ratio := latest.ratio) is not None:
            alarms["process"] = replace(alarms["process"], severity=severity_of(ratio))
        return list(alarms.values())

    def offsets(self) -> dict[str, list[Suspect]]:
        """The tags that stand at a `drifted` level and at an `accepted` one."""
        condition = self._scorer.state.condition
        levels = {"drifted": condition.drift, "accepted": condition.accepted}
        return {name: list(it.suspects) if it else [] for name, it in levels.items()}

    def act(self, action: OperatorAction, now: Now) -> Event:
        """Raises KeyError for no such alarm, and RefusedError where its state does not allow the action."""
        board, verb, alarm, by, reason = self.board, action.verb, action.alarm, action.by, action.reason
        if alarm not in self.priorities:
            raise KeyError(alarm)
        if action.event is not None:
            board.check_unchanged(alarm, action.event)
        if verb == "acknowledge":
            if alarm == "process" and action.verdict == "false":
                self.state.naming = None
            return board.acknowledge(alarm, by, reason, now.wall, action.verdict, action.fault)
        if verb == "shelve":
            return board.shelve(alarm, by, reason, now.wall, action.seconds)
        if verb == "accept":
            self._scorer.state.condition.accept(self.spec.name)
            return board.accept("drift", by, reason, now.wall)
        if verb == "unaccept":
            drift = self._scorer.state.condition.undo_acceptance(self.spec.name)
            event = board.apply(drift_finding(drift.suspects, drift.onset, now.wall, worse=True))
            event.by, event.reason = by, reason
            return event
        return board.unshelve(alarm, by, reason, now.wall)

    def naming(self, action: OperatorAction) -> tuple[Naming, bool]:
        """What an acknowledgement with a fault's name asks to be kept, and whether all of that has come."""
        if action.event is not None:
            self.board.check_unchanged(action.alarm, action.event)
        recognition = self.state.engine.recognition if self.state.engine else None
        offsets = recognition.offsets if recognition else None
        naming = Naming.of(action, self.spec, self.board.last(action.alarm), offsets)
        return naming, self._is_complete(naming)

    def completed_naming(self) -> Naming | None:
        return naming if (naming := self.state.naming) and self._is_complete(naming) else None

    def note_naming(self, word: str, message: str, waiting: Naming | None, now: Now) -> None:
        self.state.naming = waiting
        self._unpublished.append(self.board.notice("faults", word, message, now.wall))

    def _is_complete(self, naming: Naming) -> bool:
        return naming.is_complete(self.state.active_alarms.get("process"), self._scorer.state.clock)

    def on_arrivals(self, arrivals: Arrivals, now: Now) -> Outcome:
        if arrivals.names and self._scorer.batches:
            self._scorer.batches.learn(arrivals.names)
        if not self.spec.soft_sensors:
            return self._on_samples(arrivals, now)
        runs = self.watcher(SoftSensorCheck).take_results(arrivals, self.state.position, self._report)
        parts = [*(self._on_samples(samples, now) for samples in runs), self.flush()]
        return Outcome(
            [it for part in parts for it in part.events], [it for part in parts for it in part.blocks]
        )

    def _on_samples(self, arrivals: Arrivals, now: Now) -> Outcome:
        block = self._feed.take(arrivals, now)
        self._on_reception(now)
        return self._score(block)

    def on_rows(self, rows: Block) -> Outcome:
        """Rows that other units have already put in order."""
        return self._score(rows)

    def on_tick(self, now: Now) -> Outcome:
        """A silent stream must still raise an alarm, and a shelf must still expire."""
        block = self._feed.on_tick(now)
        if batches := self._scorer.batches:
            silent = now.steady - self.reception.heard_at > self.spec.no_data_after
            waiting = batches.may_be_silent and (silent or not batches.running)
            if waiting and block is None:
                self._end_batch(self._scorer.end_batch())
            self.reception.news_expected = not waiting
        self._on_reception(now)
        if self.state.alarms:
            self._unpublished += self.board.expire_shelves(now.wall)
        outcome = self._score(block)
        self.gauges.on_tick(now.wall)
        return outcome

    def on_failure(self, cause: str, now: Now) -> Outcome:
        """Scoring broke: say so, and start again from a state that cannot be half updated."""
        before = self.state.engine
        self._start_afresh(same_model=True)
        self._build(before)
        self._report([finding for watcher in self._watchers for finding in watcher.on_failure(cause, now)])
        return self.flush()

    def finish(self) -> Outcome:
        """The data is at its end, and so is a batch."""
        self._end_batch(self._scorer.end_batch())
        return self.flush()

    def flush(self) -> Outcome:
        """The events that have not been given out yet, such as those of a change of model."""
        return self._score(None)

    def _score(self, rows: Block | None) -> Outcome:
        blocks = []
        if rows is not None:
            for block in self._scorer.score(rows.values, rows.times):
                assert block.times is not None
                self._watch(block, block.times)
                blocks.append(block)
        events, self._unpublished = self._unpublished, []
        return Outcome(events, blocks)

    def _on_reception(self, now: Now) -> None:
        for on_reception in self._on_news:
            if findings := on_reception(self.reception, now):
                self._report(findings)

    def _watch(self, block: ScoredBlock, times: Array) -> None:
        if block.ended:
            self._end_batch(block.ended)
        block.sent = self._feed.sending_times()
        findings: list[Finding] = []
        for on_block in self._on_block:
            findings += on_block(block, times)
        if self._scorer.batches:
            self.state.stopped = block.stopped
        elif block.stopped != self.state.stopped:
            self.state.stopped = block.stopped
            word = "stopped" if block.stopped else "started"
            message = f"the process alarm is {'suppressed by design' if block.stopped else 'in service'}"
            self._unpublished.append(self.board.notice("operation", word, message, times.item(0)))
        self.gauges.note(block, times.item(-1))
        named = self._recognise(block, times) if block.was_active or block.changes else ()
        if findings or named:
            changes: list[Finding | Recognition] = [*findings, *named]
            self._report(sorted(changes, key=lambda change: change.time))

    def _recognise(self, block: ScoredBlock, times: Array) -> list[Recognition]:
        if not (self.recogniser and (engine := self.state.engine)):
            return []
        before = engine.recognition or RecognitionState.of(self.state.active_alarms.get("process"))
        engine.recognition, named = recognise(self.recogniser, before, block, times)
        return named

    def _end_batch(self, end: BatchEnd | None) -> None:
        """Its process alarm ends with it, and then waits to be acknowledged like any other."""
        if end is None:
            return
        if self.board.is_active("process"):
            self._report([Finding("process", False, end.time, f"batch {end.name} has ended")])
            self._unpublished[-1].batch = end.name
        event = self.board.notice("batch", "ended", end.message, end.time)
        event.batch, event.outcome, event.statistics, event.suspects = (
            end.name,
            end.outcome,
            end.peaks,
            end.suspects,
        )
        self._unpublished.append(event)
        self.gauges.counts.batches[end.outcome.verdict] += 1
        self.state.stopped = True

    @property
    def batch(self) -> Progress | None:
        """The batch that is running."""
        return self._scorer.batches.running if self._scorer.batches else None

    def _report(self, findings: Sequence[Finding | Recognition]) -> None:
        for finding in findings:
            if isinstance(finding, Recognition):
                self._unpublished.append(self.board.recognise("process", finding.resemblance, finding.time))
                continue
            event = self.board.apply(finding)
            event.batch = running.name if (running := self.batch) else None
            self.gauges.counts.raised[event.alarm] += event.event == "raised"
            self._unpublished.append(event)

"""One unit of plant: samples and the time go in, alarm events come out."""

from typing import NamedTuple

from msgspec.structs import replace

from monitor.alarms.board import Board
from monitor.alarms.events import Event, Finding, severity_of
from monitor.engine.ageing import Ageing
from monitor.engine.estimates import Estimator
from monitor.engine.findings import bad_data_findings, process_finding
from monitor.engine.gauges import Counts, Gauges
from monitor.engine.ingest.feed import Feed
from monitor.engine.ingest.spacing import Pace
from monitor.engine.results import ScoredBlock
from monitor.engine.scorer import Scorer
from monitor.engine.sensors import SensorWatch
from monitor.engine.spec import UnitSpec
from monitor.engine.state import EngineState, UnitState
from monitor.records import Array, Arrivals, Block
from monitor.times import Now, format_duration


class Outcome(NamedTuple):
    events: list[Event]
    pieces: list[ScoredBlock]


class Unit:
    """`state` is kept up to date in place. A unit built on it goes on where this one stopped."""

    def __init__(self, spec: UnitSpec, state: UnitState, now: Now) -> None:
        self.spec = spec
        self.state = state
        self.board = Board(spec.name, spec.model_id, spec.priority, state.alarms)
        self.gauges = Gauges(len(spec.baseline.detector.statistics), Counts())
        self.last_heard = now.steady
        self._unpublished: list[Event] = []
        self._reconcile(now.wall)
        if state.engine is None or state.engine.identity != spec.identity:
            state.engine, state.position.held = EngineState.fresh(spec, state), []
        self._build(state.engine)

    def _build(self, engine: EngineState) -> None:
        spec = self.spec
        self._engine = self.state.engine = engine
        self._scorer = Scorer(spec.baseline, spec.tags, spec.rule, spec.running, engine.scorer)
        self._sensors = SensorWatch(spec.baseline, engine.sensors)
        spacing = spec.history_period
        self._pace = Pace(spacing, engine.pace, assembled=bool(spec.period)) if spacing else None
        self._feed = Feed(spec, self.state.position, engine, self._pace, self.gauges.counts)
        self.ageing = Ageing(spec.baseline, spec.stale_after, engine.ageing)
        sensors = zip(spec.soft_sensors.values(), engine.estimators, strict=True)
        self._estimators = [Estimator(sensor, spec.tags, state) for sensor, state in sensors]

    def _reconcile(self, now: float) -> None:
        """Journal a change of model, and end the alarms that were about the old one."""
        spec, state, board = self.spec, self.state, self.board
        ended = dict.fromkeys(state.alarms.keys() - spec.alarms, "this alarm is no longer configured")
        if state.model not in (None, spec.model_id):
            message = f"model {state.model} was replaced by {spec.model_id}"
            self._unpublished.append(board.notice("model", "changed", message, now))
            if board.is_active("model_stale"):
                ended["model_stale"] = message
            named = state.alarms["sensor"].suspects if board.is_active("sensor") else []
            if named and not SensorWatch.fresh(spec.baseline, named).named:
                ended["sensor"] = message
        state.model = spec.model_id
        self._unpublished += [board.retire(alarm, why, now) for alarm, why in sorted(ended.items())]

    def succeed(self, old: "Unit") -> None:
        """After a reload, counts and the length of a silence go on from the unit that this replaces."""
        self.last_heard = old.last_heard
        if old.spec.identity == self.spec.identity:
            self.gauges = old.gauges
        self.gauges.counts = old.gauges.counts
        self._build(self._engine)
        self._feed.succeed(old._feed)

    def alarms(self) -> list[Event]:
        """Those that are not normal. An active process alarm's severity is that of the latest sample."""
        alarms = dict(self.state.alarms)
        latest = self.gauges.latest()
        if self.board.is_active("process") and latest and (ratio := latest.ratio) is not None:
            alarms["process"] = replace(alarms["process"], severity=severity_of(ratio))
        return list(alarms.values())

    def on_arrivals(self, arrivals: Arrivals, now: Now) -> Outcome:
        block, heard = self._feed.take(arrivals, now)
        if heard:
            self._heard(now)
        return self.on_block(block)

    def on_tick(self, now: Now) -> Outcome:
        """A silent stream must still raise an alarm, and a shelf must still expire."""
        block, heard = self._feed.on_tick(now)
        if heard:
            self._heard(now)
        if now.steady - self.last_heard > self.spec.no_data_after and not self.board.is_active("no_data"):
            message = f"no new sample for {format_duration(self.spec.no_data_after)}"
            self._report([Finding("no_data", True, now.wall, message)])
        if self.state.alarms:
            self._unpublished += self.board.expire_shelves(now.wall)
        outcome = self.on_block(block)
        self.gauges.close_point(now.wall)
        return outcome

    def on_block(self, block: Block | None) -> Outcome:
        """Score rows that are known to be new and in order."""
        pieces = []
        if block is not None:
            for scored in self._scorer.score(block.values, block.times):
                assert scored.times is not None
                self._watch(scored, scored.times)
                pieces.append(scored)
        events, self._unpublished = self._unpublished, []
        return Outcome(events, pieces)

    def on_failure(self, cause: str, now: Now) -> Outcome:
        """Scoring broke: say so, and start again from a state that cannot be half updated."""
        self._build(EngineState.fresh(self.spec, self.state))
        if not self.board.is_active("scoring"):
            self._report([Finding("scoring", True, now.wall, f"samples could not be scored: {cause}")])
        return self.on_block(None)

    def _heard(self, now: Now) -> None:
        self.last_heard = now.steady
        if self.board.is_active("no_data"):
            self._report([Finding("no_data", False, now.wall, "samples are arriving again")])

    def _watch(self, scored: ScoredBlock, times: Array) -> None:
        findings = [process_finding(scored, row, active, times.item(row)) for row, active in scored.flips]
        findings += bad_data_findings(scored, times, self._engine.bad_data, self.spec.rule)
        sent = self._feed.sending_times(times)
        if self._pace and not scored.stopped:
            findings += self._pace.watch(sent)
        if scored.stopped:
            self._sensors.forget_holds()
        else:
            findings += self._sensors.watch(times, scored.values)
            findings += self.ageing.watch(times, scored)
            for estimator in self._estimators:
                prediction = estimator.predict(scored.values, scored.restarted)
                scored.predictions.append((estimator.sensor, prediction))
                findings += estimator.compare(times, scored.values, prediction)
        if scored.stopped != self.state.stopped:
            self.state.stopped = scored.stopped
            word = "stopped" if scored.stopped else "started"
            message = f"the process alarm is {'suppressed by design' if scored.stopped else 'in service'}"
            self._unpublished.append(self.board.notice("operation", word, message, times.item(0)))
        if self.board.is_active("scoring"):
            findings.append(Finding("scoring", False, times.item(0), "samples are scored again"))
        self.gauges.note(scored, times.item(-1))
        if findings:
            self._report(sorted(findings, key=lambda finding: finding.time))

    def _report(self, findings: list[Finding]) -> None:
        for finding in findings:
            event = self.board.apply(finding)
            self.gauges.counts.raised[event.alarm] += event.event == "raised"
            self._unpublished.append(event)

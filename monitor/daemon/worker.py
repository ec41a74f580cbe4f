"""The daemon on NATS: the same loop, with its units claimed from checkpoints and timed by the stream."""

from collections.abc import Callable

from msgspec.structs import replace

from monitor.alarms.actions import OperatorAction
from monitor.alarms.board import Board
from monitor.alarms.events import Event
from monitor.cluster.actions import pass_order, take_orders, wait_until_published
from monitor.cluster.store import StreamStore
from monitor.config import OutputConfig
from monitor.config.nats import NatsOutput
from monitor.daemon.loop import Daemon
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.plan import Plan
from monitor.inputs.base import Input
from monitor.inputs.nats import NatsSource
from monitor.outputs import open_output
from monitor.outputs.base import Output
from monitor.storage.store import UnavailableError
from monitor.times import Now


class Worker(Daemon):
    store: StreamStore

    def __init__(self, plan: Plan, store: StreamStore, mailbox: Mailbox) -> None:
        store.wake = lambda: mailbox.post(self._publish)
        self._shard = plan.shard
        super().__init__(plan, store, mailbox)
        self._source.start(store.progress, lambda: store.congested)
        take_orders(store.link, str(plan.shard), self._obey)

    @property
    def _source(self) -> NatsSource:
        (source,) = self.inputs
        assert isinstance(source, NatsSource)
        return source

    def adopt(self, plan: Plan, now: Now) -> None:
        claimed = self.store.claim([name for name in plan.specs if name not in self.units])
        self._units.restore(claimed)
        # The store is the `nats` output.
        outputs = tuple(link for link in plan.config.outputs if not isinstance(link, NatsOutput))
        super().adopt(plan._replace(config=replace(plan.config, outputs=outputs)), now)
        self.config = plan.config
        for state in claimed.values():
            # It was read off another machine's clock.
            state.position.held_since = self._source.steady
        self.store.serve({name: unit.state for name, unit in self.units.items()})
        self._source.select(plan.specs, plan.config.units, plan.shard.owns)

    def run(self, stopping: Callable[[], bool]) -> None:
        super().run(stopping)
        # Only after a clean stop are states and positions known to match.
        self.store.serve({})

    def act(self, unit: str, alarm: str, action: Callable[[Board, Now], Event]) -> Event:
        assert isinstance(action, OperatorAction)
        if self._shard.owns(unit) or unit not in self.config.units:
            return self._obey(unit, action)
        return pass_order(self.store.link, str(self._shard.owner_of(unit)), unit, action)

    def _obey(self, unit: str, order: OperatorAction) -> Event:
        if self.store.problem:
            raise UnavailableError(self.store.problem)
        event = super().act(unit, order.alarm, order)
        wait_until_published(self.store.link, event)
        return event

    def _open_output(self, config: OutputConfig) -> Output:
        return open_output(config, self.store.for_output())

    def _unit_time(self, now: Now) -> Now:
        return Now(now.wall, self._source.steady)

    def _score_drained(self, now: Now) -> None:
        source, now = self._source, self._unit_time(now)
        decoded, source.arrivals = source.arrivals, []
        for name, arrivals, received in decoded:
            self._units.score([(name, arrivals)], now if received is None else Now(received, now.steady))

    def _commit(self, now: Now) -> list[Event]:
        super()._commit(now)
        events = self.store.take_published()
        for event in events:
            # An event that another worker left unpublished is in the unit's state as a copy, with no id.
            alarms = self.units[event.unit].state.alarms if event.unit in self.units else {}
            if alarms.get(event.alarm) == replace(event, id=0):
                alarms[event.alarm] = event
        return events

    def _shut(self, inputs: list[Input], outputs: list[Output]) -> None:
        """Samples that have arrived stay in the stream, so there is no last drain."""
        for source in inputs:
            source.close()
        for output in outputs:
            output.close()

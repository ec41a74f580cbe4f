"""Tag values from a subscription on an OPC UA server. Nothing is ever written to it."""

import asyncio
import logging
import math
import threading
import time
from contextlib import suppress

from asyncua import ua
from asyncua.client.client import Client

from monitor.config.opcua import OpcuaInput
from monitor.engine.ingest.intake import Intake
from monitor.inputs.handoff import Handoff
from monitor.inputs.opcua_identity import new_client
from monitor.inputs.opcua_subscriber import Subscriber
from monitor.inputs.threaded import ThreadedInput
from monitor.records import name_some
from monitor.times import format_duration

log = logging.getLogger(__name__)
# It logs a traceback for every failed attempt; we give each cause once.
logging.getLogger("asyncua").setLevel(logging.CRITICAL)

_STATE_EVERY = 1.0
_RETRY_NODES_AFTER = 30.0
_CLOSE_SECONDS = 1.0
_TRANSIT_SECONDS = 1.0

# By node id, as the config writes it.
_Values = dict[str, float | str]


class _NotRunningError(Exception):
    pass


class OpcuaReader(ThreadedInput[tuple[float, _Values]]):
    """A server reports only changes, so steady values are passed on again while it is running and answers."""

    def __init__(self, config: OpcuaInput) -> None:
        assert config.interval is not None
        super().__init__(config.url, Handoff())
        self._config = config
        self._interval = float(config.interval)
        self._nodes = list(dict.fromkeys(node for tags in config.nodes.values() for node in tags.values()))
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._stay_connected())
        self._thread = threading.Thread(target=self._run, name="opcua", daemon=True)
        self._thread.start()

    def _deliver(self, item: tuple[float, _Values], intake: Intake) -> None:
        when, values = item
        for unit, nodes in self._config.nodes.items():
            if own := {tag: values[node] for tag, node in nodes.items() if node in values}:
                intake.add_values(unit, when, own)

    def close(self) -> None:
        self._handoff.close()
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop), suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._task)

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with new_client(self._config) as client:
                    await _check_state(client)
                    try:
                        await self._follow(client)
                    except Exception as error:
                        # Before the goodbye, which a dead server is slow to answer.
                        wait = self._down(_cause(error))
                        self._pass_on(dict.fromkeys(self._nodes, math.nan))
            except Exception as error:
                wait = self._down(_cause(error) + self._hint(error))
            await asyncio.sleep(wait)

    def _hint(self, error: Exception) -> str:
        if not self._config.security or isinstance(error, ConnectionRefusedError | _NotRunningError):
            return ""
        return (
            "; check the policy and login, that `server_certificate` is the server's, and that it trusts ours"
        )

    async def _follow(self, client: Client) -> None:
        """Until the connection is lost."""
        subscriber = Subscriber(client, self._nodes, self._interval)
        await subscriber.start()
        if refused := [f"{node} ({why})" for node, why in subscriber.refused.items()]:
            log.warning("input %s has no values for %s", self.name, name_some(refused))
        self.slow_nodes = 0
        self._note_slow_nodes(subscriber)
        self._up()
        upkeep = asyncio.create_task(self._keep_up(client, subscriber))
        try:
            while True:
                report = await subscriber.next_report()
                if upkeep.done():
                    upkeep.result()
                if report:
                    self._pass_on_lab_results(subscriber, report)
                    self._pass_on(report)
        finally:
            upkeep.cancel()
            await asyncio.gather(upkeep, return_exceptions=True)

    async def _keep_up(self, client: Client, subscriber: Subscriber) -> None:
        """Beside the reports, so that a slow answer does not hold them up."""
        retry_at = time.monotonic() + _RETRY_NODES_AFTER
        while True:
            await asyncio.sleep(_STATE_EVERY)
            await _check_state(client)
            # A controller's nodes go away while it is loaded.
            if subscriber.refused and time.monotonic() > retry_at:
                await subscriber.add_absent()
                self._note_slow_nodes(subscriber)
                retry_at = time.monotonic() + _RETRY_NODES_AFTER

    def _note_slow_nodes(self, subscriber: Subscriber) -> None:
        slow = [
            f"{node} (every {format_duration(interval)})"
            for node, interval in subscriber.intervals.items()
            if interval > self._interval
            and not math.isclose(interval, self._interval)
            and node not in (self._config.lab_nodes or ())
        ]
        if len(slow) > self.slow_nodes:
            log.warning("input %s samples more slowly than it was asked to: %s", self.name, name_some(slow))
        self.slow_nodes = len(slow)

    def _pass_on_lab_results(self, subscriber: Subscriber, report: _Values) -> None:
        """One that was sampled before the server's last looks at it also goes alone, with its own time."""
        for node in self._config.lab_nodes or ():
            sampled = subscriber.sourced.pop(node, 0)
            fresh = time.time() - 2 * subscriber.intervals.get(node, self._interval) - _TRANSIT_SECONDS
            if node in report and 0 < sampled < fresh:
                self._handoff.put((sampled, {node: report[node]}), 64)

    def _pass_on(self, values: _Values) -> None:
        """On our own clock: a steady value's timestamp is as old as its last change."""
        self._handoff.put((time.time(), values), 64 * len(values))


async def _check_state(client: Client) -> None:
    """A server that has failed or lost its devices may go on answering with their last values."""
    if (state := await client.nodes.server_state.read_value()) != ua.ServerState.Running:
        names = {known.value: known.name for known in ua.ServerState}
        raise _NotRunningError(f"the server's state is {names.get(state, state)}")


def _cause(error: Exception) -> str:
    return "the server does not answer" if isinstance(error, TimeoutError) else str(error) or repr(error)

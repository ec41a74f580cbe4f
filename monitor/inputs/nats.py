"""Samples from the stream PCAMON_SAMPLES."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from monitor.cluster.link import Link
from monitor.cluster.progress import Position, Progress
from monitor.cluster.reader import Chunk, Reader
from monitor.cluster.subjects import SAMPLES, subject
from monitor.config.nats import NatsInput
from monitor.engine.ingest.wire import Intake
from monitor.inputs.base import Input
from monitor.inputs.handoff import Handoff
from monitor.records import Arrivals
from monitor.times import Now

log = logging.getLogger(__name__)

_MAX_CHUNKS, _MAX_BYTES = 32, 32 * 2**20
# An idle stream says twice a second that it is idle. A longer step is an outage, or a clock that was set.
_LONGEST_STEP = 2.0


class NatsSource(Input):
    """It hands out nothing until it is started. What `drain` has decoded is taken from `arrivals`."""

    def __init__(self, config: NatsInput) -> None:
        self.name = config.name
        # The stream's own steady clock. It follows the broker's timestamps, and stands while nothing is
        # known, so a unit is not silent because its samples have not been read yet.
        self.steady = time.monotonic()
        # Each with the broker's time of receipt, where a sample has no time of its own.
        self.arrivals: list[tuple[str, Arrivals, float | None]] = []
        self._config = config
        self._link = Link(config)
        self._handoff: Handoff[tuple[Chunk, float]] = Handoff(_MAX_CHUNKS, _MAX_BYTES)
        self.pollable = self._handoff.pollable
        self._progress = Progress()
        self._units: dict[str, str | None] = {}
        self._answers_for: Callable[[str], bool] = bool
        self._stream_time: float | None = None
        self._received = 0.0
        self._caught_up = True

    def select(self, own: Collection[str], known: Iterable[str], answers_for: Callable[[str], bool]) -> None:
        """Every worker reads every message. One of them answers for those of a unit that none knows."""
        self._units = {subject(SAMPLES, unit): unit if unit in own else None for unit in known}
        self._answers_for = answers_for

    def start(self, progress: Progress, congested: Callable[[], bool]) -> None:
        async def deliver(chunk: Chunk) -> None:
            item, size = (chunk, time.monotonic()), sum(len(message[3]) for message in chunk.messages)
            while congested() or not self._handoff.put(item, size, wait=0):
                await asyncio.sleep(0.01)

        self._progress = progress
        self._link.spawn(Reader(self._link, self._config, set(progress.ahead.values()), deliver).run())

    def drain(self, intake: Intake, most: int) -> bool:
        by_unit: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
        last = None
        for chunk, received in self._handoff.take(_MAX_CHUNKS):
            self._keep_time(chunk, received)
            self._sort_out(chunk, by_unit, intake)
            self._caught_up = chunk.caught_up
            last = chunk.messages[-1] if chunk.messages else last
            if (most := most - len(chunk.messages)) <= 0:
                break
        if last:
            self._progress.advance(Position(*last[1:3]))
        for unit, messages in by_unit.items():
            self._decode(unit, messages, intake)
        return self._handoff.settle() and self._caught_up

    def on_tick(self, intake: Intake, now: Now) -> None:
        self._link.check()
        if self.connected != self._link.connected:
            self.connected = not self.connected
            log.info("input %s %s", self.name, "is connected" if self.connected else "has no server")

    def close(self) -> None:
        self._link.close()
        self._handoff.close()

    def _keep_time(self, chunk: Chunk, received: float) -> None:
        if chunk.messages:
            stream_time = chunk.messages[-1][2] / 1e9
            step = stream_time - (self._stream_time or stream_time)
            self._stream_time = stream_time
        else:
            step = received - (self._received or received)
            self._stream_time = self._stream_time and self._stream_time + step
        self._received = received
        # A unit that passes over samples it has had is not silent either.
        if not (self._progress.ahead and chunk.messages):
            self.steady += min(max(step, 0), _LONGEST_STEP)

    def _sort_out(self, chunk: Chunk, by_unit: dict[str, list[tuple[int, bytes]]], intake: Intake) -> None:
        progress, units = self._progress, self._units
        progress.by_time = chunk.rewound
        for topic, seq, stamp, payload in chunk.messages:
            if unit := units.get(topic):
                if not progress.ahead or progress.is_new(unit, Position(seq, stamp)):
                    by_unit[unit].append((stamp, payload))
            elif topic not in units and self._answers_for(topic):
                intake.reject("unknown_unit", f"there is no unit for the subject {topic[:100]!r}")

    def _decode(self, unit: str, messages: list[tuple[int, bytes]], intake: Intake) -> None:
        decoded = list(_decoded(unit, [payload for _, payload in messages], intake))
        if not any(np.isnan(arrivals.times).any() for arrivals in decoded):
            self.arrivals += [(unit, arrivals, None) for arrivals in decoded]
            return
        # Each message has a time of receipt of its own. The bad ones have been counted.
        reject, intake.reject = intake.reject, lambda *_: None
        for stamp, payload in messages:
            self.arrivals += [(unit, arrivals, stamp / 1e9) for arrivals in _decoded(unit, [payload], intake)]
        intake.reject = reject


def _decoded(unit: str, payloads: list[bytes], intake: Intake) -> Iterator[Arrivals]:
    remaining, full = iter(payloads), True
    while full:
        intake.add_payloads(remaining, unit)
        full = intake.full
        for _, arrivals in intake.take():
            yield arrivals

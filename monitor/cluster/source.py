"""A worker's `Source`: its shard's samples from the stream PCAMON_SAMPLES."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from monitor.cluster.clock import StreamClock
from monitor.cluster.connection import Connection
from monitor.cluster.positions import StreamPosition
from monitor.cluster.reader import Chunk, SampleReader
from monitor.cluster.shard import Shard
from monitor.cluster.store import StreamStore
from monitor.cluster.subjects import SAMPLE_STREAM, SAMPLES, UNNAMED, subject
from monitor.config import Config
from monitor.config.nats import NatsInput
from monitor.engine.ingest.intake import Intake
from monitor.inputs.handoff import Handoff
from monitor.inputs.source import Batch, InputStatus, Sink
from monitor.records import Arrivals
from monitor.sockets import Socket
from monitor.times import Now

log = logging.getLogger(__name__)

_MAX_CHUNKS, _MAX_BYTES = 32, 32 * 2**20
# A consumer is replaced, and a leader elected, in less than this.
_FAILING_AFTER = 5.0
# The broker's timestamp, and a payload or a unit's share of one that named no unit.
_Received = tuple[int, bytes | Arrivals]


class StreamSource:
    """It reads on from the positions in the store's checkpoints, and moves them and `clock` as it reads."""

    def __init__(self, config: NatsInput, shard: Shard, store: StreamStore) -> None:
        self.name = config.name
        self.connected = False
        self.problem: str | None = None
        self.slow_nodes = 0
        self.inputs: list[InputStatus] = [self]
        self.clock = StreamClock()
        self._config, self._shard, self._store = config, shard, store
        self._connection = Connection(config)
        self._handoff: Handoff[tuple[Chunk, float]] = Handoff(_MAX_CHUNKS, _MAX_BYTES)
        self.pollable: Socket | int = self._handoff.pollable
        # By subject. Another shard's unit is None.
        self._units: dict[str, str | None] = {}
        self._reader: SampleReader | None = None
        # When the reader last had no problem, or no server to have one with.
        self._well_at = time.monotonic()
        self._caught_up = True

    def configure(self, config: Config, sink: Sink) -> None:
        self._sink = sink
        self._units = {
            subject(SAMPLES, unit): unit if self._shard.owns(config.shard_key(unit)) else None
            for unit in config.units
            if not config.is_whole_area(unit)
        }
        if self._reader is None:
            saved = set(self._store.positions.ahead.values())
            self._reader = SampleReader(self._connection, self._config, saved, self._put)
            self._connection.spawn(self._reader.run())

    def read(self, ready: Container[Socket | int]) -> bool:
        if self.pollable not in ready:
            return True
        intake, room, score, _ = self._sink
        positions = self._store.positions
        by_unit: dict[str, list[_Received]] = defaultdict(list)
        last = None
        for chunk, received in self._handoff.take(_MAX_CHUNKS):
            if chunk.messages:
                last = StreamPosition(*chunk.messages[-1][1:3])
                self.clock.on_messages(last.stamp / 1e9, received, replaying=bool(positions.ahead))
            else:
                self.clock.on_idle(received)
            self._group(chunk, by_unit)
            self._caught_up = chunk.caught_up
            if (room := room - len(chunk.messages)) <= 0:
                break
        if last:
            positions.advance(last)
        emptied = self._handoff.settle() and self._caught_up
        score([each for unit, messages in by_unit.items() for each in _batch_of(unit, messages, intake)])
        return emptied

    def on_tick(self, now: Now) -> None:
        self._connection.check()
        refusal = self._reader and self._reader.problem
        problem = None if self._connection.connected else "it has no server"
        if problem or not refusal:
            self._well_at = now.steady
        elif now.steady - self._well_at > _FAILING_AFTER:
            problem = f"cannot read {SAMPLE_STREAM}: {refusal}"
            # Events can still be saved, so the units' silence counts.
            self.clock.on_idle(now.steady)
        if problem and problem != self.problem and (refusal or self.connected):
            log.warning("input %s is not connected, and keeps trying: %s", self.name, problem)
        elif not problem and not self.connected:
            log.info("input %s is connected", self.name)
        self.connected, self.problem = not problem, problem

    def finish(self) -> None:
        """Samples that have arrived stay in the stream."""

    def close(self) -> None:
        self._connection.close()
        self._handoff.close()

    async def _put(self, chunk: Chunk) -> None:
        item, size = (chunk, time.monotonic()), sum(len(message[3]) for message in chunk.messages)
        while self._store.congested or not self._handoff.put(item, size, wait=0):
            await asyncio.sleep(0.01)

    def _group(self, chunk: Chunk, by_unit: dict[str, list[_Received]]) -> None:
        """Every worker reads every message. One of them rejects those of a unit that none knows."""
        positions, units = self._store.positions, self._units
        positions.by_time = chunk.rewound
        for topic, seq, stamp, payload in chunk.messages:
            if unit := units.get(topic):
                if not positions.ahead or positions.is_new(unit, StreamPosition(seq, stamp)):
                    by_unit[unit].append((stamp, payload))
            elif topic == UNNAMED and topic not in units:
                self._sink.intake.add_unnamed(payload, for_others_too=self._shard.total > 1)
                for unit, arrivals in self._sink.intake.take():
                    if not positions.ahead or positions.is_new(unit, StreamPosition(seq, stamp)):
                        by_unit[unit].append((stamp, arrivals))
            elif topic not in units and self._shard.owns(topic):
                self._sink.intake.reject("unknown_unit", f"there is no unit for the subject {topic[:100]!r}")


def _batch_of(unit: str, messages: list[_Received], intake: Intake) -> Batch:
    batch: Batch = []
    for is_payload, run in groupby(messages, lambda message: isinstance(message[1], bytes)):
        own: list[Any] = list(run)
        if is_payload:
            batch += _batch_of_payloads(unit, own, intake)
        elif any(arrivals.begins or arrivals.names or np.isnan(arrivals.times).any() for _, arrivals in own):
            batch += [(unit, arrivals, stamp / 1e9) for stamp, arrivals in own]
        else:
            times, seqs, values = map(np.concatenate, zip(*(it[:3] for _, it in own), strict=True))
            batch.append((unit, Arrivals(times, seqs, values), None))
    return batch


def _batch_of_payloads(unit: str, messages: list[tuple[int, bytes]], intake: Intake) -> Batch:
    decoded = list(_decoded(unit, [payload for _, payload in messages], intake))
    if not any(np.isnan(arrivals.times).any() for arrivals in decoded):
        return [(unit, arrivals, None) for arrivals in decoded]
    # A sample with no time takes the broker's time of receipt. The bad messages have been counted.
    reject, intake.reject = intake.reject, lambda *_: None
    batch: Batch = [
        (unit, arrivals, stamp / 1e9)
        for stamp, payload in messages
        for arrivals in _decoded(unit, [payload], intake)
    ]
    intake.reject = reject
    return batch


def _decoded(unit: str, payloads: list[bytes], intake: Intake) -> Iterator[Arrivals]:
    remaining, full = iter(payloads), True
    while full:
        intake.add_payloads(remaining, unit)
        full = intake.full
        for _, arrivals in intake.take():
            yield arrivals

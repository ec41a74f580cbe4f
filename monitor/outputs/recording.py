"""Units' samples to Parquet, for training again. The loop only hands rows over; a thread writes them."""

import logging
import threading
import time
from collections import defaultdict, deque
from itertools import groupby

import numpy as np

from monitor.config.recording import RecordingOutput
from monitor.engine.results import ScoredBlock
from monitor.engine.unit import Unit
from monitor.outputs.base import DeliveryProgress, Output
from monitor.storage.recording import RecordedBlock, Recording
from monitor.times import Now

log = logging.getLogger(__name__)

# While the disk is slow or failing, this much waits in memory and the rest is dropped.
_MAX_WAITING_BYTES = 128_000_000
# What a block's arrays cost beside their values.
_BYTES_PER_BLOCK = 700


class Recorder(Output):
    def __init__(self, config: RecordingOutput) -> None:
        self.name = f"recording {config.folder.name}"
        self._dropped = self._failures = 0
        self._problem: str | None = None
        self._written_at = time.monotonic()
        self._config = config
        self._units = None if config.units is None else set(config.units)
        self._recordings: dict[str, Recording] = {}
        self._waiting: dict[str, deque[RecordedBlock]] = defaultdict(deque)
        # Each is added to by one thread only.
        self._bytes_taken = self._bytes_written = 0
        self._due, self._closing = threading.Event(), False
        self._writer = threading.Thread(target=self._write_until_closed, name="recording", daemon=True)
        self._writer.start()

    def on_scores(self, unit: Unit, pieces: list[ScoredBlock]) -> None:
        if self._units is not None and unit.spec.name not in self._units:
            return
        for scored in pieces:
            assert scored.times is not None
            waiting = self._bytes_taken - self._bytes_written
            if waiting > _MAX_WAITING_BYTES:
                self._dropped += len(scored.times)
                continue
            stopped = np.full(len(scored.times), scored.stopped)
            block = RecordedBlock(unit.spec.tags, scored.times, scored.values, scored.alarm, stopped)
            self._waiting[unit.spec.name].append(block)
            self._bytes_taken += _size(block)
            if waiting > _MAX_WAITING_BYTES / 8 and not self._problem:
                self._due.set()

    def progress(self, now: Now) -> DeliveryProgress:
        overdue = max(now.steady - self._written_at - self._config.write_every, 0)
        return DeliveryProgress(self.name, 0, self._failures, self._problem, overdue, {})

    def close(self) -> None:
        self._closing = True
        self._due.set()
        self._writer.join()

    def _write_until_closed(self) -> None:
        closing = False
        while not closing:
            self._due.wait(self._config.write_every)
            self._due.clear()
            closing, problem = self._closing, None
            for name in list(self._waiting):
                try:
                    self._write(name)
                except Exception as error:
                    problem = f"cannot record to {self._config.folder}: {error}"
            if problem and not self._problem:
                log.error("%s; scoring goes on", problem)
            self._problem = problem
            self._failures += bool(problem)
            if not problem:
                self._written_at = time.monotonic()
                if self._dropped:
                    log.warning("the recording lacks %d samples, which could not wait", self._dropped)
                    self._dropped = 0

    def _write(self, name: str) -> None:
        config, waiting = self._config, self._waiting[name]
        if name not in self._recordings:
            self._recordings[name] = Recording(config.folder / name, config.keep, config.most_megabytes * 1e6)
        recording = self._recordings[name]
        try:
            for tags, same in groupby(waiting.copy(), key=lambda block: block.tags):
                blocks = list(same)
                _, *parts = zip(*blocks, strict=True)
                recording.add(RecordedBlock(tags, *map(np.concatenate, parts)))
                self._bytes_written += sum(_size(waiting.popleft()) for _ in blocks)
        finally:
            recording.prune()


def _size(block: RecordedBlock) -> int:
    return block.values.nbytes + _BYTES_PER_BLOCK

"""Units' history, for trends and for training again. The loop only hands rows over; a thread writes them."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from monitor.alarms.events import Event
from monitor.baseline import Baseline
from monitor.config.recording import HistoryOutput, RecordingOutput
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.unit import Unit
from monitor.outputs.base import DeliveryProgress, Output
from monitor.storage.periods import Period, period_of, standing_periods
from monitor.storage.recorded import Chunk, Layout, RecordedBlock, blocks_of
from monitor.storage.recording import Recording, prune
from monitor.times import Now

log = logging.getLogger(__name__)

# While the disk is slow or failing, this much waits in memory and the rest is dropped.
_MAX_WAITING_BYTES = 128_000_000
_WRITE_AT_BYTES = _MAX_WAITING_BYTES // 4
# Each write costs the same however few its rows, so many units are written less often.
_UNITS_PER_SECOND, _MIN_WAIT, _MAX_WAIT = 25, 2.0, 60.0
# Retention looks at every file, so it runs only this often, or after this share of a bound.
_PRUNE_EVERY, _PRUNE_SHARE = 600.0, 0.02
# The history leaves the rest to the journal, and to everything else.
_SHARE_OF_DISK = 0.5
# At a stop, tails go into Parquet for this long. The rest are as safe where they are.
_SEAL_FOR = 2.0


@dataclass(slots=True)
class _Waiting:
    """What is to be written of one unit."""

    recording: Recording
    spec: UnitSpec
    # Rows are added to the last chunk while it is open. A chunk leaves once it is on disk.
    chunks: list[Chunk] = field(default_factory=list)
    open: Chunk | None = None
    models: dict[str, Baseline] = field(default_factory=dict)
    periods: dict[tuple[str, float], Period] = field(default_factory=dict)


class Recorder(Output):
    """A `recording` output is bounded unit by unit, and is all in Parquet after each write.

    The history is bounded as a whole, and keeps each unit's newest rows in its tail.
    """

    def __init__(self, config: RecordingOutput | HistoryOutput) -> None:
        self._config = config
        self._is_history = isinstance(config, HistoryOutput)
        self._settings = config.settings if isinstance(config, HistoryOutput) else config
        # The second is less where the disk is small.
        self._configured_bytes = self._max_bytes = self._settings.most_megabytes * 1e6
        self.name = "history" if self._is_history else f"recording {config.folder.name}"
        self._dropped = self._failures = 0
        self._problem: str | None = None
        self._written_at = time.monotonic()
        self._units: Mapping[str, Unit] = {}
        # Guards all that waits. Nobody holds it while using the disk.
        self._lock = threading.Lock()
        self._waiting: dict[str, _Waiting] = {}
        self._bytes_waiting = self._bytes_unpruned = 0
        self._pruned_at = -math.inf
        self._due, self._closing = threading.Event(), False
        self._writer = threading.Thread(target=self._write_until_closed, name="recording", daemon=True)
        self._writer.start()

    def records(self, unit: str) -> bool:
        if isinstance(self._config, HistoryOutput):
            return unit not in self._config.recorded_elsewhere
        return self._config.units is None or unit in self._config.units

    def on_scores(self, unit: Unit, pieces: list[ScoredBlock]) -> None:
        spec = unit.spec
        with self._lock:
            if (waiting := self._waiting.get(spec.name) or self._begin(spec)) is None:
                return
            if self._bytes_waiting > _MAX_WAITING_BYTES:
                self._dropped += sum(len(scored.values) for scored in pieces)
                return
            if (chunk := waiting.open) is None or waiting.spec is not spec:
                chunk = Chunk(Layout(spec.tags, spec.baseline.detector.statistics, spec.model_id))
                waiting.spec, waiting.open, waiting.models[spec.model_id] = spec, chunk, spec.baseline
                waiting.chunks.append(chunk)
            self._bytes_waiting -= chunk.nbytes
            for scored in pieces:
                chunk.add(scored)
            self._bytes_waiting += chunk.nbytes
            for period in standing_periods(unit.state):
                waiting.periods[period.key] = period
        if self._bytes_waiting > _WRITE_AT_BYTES and not (self._problem or self._due.is_set()):
            self._due.set()

    def on_events(self, events: list[Event]) -> None:
        for event in events:
            if unit := self._units.get(event.unit):
                self._note(unit, period_of(unit.state, event))
            if event.by and (event.verdict or event.alarm == "drift"):
                # Whoever gave it may train again at once.
                self._due.set()

    def on_tick(self, units: Mapping[str, Unit], now: Now) -> None:
        is_first, self._units = not self._units, units
        # A crash may have come between an event and its writing.
        for unit in units.values() if is_first else ():
            for event in (*unit.state.ended.values(), *unit.state.alarms.values()):
                self._note(unit, period_of(unit.state, event))

    def _note(self, unit: Unit, period: Period | None) -> None:
        with self._lock:
            if period and (waiting := self._waiting.get(unit.spec.name) or self._begin(unit.spec)):
                waiting.periods[period.key] = period

    def _begin(self, spec: UnitSpec) -> _Waiting | None:
        if not self.records(spec.name):
            return None
        waiting = self._waiting[spec.name] = _Waiting(self.recording(spec.name), spec)
        return waiting

    def recording(self, unit: str) -> Recording:
        return Recording(self._config.folder / unit, self._settings.keep, self._max_bytes)

    def blocks(self, unit: str, start: float, end: float) -> Iterator[RecordedBlock]:
        """As `Recording.blocks`, with the rows that still wait. Not for the loop's thread: it reads files."""
        with self._lock:
            waiting = self._waiting.get(unit)
            chunks = list(waiting.chunks) if waiting else []
            if waiting:
                waiting.open = None
        yield from self.recording(unit).blocks(start, end)
        yield from (block.between(start, end) for block in blocks_of(chunks))

    def model(self, unit: str, model_id: str) -> Baseline | None:
        """The one that scored some of the unit's rows."""
        with self._lock:
            waiting = self._waiting.get(unit)
            unwritten = waiting.models.get(model_id) if waiting else None
        return unwritten or self.recording(unit).model(model_id)

    def progress(self, now: Now) -> DeliveryProgress | None:
        overdue = max(now.steady - self._written_at - self._write_every, 0)
        # Nobody configured the history as an output, so it is listed among them only while it is in trouble.
        if self._is_history and not self._problem and overdue < _MAX_WAIT:
            return None
        return DeliveryProgress(self.name, 0, self._failures, self._problem, overdue, {})

    def close(self) -> None:
        self._closing = True
        self._due.set()
        self._writer.join()

    @property
    def _write_every(self) -> float:
        usual = min(max(len(self._units) / _UNITS_PER_SECOND, _MIN_WAIT), _MAX_WAIT)
        return self._settings.write_every or usual

    def _write_until_closed(self) -> None:
        closing = False
        while not closing:
            self._due.wait(self._write_every)
            self._due.clear()
            closing, problem = self._closing, None
            seal_until = time.monotonic() + _SEAL_FOR if closing else -math.inf
            with self._lock:
                units = list(self._waiting.values())
            for waiting in units:
                if self._is_history:
                    waiting.recording.max_bytes = self._max_bytes / len(units)
                try:
                    self._write(waiting, not self._is_history or time.monotonic() < seal_until)
                except Exception as error:
                    problem = f"cannot record to {self._config.folder}: {error}"
            try:
                self._prune(units, at_once=closing or bool(problem))
            except OSError as error:
                problem = problem or f"cannot remove old files from {self._config.folder}: {error}"
            self._report(problem)

    def _write(self, waiting: _Waiting, seal: bool) -> None:
        with self._lock:
            chunks, models, periods = list(waiting.chunks), dict(waiting.models), dict(waiting.periods)
            waiting.open = None
        waiting.recording.append(chunks, seal)
        size = sum(chunk.nbytes for chunk in chunks)
        self._bytes_unpruned += size
        with self._lock:
            del waiting.chunks[: len(chunks)]
            self._bytes_waiting -= size
        for model_id, baseline in models.items():
            waiting.recording.keep_model(model_id, baseline)
        if periods:
            waiting.recording.note(periods.values())
        with self._lock:
            waiting.periods = {key: it for key, it in waiting.periods.items() if periods.get(key) is not it}
            for model_id in models.keys() - {chunk.layout.model for chunk in waiting.chunks}:
                del waiting.models[model_id]

    def _prune(self, units: list[_Waiting], at_once: bool) -> None:
        keep, folder, now = self._settings.keep, self._config.folder, time.monotonic()
        old = now - self._pruned_at >= min(_PRUNE_EVERY, _PRUNE_SHARE * keep)
        if not (at_once or old or self._bytes_unpruned >= _PRUNE_SHARE * self._max_bytes):
            return
        self._pruned_at, self._bytes_unpruned = now, 0
        if not self._is_history:
            for waiting in units:
                prune([waiting.recording.folder], keep, self._max_bytes)
        elif not folder.is_dir():
            self._pruned_at = -math.inf
        else:
            # Units that have left the config age out too.
            self._max_bytes = prune(folder.iterdir(), keep, self._configured_bytes, _SHARE_OF_DISK)

    def _report(self, problem: str | None) -> None:
        if problem and not self._problem:
            log.error("%s; scoring goes on", problem)
        self._problem = problem
        self._failures += bool(problem)
        if not problem:
            self._written_at = time.monotonic()
            if self._dropped:
                log.warning("the recording lacks %d samples, which could not wait", self._dropped)
                self._dropped = 0

"""The journal: every event, and each unit's state, in SQLite."""

import logging
import math
import sqlite3
import sys
import threading
import time
import zlib
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from monitor import codec
from monitor.alarms.events import Event
from monitor.engine.state import UnitState
from monitor.errors import InputError, PcamonError
from monitor.storage import journal_file
from monitor.storage.journal_file import DamageWatch, damaged, is_damage
from monitor.storage.runs import Run
from monitor.storage.state_folder import JOURNAL, StateFolder, describe_loss, noted_last_id
from monitor.storage.store import ANY_EVENT, EventFilter, UnavailableError
from monitor.storage.unit_state import decode_state
from monitor.times import Now

log = logging.getLogger(__name__)

# A state that changes with no event is saved after this many seconds, or later where many wait their turn.
_SAVE_AFTER = 10.0
_STATE_BYTES_PER_TICK = 200_000
# While the disk fails, this many events wait in memory.
MAX_UNSAVED = 100_000
_PRUNE_EVERY = 5.0
_PRUNE_AT_ONCE = 20_000
# So a crash is dated to within this many seconds.
_SEEN_EVERY = 60.0
_decode_event = msgspec.json.Decoder(Event).decode


class Journal:
    """A `Store`. While the disk fails it keeps events in memory, and saves them once it can."""

    shared = False

    def __init__(self, folder: Path, keep: float, max_events: int) -> None:
        self.keep, self.max_events = keep, max_events
        self._path = folder / JOURNAL
        self._write_problem: str | None = None
        self._lock = threading.Lock()
        self._unsaved: deque[tuple[int, float, str, bytes, float, str]] = deque(maxlen=MAX_UNSAVED)
        self._unsaved_alarms: dict[tuple[str, str], bytes | None] = {}
        self._unsaved_units: dict[str, tuple[str | None, bool, bytes]] = {}
        # The states that have changed since they were saved, and the tick since when. The oldest is first.
        self._changed: dict[str, tuple[UnitState, float]] = {}
        self._last_tick = -math.inf
        self._next_prune = 0.0
        self._closed = False
        self._unsaved_cursors: dict[str, int] = {}
        with ExitStack() as stack:
            self._folder = stack.enter_context(closing(StateFolder(folder)))
            try:
                self._db = stack.enter_context(closing(journal_file.connect(self._path)))
                self.name: str = self._db.execute("SELECT name FROM identity").fetchone()[0]
                self.last_id = journal_file.last_id(self._db)
                # Ids past the last are given again, so no cursor may stay beyond it.
                cursors = self._db.execute("SELECT reader, min(id, ?) FROM cursors", (self.last_id,))
                self._cursors: dict[str, int] = dict(cursors)
                self._unsaved_cursors |= self._cursors
            except (sqlite3.Error, TypeError) as error:
                raise self._unreadable(error) from error
            self._watch = stack.enter_context(closing(DamageWatch(self._path)))
            self._opened = stack.pop_all()
        self.lost = max((noted := noted_last_id(folder)) - self.last_id, 0)
        if self.lost:
            log.error("%s", describe_loss(folder, self.last_id, noted))
        elif not self.last_id:
            log.info("the journal %s has no events yet", self._path)
        self._folder.note_last_id(self.last_id)
        self._run = Run(time.time(), 0.0, False)
        self._note_run()

    @property
    def problem(self) -> str | None:
        return self._watch.damage or self._write_problem

    def _unreadable(self, error: Exception) -> PcamonError:
        if is_damage(error):
            return InputError(damaged(self._path, error))
        return PcamonError(f"cannot read the journal {self._path}: {error}")

    def claim(self, units: Collection[str]) -> dict[str, UnitState]:
        try:
            return self._states(units)
        except (sqlite3.Error, TypeError, ValueError) as error:
            raise self._unreadable(error) from error

    def _states(self, units: Collection[str]) -> dict[str, UnitState]:
        with self._lock:
            rows = self._db.execute("SELECT unit, alarm, body FROM alarms")
            bodies = {(unit, alarm): body for unit, alarm, body in rows} | self._unsaved_alarms
            alarms = [_decode_event(body) for body in bodies.values() if body]
            states = {event.unit: UnitState() for event in alarms} | {u: self._load(u) for u in units}
            for unit, state in states.items():
                row = self._db.execute("SELECT model, stopped FROM units WHERE unit = ?", (unit,)).fetchone()
                if row := self._unsaved_units.get(unit, row):
                    state.model, state.stopped = row[0], bool(row[1])
        for event in alarms:
            states[event.unit].alarms[event.alarm] = event
        return states

    def _load(self, unit: str) -> UnitState:
        if unit in self._unsaved_units:
            return decode_state(self._unsaved_units[unit][2])
        try:
            row = self._db.execute("SELECT checksum, body FROM states WHERE unit = ?", (unit,)).fetchone()
            if row and row[0] != zlib.crc32(row[1]):
                raise ValueError("its checksum is wrong")
            return decode_state(row[1]) if row else UnitState()
        except (sqlite3.Error, TypeError, ValueError) as error:
            log.error("unit %s keeps its alarms, but its saved history is damaged: %s", unit, error)
            return UnitState()

    def commit(self, events: list[Event], changed: Mapping[str, UnitState], wall: float) -> list[Event]:
        """Only the units with events are saved at once. The others take turns, in `on_tick`."""
        for unit, state in changed.items():
            waiting = self._changed.get(unit)
            if waiting is None or waiting[0] is not state:
                self._changed[unit] = state, self._last_tick
        if not events:
            return []
        with self._lock:
            for event in events:
                event.id = self.last_id = self.last_id + 1
                body = msgspec.json.encode(event)
                if len(self._unsaved) == MAX_UNSAVED:
                    self.lost += 1
                self._unsaved.append((event.id, wall, event.unit, body, event.time.timestamp(), event.kind))
                self._unsaved_alarms[event.unit, event.alarm] = None if event.state == "normal" else body
                self._stage(event.unit)
            if not self._write_problem:
                self._save()
            self._folder.note_last_id(self.last_id)
        return events

    def release(self, units: Collection[str]) -> None:
        with self._lock:
            if sum(map(self._stage, units)):
                self._save()

    def _stage(self, unit: str) -> int:
        """Put a unit's state in the next transaction, if it has changed. Gives the bytes that this adds."""
        if unit not in self._changed:
            return 0
        state, _ = self._changed.pop(unit)
        body = codec.encode(replace(state, alarms={}))
        self._unsaved_units[unit] = state.model, state.stopped, body
        return len(body)

    def on_tick(self, now: Now) -> None:
        self._last_tick, staged = now.steady, 0
        with self._lock:
            for unit, (_, since) in list(self._changed.items()):
                if now.steady - since < _SAVE_AFTER or staged > _STATE_BYTES_PER_TICK:
                    break
                staged += self._stage(unit)
            if staged or self._write_problem:
                self._save()
            if now.steady >= self._next_prune:
                self._next_prune = now.steady + _PRUNE_EVERY
                # A disk that fails here also fails the next commit, which reports it.
                with suppress(sqlite3.Error), self._db:
                    self._prune(now.wall)
            if abs(time.time() - self._run.seen) >= _SEEN_EVERY:
                self._note_run()

    def _note_run(self, stopped_cleanly: bool = False) -> None:
        self._run = run = Run(self._run.started, time.time(), stopped_cleanly)
        with suppress(sqlite3.Error), self._db as db:
            db.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)", run)
            db.execute("DELETE FROM runs WHERE seen < ?", (run.seen - self.keep,))

    def runs(self) -> list[Run]:
        earlier = "SELECT * FROM runs WHERE started != ? ORDER BY rowid"
        with self._lock, suppress(sqlite3.Error):
            return [*map(Run._make, self._db.execute(earlier, (self._run.started,))), self._run]
        return [self._run]

    def _save(self) -> None:
        alarms = [(*key, body) for key, body in self._unsaved_alarms.items()]
        try:
            with self._db as db:
                db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?)", self._unsaved)
                db.executemany("INSERT OR REPLACE INTO alarms VALUES (?, ?, ?)", [a for a in alarms if a[2]])
                db.executemany(
                    "DELETE FROM alarms WHERE unit = ? AND alarm = ?", [a[:2] for a in alarms if not a[2]]
                )
                for unit, (model, stopped, body) in self._unsaved_units.items():
                    db.execute("INSERT OR REPLACE INTO units VALUES (?, ?, ?)", (unit, model, stopped))
                    db.execute(
                        "INSERT OR REPLACE INTO states VALUES (?, ?, ?)", (unit, zlib.crc32(body), body)
                    )
                db.executemany("INSERT OR REPLACE INTO cursors VALUES (?, ?)", self._unsaved_cursors.items())
        except sqlite3.Error as error:
            if not self._write_problem:
                log.error("cannot write the journal %s: %s; alarms are still published", self._path, error)
            self._write_problem = f"cannot write the journal: {error}"
            if is_damage(error):
                self._watch.report(damaged(self._path, error))
            return
        if self._write_problem:
            log.info("the journal is written again, with the %d events that waited", len(self._unsaved))
        self._write_problem = None
        self._unsaved_cursors.clear()
        self._unsaved.clear()
        self._unsaved_alarms.clear()
        self._unsaved_units.clear()

    def _prune(self, now: float) -> None:
        """Oldest first, a bounded number at a time. The last event stays, since the next id follows it."""
        last = self._db.execute("SELECT max(id) FROM events").fetchone()[0]
        expired = None
        oldest = "SELECT id, recorded FROM events WHERE id < ? ORDER BY id LIMIT ?"
        for event_id, recorded in self._db.execute(oldest, (last, _PRUNE_AT_ONCE)):
            if event_id > last - self.max_events and recorded > now - self.keep:
                break
            expired = event_id
        if expired is not None:
            self._db.execute("DELETE FROM events WHERE id <= ?", (expired,))

    def events(
        self,
        after: int,
        limit: int,
        unit: str | None = None,
        newest: bool = False,
        only: EventFilter = ANY_EVENT,
    ) -> list[bytes]:
        tests: dict[str, list[object]] = {"id > ?": [after]}
        if unit is not None:
            tests["unit = ?"] = [unit]
        if (only.start, only.end) != (ANY_EVENT.start, ANY_EVENT.end):
            tests["time >= ? AND time < ?"] = [only.start, only.end]
        if only.kinds:
            tests[f"kind IN ({', '.join('?' * len(only.kinds))})"] = [*only.kinds]
        order = "DESC" if newest else "ASC"
        chosen = f"FROM events WHERE {' AND '.join(tests)} ORDER BY id {order}"
        if only != ANY_EVENT:
            # The loop waits meanwhile, so only ids are sorted, and the other events' bodies stay unread.
            chosen = f"FROM events WHERE id IN (SELECT id {chosen} LIMIT {limit:d}) ORDER BY id {order}"
        query, values = f"SELECT id, body {chosen}", [value for each in tests.values() for value in each]
        with self._lock:
            found = {
                i: body
                for i, _, name, body, *_ in self._unsaved
                if i > after
                and unit in (None, name)
                and (only == ANY_EVENT or only.passes(_decode_event(body)))
            }
            # The newest events must reach the outputs even when the file cannot be read at all.
            if not self._unsaved or after + 1 < self._unsaved[0][0]:
                try:
                    with closing(self._db.execute(query, values)) as rows:
                        found |= islice(filter(self._is_whole, rows), limit)
                except sqlite3.Error as error:
                    if is_damage(error):
                        self._watch.report(damaged(self._path, error))
                    raise UnavailableError(str(self._unreadable(error))) from error
        ids = sorted(found)
        return [found[i] for i in (ids[-limit:] if newest else ids[:limit])]

    def _is_whole(self, row: tuple[int, bytes]) -> bool:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, TypeError):
            if _decode_event(row[1]).id == row[0]:
                return True
        self._watch.report(damaged(self._path, f"event {row[0]} cannot be read"))
        return False

    def undelivered(self, reader: str, after: int, limit: int) -> list[bytes]:
        """It steps over a damaged part, in strides that double. The output reports the gap."""
        skip = 0
        while True:
            try:
                return self.events(min(after + skip // 2, max(self.last_id - 1, after)), 1 if skip else limit)
            except UnavailableError:
                if not self._watch.damage or after + skip // 2 >= self.last_id:
                    raise
                skip = 2 * skip or 1

    def cursor(self, reader: str) -> int | None:
        return self._cursors.get(reader)

    def move_cursor(self, reader: str, event_id: int) -> None:
        with self._lock:
            self._cursors[reader] = self._unsaved_cursors[reader] = event_id
            if not (self._write_problem or self._closed):
                self._save()

    def close(self) -> None:
        """Raises PcamonError if that loses events."""
        with self._lock, self._opened:
            if self._write_problem:
                self._save()
            self._note_run(stopped_cleanly=sys.exception() is None)
            self._closed = True
        if self._unsaved:
            first, last = self._unsaved[0][0], self._unsaved[-1][0]
            raise PcamonError(f"events {first} to {last} were not saved, and are lost: {self._write_problem}")

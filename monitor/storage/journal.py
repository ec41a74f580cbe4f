"""The journal: every event, and each unit's state, in SQLite."""

import fcntl
import logging
import math
import sqlite3
import threading
import zlib
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from monitor import codec
from monitor.alarms.events import Event
from monitor.engine.state import UnitState
from monitor.errors import InputError, PcamonError
from monitor.storage.unit_state import decode_state
from monitor.times import Now

log = logging.getLogger(__name__)

# Each takes a journal from one version to the next. An empty file is at version 0.
_MIGRATIONS = (
    """
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, recorded REAL NOT NULL, unit TEXT NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX events_by_unit ON events (unit, id);
    CREATE TABLE alarms (unit TEXT, alarm TEXT, body BLOB NOT NULL, PRIMARY KEY (unit, alarm));
    CREATE TABLE units (unit TEXT PRIMARY KEY, model TEXT, stopped INTEGER NOT NULL);
    CREATE TABLE cursors (reader TEXT PRIMARY KEY, id INTEGER NOT NULL);
    CREATE TABLE identity (name TEXT NOT NULL);
    INSERT INTO identity VALUES (lower(hex(randomblob(8))));
    """,
    # A whole `UnitState` but for its alarms. What is in `alarms` and `units` outlasts damage to it.
    "CREATE TABLE states (unit TEXT PRIMARY KEY, checksum INTEGER NOT NULL, body BLOB NOT NULL);",
)
SCHEMA_VERSION = len(_MIGRATIONS)
# A state that changes with no event is saved after this many seconds, or later where many wait their turn.
_SAVE_AFTER = 10.0
_STATE_BYTES_PER_TICK = 200_000
# While the disk fails, this many events wait in memory.
MAX_UNSAVED = 100_000
_PRUNE_EVERY = 5.0
_PRUNE_AT_ONCE = 20_000


class Journal:
    """A `Store`. While the disk fails it keeps events in memory, and saves them once it can."""

    shared = False

    def __init__(self, folder: Path, keep: float, max_events: int) -> None:
        self.keep, self.max_events = keep, max_events
        self.problem: str | None = None
        self._path = folder / "journal.sqlite"
        self._owner = _lock_folder(folder)
        self._lock = threading.Lock()
        self._unsaved: deque[tuple[int, float, str, bytes]] = deque(maxlen=MAX_UNSAVED)
        self._unsaved_alarms: dict[tuple[str, str], bytes | None] = {}
        self._unsaved_units: dict[str, tuple[str | None, bool, bytes]] = {}
        # The states that have changed since they were saved, and the tick since when. The oldest is first.
        self._changed: dict[str, tuple[UnitState, float]] = {}
        self._last_tick = -math.inf
        self._next_prune = 0.0
        try:
            try:
                self._db = self._connect("NORMAL")
            except sqlite3.OperationalError:
                # A full disk has no room for the shared-memory file, which exclusive mode does without.
                self._db = self._connect("EXCLUSIVE")
            self.name: str = self._db.execute("SELECT name FROM identity").fetchone()[0]
            self.last_id: int = self._db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0]
        except sqlite3.Error as error:
            raise PcamonError(f"cannot open the journal {self._path}: {error}") from error

    def _connect(self, locking: str) -> sqlite3.Connection:
        # No waiting on a lock: the scoring loop would wait with it.
        db = sqlite3.connect(self._path, timeout=0.05, check_same_thread=False)
        try:
            db.execute(f"PRAGMA locking_mode = {locking}")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > SCHEMA_VERSION:
                raise InputError(
                    f"{self._path} has schema {version}, newer than the {SCHEMA_VERSION} that this pcamon "
                    "reads; upgrade pcamon"
                )
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")
            # In KiB. Only the newest pages are used often, and the system caches the rest.
            db.execute("PRAGMA cache_size = -256")
            if steps := "".join(_MIGRATIONS[version:]):
                db.executescript(f"BEGIN; {steps} PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;")
        except Exception:
            db.close()
            raise
        return db

    def claim(self, units: Collection[str]) -> dict[str, UnitState]:
        with self._lock:
            rows = self._db.execute("SELECT unit, alarm, body FROM alarms")
            bodies = {(unit, alarm): body for unit, alarm, body in rows} | self._unsaved_alarms
            alarms = [msgspec.json.decode(body, type=Event) for body in bodies.values() if body]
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
                self._unsaved.append((event.id, wall, event.unit, body))
                self._unsaved_alarms[event.unit, event.alarm] = None if event.state == "normal" else body
                self._stage(event.unit)
            if not self.problem:
                self._save()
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
            if staged or self.problem:
                self._save()
            if now.steady >= self._next_prune:
                self._next_prune = now.steady + _PRUNE_EVERY
                # A disk that fails here also fails the next commit, which reports it.
                with suppress(sqlite3.Error), self._db:
                    self._prune(now.wall)

    def _save(self) -> None:
        alarms = [(*key, body) for key, body in self._unsaved_alarms.items()]
        try:
            with self._db as db:
                db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?)", self._unsaved)
                db.executemany("INSERT OR REPLACE INTO alarms VALUES (?, ?, ?)", [a for a in alarms if a[2]])
                db.executemany(
                    "DELETE FROM alarms WHERE unit = ? AND alarm = ?", [a[:2] for a in alarms if not a[2]]
                )
                for unit, (model, stopped, body) in self._unsaved_units.items():
                    db.execute("INSERT OR REPLACE INTO units VALUES (?, ?, ?)", (unit, model, stopped))
                    db.execute(
                        "INSERT OR REPLACE INTO states VALUES (?, ?, ?)", (unit, zlib.crc32(body), body)
                    )
        except sqlite3.Error as error:
            if not self.problem:
                log.error("cannot write the journal %s: %s; alarms are still published", self._path, error)
            self.problem = f"cannot write the journal: {error}"
            return
        if self.problem:
            log.info("the journal is written again, with the %d events that waited", len(self._unsaved))
        self.problem = None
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

    def events(self, after: int, limit: int, unit: str | None = None, newest: bool = False) -> list[bytes]:
        of_unit = "" if unit is None else "AND unit = :unit"
        order = "DESC" if newest else "ASC"
        query = f"SELECT id, body FROM events WHERE id > :after {of_unit} ORDER BY id {order} LIMIT :limit"
        with self._lock:
            found = dict(self._db.execute(query, {"after": after, "unit": unit, "limit": limit}))
            found |= {i: body for i, _, name, body in self._unsaved if i > after and unit in (None, name)}
        ids = sorted(found)
        return [found[i] for i in (ids[-limit:] if newest else ids[:limit])]

    def undelivered(self, reader: str, after: int, limit: int) -> list[bytes]:
        return self.events(after, limit)

    def cursor(self, reader: str) -> int | None:
        with self._lock:
            row = self._db.execute("SELECT id FROM cursors WHERE reader = ?", (reader,)).fetchone()
        return min(row[0], self.last_id) if row else None

    def move_cursor(self, reader: str, event_id: int) -> None:
        # A cursor that was not saved only repeats deliveries after a restart.
        with self._lock, suppress(sqlite3.Error), self._db as db:
            db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?)", (reader, event_id))

    def close(self) -> None:
        with self._lock:
            if self.problem:
                self._save()
            self._db.close()
        self._owner.close()


def _lock_folder(folder: Path) -> IO[bytes]:
    """The kernel frees the lock when its holder dies, however that happens."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        owner = (folder / "lock").open("ab")
    except OSError as error:
        raise InputError(f"cannot use {folder} as state_dir: {error.strerror}") from error
    try:
        fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        owner.close()
        raise PcamonError(f"another pcamon is using the state_dir {folder}; give each its own") from None
    return owner

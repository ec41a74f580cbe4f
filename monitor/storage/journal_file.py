"""The journal's SQLite file: its schema, how it is opened, and how it is checked for damage."""

import logging
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

from monitor.errors import InputError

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
    # `states` has a whole `UnitState` but for its alarms. `alarms` and `units` outlast damage to it.
    """
    CREATE TABLE states (unit TEXT PRIMARY KEY, checksum INTEGER NOT NULL, body BLOB NOT NULL);
    ALTER TABLE events ADD COLUMN time REAL;
    ALTER TABLE events ADD COLUMN kind TEXT;
    UPDATE events SET
        time = round((julianday(json_extract(CAST(body AS TEXT), '$.time')) - 2440587.5) * 86400, 3),
        kind = json_extract(CAST(body AS TEXT), '$.alarm')
    WHERE json_valid(CAST(body AS TEXT));
    UPDATE events SET kind = substr(kind, 1, instr(kind, ':') - 1) WHERE instr(kind, ':');
    CREATE INDEX events_by_time ON events (time);
    CREATE INDEX events_by_kind ON events (kind, id);
    CREATE TABLE runs (started REAL PRIMARY KEY, seen REAL NOT NULL, stopped_cleanly INTEGER NOT NULL);
    """,
)
SCHEMA_VERSION = len(_MIGRATIONS)
_SCAN_EVERY = 86400.0
# Enough to scan a small journal whole, and too little to hold up the start.
_FIRST_SCAN_SECONDS = 0.05


def connect(path: Path) -> sqlite3.Connection:
    """Open it for writing, at the present version."""
    try:
        return _connect(path, "NORMAL")
    except sqlite3.OperationalError:
        # A full disk has no room for the shared-memory file, which exclusive mode does without.
        return _connect(path, "EXCLUSIVE")


def _connect(path: Path, locking: str) -> sqlite3.Connection:
    # No waiting on a lock: the scoring loop would wait with it.
    db = sqlite3.connect(path, timeout=0.05, check_same_thread=False)
    try:
        db.execute(f"PRAGMA locking_mode = {locking}")
        version = _version(db, path)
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


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema {version}, newer than the {SCHEMA_VERSION} that this pcamon reads; "
            "upgrade pcamon"
        )
    return version


def last_id(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])


def is_damage(error: Exception) -> bool:
    """Whether the file's content is at fault, and not the disk, a lock or the rights to it."""
    if not isinstance(error, sqlite3.Error):
        return True
    if not hasattr(error, "sqlite_errorcode"):
        # The Python module raised it: for text that is not UTF-8, or else for a closed connection.
        return isinstance(error, sqlite3.OperationalError)
    return error.sqlite_errorcode & 0xFF in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
        sqlite3.SQLITE_ERROR,
    )


def damaged(path: Path, cause: object) -> str:
    return (
        f"the journal {path} is damaged ({cause}); stop pcamon, and restore a backup or move the journal away"
    )


def inspect(path: Path, stop: threading.Event | None = None) -> int:
    """Read all of it, changing nothing, and give its last id. A daemon may be using it.

    Raises InputError if it is damaged or too new, and `sqlite3.Error` if it cannot be read just now.
    """
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", timeout=1, uri=True)) as db:
            db.execute("PRAGMA cache_size = -256")
            if stop:
                db.set_progress_handler(stop.is_set, 100_000)
            if not _version(db, path):
                return 0
            if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise InputError(damaged(path, verdict.splitlines()[-1]))
            for table in ("events", "alarms"):
                if db.execute(f"SELECT 1 FROM {table} WHERE NOT json_valid(CAST(body AS TEXT))").fetchone():
                    raise InputError(damaged(path, f"one of its {table} cannot be read"))
            return last_id(db)
    except sqlite3.Error as error:
        if is_damage(error):
            raise InputError(damaged(path, error)) from None
        raise


class DamageWatch:
    """Scans the file on a thread, at once and then daily: old pages are seldom read in any other way."""

    def __init__(self, path: Path) -> None:
        # The first that was found. It stays, since nothing here repairs it.
        self.damage: str | None = None
        self._path = path
        self._scanned, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="journal scan", daemon=True)
        self._thread.start()
        self._scanned.wait(_FIRST_SCAN_SECONDS)

    def report(self, damage: str) -> None:
        if not self.damage:
            self.damage = damage
            log.error("%s", damage)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                with suppress(sqlite3.Error):
                    inspect(self._path, self._closed)
            except InputError as error:
                self.report(str(error))
            self._scanned.set()
            self._closed.wait(_SCAN_EVERY)

"""The `state_dir`: private, used by one daemon at a time, and with a count of events outside the journal."""

import fcntl
import os
import stat
from contextlib import suppress
from pathlib import Path

from monitor.errors import InputError, PcamonError

JOURNAL, _LOCK = "journal.sqlite", "lock"
_OWN_FILES = (_LOCK, JOURNAL, f"{JOURNAL}-wal", f"{JOURNAL}-shm")
_DIGITS = 20


class StateFolder:
    """The lock file holds the last id that was given out. A journal that ends before it has lost events."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(0o750, parents=True, exist_ok=True)
            self._lock = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise InputError(f"cannot use {folder} as state_dir: {error.strerror}") from error
        try:
            # The kernel frees the lock when its holder dies, however that happens.
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise PcamonError(f"another pcamon is using the state_dir {folder}; give each its own") from None
        _make_private(folder)

    def note_last_id(self, last_id: int) -> None:
        """It is written in place, which a full disk allows. A note that is behind only reports too little."""
        with suppress(OSError):
            os.pwrite(self._lock, b"%0*d" % (_DIGITS, last_id), 0)

    def close(self) -> None:
        os.close(self._lock)


def noted_last_id(folder: Path) -> int:
    try:
        return int((folder / _LOCK).read_bytes()[:_DIGITS])
    except (FileNotFoundError, ValueError):
        return 0


def describe_loss(folder: Path, last_id: int, noted: int) -> str:
    return (
        f"the journal {folder / JOURNAL} lacks events {last_id + 1} to {noted}, and what they did to alarms: "
        "it was emptied, removed or restored, or they could not be saved"
    )


def _make_private(folder: Path) -> None:
    """Its group keeps what it was given. A folder that has other uses too is not ours to close."""
    paths = [folder / name for name in _OWN_FILES]
    with suppress(OSError):
        if {path.name for path in folder.iterdir()} <= {*_OWN_FILES, "recordings", "history"}:
            paths.append(folder)
        # SQLite gives its other files the journal's mode.
        (folder / JOURNAL).touch(0o640)
    for path in paths:
        with suppress(OSError):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~stat.S_IRWXO)

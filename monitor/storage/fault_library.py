"""The file of a library of known faults."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monitor import codec
from monitor.errors import InputError
from monitor.faults.library import Library
from monitor.storage.sealed import DECODE_ERRORS, SealedFormat

_FORMAT = SealedFormat(b"PCAFLT", 1, "fault library", "pcamon faults add", "restore it", InputError)


def read_library(path: Path, absent_is_empty: bool = False) -> Library:
    if absent_is_empty and not os.path.lexists(path):
        return Library()
    body, _, _ = _FORMAT.read(path)
    try:
        return codec.decode(body, Library)
    except DECODE_ERRORS as error:
        raise InputError(f"{path} is damaged: {error}") from error


@contextmanager
def editing_library(path: Path, create: bool = False) -> Iterator[Library]:
    """Read it, and write it back unless there is an error. Editors take turns, so none loses its change."""
    with _locked(path.resolve().parent):
        library = read_library(path, absent_is_empty=create)
        yield library
        _FORMAT.write(path, library)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The folder is locked, since each write replaces the file."""
    if os.name != "posix" or not folder.is_dir():
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

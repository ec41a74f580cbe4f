"""One unit's recording: a folder of Parquet files, its newest rows, and the models that scored them.

Parquet cannot be appended to, and a small file costs as much to write as a large one. So rows go to the tail
first, and from there into a file when they are many or old. The Parquet library loads only then.
"""

import logging
import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from monitor.baseline import Baseline
from monitor.errors import ModelError, TableError
from monitor.storage.model_file import read_model, write_model
from monitor.storage.periods import PERIODS, Period, note_periods
from monitor.storage.recorded import TAIL, Chunk, RecordedBlock, append_to_tail, blocks_of, joined, read_tail
from monitor.times import to_datetime

log = logging.getLogger(__name__)

_SAMPLES, _SUFFIX, _MODEL = "samples-", ".parquet", ".model-"
# The newest file takes in further rows, until it is this large or old.
_FILE_BYTES, _FILE_SECONDS = 1_000_000, 86400
_MAX_FILE_BYTES = 16_000_000
_TAIL_SECONDS = 3600
# Retention removes whole files, so none may be more than this share of either bound.
_FILE_SHARE = 0.1


class Recording:
    """One thread writes it. Any thread or process may read it meanwhile."""

    def __init__(self, folder: Path, keep: float = math.inf, max_bytes: float = math.inf) -> None:
        self.folder = folder
        self.keep, self.max_bytes = keep, max_bytes
        self._tail = folder / TAIL
        # The tail's size and when it was begun. None where it may end in a torn chunk.
        self._in_tail: tuple[int, float] | None = None

    def append(self, chunks: list[Chunk], seal: bool) -> None:
        """With `seal`, or once they are due, these and the tail's rows go into Parquet."""
        state, self._in_tail, now = self._in_tail, None, time.monotonic()
        if state is None:
            self.folder.mkdir(0o750, parents=True, exist_ok=True)
            seal = seal or (self._tail.exists() and self._tail.stat().st_size > 0)
        size, began = state if state and state[0] else (0, now)
        size += sum(chunk.nbytes for chunk in chunks)
        large = size >= min(_FILE_BYTES, _FILE_SHARE * self.max_bytes)
        if seal or large or now - began >= min(_TAIL_SECONDS, _FILE_SHARE * self.keep):
            for block in blocks_of([*read_tail(self._tail), *chunks]):
                self.add(block)
            with suppress(FileNotFoundError):
                os.truncate(self._tail, 0)
            size = 0
        elif chunks:
            append_to_tail(self._tail, chunks)
        self._in_tail = size, began

    def add(self, block: RecordedBlock) -> None:
        """Write rows of one layout to Parquet, together with the newest file's if that is small."""
        from monitor.storage.recording_file import write_file

        self.folder.mkdir(0o750, parents=True, exist_ok=True)
        if grown := self._grown(block):
            write_file(*grown)
        else:
            most = min(_MAX_FILE_BYTES, _FILE_SHARE * self.max_bytes)
            step = math.ceil(len(block.times) / max(round(block.nbytes / most), 1))
            for first in range(0, len(block.times), step):
                name = f"{_SAMPLES}{to_datetime(time.time()):%Y%m%dT%H%M%S%fZ}{_SUFFIX}"
                write_file(self.folder / name, block.take(slice(first, first + step)))
        # Retention takes the oldest first, and these must outlast the rows.
        for name in (_MODEL + block.layout.model, PERIODS):
            with suppress(FileNotFoundError):
                os.utime(self.folder / name)

    def _grown(self, block: RecordedBlock) -> tuple[Path, RecordedBlock] | None:
        from monitor.storage.recording_file import read_file

        room = min(_FILE_BYTES, _FILE_SHARE * self.max_bytes) - block.nbytes
        for path in self._files()[-1:] if room > 0 else []:
            with suppress(FileNotFoundError, TableError, ValueError):
                age = time.time() - datetime.strptime(path.stem, f"{_SAMPLES}%Y%m%dT%H%M%S%f%z").timestamp()
                if age < min(_FILE_SECONDS, _FILE_SHARE * self.keep) and path.stat().st_size < room:
                    earlier = read_file(path)
                    if earlier.layout == block.layout and earlier.nbytes < _MAX_FILE_BYTES:
                        return path, joined([earlier, block])
        return None

    def keep_model(self, model_id: str, baseline: Baseline) -> None:
        """Expected values are worked out from it when they are asked for, which costs a sample nothing."""
        path = self.folder / (_MODEL + model_id)
        try:
            os.utime(path)
        except FileNotFoundError:
            write_model(path, baseline)

    def model(self, model_id: str) -> Baseline | None:
        with suppress(ModelError):
            baseline: Baseline = read_model(self.folder / (_MODEL + model_id), Baseline)[0]
            return baseline
        return None

    def note(self, periods: Iterable[Period]) -> None:
        self.folder.mkdir(0o750, parents=True, exist_ok=True)
        note_periods(self.folder, periods, self.keep)

    def blocks(self, start: float, end: float) -> Iterator[RecordedBlock]:
        """The rows from `start` up to `end`, a file at a time. `joined` drops any that come twice."""
        from monitor.storage.recording_file import read_file, span_of

        # Read first: rows leave the tail only once they are in a file.
        newest = read_tail(self._tail)
        for path in self._files():
            try:
                first, last = span_of(path)
                if first < end and last >= start:
                    yield read_file(path).between(start, end)
            except FileNotFoundError:
                continue
            except (TableError, OSError) as error:
                log.warning("%s; the history goes without it", error)
        yield from (block.between(start, end) for block in blocks_of(newest))

    def _files(self) -> list[Path]:
        return [self.folder / name for name in sorted(filter(_has_samples, _names_in(self.folder)))]


def prune(folders: Iterable[Path], keep: float, max_bytes: float, share_of_disk: float = math.inf) -> float:
    """Bound these recordings together, oldest file first. Files of other names are left alone.

    They also take no more than that share of the room which the disk would have without them.
    Gives the bound on size that held.
    """
    files, free = [], math.inf
    for folder in folders:
        for name in _names_in(folder):
            if _has_samples(name) or name in (TAIL, PERIODS) or name.startswith((_MODEL, f".{_SAMPLES}")):
                # Another worker may be at work in the folder.
                with suppress(FileNotFoundError):
                    status = os.stat(path := f"{folder}/{name}")
                    files.append((status.st_mtime, not _has_samples(name), name, path, status.st_size))
    if files and share_of_disk < math.inf:
        with suppress(FileNotFoundError):
            disk = os.statvfs(Path(files[0][3]).parent)
            free = disk.f_bavail * disk.f_frsize
        max_bytes = min(max_bytes, share_of_disk * (free + sum(file[-1] for file in files)))
    total, oldest, some_kept = 0, time.time() - keep, False
    for modified, _, name, path, size in sorted(files, reverse=True):
        total += size
        # Verdicts are small, and cannot be had again.
        if modified < oldest or (some_kept and total > max_bytes and name != PERIODS):
            Path(path).unlink(missing_ok=True)
        some_kept = some_kept or _has_samples(name) or (name == TAIL and size > 0)
    return max_bytes


def _has_samples(name: str) -> bool:
    return name.startswith(_SAMPLES) and name.endswith(_SUFFIX)


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []

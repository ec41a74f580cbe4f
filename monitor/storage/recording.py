"""One unit's recorded samples: a folder of Parquet files, bounded in age and size."""

import io
import time
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import RECORDED_ALARM, RECORDED_STOP, Array, Mask, tag_key
from monitor.storage.atomic import atomic_write
from monitor.times import to_datetime

FORMAT_VERSION = 1
_VERSION_KEY = "pcamon_recording"
# Parquet cannot be appended to, so the newest file is written again until it is this large or old.
_FILE_BYTES, _FILE_SECONDS = 1_000_000, 86400
# Retention removes whole files, so none may be more than this share of either bound.
_FILE_SHARE = 0.1
_PATTERN = "samples-*.parquet"


class RecordedBlock(NamedTuple):
    tags: list[str]
    times: Array
    values: Array
    alarm: Mask
    stopped: Mask


def check_version(file: BinaryIO, path: Path) -> None:
    """Refuse a recording in a format that this release does not know. Any other Parquet file passes."""
    version = pl.read_parquet_metadata(file).get(_VERSION_KEY, str(FORMAT_VERSION))
    if not version.isdecimal():
        raise TableError(f"{path} is a damaged recording: its format version is {version[:40]!r}")
    if int(version) > FORMAT_VERSION:
        raise TableError(
            f"{path} is a recording of format {version}, newer than the {FORMAT_VERSION} that this pcamon "
            "reads; upgrade pcamon"
        )


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


class Recording:
    def __init__(self, folder: Path, keep: float, max_bytes: float) -> None:
        self._folder = folder
        self._keep, self._max_bytes = keep, max_bytes
        # The newest file while it may still grow: its tags, and when it was begun.
        self._growing: tuple[list[str], float] | None = None

    def add(self, block: RecordedBlock) -> None:
        micros = np.round(block.times * 1e6).astype(np.int64)
        flags = {RECORDED_ALARM: block.alarm, RECORDED_STOP: block.stopped}
        # Readers find the time by its type, so it gives way to a tag. They find the flags by name.
        taken = {*map(tag_key, block.tags), *flags}
        names = [_unused(tag, taken) if tag in flags else tag for tag in block.tags]
        frame = pl.DataFrame(
            [
                pl.Series(_unused("time", taken), micros).cast(pl.Datetime("us", "UTC")),
                *pl.from_numpy(block.values, names, orient="row").get_columns(),
                *(pl.Series(name, flag, pl.UInt8) for name, flag in flags.items()),
            ]
        )
        began = now = time.time()
        if self._growing and self._growing[0] == block.tags:
            young = now - self._growing[1] < min(_FILE_SECONDS, _FILE_SHARE * self._keep)
            if young and self._path(self._growing[1]).exists():
                began = self._growing[1]
                frame = pl.concat([pl.read_parquet(self._path(began).read_bytes()), frame])
        content = io.BytesIO()
        frame.write_parquet(content, metadata={_VERSION_KEY: str(FORMAT_VERSION)})
        self._folder.mkdir(0o750, parents=True, exist_ok=True)
        with atomic_write(self._path(began)) as file:
            size = file.write(content.getbuffer())
        small = size < min(_FILE_BYTES, _FILE_SHARE * self._max_bytes)
        self._growing = (block.tags, began) if small else None

    def prune(self) -> None:
        total, oldest = 0, time.time() - self._keep
        for newer, path in enumerate(sorted(self._folder.glob(_PATTERN), reverse=True)):
            status = path.stat()
            total += status.st_size
            if status.st_mtime < oldest or (newer and total > self._max_bytes):
                path.unlink()

    def _path(self, began: float) -> Path:
        return self._folder / _PATTERN.replace("*", f"{to_datetime(began):%Y%m%dT%H%M%S%fZ}")

"""One Parquet file of a recording: the time, the tags, two flags, the statistics, and their limits."""

import io
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import RECORDED_ALARM, RECORDED_STOP, Mask, tag_key
from monitor.storage.atomic import atomic_write
from monitor.storage.recorded import Layout, RecordedBlock, to_micros

FORMAT_VERSION = 2
_VERSION_KEY, _CONTENTS_KEY = "pcamon_recording", "pcamon_contents"


class Contents(msgspec.Struct):
    layout: Layout
    first: float
    last: float


def is_recording(file: BinaryIO, path: Path) -> bool:
    """Refuses one in a format that this release does not know."""
    return _VERSION_KEY in _metadata(file, path)


def _metadata(file: BinaryIO, path: Path) -> dict[str, str]:
    metadata = pl.read_parquet_metadata(file)
    version = metadata.get(_VERSION_KEY, str(FORMAT_VERSION))
    if not version.isdecimal():
        raise TableError(f"{path} is a damaged recording: its format version is {version[:40]!r}")
    if int(version) > FORMAT_VERSION:
        raise TableError(
            f"{path} is a recording of format {version}, newer than the {FORMAT_VERSION} that this pcamon "
            "reads; upgrade pcamon"
        )
    return metadata


def samples_frame(block: RecordedBlock, more_flags: dict[str, Mask] | None = None) -> pl.DataFrame:
    """Without the statistics."""
    flags = {RECORDED_ALARM: block.alarm, RECORDED_STOP: block.stopped, **(more_flags or {})}
    # Readers find the time by its type, so it gives way to a tag. They find the flags by name.
    taken = {*map(tag_key, block.tags), *flags}
    names = [_unused(tag, taken) if tag in flags else tag for tag in block.tags]
    return pl.DataFrame(
        [
            pl.Series(_unused("time", taken), to_micros(block.times)).cast(pl.Datetime("us", "UTC")),
            *pl.from_numpy(block.values, names, orient="row").get_columns(),
            *(pl.Series(name, flag.view(np.uint8)) for name, flag in flags.items()),
        ]
    )


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def write_file(path: Path, block: RecordedBlock) -> None:
    frame = samples_frame(block)
    taken = set(frame.columns)
    statistics = [
        pl.Series(_unused(f"pcamon_{name}{suffix}", taken), column)
        for suffix, table in (("", block.statistics), ("_limit", block.limits))
        for name, column in zip(block.statistic_names, table.T, strict=True)
    ]
    contents = Contents(block.layout, float(block.times.min()), float(block.times.max()))
    metadata = {_VERSION_KEY: str(FORMAT_VERSION), _CONTENTS_KEY: msgspec.json.encode(contents).decode()}
    content = io.BytesIO()
    frame.hstack(statistics).write_parquet(content, compression="lz4", statistics=False, metadata=metadata)
    with atomic_write(path) as file:
        file.write(content.getbuffer())


def read_file(path: Path) -> RecordedBlock:
    """Raises FileNotFoundError if retention has just removed it, and TableError if it cannot be read."""
    content = path.read_bytes()
    try:
        described = _metadata(io.BytesIO(content), path).get(_CONTENTS_KEY)
        frame = pl.read_parquet(content)
        layout = (
            msgspec.json.decode(described, type=Contents).layout if described else Layout(frame.columns[1:-2])
        )
        times = frame.to_series(0).to_physical().to_numpy() / 1e6
        ends = np.cumsum([len(layout.tags), 1, 1, len(layout.statistics)])
        values, alarm, stopped, statistics, limits = np.split(frame[:, 1:].to_numpy(), ends, axis=1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise TableError(f"{path} is a damaged recording: {str(error).splitlines()[0]}") from error
    return RecordedBlock.of(layout, times, values, alarm[:, 0] == 1, stopped[:, 0] == 1, statistics, limits)


def span_of(path: Path) -> tuple[float, float]:
    """The first and last time in it. Raises as `read_file` does."""
    status = path.stat()
    return _span_of(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=2**14)
def _span_of(path: Path, *_: int) -> tuple[float, float]:
    with path.open("rb") as file, suppress(pl.exceptions.PolarsError, OSError, KeyError, ValueError):
        contents = msgspec.json.decode(_metadata(file, path)[_CONTENTS_KEY], type=Contents)
        return contents.first, contents.last
    times = read_file(path).times
    return times.min(initial=np.inf), times.max(initial=-np.inf)

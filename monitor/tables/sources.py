"""Files to sheets. A file's first bytes tell its kind, whatever its name."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, cast

import polars as pl

from monitor.errors import TableError
from monitor.records import RECORDED_NORMAL, name_some
from monitor.storage.periods import judge, read_periods
from monitor.storage.recorded import TAIL, RecordedBlock, blocks_of, read_tail
from monitor.storage.recording_file import is_recording, read_file, samples_frame
from monitor.tables.options import COLUMN_OPTIONS, NONE, ReadOptions, names_file
from monitor.tables.sheet import RawSheet, numbered
from monitor.tables.text import text_sheet
from monitor.tables.words import tidy

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = re.compile(rb"(?i)[\s\xbb\xbf\xef\xfe\xff]*<(\?xml|!doctype|html|head|meta|style|body|div|table)\b")
_PARQUET_CELLS = 8_000_000


def open_files(
    paths: list[Path], options: ReadOptions, progress: Callable[[float], None] | None
) -> Iterator[RawSheet]:
    """Each sheet must be read to its end before the next is asked for."""
    if not paths:
        raise TableError("no data file was given")
    try:
        paths = [file for path in paths for file in _files_in(path)]
        sizes = [path.stat().st_size for path in paths]
    except OSError as error:
        raise TableError(f"cannot read {error.filename}: {error.strerror}") from None

    def report(done: int) -> None:
        if progress:
            progress(min(done / max(sum(sizes), 1), 1))

    for name in options.per_file:
        if not Path(name).exists() and not any(names_file(name, path) for path in paths):
            raise TableError(f"there are options for {name}, but the files are {name_some(paths)}")
    unmet = {name for option in COLUMN_OPTIONS for name in options.columns(option)}
    for number, path in enumerate(paths):
        own = options.given_for(path)
        applying = replace(options, per_file={}, **own)
        for sheet in _open(path, applying, report, sum(sizes[:number])):
            # A column that is named for all the files is meant for those that have it.
            had: dict[str, Any] = {
                option: [
                    name
                    for name in options.columns(option)
                    if name.casefold() == NONE or sheet.find(name) is not None
                ]
                for option in COLUMN_OPTIONS
            }
            unmet -= {name for names in had.values() for name in names}
            sheet.options = replace(applying, **(had | own)) if len(paths) > 1 else applying
            yield sheet
        report(sum(sizes[: number + 1]))
    if unmet and len(paths) > 1:
        raise TableError(f"none of {name_some(paths)} has a column {min(unmet)!r}")


def _files_in(path: Path) -> list[Path]:
    """A folder stands for its files. Hidden ones, and the lock files of spreadsheets, are no data."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] not in ".~"]
    if (path / TAIL).is_file() and (path / TAIL).stat().st_size:
        files.append(path / TAIL)
    if not files:
        raise TableError(f"{path} is a folder with no files in it")
    return files


def _open(path: Path, options: ReadOptions, report: Callable[[int], None], before: int) -> Iterator[RawSheet]:
    faults = (OSError, EOFError, zlib.error, pl.exceptions.PolarsError)

    def unreadable(error: Exception) -> TableError:
        return TableError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or str(error).splitlines()[0]}"
        )

    def watched(blocks: Iterator[pl.DataFrame], file: BinaryIO) -> Iterator[pl.DataFrame]:
        try:
            for block in blocks:
                yield block
                report(before + (file.tell() if file.seekable() else 0))
        except faults as error:
            raise unreadable(error) from error

    try:
        if path.name == TAIL:
            yield from (_recorded_sheet(block, path) for block in blocks_of(read_tail(path)))
            return
        with path.open("rb") as file:
            sheet = _sheet(file, path, options)
            sheet.blocks = watched(sheet.blocks, file)
            yield sheet
    except faults as error:
        raise unreadable(error) from error


def _sheet(file: io.BufferedReader, path: Path, options: ReadOptions) -> RawSheet:
    magic = file.peek(4)[:4]
    if magic == b"PAR1":
        return _recorded_sheet(read_file(path), path) if is_recording(file, path) else _parquet_sheet(path)
    if magic in _WORKBOOKS:
        from monitor.tables.workbook import workbook_sheet

        return workbook_sheet(file, str(path), options)
    if _MARKUP.match(file.peek(256)[:256].replace(b"\0", b"")):
        from monitor.tables.workbook import markup_sheet

        return markup_sheet(file, str(path), options)
    stream = cast(BinaryIO, gzip.GzipFile(fileobj=file)) if magic.startswith(b"\x1f\x8b") else file
    return text_sheet(stream, str(path), path.stat().st_size, options)


def _recorded_sheet(block: RecordedBlock, path: Path) -> RawSheet:
    """Its samples, flagged by all that is known of them by now."""
    periods = read_periods(path.parent)
    abnormal, normal = judge(block, periods)
    vouched = {RECORDED_NORMAL: normal} if any(it.verdict == "false" for it in periods) else {}
    frame = samples_frame(block._replace(alarm=abnormal), vouched)
    names = [tidy(name) for name in frame.columns]
    return RawSheet(str(path), names, iter([numbered(frame)]), n_rows=len(frame), decorated=False)


def _parquet_sheet(path: Path) -> RawSheet:
    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    names = ["" if name.startswith("__index_level_") else tidy(name) for name in scan.collect_schema()]
    n_rows, step = scan.select(pl.len()).collect().item(), max(_PARQUET_CELLS // max(len(names), 1), 1)
    blocks = (numbered(scan.slice(start, step).collect()) for start in range(0, n_rows, step))
    return RawSheet(str(path), names, blocks, n_rows=n_rows, decorated=False)

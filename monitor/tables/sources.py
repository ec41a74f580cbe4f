"""Files to sheets. A file's first bytes tell its kind, whatever its name."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from monitor.errors import TableError
from monitor.storage.recording import check_version
from monitor.tables.options import ReadOptions
from monitor.tables.sheet import RawSheet, numbered
from monitor.tables.text import text_sheet
from monitor.tables.words import tidy

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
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

    for number, path in enumerate(paths):
        yield from _open(path, options, report, sum(sizes[:number]))
        report(sum(sizes[: number + 1]))


def _files_in(path: Path) -> list[Path]:
    """A folder stands for its files. Hidden ones, and the lock files of spreadsheets, are no data."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] not in ".~"]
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
        with path.open("rb") as file:
            sheet = _sheet(file, path, options)
            sheet.blocks = watched(sheet.blocks, file)
            yield sheet
    except faults as error:
        raise unreadable(error) from error


def _sheet(file: io.BufferedReader, path: Path, options: ReadOptions) -> RawSheet:
    magic = file.peek(4)[:4]
    if magic == b"PAR1":
        check_version(file, path)
        return _parquet_sheet(path)
    if magic in _WORKBOOKS:
        from monitor.tables.workbook import workbook_sheet

        return workbook_sheet(file, str(path), options.sheet)
    stream = cast(BinaryIO, gzip.GzipFile(fileobj=file)) if magic.startswith(b"\x1f\x8b") else file
    return text_sheet(stream, str(path), path.stat().st_size, options)


def _parquet_sheet(path: Path) -> RawSheet:
    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    names = ["" if name.startswith("__index_level_") else tidy(name) for name in scan.collect_schema()]
    n_rows, step = scan.select(pl.len()).collect().item(), max(_PARQUET_CELLS // max(len(names), 1), 1)
    blocks = (numbered(scan.slice(start, step).collect()) for start in range(0, n_rows, step))
    return RawSheet(str(path), names, blocks, n_rows=n_rows, decorated=False)

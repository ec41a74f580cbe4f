"""A job for each unit of a plant, on all cores. One that fails spoils no other."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import click
from rich.console import Console
from rich.progress import track

from monitor.cli.printing import printable
from monitor.errors import InputError, PcamonError

T = TypeVar("T")

# Starting a process costs about as much as a job on this many values.
_VALUES_PER_PROCESS = 2_000_000


def run_jobs(
    doing: str, jobs: Mapping[str, Callable[[], T]], values: int, failures: dict[str, Exception]
) -> dict[str, T]:
    """Each job must be picklable. The longest should come first."""
    results = {}
    console = Console(stderr=True)
    finished = _finished(jobs, min(_cores(), len(jobs), values // _VALUES_PER_PROCESS))
    for name, result in track(
        finished, doing, len(jobs), console=console, transient=True, disable=not sys.stderr.isatty()
    ):
        try:
            results[name] = result()
        except Exception as error:
            if os.environ.get("PCAMON_DEBUG"):
                raise
            failures[name] = error
    return results


def _finished(jobs: Mapping[str, Callable[[], T]], processes: int) -> Iterator[tuple[str, Callable[[], T]]]:
    if processes < 2:
        yield from jobs.items()
        return
    # The processes fill the cores already. They are spawned, since a fork would copy the reader's locks.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    pool = ProcessPoolExecutor(processes - 1, get_context("spawn"))
    try:
        # The pool works from the end and this process from the start, so the largest tables are not copied.
        first, *rest = jobs
        futures = {name: pool.submit(jobs[name]) for name in reversed(rest)}
        yield first, jobs[first]
        for name in rest:
            yield name, jobs[name] if futures[name].cancel() else futures[name].result
    finally:
        pool.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, PcamonError | OSError) else f"{type(error).__name__}: {error}"


def raise_failures(failures: Mapping[str, Exception], count: int) -> None:
    for name, error in failures.items():
        click.echo(printable(f"error: unit {name}: {explain(error)}"), err=True)
    if failures:
        kind = InputError if all(isinstance(it, InputError) for it in failures.values()) else PcamonError
        raise kind(f"{len(failures)} of {count} units failed")


def unit_report(overview: Path | None, unit: str) -> Path | None:
    """Each unit's report goes in a folder beside the overview."""
    if overview is None:
        return None
    folder = overview.with_name(f"{overview.stem}-units")
    folder.mkdir(exist_ok=True)
    return folder / f"{unit}.html"


def report_link(overview: Path, unit: str) -> str:
    return quote(f"{overview.stem}-units/{unit}.html")

"""What a user can say about how to read a file."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from monitor.errors import InputError
from monitor.records import Array, Mask, tag_key
from monitor.times import parse_duration

# ISO 8601 text, a datetime or date, or epoch seconds.
Moment = str | date | float
# Text such as "5m", a timedelta, or seconds.
Duration = str | timedelta | float
# The name of one column, or of several.
Columns = str | Sequence[str] | None

ANY_TEXT = "*"
# In place of a column's name or a row's number: there is none.
NONE = "none"
COLUMN_OPTIONS = ("time_column", "tag_column", "value_column", "quality_column")
# These describe a file, and so may differ from one file to the next.
FILE_OPTIONS = (
    *COLUMN_OPTIONS,
    *("header_row", "day_first", "timezone", "time_format", "decimal", "encoding", "sheet", "good_quality"),
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is the command-line option of its name; `start` and `end` are --from and --to."""

    day_first: bool | None = None
    timezone: str | None = None
    # Counted from 1: a number, a range such as "3-4", or "none".
    header_row: int | str | None = None
    time_column: Columns = None
    tag_column: Columns = None
    value_column: Columns = None
    quality_column: Columns = None
    time_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    good_quality: str | int | Sequence[str | int] = ()
    start: Moment | None = None
    end: Moment | None = None
    # Each is "FROM/TO" or a pair.
    skip: Sequence[str | tuple[Moment, Moment]] = ()
    period: Duration | None = None
    max_age: Duration | None = None
    hold: Duration | None = None
    # Tags whose values are names, as a grade's are. "*" stands for any that has few enough.
    text_tags: Sequence[str] = ()
    # One of those that labels rows. There a word such as "bad" or "fault" is a name like any other.
    label_tag: str | None = None
    # Options for one file alone, by its path or name: {"lab.csv": {"time_column": "Sampled"}}.
    per_file: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A slip in an option is told before a long file is read.
        self.zone()
        self.header()
        self.window()
        self.skipped()
        seconds(self.max_age)
        seconds(self.hold)
        if (period := seconds(self.period)) is not None and period < 0.001:
            raise InputError(f"--period is {self.period}; it must be at least 1ms")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}; it must be '.' or ','")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is unknown; give one such as cp1251") from None
        for file, own in self.per_file.items():
            if others := [name for name in own if name not in FILE_OPTIONS]:
                raise InputError(
                    f"{others[0]} cannot be given for {file} alone; {', '.join(FILE_OPTIONS)} can"
                )
            replace(self, per_file={}, **own)

    def given_for(self, path: Path) -> dict[str, Any]:
        """The options for this file alone."""
        meant = (own for file, own in self.per_file.items() if names_file(file, path))
        return {name: value for own in meant for name, value in own.items()}

    def with_text(self, *tags: str | None) -> "ReadOptions":
        """Also reading these tags as text, such as a mode tag if there is one."""
        return replace(self, text_tags=(*self.text_tags, *filter(None, tags)))

    def with_labels(self, tag: str | None) -> "ReadOptions":
        return replace(self.with_text(tag), label_tag=tag)

    def is_label(self, tag: str) -> bool:
        return self.label_tag is not None and tag_key(tag) == tag_key(self.label_tag)

    def is_text(self, tag: str) -> bool:
        return tag_key(tag) in map(tag_key, self.text_tags)

    def columns(self, option: str) -> list[str]:
        given: Columns = getattr(self, option)
        return [given] if isinstance(given, str) else list(given or ())

    def zone(self) -> tzinfo:
        try:
            return ZoneInfo(self.timezone) if self.timezone else UTC
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                f"--timezone {self.timezone!r} is unknown; give a name such as Europe/Berlin"
            ) from None

    def header(self) -> range | None:
        """Its rows, counted from 0."""
        if self.header_row is None:
            return None
        if (given := str(self.header_row).strip().lower()) in (NONE, "0"):
            return range(0)
        ends = re.fullmatch(r"([1-9]\d{0,5})(?:-(\d{1,6}))?", given)
        if not ends or not (rows := range(int(ends[1]) - 1, int(ends[2] or ends[1]))):
            raise InputError(f"--header-row is {self.header_row!r}; give a line such as 3, or 3-4, or none")
        return rows

    def good_codes(self) -> list[str]:
        codes = [self.good_quality] if isinstance(self.good_quality, str | int) else self.good_quality
        return [str(code) for code in codes]

    def window(self) -> tuple[float, float]:
        start = float("-inf") if self.start is None else self._epoch(self.start, "--from")
        end = float("inf") if self.end is None else self._epoch(self.end, "--to")
        if start >= end:
            raise InputError(f"--from {self.start} is not before --to {self.end}")
        return start, end

    def skipped(self) -> list[tuple[float, float]]:
        spans = []
        for span in [self.skip] if isinstance(self.skip, str) else self.skip:
            ends = span.split("/") if isinstance(span, str) else span
            if len(ends) != 2:
                raise InputError(f"--skip {span!r} is not FROM/TO, such as 2026-03-13T08:00/2026-03-14")
            start, end = (self._epoch(moment, "--skip") for moment in ends)
            if start >= end:
                raise InputError(f"--skip {span!r} does not end after it starts")
            spans.append((start, end))
        return spans

    @property
    def chooses_period(self) -> bool:
        return self.start is not None or self.end is not None or bool(self.skip)

    def chosen(self, times: Array) -> Mask:
        """Which of the times `start`, `end` and `skip` leave in."""
        start, end = self.window()
        keep = (times >= start) & (times < end)
        for start, end in self.skipped():
            keep &= (times < start) | (times >= end)
        return keep

    def _epoch(self, moment: Moment, option: str) -> float:
        if isinstance(moment, int | float):
            return float(moment)
        try:
            parsed = datetime.fromisoformat(str(moment).strip())
        except ValueError:
            raise InputError(f"{option} {moment!r} is not a time; write it like 2026-03-13T22:00") from None
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=self.zone())).timestamp()


def names_file(name: str, path: Path) -> bool:
    return name == path.name or Path(name).resolve() == path.resolve()


def seconds(duration: Duration | None) -> float | None:
    if duration is None:
        return None
    return parse_duration(duration.total_seconds() if isinstance(duration, timedelta) else duration)


DEFAULTS = ReadOptions()

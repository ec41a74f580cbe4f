"""Which columns of a sheet hold the time, and whether it is long: judged from its first block."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import name_some
from monitor.tables import words
from monitor.tables.dates import TIME_OF_DAY, looks_like_time, numeric_unit
from monitor.tables.layout import Kind, kind_of
from monitor.tables.numbers import readings
from monitor.tables.options import ReadOptions
from monitor.tables.sheet import RawSheet
from monitor.tables.words import plain

_SAMPLE = 30


@dataclass
class Roles:
    """Column numbers."""

    # None, one, or a date and a time of day.
    time: list[int]
    # Columns of text, and of times that are not used.
    texts: list[int]
    # Only a long sheet has a tag and a value.
    tag: int | None = None
    value: int | None = None
    unit: int | None = None
    # For each column of values that has one, its column of qualities.
    qualities: dict[int, int] = field(default_factory=dict)


class _Samples(dict[int, list[str]]):
    """A few cells from all over each column, taken when first asked for."""

    def __init__(self, block: pl.DataFrame) -> None:
        self._block = block

    def __missing__(self, at: int) -> list[str]:
        cells = self._block.to_series(at).drop_nulls()
        spread = cells.gather_every(max(len(cells) // _SAMPLE, 1)).cast(pl.String)
        self[at] = [text for cell in spread.to_list() if (text := cell.strip())]
        return self[at]


def find_roles(sheet: RawSheet, block: pl.DataFrame, options: ReadOptions) -> Roles:
    samples = _Samples(block)
    unread = block.select(pl.col(pl.String).cast(pl.Float64, strict=False).null_count())
    doubtful = {column.name for column in unread if column.item()}
    kinds = [_kind(column, at, samples, column.name in doubtful) for at, column in enumerate(block)]
    time = _time_columns(sheet, block, samples, kinds, options)
    others = [at for at in range(block.width) if at not in time]
    roles = Roles(time, [at for at in others if kinds[at] in ("text", "time")])
    if time:
        _find_long(roles, sheet.names, block, samples, kinds)
    if roles.tag is None:
        roles.qualities = _tag_qualities(sheet.names, samples, others)
        if time and not options.time_column and sheet.time_column is None:
            _refuse_a_clock_per_tag(sheet, block, kinds, time[0])
    return roles


def _kind(column: pl.Series, at: int, samples: _Samples, doubtful: bool) -> Kind:
    if not doubtful:
        return "time" if column.dtype.is_temporal() else "number"
    sample = samples[at]
    if len(sample) > 3 and all(kind_of(cell) == "number" for cell in sample[:: len(sample) // 3]):
        return "number"
    counts = Counter(kind for cell in sample if (kind := kind_of(cell)) != "status")
    return counts.most_common(1)[0][0] if counts else "empty"


def _named(pattern: re.Pattern[str], names: list[str], among: list[int]) -> list[int]:
    return [at for at in among if pattern.fullmatch(plain(names[at]))]


def _time_columns(
    sheet: RawSheet, block: pl.DataFrame, samples: _Samples, kinds: list[Kind], options: ReadOptions
) -> list[int]:
    names = sheet.names
    if sheet.time_column is not None:
        return [sheet.time_column]
    every = list(range(len(names)))
    timed = [at for at in every if kinds[at] == "time"]
    clocks = [at for at in timed if samples[at] and TIME_OF_DAY.fullmatch(_middle(samples[at]))]
    dates = [at for at in timed if at not in clocks]
    named = _named(words.TIME_NAME, names, every)
    if not (found := sheet.chosen("time_column")):
        found = _the_rows_time(sheet, block, dates)
        numeric = [*named, 0] if plain(names[0]) in ("", "t") else named
        found = found or [
            at for at in numeric if kinds[at] == "number" and _are_times(samples[at], names[at])
        ]
        # A time that we cannot read must not pass for a label: the rows would lose their order and spacing.
        found = found or [
            at for at in named if kinds[at] == "text" and (options.time_format or _has_date(samples[at]))
        ]
        if options.time_format and not found:
            found = (named or every)[:1]
    if not found:
        return []
    date_only = all(":" not in cell.removesuffix(" 00:00:00") for cell in samples[found[0]])
    return [found[0], clocks[0]] if clocks and date_only and found[0] not in clocks else found[:1]


def _the_rows_time(sheet: RawSheet, block: pl.DataFrame, dates: list[int]) -> list[int]:
    """A date that seldom changes, beside one that does, tells of the export or the batch."""
    counts = {at: block.to_series(at).n_unique() for at in dates}
    most = max(counts.values(), default=0)
    found = [at for at in dates if counts[at] == most or counts[at] > max(1, most / 10)]
    if any(not block.to_series(at).equals(block.to_series(found[0])) for at in found[1:]):
        raise TableError(
            f"{sheet.place}: the columns {name_some([sheet.name(at) for at in found])} hold different times; "
            "say which is meant with --time-column NAME, or for this file alone with --time-column FILE=NAME"
        )
    return found


def _middle(sample: list[str]) -> str:
    return sample[len(sample) // 2]


def _has_date(sample: list[str]) -> bool:
    return len(re.findall(r"\d+", _middle(sample))) >= 3


def _are_times(sample: list[str], name: str) -> bool:
    """Numbers under a name such as `time` may be a duration instead."""
    numbers = np.array([min(by_mark.values(), key=abs) for cell in sample if (by_mark := readings(cell))])
    if not len(numbers) or not np.isfinite(numbers).all():
        return False
    if all(
        looks_like_time(f"{number:.0f}"[:8] + "T00") and len(f"{number:.0f}") in (8, 12, 14)
        for number in numbers
    ):
        return True
    unit = numeric_unit(numbers)
    if not words.TIME_NAME.fullmatch(plain(name)):
        # With no name to go by, only rising times since 1970 will do.
        return unit not in (None, 86400) and len(numbers) > 2 and bool((np.diff(numbers) >= 0).all())
    if unit != 86400:
        return unit is not None
    dated = "dat" in plain(name) or "stamp" in plain(name)
    return bool(numbers.min() > 20_000 and (dated or ((numbers % 1).any() and np.ptp(numbers) < 3660)))


def _find_long(
    roles: Roles, names: list[str], block: pl.DataFrame, samples: _Samples, kinds: list[Kind]
) -> None:
    others = [at for at in range(block.width) if at not in roles.time]
    quality = _named(words.QUALITY_NAME, names, others) or [
        at for at in roles.texts if not names[at] and any(map(words.GOOD.fullmatch, samples[at]))
    ]
    units = _named(words.UNIT_NAME, names, others)
    rest = [at for at in others if at not in quality + units]
    tags = sorted(_named(words.TAG_NAME, names, rest), key=lambda at: kinds[at] != "text")
    values = _named(words.VALUE_NAME, names, rest)
    numbers = [at for at in rest if kinds[at] == "number"]
    numbered_tags = bool(tags) and len(numbers) <= 2 and plain(names[tags[0]]).startswith(("tag", "sensorid"))
    if tags and values and (kinds[tags[0]] == "text" or numbered_tags):
        roles.tag, roles.value = tags[0], values[0]
    elif len(numbers) == 1:
        texts = [
            at for at in rest if kinds[at] == "text" and block.to_series(at).null_count() < 0.1 * block.height
        ]
        tag = next((at for at in tags + texts if at in texts), None)
        shared_times = block.select(map(str, roles.time)).n_unique() < 0.75 * block.height
        if tag is not None and (tags or values or shared_times or not any(names)):
            roles.tag, roles.value = tag, numbers[0]
    if roles.value is not None:
        roles.unit = units[0] if units else None
        roles.qualities = {roles.value: quality[0]} if quality else {}


def _tag_qualities(names: list[str], samples: _Samples, others: list[int]) -> dict[int, int]:
    """Columns such as `FI101.Quality`. A `P1 status` of numbers or On and Off is a state, not a quality."""
    columns = {plain(names[at]): at for at in others}
    matches = {at: m for at in others if (m := re.fullmatch("(.*)(quality|status)", plain(names[at])))}
    found = {}
    for at, match in matches.items():
        stem, suffix = match.groups()
        owner = columns.get(stem, columns.get(stem + "value")) if stem else at - 1
        # One bare `Quality` among many columns is more likely the product's.
        if owner not in others or (not stem and len(others) > 2 * len(matches)):
            continue
        worded = any(cell.lower().startswith(("good", "bad")) for cell in samples[at])
        coded = suffix == "quality" and all(re.fullmatch(r"\d+(\.0)?", cell) for cell in samples[at])
        if worded or (coded and (stem or words.VALUE_NAME.fullmatch(plain(names[owner])))):
            found[owner] = at
    return found


def _refuse_a_clock_per_tag(sheet: RawSheet, block: pl.DataFrame, kinds: list[Kind], time: int) -> None:
    pairs = [at for at in range(len(kinds) - 1) if kinds[at : at + 2] == ["time", "number"]]
    if 2 * len(pairs) < kinds.count("number") or len(pairs) < 2:
        return
    for at in pairs:
        if at != time and not block.to_series(at).equals(block.to_series(pairs[0])):
            raise TableError(
                f"{sheet.place}: columns {pairs[0] + 1} and {at + 1} hold different times; save each tag "
                "with its times as a file of its own, or choose one clock for all with --time-column"
            )

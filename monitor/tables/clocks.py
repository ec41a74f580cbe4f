"""Which columns of a sheet tell the time of its rows."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import name_some
from monitor.tables.dates import HALF, MIDNIGHT, TIME_OF_DAY, is_compact, looks_like_time
from monitor.tables.epochs import SINCE, usual_count
from monitor.tables.preview import Preview
from monitor.tables.words import TIME_NAME, VALUE_NAME, any_of, plain
from monitor.tables.zones import ZONE

_PARTS = {
    "year": any_of(r"year|yr|yy|yyyy|jahr|année|año|ano|anno|年"),
    "month": any_of(r"month|mon?|mm|monat|mois|mes|mês|mese|月"),
    "day_of_year": any_of(r"doy|yday|jday|jd|dayofyear|julian(day)?"),
    "day": any_of(r"day|dd|dy|dayofmonth|tag|jour|d[ií]a|giorno|日"),
    "hour": any_of(r"(hour|hr)(ofday|ending|beginning)?|hh|h|he|stunde|时|時"),
    "minute": any_of(r"minutes?(ofday)?|min|mi|mm|mn|分"),
    "second": any_of(r"(seconds?|secs?)(ofday)?|ss|sekunde|秒"),
    "millisecond": any_of(r"ms|msecs?|milli(s|tm|secs?|seconds?)"),
    "zone": any_of(r"(time)?zone|tz(cd|code|name)?|(utc|gmt|tz)offset|zeitzone"),
}
_CLOCK_NAME = any_of(
    r"(hhmm(ss)?|hourmin(ute)?|hrmi?n|timeofday|tod|clock|(time|zeit|uhrzeit|hora|heure)(utc|local|hhmm(ss)?)?)"
)
_TIME_WORD = any_of(r".*(time|date|stamp|epoch|zeit|datum|yymmdd).*|ts|dt|t")
# Times so named are steps in the life of one row, such as a lab sample's.
_EVENT = any_of("sampl|collect|receiv|report|result|analy[sz]ed|enter|approv|start|end|creat|updat|modif")


@dataclass
class Clock:
    """One time for each row, which may be written in several columns."""

    # The column of each part: `date` (perhaps with its time of day), `clock`, `half`, or one of _PARTS.
    parts: dict[str, int]
    # Where tags have times of their own: the columns that these are the times of, each with its tag's name.
    tags: dict[int, str] = field(default_factory=dict)

    @property
    def columns(self) -> list[int]:
        return list(self.parts.values())


def find_clocks(view: Preview) -> list[Clock]:
    """None, one, or one for each group of tags."""
    sheet = view.sheet
    if sheet.time_column is not None:
        return [Clock({"date": sheet.time_column})]
    chosen = sheet.chosen("time_column")
    if not chosen and sheet.options.time_column:
        return []
    if len(chosen) > 1 and sheet.options.time_format:
        return [Clock({"date" if at == chosen[0] else f"text{at}": at for at in chosen})]
    dates = [at for at in view.of_kind("time") if not _is_time_of_day(view, at)]
    clocks = _completed(view, dates or _numeric_dates(view))
    if sheet.is_file and len(clocks) > 1 and _share_out(view, clocks, chosen):
        return clocks
    if chosen:
        return [_chosen(view, chosen, clocks)]
    if clocks:
        return [_the_one(view, clocks)]
    if calendar := _calendar(view, list(range(view.width))):
        return [_with_time_of_day(view, calendar, set())]
    # A time that we cannot read must not pass for a label: the rows would lose their order and spacing.
    named = view.named(TIME_NAME)
    unread = [
        at for at in named if view.kinds[at] == "text" and len(re.findall(r"\d+", view.middle(at))) >= 3
    ]
    return _completed(view, (unread or ((named or [0]) if sheet.options.time_format else []))[:1])


def _chosen(view: Preview, chosen: list[int], clocks: list[Clock]) -> Clock:
    calendar = _calendar(view, list(range(view.width))) if _calendar(view, chosen) or len(chosen) == 1 else {}
    found = [*clocks, *([_with_time_of_day(view, calendar, set())] if calendar else [])]
    if whole := [clock for clock in found if set(chosen) <= set(clock.columns)]:
        return whole[0]
    if len(chosen) > 2 or (len(chosen) == 2 and looks_like_time(view.middle(chosen[1]))):
        names = name_some([view.sheet.name(at) for at in chosen])
        raise TableError(f"{view.sheet.place}: say with --time-format how {names} make one time")
    parts = dict(zip(("date", "clock"), chosen, strict=False))
    return _with_time_of_day(view, parts, {at for clock in clocks for at in clock.columns})


def _the_one(view: Preview, clocks: list[Clock]) -> Clock:
    """A time that seldom changes, beside one that does, is that of the export or of the batch."""
    if len(clocks) == 1:
        return clocks[0]
    texts = [
        view.block.select(pl.concat_str(map(str, clock.columns), separator=" ")).to_series()
        for clock in clocks
    ]
    counts = [text.n_unique() for text in texts]
    best = max(range(len(clocks)), key=lambda at: (counts[at], len(str(texts[at].max()))))

    def is_rival(at: int) -> bool:
        if 10 * counts[at] <= counts[best] or counts[at] == 1 < counts[best] or texts[at].equals(texts[best]):
            return False
        # Nor is the day alone, beside the whole time.
        day = pl.lit(texts[at].str.replace(MIDNIGHT, ""))
        return not (view.named(TIME_NAME, clocks[at].columns) and texts[best].str.starts_with(day).all())

    rivals = [clock for at, clock in enumerate(clocks) if at == best or is_rival(at)]
    if len(rivals) > 1:
        names = name_some([view.sheet.name(clock.columns[0]) for clock in rivals])
        raise TableError(
            f"{view.sheet.place}: the columns {names} hold different times; say which is meant with "
            "--time-column NAME, or for this file alone with --time-column FILE=NAME"
        )
    return clocks[best]


def _share_out(view: Preview, clocks: list[Clock], chosen: list[int]) -> bool:
    """Whether each clock leads tags of its own, as in a trend's export. If so, it is given them."""
    starts = [min(clock.columns) for clock in clocks]
    groups = [
        [at for at in range(start, end) if at not in clock.columns]
        for clock, start, end in zip(clocks, starts, [*starts[1:], view.width], strict=True)
    ]
    firsts = [next((at for at in group if view.kinds[at] in ("number", "empty")), None) for group in groups]
    if None in firsts or starts != sorted(starts):
        return False
    names, titles, per_tag = view.sheet.names, [], True
    for clock, first in zip(clocks, firsts, strict=True):
        title, tag = names[clock.columns[0]], names[first or 0]
        nameless = not tag or VALUE_NAME.fullmatch(plain(tag).rstrip("0123456789"))
        stem = plain(title).replace(plain(tag), "").rstrip("0123456789")
        per_tag &= bool(nameless or _TIME_WORD.fullmatch(stem or "t")) and not _EVENT.search(stem)
        titles.append(re.sub(r"(?i)[\W_]*(date|time)+(stamp)?[\W_]*", " ", title).strip() if nameless else "")
    same = len({plain(names[clock.columns[0]]) for clock in clocks}) == 1
    if not (per_tag or same or set(chosen) == {clock.columns[0] for clock in clocks}):
        return False
    for clock, group, first, title in zip(clocks, groups, firsts, titles, strict=True):
        clock.tags = {at: names[at] for at in group}
        if first is not None and re.search(r"[^\W\d]", title):
            clock.tags[first] = title
    # Whatever stands before the first clock goes with it.
    clocks[0].tags |= {at: names[at] for at in range(starts[0])}
    return True


def _completed(view: Preview, dates: list[int]) -> list[Clock]:
    clocks, taken = [], set(dates)
    for date in dates:
        clocks.append(_with_time_of_day(view, {"date": date}, taken))
        taken |= set(clocks[-1].columns)
    return clocks


def _calendar(view: Preview, among: list[int]) -> dict[str, int]:
    """A date in columns for the year and the day."""
    found = {
        part: columns[0]
        for part in ("year", "month", "day_of_year", "day")
        if (columns := [at for at in view.named(_PARTS[part], among) if view.is_whole(at) or part == "month"])
    }
    if {"year", "month", "day"} <= found.keys():
        return {part: found[part] for part in ("year", "month", "day")}
    day = found.get("day_of_year", found.get("day"))
    return {"year": found["year"], "day_of_year": day} if "year" in found and day is not None else {}


def _with_time_of_day(view: Preview, parts: dict[str, int], taken: set[int]) -> Clock:
    date = parts.get("date")
    if "clock" not in parts and (date is None or _is_day(view, date)):
        last = max(parts.values())
        free = (at for at in range(view.width) if at not in taken and at not in parts.values())
        near = sorted(free, key=lambda at: abs(at - last - 0.25))
        clocks = [at for at in near if view.kinds[at] == "time" and _is_time_of_day(view, at)]
        # Beside one row a day, a number of hours is a reading.
        if not clocks and (date is None or view.count(*parts.values()) < view.block.height):
            clocks = view.named(_CLOCK_NAME, near[:4])
            for unit in () if clocks else ("hour", "minute", "second"):
                # Alone, `Min` is a minimum.
                found = view.named(_PARTS[unit], near[:4])
                if found and (unit == "hour" or len(view.sheet.names[found[0]]) > 3):
                    parts[unit] = found[0]
                    break
        if clocks:
            parts["clock"] = clocks[0]
    # Smaller parts follow the larger ones directly, or else `Min` and `MS` are tags.
    while (at := max(parts.values()) + 1) < view.width and at not in taken:
        if (part := _next_part(view, at, parts)) is None or part in parts:
            break
        parts[part] = at
    # A half of the day or a zone is known by its content, wherever it stands.
    for at in view.of_kind("text") if len(taken) <= 1 else ():
        if at not in parts.values() and (part := _next_part(view, at, parts)) and part in ("half", "zone"):
            parts.setdefault(part, at)
    return Clock(parts)


def _next_part(view: Preview, at: int, parts: dict[str, int]) -> str | None:
    name, cells = plain(view.sheet.names[at]), view.cells(at)
    halves = cells and all(re.fullmatch(HALF, cell, re.IGNORECASE) for cell in cells)
    if halves:
        # A shift may be called AM too, beside a clock that needs no such help.
        times = view.cells(parts.get("clock", parts.get("hour", min(parts.values()))))
        return (
            None if any(re.search(r"(?i)(^|[ T])(00|1[3-9]|2\d):|[ap]m$", cell) for cell in times) else "half"
        )
    offsets = _PARTS["zone"].fullmatch(name) and name != "zone"
    if cells and (
        offsets
        or (view.kinds[at] == "text" and all(map(ZONE.fullmatch, cells)) and (not name or name == "zone"))
    ):
        return "zone"
    possible = {"minute": "hour" in parts, "second": "minute" in parts, "millisecond": view.is_whole(at)}
    return next((part for part, fits in possible.items() if fits and _PARTS[part].fullmatch(name)), None)


def _is_time_of_day(view: Preview, at: int) -> bool:
    return bool(TIME_OF_DAY.fullmatch(view.middle(at)))


def _is_day(view: Preview, at: int) -> bool:
    if view.kinds[at] == "number":
        return view.is_whole(at) and max(view.numbers(at), default=0) < 1e8
    return all(":" not in re.sub(MIDNIGHT, "", cell) for cell in view.cells(at))


def _numeric_dates(view: Preview) -> list[int]:
    """Numbers may be a duration or a reading instead, so the vaguer the name, the more they must show."""
    found, first_row = [], view.block.row(0)
    for at in view.of_kind("number"):
        title, name = view.sheet.names[at], view.plain_names[at]
        hinted = bool(TIME_NAME.fullmatch(name) or _TIME_WORD.fullmatch(name) or title[:2].lower() == "t_")
        if not (hinted or at == 0 or is_compact(str(first_row[at]))):
            continue
        if not len(numbers := view.numbers(at)) or not np.isfinite(numbers).all():
            continue
        named, steps = bool(TIME_NAME.fullmatch(name)), np.diff(numbers)
        hinted |= at == 0 and not name
        in_order = len(numbers) > 2 and steps.any() and ((steps >= 0).all() or (steps <= 0).all())
        dated = "dat" in name.replace("update", "").removesuffix("data") or "stamp" in name
        count = usual_count(numbers)
        fits: object
        if SINCE.search(f"{title} {view.sheet.units.get(at, '')}"):
            fits = True
        elif all(is_compact(cell) for cell in view.cells(at)):
            fits = hinted or (in_order and numbers.min() > 1e11 and not re.search("id$|no$|batch|lot", name))
        elif count and count.startswith("days"):
            fits = numbers.min() > 20_000 and (
                dated or (named and (numbers % 1).any() and np.ptp(numbers) < 3660)
            )
        else:
            # These are times that need a format, and reading them says so.
            unknown = numbers.min() > 1e16 or all(is_compact(f"20{cell}") for cell in view.cells(at))
            fits = bool(count or unknown) and (named or dated or (hinted and in_order))
        found += [at] * bool(fits)
    return found

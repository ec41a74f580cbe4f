"""A column of times, however it is written, to epoch seconds."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Mask
from monitor.tables.epochs import DAY, SINCE, from_count
from monitor.tables.numbers import NumberReader, is_number
from monitor.tables.options import ReadOptions
from monitor.tables.zones import ZONE, from_named

# How each month's name starts, in English and then in German, French, Spanish, Portuguese, Italian and Dutch.
_MONTHS = [
    *("jan|jän|ene|gen", "feb|fév|fev", "mar|mär|mrz|maa|mrt", "apr|avr|abr", "may|mai|mag|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|aoû|ago", "sep|set", "oct|okt|out|ott", "nov", "dec|dez|déc|dic"),
]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[^\W\d_]*"
# Each way to write a date, and its format. DM and MD stand for day and month in the order to be found.
_DATES = [
    (r"\d{4}([-/]|[.年] ?)\d\d?([-/]|[.月] ?)\d\d?([.日]?)", "%Y{}%m{}%d{}"),
    (r"(?:19|20)\d\d[01]\d[0-3]\d", "%Y%m%d"),
    (r"\d\d?([-/]|\. ?)\d\d?([-/]|\. ?)\d{4}", "DM{}MD{}%Y"),
    (r"\d\d?([-/.])\d\d?([-/.])\d\d", "DM{}MD{}%y"),
    (rf"\d\d?([-/ .]*){_MONTH}([-/ .,]*)\d{{4}}", "%d{}%B{}%Y"),
    (rf"\d\d?([-/ .]*){_MONTH}([-/ .,]*)\d\d", "%d{}%B{}%y"),
    (rf"{_MONTH}([-/ .]+)\d\d?([-/ ,]+)\d{{4}}", "%B{}%d{}%Y"),
    (rf"\d{{4}}([-/ ]){_MONTH}([-/ ])\d\d?", "%Y{}%B{}%d"),
]
# As Spanish, Korean, Chinese and Japanese spreadsheets write them. The last three put them before the hour.
_HALVES = {"AM": r"[aA]\.\s?[mM]\.|오전|上午|午前", "PM": r"[pP]\.\s?[mM]\.|오후|下午|午後"}
HALF = "(?:{})".format("|".join([*_HALVES, *_HALVES.values()]))
_CLOCK = (
    rf"(?:(?P<gap>T|[-_:,]?\s*)(?P<early>{HALF}\s*)?(?P<hour>\d\d?)(?:(?P<colon>[:.-]?)(?P<minute>\d\d)"
    rf"(?:(?P=colon)(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?)?(?P<half>\s*{HALF})?)?"
    r"(?:(?P<utc>\s*(?:Z|UTC|GMT))|(?P<lead>\s*(?:UTC|GMT)?)(?P<offset>[-+]\d\d(?::?\d\d)?))?"
)
_SHAPES = [(re.compile(date + _CLOCK, re.IGNORECASE), form) for date, form in _DATES]
_COMPACT = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?(\.0)?"
)
_WEEKDAY = (
    r"(?i:mon|tue|wed|thu|fri|sat|sun|mo|di|mi|do|fr|sa|so|lu|ma|me|je|ve|ju|vi|sá|gi|se|te|qu|wo|vr|za|zo)"
    r"[^\W\d_]*(?:-feira)?\.?"
)
_HOURS = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?{HALF})?"
_ZONE_AFTER = re.compile(rf"\s*[ (\[]({ZONE.pattern}|[A-Z]{{2,4}}T)[)\]]?$")
# A date that holds spaces. Where the year comes last or not at all, the time of day is part of it.
SPACED_DATE = re.compile(
    rf"(?<!\S)(?:{_WEEKDAY},? +)?(?:(?:\d\d?\.? +{_MONTH}\.?|{_MONTH}\.? +\d\d?,?) +(?:19|20)\d\d"
    rf"|(?:{'|'.join(_MONTHS)}) +\d\d? +{_HOURS}"
    r"(?:(?: +(?:[A-Z]{3,5}|[-+]\d{4}))? +(?:19|20)\d\d)?)(?!\S)",
    re.IGNORECASE,
)
_UNTIL = r"(?:\s+(?:-|to|bis)\s+|\s*[–~/]\s*)"
_SUFFIX = r"(?: ?[AP]M|Z|[-+]\d\d:?\d\d)"
_DIGITAL = r"\d:\d\d(?::\d\d(?:\.\d+)?)?"
# Each way to write an interval, with its start. A zone that is stated only at the end is the start's too.
_INTERVALS = [
    (rf"^(.{{8,}}?{_DIGITAL}{_SUFFIX}){_UNTIL}[^:]*{_DIGITAL}{_SUFFIX}", r"\1"),
    (rf"^(.{{8,}}?{_DIGITAL}){_UNTIL}[^:]*{_DIGITAL}($|[-+Z]| [^aApP])", r"\1\2"),
    (rf"^(\d+[-/.]\d+[-/.]\d+){_UNTIL}(?:\d{{4}}[-/.]\d+[-/.]\d+|\d+[-/.]\d+[-/.]\d{{4}})$", r"\1"),
]
_SPAN = re.compile(r" (\d\d?):(\d\d)-(\d\d?):(\d\d)$")
_YEARLESS = re.compile(
    rf"(?:\d\d?\.\d\d?\.|\d\d?[-/.]\d\d?(?=,? )|\d\d/\d\d|\d\d?[-/ .]+{_MONTH}\.?|{_MONTH}[-/ .]+\d\d?)"
    rf"(?:,? +{_HOURS})?",
    re.IGNORECASE,
)
# Other ways to write the same time, each with the usual one. Both Python and Polars must take the patterns.
_RESPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        *_INTERVALS,
        (r"\s+(?:(?:at|um|à|de|of|-)\s+)?", " "),
        (r"(\d)(?:st|nd|rd|th)\b| Uhr$", r"\1"),
        (rf"^{_WEEKDAY},? (\d+[-/.] ?\d+[-/.]|\d\d?[-/ .]*[^\W\d_]{{3}}|[^\W\d_]{{3,}}\.? \d)", r"\1"),
        (rf" ?[(（](?:{_WEEKDAY}|[日月火水木金土]|(?:周|星期).)[)）]", ""),
        (r"(\d),? (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,?( |$)", r"\1\2"),
        (r"( \d\d?)[h时時](\d\d)分?$", r"\1:\2"),
        (r"(\d)[时時](\d\d)分(\d\d)秒", r"\1:\2:\3"),
        (r"( \d\d?:\d\d:\d\d):(\d{3})\b", r"\1.\2"),
        # A name after an offset adds nothing.
        (r"(:\d\d(?:\.\d+)? ?(?:GMT)?[-+]\d\d:?\d\d) ?(?:\(.*\)|\[.*\]|[A-Z]{3,5})$", r"\1"),
        # The year last, as C writes it; and the clock first.
        (rf"^([^\W\d_]+\.? \d\d?) ({_HOURS}(?: \S+)?) (\d{{4}})$", r"\1 \3 \2"),
        (rf"^({_HOURS}),? (\S*\d[-/.]\S+|.* \d{{4}})$", r"\2 \1"),
    ]
]
# The day that a spreadsheet gives to a bare time of day, and the time that it gives to a bare day.
NO_DAY = r"^(?:1899-12-3[01]|1900-01-01|(?:12/30|30[./]12)[./]1899)[ T]"
MIDNIGHT = r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$"
TIME_OF_DAY = re.compile(
    rf"(?:{NO_DAY})?({HALF}\s*)?\d\d?(:\d\d(:\d\d([.,:]\d+)?)?|h\d\d|\.[0-5]\d\.[0-5]\d|(?=\s*{HALF}))(\s*{HALF})?"
    rf"(Z| Uhr| ?(?:{ZONE.pattern})| ?[-–] ?\d\d?:\d\d)?",
    re.IGNORECASE,
)
_END_OF_DAY = r"([ T_]|^\d{8})24((?:[:.]?00){0,2}(?:[.,]0+)?(?: ?[-+Z].*| [A-Z].*)?)$"
_LONGEST = 80
_PADDING = " \t\r\n\0\xa0"
_MAX_SHAPES = 40
# 1900 to 2300. Outside it, a year was cut short or mistyped.
_EARLIEST, _LATEST = -2.21e9, 1.05e10


class AmbiguousDates(TableError):
    """Day and month could be either way round."""


class Times(NamedTuple):
    # NaN where a cell is not a time.
    seconds: Array
    # Where they are UTC. The rest are as the wall clock showed them.
    zoned: Mask
    # The order of day and month, where this column showed it.
    day_first: bool | None = None


class _Shape(NamedTuple):
    date: str
    clock: str = ""
    zoned: bool = False


def looks_like_time(text: str) -> bool:
    return bool(_shape(text) or _shape(_respelled(text))) and not is_number(text)


def lacks_year(text: str) -> bool:
    return bool(_YEARLESS.fullmatch(text))


def is_compact(text: str) -> bool:
    """Whether a number is a date, with or without a time, as 202603132200 is."""
    return bool(_COMPACT.fullmatch(text))


def read_times(column: pl.Series, place: str, options: ReadOptions, notes: list[str]) -> Times:
    """Times that state no zone are left on their wall clock."""
    if column.dtype.is_temporal():
        zoned = np.full(len(column), getattr(column.dtype, "time_zone", None) is not None)
        moments = column if column.dtype == pl.Datetime else column.cast(pl.Datetime("us"))
        return Times(_epoch_seconds(moments), zoned)
    text = column.cast(pl.String)
    # Stripping copies the column, so it is done only where needed.
    if text.str.contains(f"^[{_PADDING}]|[{_PADDING}]$").any():
        text = text.str.strip_chars(_PADDING)
    if options.time_format and not SINCE.search(options.time_format):
        return _from_format(text, options.time_format, place, options)
    filled = text.drop_nulls()
    sample = [cell for cell in (*filled.gather_every(max(len(filled) // 50, 1)), *filled.tail(1)) if cell]
    if options.time_format or 2 * sum(is_compact(cell) or looks_like_time(cell) for cell in sample) <= len(
        sample
    ):
        return _from_numbers(text, place, options, notes)
    if _has_ends_for_offsets(sample):
        text, sample = (
            text.str.replace(_SPAN.pattern, " $1:$2 - $3:$4"),
            [_SPAN.sub(r" \1:\2 - \3:\4", cell) for cell in sample],
        )
    if all(_shape(cell) or not looks_like_time(cell) for cell in sample):
        return _from_text(text.str.strip_suffix(".0") if is_compact(sample[0]) else text, place, options)
    if any(re.search(pattern, cell) for pattern, _ in _INTERVALS for cell in sample):
        notes.append("The times are intervals, and each row was given the start of its own.")
    for pattern, plain in _RESPELLINGS:
        if any(map(pattern.search, sample)):
            sample = [pattern.sub(plain, cell) for cell in sample]
            text = text.str.replace_all(pattern.pattern, re.sub(r"\\(\d)", r"${\1}", plain))
    zones = text.str.extract(_ZONE_AFTER.pattern)
    return _in_zones(
        _from_text(text.str.replace(_ZONE_AFTER.pattern, ""), place, options), zones, place, options
    )


def _has_ends_for_offsets(sample: list[str]) -> bool:
    """`10:00-10:15` could be a time and its offset from UTC, but no offset moves with the clock."""
    spans = {tuple(map(int, span.groups())) for cell in sample if (span := _SPAN.search(cell))}
    lengths = {
        (60 * (to_hour - hour) + to_minute - minute) % 1440 for hour, minute, to_hour, to_minute in spans
    }
    return len(spans) > 1 and len(lengths) == 1


def _respelled(text: str) -> str:
    if len(text) > _LONGEST or not re.search(r"\d\D+\d", text):
        return text
    for pattern, plain in _RESPELLINGS:
        text = pattern.sub(plain, text)
    return _ZONE_AFTER.sub("", text)


def _in_zones(times: Times, zones: pl.Series, place: str, options: ReadOptions) -> Times:
    for name in zones.drop_nulls().unique():
        if (rows := (zones == name).fill_null(False).to_numpy() & np.isfinite(times.seconds)).any():
            times.seconds[rows] = from_named(times.seconds[rows], name, options.timezone, None, place)
            times.zoned[rows] = True
    return times


def _from_format(text: pl.Series, form: str, place: str, options: ReadOptions) -> Times:
    # Polars passes over a zone's name, whether the format has %Z or the name itself.
    form = re.sub(rf"(?<= )(?:{ZONE.pattern})(?= |$)", "%Z", form.replace(".%f", "%.f"))
    zones = None
    if "%Z" in form:
        after = r"\s+\S+" * len(form.partition("%Z")[2].partition(" ")[2].split())
        pattern = rf"\s*[(\[]?([A-Za-z][\w/:+-]*|[-+][\d:]+)[)\]]?({after})$"
        zones, text = text.str.extract(pattern), text.str.replace(pattern, "$2")
        form = re.sub(r"\s*[(\[]?%Z[)\]]?", "", form)
    zoned = "z" in form or "%s" in form or form.endswith("Z")
    try:
        times = Times(_strptime(text, form), np.full(len(text), zoned))
    except pl.exceptions.PolarsError as error:
        raise TableError(f"--time-format {options.time_format!r}: {str(error).splitlines()[0]}") from None
    return times if zones is None or zoned else _in_zones(times, zones, place, options)


def _epoch_seconds(moments: pl.Series) -> Array:
    return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6, np.float64)


def _from_numbers(text: pl.Series, place: str, options: ReadOptions, notes: list[str]) -> Times:
    reader = NumberReader(place, {"time": "time"}, options.decimal, ".")
    numbers = reader.read(text.to_frame("time"))[:, 0]
    if not (known := np.isfinite(numbers)).any() and text.count():
        if lacks_year(example := text.drop_nulls()[0]):
            raise TableError(f"{place}: {example!r} has no year; add it, or pass --time-column none")
        raise TableError(f"{place}: {example!r} is not a time that pcamon knows; pass --time-format")
    numbers[~known] = np.nan
    seconds, zoned = (
        from_count(numbers, options.time_format, place, notes) if known.any() else (numbers, False)
    )
    seconds[(seconds < _EARLIEST) | (seconds > _LATEST)] = np.nan
    return Times(seconds, np.full(len(text), zoned))


def _shape(text: str) -> _Shape | None:
    for pattern, form in _SHAPES:
        if not (match := pattern.fullmatch(text)):
            continue
        part = match.groupdict("")
        if part["hour"] and not part["gap"] and form != "%Y%m%d" and "日" not in text:
            continue
        clock = ""
        if part["hour"]:
            early, late = (re.sub(f"(?i){HALF}", "%p", part[side]) for side in ("early", "half"))
            clock = part["gap"] + early + ("%I" if early or late else "%H")
            clock += part["colon"] + "%M" if part["minute"] else ""
            clock += part["colon"] + "%S" if part["second"] else ""
            clock += "%.f" if part["fraction"] else ""
            clock += late
        clock += part["lead"] + "%#z" if part["offset"] else part["utc"]
        return _Shape(form.format(*match.groups()), clock, bool(part["offset"] or part["utc"]))
    return None


def _from_text(text: pl.Series, place: str, options: ReadOptions) -> Times:
    example, date = next(((cell, shape.date) for cell in text if cell and (shape := _shape(cell))), ("", ""))
    if "DM" not in date:
        return Times(*_parse(text, date, date))

    orders = [True, False] if options.day_first is None else [options.day_first]
    forms = {
        True: date.replace("DM", "%d").replace("MD", "%m"),
        False: date.replace("DM", "%m").replace("MD", "%d"),
    }
    # The dates alone decide, and there are few of them.
    days = text.str.extract(r"^(\d+\D+\d+\D+\d+)").drop_nulls().unique()
    dates = {order: _strptime(days, forms[order]) for order in orders}
    best = min(orders, key=lambda order: np.isnan(dates[order]).sum())
    if date.endswith("%y"):
        year_first = _strptime(days, date.replace("%y", "%d").replace("DM", "%y").replace("MD", "%m"))
        if options.day_first is None and 20 * np.ptp(year_first) < np.ptp(dates[best]):
            raise TableError(
                f"{place}: {example!r} may start with the year; "
                "pass --time-format, --day-first or --month-first"
            )
    tie = len(orders) == 2 and np.isnan(dates[True]).sum() == np.isnan(dates[False]).sum()
    # Nobody writes the month first with dots.
    if tie and "." not in date and not np.array_equal(dates[True], dates[False], equal_nan=True):
        raise AmbiguousDates(
            f"{place}: {example!r} could be day-first or month-first; pass --day-first or --month-first"
        )
    return Times(*_parse(text, date, forms[best]), None if tie else best)


def _parse(text: pl.Series, date: str, date_form: str) -> tuple[Array, Mask]:
    """Cells share one way to write the date, but may differ in the clock: midnight is often left out."""
    seconds, zoned = np.full(len(text), np.nan), np.zeros(len(text), bool)
    rows, tried = np.arange(len(text)), set()
    for _ in range(_MAX_SHAPES):
        shapes = (_shape(cell) for cell in text.head(1000) if cell)
        shape = next((s for s in shapes if s and s.date == date and s not in tried), None)
        if shape is None:
            break
        tried.add(shape)
        seconds[rows], zoned[rows] = _strptime(text, date_form + shape.clock), shape.zoned
        unread = np.isnan(seconds[rows])
        rows, text = rows[unread], text.filter(unread)
    return seconds, zoned


def _strptime(text: pl.Series, form: str) -> Array:
    seconds = _by_polars(text, form)
    if "%H" in form and (unread := np.isnan(seconds)).any():
        # 24:00 ends a day.
        rest = text.filter(unread)
        if (ends := rest.str.contains(_END_OF_DAY).fill_null(False)).any():
            starts = rest.filter(ends).str.replace(_END_OF_DAY, "${1}00${2}")
            seconds[np.flatnonzero(unread)[ends.to_numpy()]] = _by_polars(starts, form) + DAY
    return seconds


def _by_polars(text: pl.Series, form: str) -> Array:
    if ("%H" in form or "%I" in form) and "%M" not in form:
        # Polars takes no hour without a minute.
        text, form = text + " 00", form + " %M"
    if "%B" in form:
        text = _with_english_months(text)
    if "%p" in form:
        for half, spellings in _HALVES.items():
            text = text.str.replace(spellings, half)
    if "%.f" in form and "," not in form:
        text = text.str.replace(",", ".", literal=True)
    seconds = _epoch_seconds(text.str.to_datetime(form, time_unit="us", strict=False, cache=False))
    seconds[(seconds < _EARLIEST) | (seconds > _LATEST)] = np.nan
    return seconds


def _with_english_months(text: pl.Series) -> pl.Series:
    words = text.str.extract(r"(\p{L}{3,})").drop_nulls().unique()
    english = {word: month[:3] for word in words for month in _MONTHS if re.match(month, word, re.IGNORECASE)}
    # The longest first, so that March is not taken for Mar.
    found = sorted(english, key=len, reverse=True)
    return text.str.replace_many(found, [english[word] for word in found], leftmost=True) if found else text

"""A column of times, however it is written, to epoch seconds."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Indices, Mask
from monitor.tables.numbers import NumberReader, is_number
from monitor.tables.options import ReadOptions
from monitor.tables.zones import from_local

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
_HALF = "(?:{})".format("|".join([*_HALVES, *_HALVES.values()]))
_CLOCK = (
    rf"(?:(?P<gap>T|[-_:,]?\s*)(?P<early>{_HALF}\s*)?(?P<hour>\d\d?)(?:(?P<colon>[:.-]?)(?P<minute>\d\d)"
    rf"(?:(?P=colon)(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?)?(?P<half>\s*{_HALF})?)?"
    r"(?:(?P<utc>\s*(?:Z|UTC|GMT))|(?P<lead>\s*(?:UTC|GMT)?)(?P<offset>[-+]\d\d(?::?\d\d)?))?"
)
_SHAPES = [(re.compile(date + _CLOCK, re.IGNORECASE), form) for date, form in _DATES]
TIME_OF_DAY = re.compile(rf"({_HALF}\s*)?\d\d?:\d\d(:\d\d([.,]\d+)?)?(\s*{_HALF})?", re.IGNORECASE)
_PADDING = " \t\r\n\0\xa0"
_MAX_SHAPES = 40
_EXCEL_EPOCH_DAYS = 25569
# 1900 to 2300. Outside it, a year was cut short or mistyped.
_EARLIEST, _LATEST = -2.21e9, 1.05e10


class AmbiguousDates(TableError):
    """Day and month could be either way round."""


class Times(NamedTuple):
    # NaN where a cell is not a time.
    seconds: Array
    # The order of day and month, where this column showed it.
    day_first: bool | None = None


class _Shape(NamedTuple):
    date: str
    clock: str = ""
    zoned: bool = False


def looks_like_time(text: str) -> bool:
    return _shape(text) is not None and not is_number(text)


def numeric_unit(numbers: Array) -> float | None:
    """Seconds per unit, where these could be times since 1970 or a spreadsheet's day numbers."""
    middle = float(np.median(numbers))
    if 20_000 < middle < 80_000:
        return 86400.0
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 3e8 < middle * unit < 5e9), None)


def read_times(column: pl.Series, place: str, options: ReadOptions, keys: Indices | None = None) -> Times:
    """`keys` tells apart the series that a long file interleaves."""
    day_first = None
    if column.dtype.is_temporal():
        zoned = np.full(len(column), getattr(column.dtype, "time_zone", None) is not None)
        seconds = _epoch_seconds(column if column.dtype == pl.Datetime else column.cast(pl.Datetime("us")))
    else:
        text = column.cast(pl.String)
        # Stripping copies the column, so it is done only where needed.
        if text.str.contains(f"^[{_PADDING}]|[{_PADDING}]$").any():
            text = text.str.strip_chars(_PADDING)
        sample = [cell for cell in text.head(1000).drop_nulls().head(20) if cell]
        if options.time_format or 2 * sum(_shape(cell) is not None for cell in sample) > len(sample):
            seconds, zoned, day_first = _from_text(text, place, options)
        else:
            seconds, zoned = _from_numbers(text, place, options)
    if options.timezone and not zoned.all():
        local = ~zoned & np.isfinite(seconds)
        seconds[local] = from_local(
            seconds[local], options.timezone, None if keys is None else keys[local], place
        )
    return Times(seconds, day_first)


def _epoch_seconds(moments: pl.Series) -> Array:
    return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6, np.float64)


def _from_numbers(text: pl.Series, place: str, options: ReadOptions) -> tuple[Array, Mask]:
    numbers = NumberReader(place, {"time": "time"}, options.decimal, ".").read(text.to_frame("time"))[:, 0]
    if not (known := np.isfinite(numbers)).any():
        example = next(iter(text.drop_nulls()), "")
        raise TableError(f"{place}: {example!r} is not a time that pcamon knows; pass --time-format")
    numbers[~known] = np.nan
    unit = numeric_unit(numbers[known])
    if unit == 86400:
        # Day numbers are often saved to five or six decimals, which is not quite to the second.
        seconds = (numbers - _EXCEL_EPOCH_DAYS) * 86400
        steps = np.abs(np.diff(seconds[known]))
        fast = ((steps > 0) & (steps < 0.8)).any()
        return np.round(seconds, 3 if fast else 0), np.zeros(len(text), bool)
    seconds = numbers / round(1 / (unit or 1))
    seconds[(seconds < _EARLIEST) | (seconds > _LATEST)] = np.nan
    return seconds, np.ones(len(text), bool)


def _shape(text: str) -> _Shape | None:
    for pattern, form in _SHAPES:
        if not (match := pattern.fullmatch(text)):
            continue
        part = match.groupdict("")
        if part["hour"] and not part["gap"] and form != "%Y%m%d" and "日" not in text:
            continue
        clock = ""
        if part["hour"]:
            early, late = (re.sub(f"(?i){_HALF}", "%p", part[side]) for side in ("early", "half"))
            clock = part["gap"] + early + ("%I" if early or late else "%H")
            clock += part["colon"] + "%M" if part["minute"] else ""
            clock += part["colon"] + "%S" if part["second"] else ""
            clock += "%.f" if part["fraction"] else ""
            clock += late
        clock += part["lead"] + "%#z" if part["offset"] else part["utc"]
        return _Shape(form.format(*match.groups()), clock, bool(part["offset"] or part["utc"]))
    return None


def _from_text(text: pl.Series, place: str, options: ReadOptions) -> tuple[Array, Mask, bool | None]:
    if options.time_format:
        form = options.time_format.replace(".%f", "%.f")
        try:
            return _strptime(text, form), np.full(len(text), "z" in form or "%s" in form), None
        except pl.exceptions.PolarsError as error:
            raise TableError(f"--time-format {options.time_format!r}: {str(error).splitlines()[0]}") from None
    example, date = next((cell, shape.date) for cell in text.head(1000) if cell and (shape := _shape(cell)))
    if "DM" not in date:
        return *_parse(text, date, date), None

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
    return *_parse(text, date, forms[best]), None if tie else best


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

"""Which rows and tags of a table to learn from, and why not the rest."""

import math
from dataclasses import dataclass, replace

import numpy as np

from monitor.alarms.running import Condition, Running, RunState
from monitor.baseline import Settings
from monitor.errors import InputError
from monitor.records import RECORDED_ALARM, RECORDED_STOP, Array, Indices, Table, name_some, tag_key
from monitor.times import GAP_PERIODS, format_duration, sampling_period
from monitor.training.forecast import longest_delay
from monitor.training.gaps import fill_gaps
from monitor.training.rows import Rows, Source
from monitor.training.survey import Column, survey

# A tag or a row that lacks a larger share of its values is left out.
_MAX_MISSING = 0.5
_RECORDED = {
    RECORDED_STOP: "recorded as stopped",
    RECORDED_ALARM: "recorded in alarm or just before (--new-normal keeps them)",
}
# A fault is there before its alarm, for the on-delay and while it grows. Limits that allow for those rows
# are blind to it, so this many of the longest on-delays go with each alarm.
_RUN_UP_DELAYS = 2
# A tag that rests in one mode is standardised there by this share of its span over all modes.
_RESTING_SCALE = 0.05
_HOLD_HINT = "if tags are logged only when they change, pass --hold"


@dataclass
class Intake:
    rows: Rows
    tags: list[str]
    # Rows of the table with a wild value.
    wild: Indices
    longest_holds: Array
    constants: dict[str, float]
    period: float | None
    running: Running | None
    set_aside: dict[str, str]
    rows_left_out: dict[str, int]
    notes: list[str]


def take_in(table: Table, settings: Settings, fewest_rows: int) -> Intake:
    left_out: dict[str, int] = {}
    period = sampling_period(table.times)
    running = _running(table, settings, period)
    numbers = np.arange(len(table.values))
    if running and len(numbers):
        stopped = running.stopped(table.values[:, table.columns(running.tags)], RunState())
        numbers, left_out["stopped or settling"] = numbers[~stopped], int(stopped.sum())
    marks = {tag: at for at, tag in enumerate(table.tags) if tag in _RECORDED}
    for tag, at in marks.items():
        if tag != RECORDED_ALARM or not settings.new_normal:
            run_up = _RUN_UP_DELAYS * longest_delay(period) if tag == RECORDED_ALARM else 0
            rows = np.flatnonzero(table.values[:, at] == 1)
            marked = rows.searchsorted(numbers + run_up, "right") > rows.searchsorted(numbers)
            numbers, left_out[_RECORDED[tag]] = numbers[~marked], int(marked.sum())
    _require_rows(len(numbers), fewest_rows, left_out)

    already = {tag_key(name) for name in table.set_aside}
    excluded = set(table.columns([tag for tag in settings.exclude if tag_key(tag) not in already]))
    set_aside = table.set_aside | {table.tags[column]: "excluded" for column in sorted(excluded)}
    set_aside |= dict.fromkeys(marks, "a mark of the recording")
    excluded.update(marks.values())
    chosen = slice(None) if len(numbers) == len(table.values) else numbers
    surveyed = {at: survey(table.values[chosen, at]) for at in range(len(table.tags)) if at not in excluded}
    columns, constants = _sort_tags(table.tags, surveyed, len(numbers), set_aside)

    lacking = _count_missing(list(columns.values()), len(numbers))
    drop = settings.gaps == "drop"
    usable = lacking <= (0 if drop else _MAX_MISSING * len(columns))
    left_out["with a missing value" if drop else "mostly missing"] = int((~usable).sum())
    _require_rows(int(usable.sum()), fewest_rows, left_out)
    wild = numbers[np.unique(np.concatenate([column.wild for column in columns.values()]))]
    cells = [
        numbers[column.missing[usable[column.missing]]] * len(columns) + tag
        for tag, column in enumerate(columns.values())
    ]
    gaps = np.sort(np.concatenate(cells))
    source = Source(
        values=table.values,
        columns=np.array(list(columns)),
        eras=_eras(table, period),
        steps=np.array([column.step for column in columns.values()]),
        spans=np.array([column.high - column.low for column in columns.values()]),
        filled_shares=np.array([len(of_tag) for of_tag in cells]) / usable.sum(),
        gaps=gaps,
        fills=np.full(len(gaps), np.nan),
    )
    fill_gaps(source, numbers[usable], wild)
    return Intake(
        rows=Rows.of(source, numbers[usable]),
        tags=[table.tags[at] for at in columns],
        wild=wild,
        longest_holds=np.array([column.longest_hold for column in columns.values()], float),
        constants=constants,
        period=period,
        running=running,
        set_aside=set_aside,
        rows_left_out={reason: count for reason, count in left_out.items() if count},
        notes=[*table.notes, *_clock_notes(table.times, period)],
    )


def narrowed(intake: Intake, numbers: Indices) -> Intake:
    """One mode's rows, surveyed and filled by themselves, with an empty account."""
    whole = intake.rows.source
    columns = [survey(whole.values[numbers, at]) for at in whole.columns]
    resting = np.array([column.is_constant for column in columns])
    spans = np.where(resting, _RESTING_SCALE * whole.spans, [column.high - column.low for column in columns])
    gaps = whole.gaps[np.isin(whole.gaps // len(columns), numbers)]
    source = replace(
        whole,
        steps=np.array([column.step for column in columns]),
        spans=spans,
        filled_shares=np.array([len(column.missing) for column in columns]) / len(numbers),
        gaps=gaps,
        fills=np.full(len(gaps), np.nan),
    )
    wild = numbers[np.unique(np.concatenate([column.wild for column in columns]))]
    fill_gaps(source, numbers, wild)
    # A draw would make a resting tag seem to move.
    rests = np.where(resting, [column.low for column in columns], np.nan)[gaps % len(columns)]
    np.copyto(source.fills, rests, where=~np.isnan(rests))
    return replace(intake, rows=Rows.of(source, numbers), wild=wild, rows_left_out={}, notes=[])


def _running(table: Table, settings: Settings, period: float | None) -> Running | None:
    """With each tag spelled as the table spells it."""
    if not settings.running:
        return None
    settle = 0
    if settings.settle:
        if period is None:
            raise InputError("settle is a duration, but the rows have no steady clock; give them times")
        settle = math.ceil(float(settings.settle) / period - 1e-9)
    typed = Running.parse(settings.running)
    when = zip(typed.when, table.columns(typed.tags), strict=True)
    return Running(tuple(Condition(table.tags[at], test.sign, test.value) for test, at in when), settle)


def _sort_tags(
    names: list[str], surveyed: dict[int, Column], rows: int, set_aside: dict[str, str]
) -> tuple[dict[int, Column], dict[str, float]]:
    """The columns to model, and the constant tags. Adds all but the former to `set_aside`."""
    filled = [column for column in surveyed.values() if len(column.missing) < rows]
    # An outage of the whole unit is held against no tag.
    outage = int((_count_missing(filled, rows) == len(filled)).sum()) if filled else 0
    columns, constants = {}, {}
    for at, column in surveyed.items():
        if len(column.missing) - outage > _MAX_MISSING * (rows - outage):
            set_aside[names[at]] = f"{len(column.missing) / rows:.0%} of its values are missing"
        elif column.is_constant:
            set_aside[names[at]], constants[names[at]] = f"constant at {column.low + 0:.10g}", column.low
        else:
            columns[at] = column
    if not columns:
        reasons = name_some([f"{tag} ({reason})" for tag, reason in set_aside.items()])
        hint = f"; {_HOLD_HINT}" if len(constants) < len(surveyed) else ""
        raise InputError(f"no tag is left to train on; set aside: {reasons}{hint}")
    return columns, constants


def _count_missing(columns: list[Column], rows: int) -> Indices:
    return np.bincount(np.concatenate([column.missing for column in columns]), minlength=rows)


def _require_rows(count: int, fewest: int, left_out: dict[str, int]) -> None:
    if count < fewest:
        reasons = "".join(f"; {rows} were left out as {why}" for why, rows in left_out.items() if rows)
        cure = "use --gaps fill" if left_out.get("with a missing value") else "give a longer period"
        raise InputError(f"training needs at least {fewest} rows and has {count}{reasons}; {cure}")


def _eras(table: Table, period: float | None) -> Indices:
    eras = np.zeros(len(table.values), np.intp)
    if table.times is not None and period is not None:
        steps = np.diff(table.times)
        eras[1:] = np.cumsum((steps < 0) | (steps > GAP_PERIODS * period))
    return eras


def _clock_notes(times: Array | None, period: float | None) -> list[str]:
    if times is None or period is not None:
        return []
    short, long = (format_duration(float(step)) for step in np.quantile(np.diff(times), [0.1, 0.9]))
    return [
        f"The rows have no steady clock: most steps are between {short} and {long}. The model has no "
        "sampling period, so it cannot notice gaps in time or state alarms per day. Resample the data."
    ]

"""Which rows and tags of a table to learn from, and why not the rest."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from monitor.alarms.running import Condition, Running, RunState
from monitor.baseline import Settings
from monitor.errors import InputError
from monitor.preprocess.gaps import segment_numbers
from monitor.preprocess.imputation import draw_missing
from monitor.preprocess.rows import Rows, TagValues
from monitor.preprocess.screening import MAX_MISSING, ColumnProfile, count_missing, profile, screen
from monitor.records import RECORDED_ALARM, RECORDED_NORMAL, RECORDED_STOP, Array, Indices, Table
from monitor.times import format_duration, sampling_period, to_samples
from monitor.training.forecast import longest_delay

_RECORDED = {
    RECORDED_STOP: "recorded as stopped",
    RECORDED_ALARM: "recorded in alarm or just before (--new-normal keeps them)",
}
# A fault is there before its alarm, for the on-delay and while it grows. Limits that allow for those rows
# are blind to it, so this many of the longest on-delays go with each alarm.
_RUN_UP_DELAYS = 2
# A tag that rests in one mode is standardised there by this share of its span over all modes.
_RESTING_SCALE = 0.05


@dataclass
class TrainingData:
    rows: Rows
    tags: list[str]
    # Rows of the table with an outlier, and with a far reading that recurs.
    outliers: Indices
    routine: Indices
    longest_holds: Array
    constants: dict[str, float]
    period: float | None
    running: Running | None
    set_aside: dict[str, str]
    rows_left_out: dict[str, int]
    notes: list[str]
    # Rows of the table that an operator has called normal, however they look.
    vouched: Indices


def select_data(table: Table, settings: Settings, min_rows: int) -> TrainingData:
    left_out: dict[str, int] = {}
    period = sampling_period(table.times)
    running = _running(table, settings, period)
    numbers = np.arange(len(table.values))
    if running and len(numbers):
        stopped = running.stopped(table.values[:, table.columns(running.tags)], RunState())
        numbers, left_out["stopped or settling"] = numbers[~stopped], int(stopped.sum())
    for at, tag in enumerate(table.tags):
        if tag == RECORDED_STOP or (tag == RECORDED_ALARM and not settings.new_normal):
            run_up = _RUN_UP_DELAYS * longest_delay(period) if tag == RECORDED_ALARM else 0
            rows = np.flatnonzero(table.values[:, at] == 1)
            flagged = rows.searchsorted(numbers + run_up, "right") > rows.searchsorted(numbers)
            numbers, left_out[_RECORDED[tag]] = numbers[~flagged], int(flagged.sum())
    _require_rows(len(numbers), min_rows, left_out)

    include = (*settings.include, *filter(None, [settings.mode_tag])) if settings.include else ()
    columns, constants, set_aside = screen(table, settings.exclude, rows=numbers, include=include)
    lacking = count_missing(columns.values(), len(numbers))
    drop = settings.gaps == "drop"
    usable = lacking <= (0 if drop else MAX_MISSING * len(columns))
    left_out["with a missing value" if drop else "mostly missing"] = int((~usable).sum())
    _require_rows(int(usable.sum()), min_rows, left_out)
    outliers, routine = _outlying(columns.values(), numbers)
    vouched = numbers[:0]
    if RECORDED_NORMAL in table.tags:
        vouched = numbers[usable & (table.values[numbers, table.tags.index(RECORDED_NORMAL)] == 1)]
        # A verdict is about a period, and not about a stray reading in it.
        lasting = np.isin(outliers - 1, outliers) | np.isin(outliers + 1, outliers)
        vouched = np.setdiff1d(vouched, outliers[~lasting])
    cells = [
        numbers[column.missing[usable[column.missing]]] * len(columns) + tag
        for tag, column in enumerate(columns.values())
    ]
    missing = np.sort(np.concatenate(cells))
    source = TagValues(
        values=table.values,
        columns=np.array(list(columns)),
        segments=segment_numbers(table.times, len(table.values), period),
        steps=np.array([column.step for column in columns.values()]),
        spans=np.array([column.high - column.low for column in columns.values()]),
        filled_shares=np.array([len(of_tag) for of_tag in cells]) / usable.sum(),
        missing=missing,
        fills=np.full(len(missing), np.nan),
    )
    draw_missing(source, numbers[usable], outliers)
    return TrainingData(
        rows=Rows.of(source, numbers[usable]),
        tags=[table.tags[at] for at in columns],
        outliers=outliers,
        routine=routine,
        longest_holds=np.array([column.longest_hold for column in columns.values()], float),
        constants=constants,
        period=period,
        running=running,
        set_aside=set_aside,
        rows_left_out={reason: count for reason, count in left_out.items() if count},
        notes=[*table.notes, *_clock_notes(table.times, period), *_vouched_notes(vouched)],
        vouched=vouched,
    )


def data_of_mode(data: TrainingData, numbers: Indices) -> TrainingData:
    """One mode's rows, profiled and imputed by themselves, with no notes or counts yet."""
    whole = data.rows.source
    columns = [profile(whole.values[numbers, at]) for at in whole.columns]
    resting = np.array([column.is_constant for column in columns])
    spans = np.where(resting, _RESTING_SCALE * whole.spans, [column.high - column.low for column in columns])
    missing = whole.missing[np.isin(whole.missing // len(columns), numbers)]
    source = replace(
        whole,
        steps=np.array([column.step for column in columns]),
        spans=spans,
        filled_shares=np.array([len(column.missing) for column in columns]) / len(numbers),
        missing=missing,
        fills=np.full(len(missing), np.nan),
    )
    outliers, routine = _outlying(columns, numbers)
    draw_missing(source, numbers, outliers)
    # A draw would make a resting tag seem to move.
    rests = np.where(resting, [column.low for column in columns], np.nan)[missing % len(columns)]
    np.copyto(source.fills, rests, where=~np.isnan(rests))
    return replace(
        data, rows=Rows.of(source, numbers), outliers=outliers, routine=routine, rows_left_out={}, notes=[]
    )


def _running(table: Table, settings: Settings, period: float | None) -> Running | None:
    """With each tag spelled as the table spells it."""
    if not settings.running:
        return None
    settle = 0
    if settings.settle:
        if period is None:
            raise InputError("settle is a duration, but the rows have no steady clock; give them times")
        settle = to_samples(f"{float(settings.settle):f}s", period, "settle")
    typed = Running.parse(settings.running)
    when = zip(typed.when, table.columns(typed.tags), strict=True)
    return Running(tuple(Condition(table.tags[at], test.sign, test.value) for test, at in when), settle)


def _outlying(columns: Iterable[ColumnProfile], numbers: Indices) -> tuple[Indices, Indices]:
    """The rows with an outlier, and those with a far reading that is routine."""
    errors, rare, routine = zip(*(column.outliers for column in columns), strict=True)
    return numbers[np.unique(np.concatenate(errors + rare))], numbers[np.unique(np.concatenate(routine))]


def _require_rows(count: int, min_count: int, left_out: dict[str, int]) -> None:
    if count < min_count:
        reasons = "".join(f"; {rows} were left out as {why}" for why, rows in left_out.items() if rows)
        cure = "use --gaps fill" if left_out.get("with a missing value") else "give a longer period"
        raise InputError(f"training needs at least {min_count} rows and has {count}{reasons}; {cure}")


def _vouched_notes(vouched: Indices) -> list[str]:
    note = f"{len(vouched)} rows were learned because an operator called them normal."
    return [note] if len(vouched) else []


def _clock_notes(times: Array | None, period: float | None) -> list[str]:
    if times is None or period is not None:
        return []
    short, long = (format_duration(float(step)) for step in np.quantile(np.diff(times), [0.1, 0.9]))
    return [
        f"The rows have no steady clock: most steps are between {short} and {long}. The model has no "
        "sampling period, so it cannot notice gaps in time or state alarms per day. Resample the data."
    ]

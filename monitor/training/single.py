"""One monitor, for all of a unit's rows or for one mode's: set upsets aside, fit, and calibrate."""

from typing import NamedTuple

import numpy as np

from monitor.baseline import Settings, Upset
from monitor.detectors import AnyDetector
from monitor.detectors.base import Method
from monitor.preprocess.rows import Rows
from monitor.records import Table
from monitor.times import format_time
from monitor.training.calibration import HeldOut, calibrate, score_held_out
from monitor.training.data import TrainingData
from monitor.training.upsets import MAX_SET_ASIDE, describe_upsets, final_change, find_upsets, unfinished

UNDECIDED = (
    "Training cannot tell whether that is a fault, and learned it as normal. If it is a fault, "
    "leave it out with --to, or the model will not see its like."
)


class Single(NamedTuple):
    detector: AnyDetector
    method: Method
    held_out: HeldOut
    upsets: list[Upset]


class _Steady(NamedTuple):
    rows: Rows
    upsets: list[Upset]
    # Limits are set on the rows of the table before this one.
    end: int


def fit_single(
    kind: type[Method], table: Table, data: TrainingData, settings: Settings, is_last: bool
) -> Single:
    """`is_last` is whether the data ends with these rows."""
    textbook = settings.limits == "textbook"
    steady = _Steady(data.rows, [], len(table.values))
    if not (textbook or settings.keep_upsets):
        steady = _without_upsets(data, table, is_last, settings.new_normal)
    method = kind(steady.rows, settings.components)
    held_out = score_held_out(method)
    held_out = HeldOut._make(it[: held_out.rows.searchsorted(steady.end)] for it in held_out)
    return Single(calibrate(method, held_out, settings.confidence, textbook), method, held_out, steady.upsets)


def name_row(table: Table, row: int) -> str:
    return f"row {row + 1}" if table.times is None else format_time(table.times[row])


def _without_upsets(data: TrainingData, table: Table, is_last: bool, new_normal: bool) -> _Steady:
    """Also adds them to the notes and counts of `data`."""
    rows, end = data.rows, len(table.values)
    upset = find_upsets(rows, data.outliers, data.routine) & ~np.isin(rows.numbers, data.vouched)
    last = unfinished(upset) if is_last else 0
    change = final_change(rows, upset, np.union1d(data.routine, data.vouched)) if is_last else None
    if change and change.plain:
        last = max(last, change.length)
    elif change and not new_normal and change.length > 2 * last:
        since = name_row(table, rows.numbers[-change.length])
        data.notes.append(f"From {since} to its end, the data differs from the rest. {UNDECIDED}")
    if last:
        first = int(rows.numbers[-last])
        upset[-last:], fate = True, "were set aside. If they are the new normal, pass --new-normal"
        if new_normal:
            upset[-last:], end, fate = False, first, "were learned as the new normal, but set no limit"
        since = name_row(table, first)
        data.notes.append(f"From {since} to its end, the data is unlike the rest. Those {last} rows {fate}.")
    if not upset.any():
        return _Steady(rows, [], end)
    normal = rows.where(~upset)
    data.rows_left_out["in upsets"] = int(np.count_nonzero(upset))
    if upset[: len(upset) - last].mean() > MAX_SET_ASIDE / 3:
        data.notes.append(
            f"{upset.mean():.0%} of the rows were set aside as upsets, and their like will raise alarms. "
            "If they are normal operation, pass --keep-upsets or --modes auto, or train on a period in "
            "which they recur."
        )
    return _Steady(normal, describe_upsets(rows, upset, normal, data.tags, table.times), end)

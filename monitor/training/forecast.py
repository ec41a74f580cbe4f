"""The alarm rule, and the false alarms to expect of it, from held-out scores."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.alarms.delay import AlarmRule
from monitor.alarms.evidence import MIN_DELAY, EvidenceTimer, Step
from monitor.preprocess.rows import Rows
from monitor.records import Array, Indices, Mask, name_some
from monitor.stats.series import runs
from monitor.times import format_duration
from monitor.training.calibration import HeldOut
from monitor.training.upsets import slow_columns

_DAY = 86400.0
# The on-delay aims at one false alarm in this long or, without a clock, in this many samples.
_QUIET_SECONDS, _QUIET_SAMPLES = 7 * _DAY, 10_000
# A real fault waits for no more than this many samples, or a minute where that is more.
_LONGEST_DELAY, _LONGEST_WAIT, _MAX_SAMPLES = 15, 60.0, 6000
_OFF_DELAY = 10
# Exceedances are too few to show how long they last, so that is learned from this top share of scores.
_HIGH_SHARE, _MIN_HIGH = 0.05, 20
# A rate is confirmed where the data should hold this many separate exceedances.
_ENOUGH_EPISODES = 5
# This share of slow tags voids the rate.
_MAX_SLOW = 0.25


class Forecast(NamedTuple):
    rule: AlarmRule
    false_rate: float
    alarms_per_day: float | None
    too_short: bool
    notes: list[str]


def slow_tags(rows: Rows, tags: list[str]) -> list[str]:
    """Those that have not shown their range, the slowest first; none where they are few."""
    slow = slow_columns(rows)
    return [tags[at] for at in slow] if len(slow) >= _MAX_SLOW * len(tags) else []


def longest_delay(period: float | None) -> int:
    """The most samples that training sets as an on-delay."""
    return max(_LONGEST_DELAY, min(math.ceil(_LONGEST_WAIT / (period or math.inf)), _MAX_SAMPLES))


def forecast_false_alarms(
    held_out: HeldOut,
    limits: Array,
    stated_rate: float,
    period: float | None,
    slow: list[str],
    rows_read: int,
    score_unseen: Callable[[], HeldOut | None],
    share: float = 1.0,
) -> Forecast:
    """`score_unseen` gives a harder trial, over its limits, for data that is too short to trust."""
    statistics = held_out.statistics
    count = len(statistics)
    exceeded = (statistics > limits).any(axis=1)
    false_rate = max(float(exceeded.mean()), stated_rate)

    longest = longest_delay(period)
    delays = np.arange(1, longest + 1)
    starting, going_on = _geometric_runs(statistics, false_rate, stated_rate)
    modelled = going_on ** (delays[:, None] - 1) @ starting
    lengths = np.sort(_run_lengths(np.asarray(exceeded)))
    per_sample = np.maximum(modelled, (len(lengths) - lengths.searchsorted(delays)) / count)

    quiet = per_sample <= share * (period / _QUIET_SECONDS if period else 1 / _QUIET_SAMPLES)
    # Nobody waits more than a day for an alarm to rise or clear.
    in_a_day = math.ceil(_DAY / period - 1e-6) if period else longest
    on_delay = min(max(int(delays[quiet.argmax()]) if quiet.any() else longest, MIN_DELAY), in_a_day)
    rule = AlarmRule(on_delay, min(max(_OFF_DELAY, on_delay), in_a_day))

    too_short = bool(starting.sum() * count < _ENOUGH_EPISODES)
    trials = [HeldOut(held_out.rows, statistics / limits)]
    if (too_short or slow) and (unseen := score_unseen()):
        trials.append(unseen)
        false_rate = max(false_rate, float((unseen.statistics > 1).any(axis=1).mean()))
    per_day = None
    if period:
        per_day = max(_alarms_per_day(rule, it, false_rate, stated_rate, period) for it in trials)

    notes = []
    if slow:
        # No rows of the data can show what lies beyond its range.
        notes.append(
            f"The data spans too few swings of {name_some(slow)} to show their range, so the false rate "
            "may be many times higher. Train on a period that is several times as long."
        )
    elif too_short:
        # Only rows that were held out count, so it takes as many times more of all those given.
        needed = _rounded_up(rows_read * _ENOUGH_EPISODES / (starting.sum() * count))
        span = f" ({format_duration(needed * period)})" if period else ""
        notes.append(
            "The data is too short to confirm the false rate, which may be several times higher. "
            f"That would take about {needed:,} rows{span}."
        )
    if false_rate > 2 * stated_rate:
        notes.append(f"{false_rate:.1%} of the training rows exceeded these limits when they were held out.")
    return Forecast(rule, false_rate, per_day, too_short or bool(slow), notes)


def _geometric_runs(statistics: Array, false_rate: float, stated_rate: float) -> tuple[Array, Array]:
    """For each statistic, the chance that a run over its limit starts, and that it goes on."""
    count, kinds = statistics.shape
    high_share = max(_HIGH_SHARE, stated_rate, min(_MIN_HIGH / count, 0.5))
    high = statistics > np.quantile(statistics, 1 - high_share, axis=0)
    going_on = np.array([_persistence(_run_lengths(column)) for column in high.T])
    return false_rate / kinds * (1 - going_on), going_on


def _alarms_per_day(
    rule: AlarmRule, trial: HeldOut, false_rate: float, stated_rate: float, period: float
) -> float:
    """Those that the process alarm's own timer raises on these ratios, or that their runs imply."""
    ratios, times = np.fmax.reduce(trial.statistics, axis=1), trial.rows.astype(float) * period
    timer, complete = EvidenceTimer(), np.zeros(len(ratios), bool)
    alarms = row = 0
    while row < len(ratios):
        at, step = timer.advance(rule, period, ratios[row:], times[row:], complete[row:], complete[row:])
        alarms += step is Step.RAISED
        row += at + 1

    # A sample counts for as many as it is times over its limit, so a shorter run will do.
    weights = ratios[ratios > 1].clip(max=max(rule.on_delay / MIN_DELAY, 1))
    starting, going_on = _geometric_runs(trial.statistics, false_rate, stated_rate)
    implied = going_on ** (rule.on_delay / (weights.mean() if len(weights) else 1) - 1) @ starting
    return max(alarms / len(ratios), float(implied)) * _DAY / period


def _rounded_up(count: float) -> int:
    """To two digits."""
    digit: int = 10 ** max(int(math.log10(count)) - 1, 0)
    return math.ceil(count / digit) * digit


def _run_lengths(mask: Mask) -> Indices:
    starts, ends = runs(mask)
    return ends - starts


def _persistence(lengths: Indices) -> float:
    """The chance that a run goes on. Long runs weigh more, since it is they that raise alarms."""
    weighted = float((lengths**2).sum() / lengths.sum()) if len(lengths) else 1.0
    return (weighted - 1) / (weighted + 1)

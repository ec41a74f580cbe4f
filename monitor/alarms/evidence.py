"""The process alarm's timer, which waits the less the stronger the evidence is."""

import math
from enum import IntEnum

import msgspec

from monitor.alarms.delay import AlarmRule
from monitor.compiled import compiled
from monitor.records import Array, Mask

# However gross a fault is, it takes this many samples, so that a spike raises nothing.
MIN_DELAY = 3
# An alarm that has risen this many times, each within these seconds or samples of clearing, is one episode
# from then on: its time until the hand-over runs on in between. If it was back within a quiet spell, it
# clears only after one.
_REPEATS, _REPEAT_WITHIN, _QUIET_SPELL = 3, (6 * 3600.0, 24), 3600.0
# The most that one sample says about when a change began, in the logarithm of its ratio to the limit.
_ONSET_CLIP = 0.5


class Step(IntEnum):
    NONE = 0
    RAISED = 1
    CLEARED = 2
    # The alarm has stood for as long as was asked.
    DUE = 3


class EvidenceTimer(msgspec.Struct):
    active: bool = False
    # Towards raising, in samples; or towards clearing.
    count: float = 0.0
    # The CUSUM that dates a change, and the time at which it last left 0.
    cusum: float = 0.0
    onset: float = math.nan
    # How long it has stood: since when, and on how many samples.
    since: float = math.inf
    samples: int = 0
    # When it was last over or near a limit, when it last cleared, and how often it has risen of late.
    last_high: float = -math.inf
    cleared_at: float = -math.inf
    samples_clear: int = 0
    repeats: int = 0
    # Seconds under the limits that it takes to clear, beside the off-delay.
    quiet: float = 0.0

    def hand_over(self, time: float, clear: bool) -> None:
        """Count its age from now."""
        self.since, self.samples = time, 0
        if clear:
            self.active, self.count, self.cusum, self.cleared_at, self.samples_clear = (
                False,
                0.0,
                0.0,
                time,
                0,
            )

    def advance(
        self,
        rule: AlarmRule,
        ratios: Array,
        times: Array,
        degraded: Mask,
        blind: Mask,
        due: tuple[float, int] = (math.inf, 0),
    ) -> tuple[int, Step]:
        """Take samples up to the first step, and give its position, or that of the last sample.

        `ratios` are each sample's worst statistic over its limit. A `degraded` sample lacks some tag, and a
        `blind` one a suspect. `due` is in seconds and in samples, which must both have passed.
        """
        most = 1.0 if rule.exact_on_delay else max(rule.on_delay / MIN_DELAY, 1.0)
        spell = 0.0 if rule.exact_off_delay else _QUIET_SPELL
        terms = rule.on_delay, rule.off_delay, 1 - rule.deadband, most, rule.exact_on_delay, spell
        row, step, state = _advance(ratios, times, degraded, blind, terms, due, msgspec.structs.astuple(self))
        self.active, self.count, self.cusum, self.onset, self.since, self.samples = state[:6]
        self.last_high, self.cleared_at, self.samples_clear, self.repeats, self.quiet = state[6:]
        return row, Step(step) if step else Step.NONE


_State = tuple[bool, float, float, float, float, int, float, float, int, int, float]


@compiled
def _advance(
    ratios: Array,
    times: Array,
    degraded: Mask,
    blind: Mask,
    terms: tuple[int, int, float, float, bool, float],
    due: tuple[float, int],
    state: _State,
) -> tuple[int, int, _State]:
    on_delay, off_delay, clear_below, most, in_a_row, spell = terms
    active, count, cusum, onset, since, samples, last_high, cleared_at, samples_clear, repeats, quiet = state
    step, row = Step.NONE, -1
    while step == Step.NONE and row + 1 < len(ratios):
        row += 1
        ratio, time = ratios[row], times[row]
        if math.isnan(ratio):
            # A sample that could not be scored speaks neither way.
            continue
        samples += 1
        if not active:
            samples_clear += 1
            onset = onset if cusum else time
            if cusum or ratio > 1:
                cusum = max(cusum + min(max(math.log(ratio), -_ONSET_CLIP), _ONSET_CLIP), 0.0)
            if ratio > 1:
                count += min(ratio, most)
            else:
                # The fault may be in the very tag that a degraded sample lacks.
                count = max(count - 1, 0.0) if degraded[row] and not in_a_row else 0.0
            if count >= on_delay - 1e-9:
                soon = 0 <= time - cleared_at <= _REPEAT_WITHIN[0] or samples_clear <= _REPEAT_WITHIN[1]
                repeats = repeats + 1 if soon else 1
                quiet = spell if repeats >= _REPEATS and time - cleared_at <= spell else 0.0
                if repeats <= _REPEATS:
                    since, samples = time, 0
                step, active, count, last_high = Step.RAISED, True, 0.0, time
            continue
        # A clock may be put back.
        since, last_high = min(since, time), min(last_high, time)
        if ratio > clear_below:
            count, last_high = 0.0, time
        elif not blind[row]:
            count += 1
            if count >= off_delay and time - last_high >= quiet:
                step, active, count, cusum = Step.CLEARED, False, 0.0, 0.0
                cleared_at, samples_clear = time, 0
        if (ratio > 1 or blind[row]) and time - since >= due[0] and samples >= due[1]:
            step = Step.DUE
    return (
        row,
        step.value,
        (active, count, cusum, onset, since, samples, last_high, cleared_at, samples_clear, repeats, quiet),
    )

"""The process alarm's timer, which waits the less the stronger the evidence is."""

import math
from enum import IntEnum

import msgspec

from monitor.alarms.delay import AlarmRule
from monitor.compiled import compiled
from monitor.records import Array, Mask
from monitor.times import GAP_PERIODS

# However gross a fault is, it takes this many samples, so that a spike raises nothing.
MIN_DELAY = 3
# An alarm that has risen this many times, each within these seconds or samples of clearing, is one episode
# from then on: its time until the hand-over runs on in between. If it was back within a quiet spell, it
# clears only after one.
_REPEATS, _REPEAT_SECONDS, _REPEAT_SAMPLES, _QUIET_SPELL = 3, 6 * 3600.0, 24, 3600.0
# The most that one sample says about when a change began, in the logarithm of its ratio to the limit.
_ONSET_CLIP = 0.5


class Step(IntEnum):
    NONE = 0
    RAISED = 1
    CLEARED = 2
    # The alarm has stood for as long as was asked.
    DUE = 3


class EvidenceTimer(msgspec.Struct):
    """Its durations are of time that was seen: a gap or a step of the clock adds a few periods at most."""

    active: bool = False
    # Towards raising, in samples; or towards clearing.
    count: float = 0.0
    # The CUSUM that dates a change, and the time at which it last left 0.
    cusum: float = 0.0
    onset: float = math.nan
    # The last scored sample's time, and the seconds that it counted for.
    last_time: float = math.inf
    spacing: float = 0.0
    # The onset of the last rise that did not follow on from a stop.
    first_onset: float = math.nan
    # The episode's age in seconds and in samples, and how many of those spoke for it.
    seconds: float = 0.0
    samples: int = 0
    exceeded: int = 0
    # Since the alarm last cleared, and how often it has risen of late.
    seconds_clear: float = math.inf
    samples_clear: int = 0
    repeats: int = 0
    # Whether a stop of the unit has cut an episode short.
    interrupted: bool = False
    # Seconds under the limits that it takes to clear, beside the off-delay, and how many there have been.
    quiet_needed: float = 0.0
    quiet: float = 0.0

    @classmethod
    def until_quiet(cls) -> "EvidenceTimer":
        """Active, and cleared by a quiet spell."""
        return cls(active=True, quiet_needed=_QUIET_SPELL)

    def hand_over(self, clear: bool) -> None:
        """Count its age from now."""
        self.seconds, self.samples, self.exceeded = 0.0, 0, 0
        if clear:
            self.active, self.count, self.cusum = False, 0.0, 0.0
            self.seconds_clear, self.samples_clear = 0.0, 0

    def after_stop(self) -> "EvidenceTimer":
        """An alarm that is back soon after the start keeps its age, or a daily stop would keep it young."""
        if not (self.active or self.interrupted):
            return EvidenceTimer()
        return EvidenceTimer(
            first_onset=self.first_onset,
            seconds=self.seconds,
            samples=self.samples,
            exceeded=self.exceeded,
            interrupted=True,
        )

    def advance(
        self,
        rule: AlarmRule,
        period: float,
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
        terms = rule.on_delay, rule.off_delay, 1 - rule.deadband, most, rule.exact_on_delay, spell, period
        row, step, state = _advance(ratios, times, degraded, blind, terms, due, msgspec.structs.astuple(self))
        self.active, self.count, self.cusum, self.onset, self.last_time, self.spacing = state[:6]
        self.first_onset, self.seconds, self.samples, self.exceeded = state[6:10]
        self.seconds_clear, self.samples_clear, self.repeats, self.interrupted = state[10:14]
        self.quiet_needed, self.quiet = state[14:]
        return row, Step(step) if step else Step.NONE


_State = tuple[
    bool, float, float, float, float, float, float, float, int, int, float, int, int, bool, float, float
]


@compiled
def _advance(
    ratios: Array,
    times: Array,
    degraded: Mask,
    blind: Mask,
    terms: tuple[int, int, float, float, bool, float, float],
    due: tuple[float, int],
    state: _State,
) -> tuple[int, int, _State]:
    on_delay, off_delay, clear_below, most, in_a_row, spell, period = terms
    active, count, cusum, onset, last_time, spacing = state[:6]
    first_onset, seconds, samples, exceeded = state[6:10]
    seconds_clear, samples_clear, repeats, interrupted = state[10:14]
    quiet_needed, quiet = state[14:]
    step, row = Step.NONE, -1
    while step == Step.NONE and row + 1 < len(ratios):
        row += 1
        ratio, time = ratios[row], times[row]
        if math.isnan(ratio):
            # A sample that could not be scored speaks neither way.
            continue
        # A sender that is slower than the period is believed after a few samples.
        spacing = min(max(time - last_time, 0.0), GAP_PERIODS * max(period, spacing))
        last_time = time
        seconds += spacing
        samples += 1
        speaks_for = ratio > 1 or (active and blind[row])
        exceeded += int(speaks_for)
        if not active:
            seconds_clear += spacing
            samples_clear += 1
            interrupted = interrupted and samples_clear <= on_delay + _REPEAT_SAMPLES
            onset = onset if cusum else time
            if cusum or ratio > 1:
                cusum = max(cusum + min(max(math.log(ratio), -_ONSET_CLIP), _ONSET_CLIP), 0.0)
            if ratio > 1:
                count += min(ratio, most)
            else:
                # The fault may be in the very tag that a degraded sample lacks.
                count = max(count - 1, 0.0) if degraded[row] and not in_a_row else 0.0
            if count >= on_delay - 1e-9:
                soon = seconds_clear <= _REPEAT_SECONDS or samples_clear <= _REPEAT_SAMPLES
                repeats = repeats + 1 if soon else 1
                quiet_needed = spell if repeats >= _REPEATS and seconds_clear <= spell else 0.0
                if not interrupted:
                    first_onset = onset
                    if repeats <= _REPEATS:
                        seconds, samples, exceeded = 0.0, 0, 0
                step, active, count, quiet, interrupted = Step.RAISED, True, 0.0, 0.0, False
            continue
        quiet += spacing
        if ratio > clear_below:
            count, quiet = 0.0, 0.0
        elif not blind[row]:
            count += 1
            if count >= off_delay and quiet >= quiet_needed:
                step, active, count, cusum = Step.CLEARED, False, 0.0, 0.0
                seconds_clear, samples_clear = 0.0, 0
        if speaks_for and seconds >= due[0] and samples >= due[1]:
            step = Step.DUE
    delay = active, count, cusum, onset, last_time, spacing
    episode = first_onset, seconds, samples, exceeded
    since_clearing = seconds_clear, samples_clear, repeats, interrupted
    return row, step.value, delay + episode + since_clearing + (quiet_needed, quiet)

"""Names the known fault that a standing process alarm resembles, and revises the name without chatter."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.alarms.events import UNKNOWN, Event, Resemblance
from monitor.engine.results import ScoredBlock
from monitor.faults.examples import MIN_EXCEEDED
from monitor.faults.pattern import WINDOW
from monitor.faults.recogniser import Recogniser
from monitor.records import Array

# Samples from one judgement to the next.
_EVERY = 10
# The first judgement stands at once. Each revision takes twice as many in a row as the last, up to this.
_MAX_NEEDED = 16


class Recognition(NamedTuple):
    time: float
    resemblance: Resemblance


class RecognitionState(msgspec.Struct):
    """Of the latest process alarm."""

    fault: str = UNKNOWN
    # How far the levels that it rose about are from the trained ones.
    offsets: Array | None = None
    # Its last samples, with a further column that is 1 where they exceeded; and its samples since a gap.
    window: Array | None = None
    samples: int = 0
    # What the last judgements said instead of `fault`, how many in a row, and how many it takes.
    rival: str | None = None
    run: int = 0
    needed: int = 1

    @classmethod
    def of(cls, alarm: Event | None) -> "RecognitionState":
        """For an alarm that stood before the unit had this model, or a library."""
        return cls(alarm.fault or UNKNOWN) if alarm else cls()


def recognise(
    recogniser: Recogniser, state: RecognitionState, block: ScoredBlock, times: Array
) -> tuple[RecognitionState, list[Recognition]]:
    """The state after a block, and each change of name. Any split into blocks gives the same."""
    found: list[Recognition] = []
    start, active = 0, block.was_active
    if block.restarted:
        state.window, state.samples = None, 0
    for change in block.changes:
        if change.alarm != "process":
            continue
        if active:
            found += _follow(recogniser, state, block, times, start, change.row)
        if not change.active:
            state.window = None
        elif change.joined:
            state.needed = min(state.needed, 2)
        else:
            state = RecognitionState(offsets=change.offsets)
        start, active = change.row, change.active
    if active:
        found += _follow(recogniser, state, block, times, start, len(times))
    return state, found


def _follow(
    recogniser: Recogniser, state: RecognitionState, block: ScoredBlock, times: Array, start: int, end: int
) -> Iterator[Recognition]:
    baseline, modes = block.baseline, block.reading.modes
    exceeded = block.exceeded[start:end].astype(float)
    new = np.column_stack((block.values[start:end, : len(baseline.tags)], exceeded))
    rows = new if state.window is None else np.concatenate((state.window, new))
    before = state.samples
    state.window, state.samples = rows[1 - WINDOW :].copy(), before + len(new)
    first = max(WINDOW, (before // _EVERY + 1) * _EVERY)
    for sample in range(first, state.samples + 1, _EVERY):
        later = state.samples - sample
        window, row = rows[: len(rows) - later][-WINDOW:], end - 1 - later
        # A lull says nothing of the fault, so it takes no name away.
        if window[:, -1].sum() < MIN_EXCEEDED:
            continue
        mode = 0 if modes is None else int(modes[row])
        detector = baseline.monitors[mode]
        levels = detector.means if state.offsets is None else detector.means + state.offsets
        resemblance = recogniser.judge((window[:, :-1] - levels) / detector.stds, mode)
        if _revises(state, resemblance.fault, withdrawn=state.fault not in (UNKNOWN, *recogniser.names)):
            yield Recognition(times.item(row), resemblance)


def _revises(state: RecognitionState, fault: str, withdrawn: bool) -> bool:
    """`withdrawn` says that the present name has left the library."""
    state.run, state.rival = state.run + 1 if fault == state.rival else 1, fault
    if fault == state.fault:
        state.needed = max(state.needed, 2)
        return False
    if state.run < state.needed and not withdrawn:
        return False
    state.fault, state.needed = fault, min(2 * state.needed, _MAX_NEEDED)
    return True

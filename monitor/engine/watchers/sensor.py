"""The `sensor` alarm: a tag that has frozen or died, or a constant one that has moved."""

from itertools import groupby

import msgspec
import numpy as np

from monitor.alarms.events import Event, Finding, Suspect
from monitor.compiled import compiled
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Watcher, bad_rows
from monitor.records import Array, Mask, name_some

# A tag is dead after this many missing values, less one for every two readings. With one for each, two
# gateways that take turns would leave every tag half missing, and none named.
DEAD_AFTER, _MISSING_WEIGHT = 30, 2.0
# A named tag is back after this many sound readings; one that holds for long in training needs more.
BACK_AFTER = 20
# A sound reading has been held for at most this many times the longest hold in training.
_SOUND_HOLD = 2
# Single precision, which many gateways use, is exact to about a tenth of this.
_SAME_SHARE = 1e-6
_PIECE = 2048
FAULTS = {"dead": "no readings", "frozen": "frozen", "moved": "constant in training, and moving now"}
# The row, the column, whether the tag is named from there on, and its value.
_Flip = tuple[int, int, bool, float | None]


class SensorState(msgspec.Struct):
    # Each tag's last reading, and how many readings in a row, so far, had it. A missing value is no reading.
    last: Array
    held: Array
    # The tags in trouble, each with the value it had when it was named; None for a dead one.
    named: dict[str, float | None]
    # How far a tag has got towards being dead, or a named one towards being back.
    progress: dict[str, float] = {}


class SensorCheck(Watcher[SensorState]):
    kind, category, state_type = "sensor", "attention", SensorState

    def __init__(self, spec: UnitSpec, state: SensorState) -> None:
        super().__init__(spec, state)
        baseline = spec.baseline
        self._baseline = baseline
        self._tags = _watched(spec)
        self._columns = {tag: column for column, tag in enumerate(self._tags)}
        varying = len(baseline.tags)
        # NaN for a tag that was not constant.
        self._constants = np.array([baseline.constants.get(tag, np.nan) for tag in self._tags])
        self._is_constant = ~np.isnan(self._constants)
        self._needed = np.isin(np.arange(len(self._tags)), spec.needed_columns)
        self._max_held, self._sound_hold = np.full((2, len(self._tags)), np.inf)
        self._max_held[:varying] = spec.frozen_after
        self._sound_hold[:varying] = _SOUND_HOLD * baseline.longest_holds
        if len(state.last) < len(self._tags):
            # Version 1 of the stored state left out the tags that only `running` reads.
            more = (0, len(self._tags) - len(state.last))
            state.last, state.held = (
                np.pad(state.last, more, constant_values=np.nan),
                np.pad(state.held, more),
            )

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> SensorState:
        tags = _watched(spec)
        named = active[cls.kind].suspects if cls.kind in active else []
        known = {suspect.tag: suspect.value for suspect in named if suspect.tag in tags}
        return SensorState(np.full(len(tags), np.nan), np.zeros(len(tags)), known)

    @classmethod
    def outlasts_model(cls, spec: UnitSpec, alarm: Event) -> bool:
        return bool(cls.fresh(spec, {cls.kind: alarm}).named)

    def on_block(self, block: ScoredBlock, times: Array) -> list[Finding]:
        if block.stopped:
            # Its tags hold still for a good reason.
            self.state.last[:] = np.nan
            return []
        state = self.state
        held, troubled = _count_holds(
            block.values.copy(), self._constants, self._max_held, state.last, state.held
        )
        if not (troubled or state.named or state.progress):
            return []
        values = block.values[:, : len(self._tags)]
        wanted = (np.isnan(values) | (held >= self._max_held)).any(axis=0) | self._is_constant
        wanted[[self._columns[tag] for tag in (*state.named, *state.progress)]] = True
        (columns,) = wanted.nonzero()
        readings, held, constants = values[:, columns], held[:, columns], self._constants[columns]
        moved = np.abs(readings - constants) > _SAME_SHARE * np.abs(constants)
        trouble = moved | (held >= self._max_held[columns])
        # Each reading counts 1. A sample that lacks most tags is `bad_data`'s.
        present = np.where(np.isnan(readings), -_MISSING_WEIGHT * self._needed[columns], 1.0)
        present *= ~bad_rows(block)[:, None]
        unsound = moved | (held > self._sound_hold[columns])
        flips = [
            flip
            for at, column in enumerate(columns.tolist())
            for flip in self._flips(column, readings[:, at], present[:, at], trouble[:, at], unsound[:, at])
        ]
        findings = []
        for row, together in groupby(sorted(flips, key=lambda flip: flip[:2]), key=lambda flip: flip[0]):
            worse = False
            for _, column, named, value in together:
                worse |= named
                if named:
                    state.named[self._tags[column]] = value
                else:
                    del state.named[self._tags[column]]
            findings.append(self._finding(times.item(row), worse))
        return findings

    def _flips(self, column: int, values: Array, present: Array, trouble: Mask, unsound: Mask) -> list[_Flip]:
        """The rows on which one tag gets into trouble or out of it."""
        state, tag = self.state, self._tags[column]
        named, value, progress = tag in state.named, state.named.get(tag), state.progress.pop(tag, 0.0)
        flips: list[_Flip] = []
        row = 0
        while row < len(values):
            # A piece at a time, so that many flips in a long block cost no more than a few.
            span = slice(row, row + _PIECE)
            if named:
                frozen = value is not None and not self._is_constant[column]
                # Longer than a sound hold, so that one twitch of a frozen tag does not clear it.
                goal = BACK_AFTER + (self._sound_hold.item(column) if frozen else 0)
                level = _level(progress, np.where(unsound[span] & (value is not None), -goal, present[span]))
                due = level >= goal
            else:
                level = _level(progress, -present[span])
                due = trouble[span] | (level >= _MISSING_WEIGHT * DEAD_AFTER)
            if not due.any():
                row, progress = span.stop, level.item(-1)
                continue
            row += int(due.argmax())
            named, value, progress = not named, values.item(row) if trouble[row] else None, 0.0
            flips.append((row, column, named, value))
            row += 1
        if progress:
            state.progress[tag] = progress
        return flips

    def _finding(self, time: float, worse: bool) -> Finding:
        named, constants = self.state.named, self._baseline.constants
        suspects = [
            Suspect(tag, value, constants.get(tag), units=self._baseline.units.get(tag))
            for tag, value in named.items()
        ]
        parts = [
            f"{words}: {name_some(tags)}"
            for fault, words in FAULTS.items()
            if (tags := [suspect.tag for suspect in suspects if fault_of(suspect) == fault])
        ]
        message = "; ".join(parts) or "the sensors are back to normal"
        return Finding(self.kind, bool(named), time, message, suspects=suspects, worse=worse)


def fault_of(suspect: Suspect) -> str:
    """What is wrong with a tag that a `sensor` alarm names."""
    return "dead" if suspect.value is None else "frozen" if suspect.expected is None else "moved"


def _watched(spec: UnitSpec) -> list[str]:
    """The unit's tags, up to those that only soft sensors read."""
    baseline = spec.baseline
    return spec.tags[: max(len(baseline.tags) + len(baseline.constants), spec.needed_columns[-1] + 1)]


@compiled
def _count_holds(
    values: Array, constants: Array, max_held: Array, last: Array, run: Array
) -> tuple[Array, bool]:
    """For each reading, how many in a row have had its value; and whether any needs a closer look."""
    held, troubled = np.zeros((len(values), len(last))), False
    for t in range(len(values)):
        for j in range(len(last)):
            value = values[t, j]
            read = value == value
            run[j] = (run[j] + 1 if value == last[j] else 1) if read else run[j]
            last[j] = value if read else last[j]
            held[t, j] = run[j] * read
            troubled |= (
                (not read)
                | (run[j] >= max_held[j])
                | (abs(value - constants[j]) > _SAME_SHARE * abs(constants[j]))
            )
    return held, troubled


def _level(start: float, steps: Array) -> Array:
    """A running sum that never falls below 0, as in a CUSUM."""
    sums = start + np.cumsum(steps)
    level: Array = sums - np.minimum(np.minimum.accumulate(sums), 0)
    return level

"""The `sensor` alarm: a tag that has frozen, or a constant one that has moved."""

from itertools import groupby

import msgspec
import numpy as np

from monitor.alarms.events import Event, Finding, Suspect
from monitor.engine.results import ScoredBlock
from monitor.engine.spec import UnitSpec
from monitor.engine.watchers.base import Active, Watcher
from monitor.records import Array, Indices, Mask, name_some

# A constant tag is back once it has read its old value this many times in a row.
BACK_AFTER = 20
# Single precision, which many gateways use, is exact to about a tenth of this.
_SAME_SHARE = 1e-6


class SensorState(msgspec.Struct):
    last: Array
    # Samples in a row, so far, with the value in `last`.
    held: Array
    # The tags in trouble, each with the value it had when it was named.
    named: dict[str, float]


class SensorCheck(Watcher[SensorState]):
    kind, category, state_type = "sensor", "attention", SensorState

    def __init__(self, spec: UnitSpec, state: SensorState) -> None:
        super().__init__(spec, state)
        baseline = spec.baseline
        self._baseline = baseline
        self._tags = [*baseline.tags, *baseline.constants]
        self._varying = len(baseline.tags)
        self._constants = np.array(list(baseline.constants.values()))
        never = np.full(len(self._constants), np.inf)
        self._most_held = np.concatenate([spec.frozen_after, never])
        self._always = np.isinf(self._most_held)

    @classmethod
    def fresh(cls, spec: UnitSpec, active: Active) -> SensorState:
        tags = [*spec.baseline.tags, *spec.baseline.constants]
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
        values = block.values[:, : len(self._tags)]
        columns, held = self._count_holds(values)
        if not len(columns):
            return []
        trouble = held >= self._most_held[columns]
        if constants := len(self._constants):
            away = np.abs(values[:, -constants:] - self._constants)
            trouble[:, -constants:] = away > _SAME_SHARE * np.abs(self._constants)
        if not self.state.named and not np.count_nonzero(trouble):
            return []
        flips = [
            flip
            for at, (column, troubled) in enumerate(
                zip(columns.tolist(), np.logical_or.reduce(trouble), strict=True)
            )
            if troubled or self._tags[column] in self.state.named
            for flip in self._flips(column, values[:, column], held[:, at], trouble[:, at])
        ]
        findings = []
        for row, together in groupby(sorted(flips), key=lambda flip: flip[0]):
            worse = False
            for _, column, named in together:
                worse |= named
                if named:
                    self.state.named[self._tags[column]] = values.item(row, column)
                else:
                    del self.state.named[self._tags[column]]
            findings.append(self._finding(times.item(row), worse))
        return findings

    def _count_holds(self, values: Array) -> tuple[Indices, Array]:
        """The columns that need a look, and for each of their values, how many samples in a row had it.

        The rest repeat too seldom to be frozen, and have changed on the last row.
        """
        state = self.state
        same = values == np.concatenate((state.last[None], values[:-1]))
        wanted = same[-1] | self._always
        wanted |= np.add.reduce(same, dtype=np.int32) + state.held >= self._most_held
        for tag in state.named:
            wanted[self._tags.index(tag)] = True
        (columns,) = wanted.nonzero()
        before, state.last, state.held = state.held, values[-1].copy(), np.ones(len(wanted))
        if not len(columns):
            return columns, before[:0]
        rows = np.arange(1.0, len(values) + 1)[:, None]
        began = np.where(same[:, columns], -before[columns], rows - 1)
        held: Array = rows - np.maximum.accumulate(began, axis=0, out=began)
        state.held[columns] = held[-1]
        return columns, held

    def _flips(self, column: int, values: Array, held: Array, trouble: Mask) -> list[tuple[int, int, bool]]:
        """The rows on which one tag gets into trouble or out of it. A missing value does neither."""
        flips = []
        stuck_at = self.state.named.get(self._tags[column])
        row = 0
        while row < len(values):
            if stuck_at is None:
                due = trouble[row:]
            elif column < self._varying:
                due = np.abs(values[row:] - stuck_at) > 0
            else:
                due = ~trouble[row:] & (held[row:] >= BACK_AFTER)
            if not due.any():
                break
            row += int(due.argmax())
            flips.append((row, column, stuck_at is None))
            stuck_at = values.item(row) if stuck_at is None else None
            row += 1
        return flips

    def _finding(self, time: float, worse: bool) -> Finding:
        named, constants = self.state.named, self._baseline.constants
        parts = []
        if frozen := [tag for tag in named if tag not in constants]:
            parts.append(f"frozen: {name_some(frozen)}")
        if moved := [tag for tag in named if tag in constants]:
            parts.append(f"constant in training, and moving now: {name_some(moved)}")
        suspects = [
            Suspect(tag, value, constants.get(tag), units=self._baseline.units.get(tag))
            for tag, value in named.items()
        ]
        message = "; ".join(parts) or "the sensors are back to normal"
        return Finding(self.kind, bool(named), time, message, suspects=suspects, worse=worse)

"""A monitor for each operating mode, and the choice among them. docs/modes.md gives the rules."""

from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from monitor.detectors import AnyDetector
from monitor.detectors.base import BlockStatistics, Detector, Diagnosis, Memory
from monitor.records import Array, Indices, Mask
from monitor.stats.precision import Precision

NO_MODE = -1
# The least misfit of a row that does not fit a mode, and the most with which that mode can take over.
_UNFIT, _NEAR = 4.0, 8.0
# Another mode takes over only where its misfit is this many times less.
_BETTER = 3.0
# In standard deviations. Beyond this, excusing the worst tag would leave only rounding error.
_FARTHEST = 1e4
# Single precision, which many gateways use, is exact to about a tenth of this.
_SAME_SHARE = 1e-6
# After a change, rows are scored this few at a time at first, since the next change discards the rest.
_MIN_AHEAD = 16


class _Stay(NamedTuple):
    """The rows of a block that one mode judged. Its reading may run on past them."""

    start: int
    rows: int
    mode: int
    reading: BlockStatistics


class Modal(Detector, tag="modal", kw_only=True):
    """Its own limits, means and standard deviations are those of its commonest mode."""

    names: tuple[str, ...]
    members: tuple[AnyDetector, ...]
    # For each mode, of its standardised tags, scaled so that its normal rows are within a distance of 1.
    precisions: Array
    # The samples in a row that must fit another mode before it takes over.
    dwell: int
    # The position of the tag that tells the mode, and its value in each.
    mode_tag: int | None = None
    codes: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        count, width = len(self.members), self.means.size
        self._check("precisions", count, width, width)
        if len(self.names) != count or self.dwell < 1 or self.precisions.diagonal(0, 1, 2).min() <= 0:
            raise ValueError("the modes do not match their monitors")
        if any(it.statistics != self.statistics or it.means.size != width for it in self.members):
            raise ValueError("the modes differ in their tags or statistics")
        if self.mode_tag is not None:
            self._check("codes", count)
            if not 0 <= self.mode_tag < width:
                raise ValueError("the mode tag is not among the tags")

    @property
    def uses_history(self) -> bool:
        return self.members[0].uses_history

    @property
    def level_statistics(self) -> tuple[str, ...]:
        return self.members[0].level_statistics

    @property
    def mode_names(self) -> tuple[str, ...]:
        return self.names

    def widened(self, factors: Array) -> Self:
        return replace(super().widened(factors), members=tuple(it.widened(factors) for it in self.members))

    def score(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        """`memory` is the present mode's own, and also has `mode`.

        It has `rival` while another mode is being counted in, and `changed` once one has taken over.
        """
        told = self._told(values)
        if "mode" not in memory:
            said = told is not None and told[0] != NO_MODE
            first = told[0] if told is not None and said else self._misfits(values[:1])[0].argmin()
            self._enter(memory, int(first))
        stays: list[_Stay] = []
        start, ahead, warming = 0, len(values), 0
        while start < len(values):
            mode, span = int(memory["mode"].item()), slice(start, start + ahead)
            rows, said_here = values[span], None if told is None else told[span]
            reading = self.members[mode].score(memory, self._as_seen_by(mode, rows, said_here), complete)
            kept, successor = self._next_change(memory, mode, rows, said_here, reading)
            stays.append(_Stay(start, kept, mode, reading))
            if "changed" not in memory:
                warming += min(reading.warming, kept)
            if successor != NO_MODE:
                self._enter(memory, successor)
                memory["changed"] = np.ones(1)
            start, ahead = start + kept, max(2 * kept, _MIN_AHEAD)
        if len(stays) == 1:
            return BlockStatistics(
                reading.statistics, reading.limits, reading.diagnose, warming, np.full(kept, mode)
            )
        modes = np.repeat([stay.mode for stay in stays], [stay.rows for stay in stays])
        statistics = np.concatenate([stay.reading.statistics[: stay.rows] for stay in stays])
        return BlockStatistics(
            statistics, self._limits[modes], partial(self._diagnose, stays), warming, modes
        )

    def expect(self, values: Array, missing: Mask | None) -> Array:
        """In the mode that each row is said to be in, or fits best."""
        modes, told = self._misfits(values).argmin(axis=1), self._told(values)
        modes = modes if told is None else np.where(told == NO_MODE, modes, told)
        expected = np.empty_like(values)
        for mode in np.unique(modes).tolist():
            own = modes == mode
            rows = self._as_seen_by(mode, values[own], None if told is None else told[own])
            expected[own] = self.members[mode].expect(rows, None if missing is None else missing[own])
        return expected

    def _enter(self, memory: Memory, mode: int) -> None:
        memory.clear()
        memory.update(self.members[mode].start(), mode=np.array([float(mode)]))

    def _told(self, values: Array) -> Indices | None:
        """The mode that the tag gives for each row."""
        if self.mode_tag is None:
            return None
        codes, tolerances = self._codes
        same = np.abs(values[:, self.mode_tag, None] - codes) <= tolerances
        return np.where(same.any(axis=1), same.argmax(axis=1), NO_MODE)

    def _as_seen_by(self, mode: int, values: Array, told: Indices | None) -> Array:
        """A code is a name, not a quantity: one that training never saw is far from them all."""
        if told is None or self.mode_tag is None:
            return values
        member, values = self.members[mode], values.copy()
        unknown = (told == NO_MODE) & ~np.isnan(values[:, self.mode_tag])
        values[:, self.mode_tag] = self.codes[mode] + unknown * (_FARTHEST * member.stds[self.mode_tag])
        return values

    def _next_change(
        self, memory: Memory, mode: int, values: Array, told: Indices | None, reading: BlockStatistics
    ) -> tuple[int, int]:
        """How many of the rows stay in `mode`, and the mode that takes over after them."""
        rival, run = memory.pop("rival", (NO_MODE, 0))
        end, successor = len(values), NO_MODE
        over = reading.statistics > reading.limits
        if told is not None and np.count_nonzero(told != mode):
            if len(others := np.flatnonzero((told != mode) & (told != NO_MODE))):
                end, successor = int(others[0]), int(told[others[0]])
            over &= (told == NO_MODE)[:, None]
        elif told is not None:
            return end, successor
        if not np.count_nonzero(over[:end]):
            return end, successor

        exceeded = np.flatnonzero(over[:end].any(axis=1))
        misfits = self._misfits(values[exceeded])
        best = misfits.min(axis=1)
        convincing = (best <= _NEAR) & (best * _BETTER < misfits[:, mode])
        last = -1
        for row, vote in zip(exceeded[convincing].tolist(), misfits[convincing].argmin(axis=1), strict=True):
            run = run + 1 if (row, vote) == (last + 1, rival) else 1
            last, rival = row, vote
            if run >= self.dwell:
                return row, int(vote)
        if last == len(values) - 1:
            memory["rival"] = np.array([rival, run], float)
        return end, successor

    def _misfits(self, values: Array) -> Array:
        """A column for each mode: at most 1 where the row fits, and `_UNFIT` or more where it does not.

        The latter leaves the worst tag out, so that no one sensor can pull a row into another mode.
        """
        gaps = np.isnan(values)
        missing = gaps if gaps.any() else None
        misfits = np.empty((len(values), len(self.members)))
        for mode, (member, precision) in enumerate(zip(self.members, self._precisions, strict=True)):
            standard = ((values - member.means) / member.stds).clip(-_FARTHEST, _FARTHEST)
            standard[gaps] = 0.0
            if self.mode_tag is not None:
                standard[:, self.mode_tag] = 0.0
            errors, variances = precision.residuals(standard, missing)
            pulls = errors / variances
            distances = np.vecdot(standard, pulls)
            rest = distances - (errors * pulls).max(axis=1)
            misfits[:, mode] = np.where(distances <= 1, distances, _UNFIT * np.maximum(rest, 1))
        return misfits

    def _diagnose(self, stays: list[_Stay], rows: Indices, without: Mask | None = None) -> Diagnosis:
        contributions, expected = np.empty((2, len(rows), self.means.size))
        ratios = np.empty(len(rows))
        places = np.searchsorted([stay.start for stay in stays], rows, "right") - 1
        for place in set(places.tolist()):
            stay, asked = stays[place], places == place
            found = stay.reading.diagnose(
                rows[asked] - stay.start, None if without is None else without[asked]
            )
            contributions[asked], expected[asked], ratios[asked] = found
        return Diagnosis(contributions, expected, ratios)

    @cached_property
    def _codes(self) -> tuple[Array, Array]:
        """A whole number is matched exactly, since long product numbers differ only in their last digit."""
        codes = np.array(self.codes)
        return codes, _SAME_SHARE * np.abs(codes) * (codes != codes.round())

    @cached_property
    def _limits(self) -> Array:
        return np.array([member.limits for member in self.members])

    @cached_property
    def _precisions(self) -> list[Precision]:
        return [Precision(matrix) for matrix in self.precisions]

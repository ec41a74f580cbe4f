"""Rows for the monitor of a whole area, joined from those that its units have scored."""

from collections.abc import Collection, Mapping

import numpy as np

from monitor.engine.spec import UnitSpec
from monitor.records import Array, Block, TagIndex

# Of one unit, while it waits for the others. Past this they are joined without those that lag.
_MAX_VALUES = 2_000_000


class _Member:
    def __init__(self, area_tags: list[str], tags: list[str]) -> None:
        places = TagIndex(area_tags).positions(tags)
        self.targets = [column for column, at in enumerate(places) if at is not None]
        self.sources = [at for at in places if at is not None]
        self.blocks: list[Block] = []
        self.rows = 0
        self.last = -np.inf

    def waiting(self) -> Block:
        if len(self.blocks) > 1:
            self.blocks = [Block(*map(np.concatenate, zip(*self.blocks, strict=True)))]
        return self.blocks[0]

    def drop_until(self, time: float) -> None:
        times, values = self.waiting()
        first = int(times.searchsorted(time, "right"))
        self.rows = len(times) - first
        self.blocks = [Block(times[first:], values[first:])] if self.rows else []


class AreaRows:
    """The slowest unit that is heard sets the clock. Each other gives its row that is nearest in time."""

    def __init__(self, area: UnitSpec, units: Mapping[str, UnitSpec]) -> None:
        self._width, self._reach = len(area.tags), (area.sampling_period or 0.0) / 2
        slowest_first = sorted(units.values(), key=lambda spec: -(spec.sampling_period or 0))
        self._members = {
            it.name: _Member(area.tags, it.tags) for it in slowest_first if not it.baseline.batch_tags
        }
        # The time of the last row given out.
        self._given = -np.inf

    @property
    def units(self) -> Collection[str]:
        return self._members.keys()

    @property
    def waiting(self) -> bool:
        return any(member.rows for member in self._members.values())

    def add(self, unit: str, times: Array, values: Array) -> None:
        member = self._members[unit]
        if times.item(0) < member.last:
            # Its clock has gone back, as in a replay. The first unit to do so takes the area with it.
            if member.last >= self._given - self._reach:
                self._given = -np.inf
                for other in self._members.values():
                    other.blocks, other.rows, other.last = [], 0, -np.inf
            member.blocks, member.rows = [], 0
        member.blocks.append(Block(times.copy(), values[:, member.sources]))
        member.rows += len(times)
        member.last = times.item(-1)

    def take(self, silent: Collection[str]) -> Block | None:
        """The rows for which every unit has been heard, but for the `silent` ones."""
        awaited = [member for name, member in self._members.items() if name not in silent]
        if full := [it for it in self._members.values() if it.rows * (len(it.sources) + 1) > _MAX_VALUES]:
            awaited = full
        if not awaited or not awaited[0].rows:
            return None
        reached = min(member.last for member in awaited) + self._reach
        if reached < awaited[0].blocks[0].times.item(0):
            return None
        clock = awaited[0].waiting().times
        times = clock[(clock > self._given) & (clock <= reached)]
        if not len(times):
            awaited[0].drop_until(self._given)
            return None
        values = np.full((len(times), self._width), np.nan)
        self._given = times.item(-1)
        for member in self._members.values():
            if member.rows:
                own = member.waiting()
                at = own.times.searchsorted(times + self._reach, "right") - 1
                near = (at >= 0) & (own.times[at] >= times - 1.5 * self._reach)
                values[np.ix_(near, np.array(member.targets, int))] = own.values[at[near]]
                member.drop_until(self._given)
        return Block(times, values)

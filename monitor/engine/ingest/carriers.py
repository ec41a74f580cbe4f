"""Which units a message feeds when it names none: those whose tags it carries."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from monitor.records import TagIndex, tag_key


class Share(NamedTuple):
    unit: str
    # For each of the unit's tags, its place among the message's names, or -1.
    places: list[int]


def namesakes(units: Mapping[str, Sequence[str]]) -> frozenset[str]:
    """Those with the very same tag names as another, as in a fleet of pumps. Names cannot tell them apart."""
    keys = {unit: frozenset(map(tag_key, tags)) for unit, tags in units.items()}
    counts = Counter(keys.values())
    return frozenset(unit for unit, own in keys.items() if counts[own] > 1)


class Carriers:
    def __init__(self, units: Mapping[str, Sequence[str]]) -> None:
        self._indexes = {unit: TagIndex(tags) for unit, tags in units.items()}
        self._units: dict[str, list[str]] = defaultdict(list)
        for unit, tags in units.items():
            for tag in tags:
                self._units[tag_key(tag)].append(unit)
        # A gateway repeats its names, and a plant has few gateways.
        self.shares = lru_cache(maxsize=16)(self._shares)

    def _shares(self, names: tuple[str, ...]) -> list[Share]:
        carried: dict[str, dict[str, int]] = defaultdict(dict)
        for place, name in enumerate(names):
            for unit in self._units.get(tag_key(name), ()):
                carried[unit][name] = place
        shares = []
        for unit, own in carried.items():
            places = [-1] * len(self._indexes[unit].tags)
            for column, name in self._indexes[unit].match(own).items():
                places[column] = own[name]
            shares.append(Share(unit, places))
        return shares

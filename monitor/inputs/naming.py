"""Which of a unit's tags a sender's name means."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache

from monitor.records import TagIndex

_PART_STARTS = re.compile(r"^|(?<=[./])")
_MAX_SENDERS = 16


class TagNames:
    """A name means the tag that it ends with, in whole parts: `Line1.Plc.FI101` and `a/FI101` mean FI101.

    The longest such ending counts. A tag in `renamed` answers only to the name given there.
    """

    def __init__(self, tags: list[str], renamed: Mapping[str, str]) -> None:
        self._tags = tags
        own = TagIndex(tags).match(renamed)
        self._index = TagIndex([renamed[own[at]] if at in own else tag for at, tag in enumerate(tags)])
        self.find: Callable[[str], str | None] = lru_cache(maxsize=50_000)(self._find)
        self._senders: defaultdict[str, list[Hashable]] = defaultdict(list)
        self._ambiguous: set[str] = set()

    @property
    def any_sent(self) -> bool:
        return bool(self._senders)

    def _find(self, name: str) -> str | None:
        for start in _PART_STARTS.finditer(name):
            if (column := self._index.find(name[start.start() :])) is not None:
                return self._tags[column]
        return None

    def is_ambiguous(self, tag: str, sender: Hashable) -> bool:
        """Note who sent a tag. A new sender may take over, but two that take turns are two sensors."""
        senders = self._senders[tag]
        if not senders or senders[-1] != sender:
            if sender in senders or len(senders) == _MAX_SENDERS:
                self._ambiguous.add(tag)
            else:
                senders.append(sender)
        return tag in self._ambiguous

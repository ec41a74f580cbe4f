"""Which of a unit's tags a sender's name means."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache

from monitor.records import tag_key

_PART_STARTS = re.compile(r"^|(?<=[./])")
_MAX_SENDERS = 16


class TagNames:
    """A name means the tag that it ends with, in whole parts: `Line1.Plc.FI101` and `a/FI101` mean FI101.

    The longest such ending counts. A tag in `renamed` answers only to the name given there.
    """

    def __init__(self, tags: list[str], renamed: Mapping[str, str]) -> None:
        renamed = {tag_key(tag): name for tag, name in renamed.items()}
        self._exact = {renamed.get(tag_key(tag), tag): tag for tag in tags}
        self._loose = {tag_key(name): tag for name, tag in self._exact.items()}
        self.find: Callable[[str], str | None] = lru_cache(maxsize=50_000)(self._find)
        self._senders: defaultdict[str, list[Hashable]] = defaultdict(list)
        self._contested: set[str] = set()

    @property
    def any_sent(self) -> bool:
        return bool(self._senders)

    def _find(self, name: str) -> str | None:
        for start in _PART_STARTS.finditer(name):
            ending = name[start.start() :]
            if tag := self._exact.get(ending) or self._loose.get(tag_key(ending)):
                return tag
        return None

    def is_contested(self, tag: str, sender: Hashable) -> bool:
        """Note who sent a tag. A new sender may take over, but two that take turns are two sensors."""
        senders = self._senders[tag]
        if not senders or senders[-1] != sender:
            if sender in senders or len(senders) == _MAX_SENDERS:
                self._contested.add(tag)
            else:
                senders.append(sender)
        return tag in self._contested

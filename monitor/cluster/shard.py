"""Which of N workers serves a unit."""

import hashlib
import re
from typing import NamedTuple

from monitor.errors import InputError


class Shard(NamedTuple):
    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise InputError(
                f"--shard: {text!r} is not I/N with I from 0 to N-1; two workers are 0/2 and 1/2"
            )
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def owner_of(self, key: str) -> "Shard":
        """Of an area, or of a unit that has none. Workers of every release must agree on this."""
        digest = hashlib.sha256(key.encode()).digest()
        return Shard(int.from_bytes(digest[:8], "big") % self.total, self.total)

    def owns(self, key: str) -> bool:
        return self.owner_of(key) == self


EVERY_UNIT = Shard(0, 1)

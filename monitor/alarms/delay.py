"""On-delay, off-delay and deadband: from exceeded samples to a steady alarm condition."""

from typing import Annotated

import msgspec

# What one sample says. UNSURE covers the deadband and missing data: it neither raises nor clears.
UNDER, UNSURE, OVER = b"\0", b"\1", b"\2"

Samples = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Deadband = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class AlarmRule(msgspec.Struct, frozen=True):
    """Raise after `on_delay` samples over a limit; clear after `off_delay` in a row on which every statistic
    is below its limit by the share `deadband`."""

    on_delay: Samples = 3
    off_delay: Samples = 20
    deadband: Deadband = 0.1
    # A delay that a person has set is a plain count. Otherwise the process alarm rises sooner on strong
    # evidence, and clears later if it keeps returning.
    exact_on_delay: bool = False
    exact_off_delay: bool = False


class DelayTimer(msgspec.Struct):
    active: bool = False
    # Samples in a row, so far, that speak for a change.
    run: int = 0

    def next_change(self, verdicts: bytes, start: int, on_delay: int, off_delay: int) -> int:
        """Take verdicts from `start` up to the one that flips the condition, and give its position.

        Gives -1 where none does.
        """
        wanted, delay = (UNDER, off_delay) if self.active else (OVER, on_delay)
        owed = max(delay - self.run, 1)
        if verdicts.startswith(wanted * owed, start):
            end = start + owed
        elif (found := verdicts.find(wanted * delay, start)) >= 0:
            end = found + delay
        else:
            rest = verdicts[start:]
            trailing = len(rest) - len(rest.rstrip(wanted))
            self.run = self.run + trailing if trailing == len(rest) else trailing
            return -1
        self.active, self.run = not self.active, 0
        return end - 1

    def changes(self, verdicts: bytes, on_delay: int, off_delay: int) -> list[tuple[int, bool]]:
        """Take all the verdicts. Gives the position of each flip, and the state after it."""
        flips = []
        row = -1
        while (row := self.next_change(verdicts, row + 1, on_delay, off_delay)) >= 0:
            flips.append((row, self.active))
        return flips

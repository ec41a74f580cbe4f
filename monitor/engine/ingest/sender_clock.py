"""How far a sender's clock has surely run while it says nothing."""

import math
from collections import deque

# Arrivals closer together than this are one burst.
_PAUSE = 0.5
_BURSTS_REMEMBERED = 16
# A gateway may save up this much. A longer burst is a replay or a backlog, unless a pause as long led to it.
_USUAL_SAVING = 30.0


class SenderClock:
    """Gateways save changes up and send them in bursts, so a pause is no proof that nothing changed."""

    def __init__(self) -> None:
        self._heard_at = math.nan
        self._newest = math.nan
        # By how many seconds each recent burst's oldest news was held back.
        self._delays: deque[float] = deque(maxlen=_BURSTS_REMEMBERED)
        self._burst_offset = self._overdue = self._believable = 0.0

    def note(self, first: float, newest: float, steady: float, most_delay: float) -> None:
        """The stream has moved on, by changes from the time `first` to `newest`."""
        pause = steady - self._heard_at
        if not pause < _PAUSE or first < self._newest:
            self._burst_offset = first - steady
            self._overdue = max(0.0, pause - (first - self._newest))
            self._believable = max(_USUAL_SAVING, min(pause + _PAUSE, most_delay))
            self._delays.append(0.0)
        delay = max(newest - steady - self._burst_offset, self._overdue)
        self._delays[-1] = delay if delay <= self._believable else 0.0
        self._heard_at, self._newest = steady, newest

    def reached(self, steady: float) -> float:
        if not self._delays:
            return -math.inf
        return self._newest + steady - self._heard_at - max(self._delays)

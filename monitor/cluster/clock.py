"""A worker's `Clock`, which follows the broker's timestamps."""

import time

from monitor.times import Now

# An idle stream says twice a second that it is idle. A longer step is an outage, or a clock that was set.
_MAX_STEP = 2.0


class StreamClock:
    """Its steady time stands while nothing is known, so a unit is not silent because its samples wait."""

    def __init__(self) -> None:
        self._steady = time.monotonic()
        self._stream_time: float | None = None
        self._received: float | None = None

    def __call__(self) -> Now:
        return Now(time.time(), self._steady)

    def on_messages(self, stream_time: float, received: float, replaying: bool) -> None:
        """A unit that skips samples which it has already scored is not silent either."""
        step = stream_time - (self._stream_time or stream_time)
        self._stream_time = stream_time
        self._advance(0 if replaying else step, received)

    def on_idle(self, received: float) -> None:
        step = received - (self._received or received)
        self._stream_time = self._stream_time and self._stream_time + step
        self._advance(step, received)

    def _advance(self, step: float, received: float) -> None:
        self._steady += min(max(step, 0), _MAX_STEP)
        self._received = received

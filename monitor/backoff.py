"""Exponential back-off: how long to wait before the next attempt."""


class Backoff:
    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self._wait = first

    def next_wait(self) -> float:
        wait, self._wait = self._wait, min(2 * self._wait, self._longest)
        return wait

    def reset(self) -> None:
        self._wait = self._first

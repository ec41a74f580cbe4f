"""How far each unit has come in the stream of samples."""

from typing import NamedTuple


class StreamPosition(NamedTuple):
    """A message of the stream. It, and all before it, have been dealt with."""

    seq: int = 0
    # The broker's time of receipt, in nanoseconds.
    stamp: int = 0


class ReadPositions:
    """One reader serves all units. It starts at the earliest, and the others pass over what they have had."""

    def __init__(self) -> None:
        self.read = StreamPosition()
        self.ahead: dict[str, StreamPosition] = {}
        # Once the stream has lost its end or been made anew, only time tells what is new.
        self.by_time = False

    def resume(self, saved: dict[str, StreamPosition]) -> None:
        self.read = min(saved.values(), default=StreamPosition())
        self.ahead = dict(saved)

    def is_new(self, unit: str, message: StreamPosition) -> bool:
        saved = self.ahead.get(unit)
        return saved is None or (message.stamp > saved.stamp if self.by_time else message.seq > saved.seq)

    def advance(self, to: StreamPosition) -> None:
        self.read = to
        if self.ahead:
            self.ahead = {
                unit: saved for unit, saved in self.ahead.items() if saved != to and not self.is_new(unit, to)
            }

    def of(self, unit: str) -> StreamPosition:
        return self.ahead.get(unit, self.read)

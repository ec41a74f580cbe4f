"""How far each unit has come in the stream of samples."""

from typing import NamedTuple


class Position(NamedTuple):
    """A message of the stream. It, and all before it, have been dealt with."""

    seq: int = 0
    # The broker's time of receipt, in nanoseconds.
    stamp: int = 0


class Progress:
    """One reader serves all units. It starts at the hindmost, and the others pass over what they have had."""

    def __init__(self) -> None:
        self.read = Position()
        self.ahead: dict[str, Position] = {}
        # Once the stream has lost its end or been made anew, only time tells what is new.
        self.by_time = False

    def resume(self, saved: dict[str, Position]) -> None:
        self.read = min(saved.values(), default=Position())
        self.ahead = dict(saved)

    def is_new(self, unit: str, message: Position) -> bool:
        saved = self.ahead.get(unit)
        return saved is None or (message.stamp > saved.stamp if self.by_time else message.seq > saved.seq)

    def advance(self, to: Position) -> None:
        self.read = to
        if self.ahead:
            self.ahead = {
                unit: saved for unit, saved in self.ahead.items() if saved != to and not self.is_new(unit, to)
            }

    def of(self, unit: str) -> Position:
        return self.ahead.get(unit, self.read)

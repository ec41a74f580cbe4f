"""An operator's action as data, so that it can be passed to the worker that has the unit."""

from typing import Literal

import msgspec

from monitor.alarms.board import Board
from monitor.alarms.events import Event
from monitor.times import Now


class OperatorAction(msgspec.Struct, frozen=True):
    verb: Literal["acknowledge", "shelve", "unshelve"]
    alarm: str
    by: str
    reason: str | None
    # How long a shelf lasts.
    seconds: float = 0.0

    def __call__(self, board: Board, now: Now) -> Event:
        if self.verb == "shelve":
            return board.shelve(self.alarm, self.by, self.reason, now.wall, self.seconds)
        action = board.acknowledge if self.verb == "acknowledge" else board.unshelve
        return action(self.alarm, self.by, self.reason, now.wall)

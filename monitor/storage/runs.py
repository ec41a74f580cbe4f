"""The daemon's own starts and stops, as entries for the history of events.

They have no id and go to no output, so a consumer that follows the ids never meets them.
"""

from collections.abc import Iterable
from typing import NamedTuple

from monitor.alarms.board import Board
from monitor.alarms.events import Event

KIND = "daemon"


class Run(NamedTuple):
    started: float
    # When it was last known to be running.
    seen: float
    stopped_cleanly: bool


def run_events(runs: Iterable[Run]) -> list[Event]:
    """The last run is the present one."""
    board, events = Board("", "", {}, {}), []
    for run in runs:
        how = (
            "was stopped" if run.stopped_cleanly else "ended without a clean stop, at this time or soon after"
        )
        events.append(board.notice(KIND, "started", "pcamon started", run.started))
        events.append(board.notice(KIND, "stopped", f"pcamon {how}", run.seen))
    return events[:-1]

"""An operator's action as data, so that it can be passed to the worker that has the unit."""

from typing import Literal

import msgspec

from monitor.alarms.events import Verdict


class OperatorAction(msgspec.Struct, frozen=True):
    verb: Literal["acknowledge", "shelve", "unshelve", "accept", "unaccept"]
    alarm: str
    by: str
    reason: str | None
    # How long a shelf lasts.
    seconds: float = 0.0
    # With this, an acknowledgement is for all the alarms of that incident.
    incident: str | None = None
    verdict: Verdict | None = None
    # The id of the alarm's latest event as the operator saw it, or 0 if they saw it normal.
    event: int | None = None
    # With an acknowledgement: which fault the alarm was, and what to do about it.
    fault: str | None = None
    fault_note: str | None = None

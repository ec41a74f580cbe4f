"""An operator's action as data, so that it can be passed to the worker that has the unit."""

from typing import Literal

import msgspec


class OperatorAction(msgspec.Struct, frozen=True):
    verb: Literal["acknowledge", "shelve", "unshelve", "accept", "unaccept"]
    alarm: str
    by: str
    reason: str | None
    # How long a shelf lasts.
    seconds: float = 0.0
    # With this, an acknowledgement is for all the alarms of that incident.
    incident: str | None = None

"""Whether an input's thread has its server, and how long it waits to try again."""

import logging

from monitor.backoff import Backoff

log = logging.getLogger(__name__)

_FIRST_WAIT, _MAX_WAIT = 0.5, 10.0


class ConnectionState:
    """Each change is logged once, however long an outage lasts."""

    def __init__(self, name: str) -> None:
        self.connected = False
        self._name = name
        self._cause: str | None = None
        self._backoff = Backoff(_FIRST_WAIT, _MAX_WAIT)

    def up(self) -> None:
        self.connected, self._cause = True, None
        self._backoff.reset()
        log.info("input %s is connected", self._name)

    def down(self, cause: str) -> float:
        """Gives the seconds to wait before the next attempt."""
        self.connected = False
        if cause != self._cause:
            log.warning("input %s is not connected, and keeps trying: %s", self._name, cause)
        self._cause = cause
        return self._backoff.next_wait()

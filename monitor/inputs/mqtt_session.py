"""What a daemon remembers of its session on an MQTT broker, so that a restart goes on with it."""

import hashlib
import logging
import secrets
from pathlib import Path

import msgspec

from monitor.errors import InputError
from monitor.storage.atomic import atomic_write

log = logging.getLogger(__name__)


class _Stored(msgspec.Struct):
    client_id: str
    filters: list[str] = []


class Session:
    """One file for each broker. A lost or damaged one costs only the messages that waited."""

    def __init__(self, folder: Path, url: str) -> None:
        self._path = folder / f"mqtt-{hashlib.sha256(url.encode()).hexdigest()[:16]}.json"
        try:
            self._stored = msgspec.json.decode(self._path.read_bytes(), type=_Stored)
        except (OSError, ValueError) as error:
            if not isinstance(error, FileNotFoundError):
                log.warning("cannot read %s, so %s gets a new client id: %s", self._path, url, error)
            # Every broker takes 23 letters and digits.
            self._stored = _Stored(f"pcamon{secrets.token_hex(8)}")
            self._save()

    @property
    def client_id(self) -> str:
        return self._stored.client_id

    @property
    def filters(self) -> list[str]:
        """Those that the broker may still hold for us."""
        return self._stored.filters

    def subscribed(self, filters: list[str]) -> None:
        if filters != self._stored.filters:
            self._stored.filters = filters
            self._save()

    def _save(self) -> None:
        try:
            with atomic_write(self._path) as file:
                file.write(msgspec.json.encode(self._stored))
        except (OSError, InputError) as error:
            log.error("cannot save %s, so a restart will lose the messages that wait: %s", self._path, error)

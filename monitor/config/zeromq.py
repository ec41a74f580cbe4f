"""The `zeromq` input and output."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from monitor.config.fields import ConfigSection
from monitor.errors import InputError

KeyFile = str | os.PathLike[str] | None


class Curve(ConfigSection):
    # Our own `.key_secret` file.
    key: Path
    # A folder of the `.key` files that may connect; or, to be the client, the server's `.key` file.
    clients: Path | None = None
    server: Path | None = None

    def __post_init__(self) -> None:
        if (self.clients is None) == (self.server is None):
            raise InputError("give either `clients` or `server`")
        for file in filter(None, (self.key, self.server)):
            if not file.is_file():
                raise InputError(f"there is no key file {file}; `pcamon keys` makes a pair")
        if self.clients and not self.clients.is_dir():
            raise InputError(f"there is no folder {self.clients}")

    @classmethod
    def of_client(cls, key: KeyFile, server_key: KeyFile) -> "Curve | None":
        if key is None and server_key is None:
            return None
        if key is None or server_key is None:
            raise InputError("CURVE needs both our own secret key and the server's public key")
        return cls(key=Path(key), server=Path(server_key))


class Link(ConfigSection):
    bind: str | None = None
    connect: str | None = None
    curve: Curve | None = None

    def __post_init__(self) -> None:
        if (self.bind is None) == (self.connect is None):
            raise InputError("give either `bind` or `connect`")
        match = re.fullmatch(r"tcp://\S+:(\d+)|ipc://.+", self.endpoint)
        if not match or not 0 < int(match[1] or 1) < 65536:
            raise InputError(f"{self.endpoint!r} is not an endpoint such as tcp://127.0.0.1:5555")

    @property
    def endpoint(self) -> str:
        return self.bind or self.connect or ""


class ZeromqInput(Link, tag_field="kind", tag="zeromq"):
    socket: Literal["sub", "pull"] = "sub"
    # Messages that may wait, for each peer. ZeroMQ cannot count bytes, so this many of the largest must fit.
    queue: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)] = 32


class ZeromqOutput(Link, tag_field="kind", tag="zeromq"):
    scores: bool = False

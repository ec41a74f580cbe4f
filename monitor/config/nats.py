"""The `nats` input and output."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from monitor.config.fields import ConfigSection, Duration, Secret
from monitor.config.tls import Tls
from monitor.errors import InputError

_URL = re.compile(r"(?:nats|tls)://(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?/?")
_LOOPBACK = re.compile(r"nats://(localhost|127(\.\d+){3}|\[::1\])(:|/|$)")


class NatsServers(ConfigSection, kw_only=True):
    # One or more servers of one cluster.
    url: str | tuple[str, ...]
    tls: Tls | None = None
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None
    # A `.creds` file: a user's JWT and seed.
    credentials: Path | None = None
    allow_plain_password: bool = False

    def __post_init__(self) -> None:
        for url in self.urls or [""]:
            if "@" in url:
                raise InputError("a secret does not belong in the URL; give a user and password, or a token")
            match = _URL.fullmatch(url)
            if not match or not 0 < int(match[1] or 1) < 65536:
                raise InputError(f"{url!r} is not a URL such as nats://127.0.0.1:4222")
        if (self.username is None) != (self.password is None):
            raise InputError("`username` and `password` go together")
        if sum(way is not None for way in (self.username, self.token, self.credentials)) > 1:
            raise InputError("give only one of `username`, `token` and `credentials`")
        exposed = not self.tls and not all(
            url.startswith("tls:") or _LOOPBACK.match(url) for url in self.urls
        )
        if (self.password or self.token) and exposed and not self.allow_plain_password:
            raise InputError("the secret could be read on the network; use tls://, or `allow_plain_password`")
        if self.credentials:
            _check_credentials(self.credentials)

    @property
    def urls(self) -> list[str]:
        written = self.url.split(",") if isinstance(self.url, str) else self.url
        return [url.strip() for url in written]

    @property
    def name(self) -> str:
        return ",".join(self.urls)


def _check_credentials(file: Path) -> None:
    """The client would search such a file without end for a part that it lacks."""
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    if b"BEGIN NATS USER JWT" not in content or b"BEGIN USER NKEY SEED" not in content:
        raise InputError(f"{file} is not a .creds file, which holds a user's JWT and seed")


class _Streams(NatsServers, kw_only=True):
    # For the streams that it creates. By default 3 in a cluster, and 1 on a lone server.
    replicas: Annotated[int, msgspec.Meta(ge=1, le=5)] | None = None


class NatsInput(_Streams, tag_field="kind", tag="nats", kw_only=True):
    keep: Duration = Duration(7 * 86400)
    most_gigabytes: Annotated[float, msgspec.Meta(ge=0.001, le=1e6)] = 2.0
    checkpoint_every: Duration = Duration(30)


class NatsOutput(_Streams, tag_field="kind", tag="nats", kw_only=True):
    keep: Duration = Duration(400 * 86400)
    most_events: Annotated[int, msgspec.Meta(ge=1, le=2**62)] = 1_000_000


def worker_streams(
    inputs: Sequence[object], outputs: Sequence[object]
) -> tuple[NatsInput, NatsOutput] | None:
    """With a `nats` input the daemon is a worker, and its events go to that cluster, listed or not."""
    source = next((link for link in inputs if isinstance(link, NatsInput)), None)
    if source is None:
        return None
    if len(inputs) > 1:
        raise InputError(
            "a `nats` input must be the only input, since no other can be replayed or shared out"
        )
    sinks = [link for link in outputs if isinstance(link, NatsOutput)]
    if len(sinks) > 1 or any(set(sink.urls) != set(source.urls) for sink in sinks):
        raise InputError("with a `nats` input there can be one `nats` output, and it needs the input's `url`")
    return source, sinks[0] if sinks else NatsOutput(url=source.url)

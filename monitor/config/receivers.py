"""The `webhook` and `alertmanager` outputs. No message here quotes a URL, which may hold a secret."""

import re
import ssl
from pathlib import Path
from typing import Annotated

import msgspec
from urllib3.exceptions import LocationParseError
from urllib3.util import Url, parse_url

from monitor.config.fields import ConfigSection, Duration, Secret
from monitor.errors import InputError

_OWN_LABELS = ("alertname", "unit", "alarm", "priority", "missed")
_Name = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]{1,64}\Z")]


class Receiver(ConfigSection, kw_only=True):
    # Its place in the journal is kept under this name, so correcting the URL loses nothing.
    name: _Name
    url: str | None = None
    secret_url: Secret | None = None
    token: Secret | None = None
    # The certificates to trust, in place of the system's.
    ca: Path | None = None
    timeout: Duration = Duration(10)

    def __post_init__(self) -> None:
        if (self.url is None) == (self.secret_url is None):
            raise InputError("give either `url` or `secret_url`")
        if self.address.auth and self.url:
            raise InputError("a password does not belong in the config; give that URL as `secret_url`")
        if self.address.auth and self.token:
            raise InputError("give either a password in the URL or a `token`")
        if self.token and not (self.token.value.isascii() and self.token.value.isprintable()):
            raise InputError("the token must be one line of ASCII text")
        if self.ca:
            try:
                ssl.create_default_context(cafile=self.ca)
            except OSError as error:
                raise InputError(f"cannot read certificates from {self.ca}: {error.strerror}") from None

    @property
    def address(self) -> Url:
        try:
            address = parse_url((self.secret_url.value if self.secret_url else self.url or "").strip())
        except LocationParseError:
            address = Url()
        if address.scheme not in ("http", "https") or not address.host:
            raise InputError("the URL should look like http://127.0.0.1:9093 or https://host/path")
        return address


class WebhookOutput(Receiver, tag_field="kind", tag="webhook", kw_only=True):
    name: _Name = "webhook"


class AlertmanagerOutput(Receiver, tag_field="kind", tag="alertmanager", kw_only=True):
    name: _Name = "alertmanager"
    resend: Duration = Duration(30)
    labels: dict[str, str | int] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resend < 1:
            raise InputError("`resend` must be at least 1s")
        for label in self.labels:
            if label in _OWN_LABELS:
                raise InputError(f"pcamon sets the label {label!r} itself; choose another name")
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", label):
                raise InputError(f"{label!r} cannot be a label's name; use ASCII letters, digits and _")


def check_names(outputs: tuple[object, ...]) -> None:
    names = [output.name for output in outputs if isinstance(output, Receiver)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two outputs are called {name!r}; give each its own `name`")

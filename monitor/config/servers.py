"""What the sections of inputs that log in to a server share."""

from urllib.parse import urlsplit

from monitor.config.fields import ConfigSection, Secret
from monitor.errors import InputError


class Login(ConfigSection, kw_only=True):
    url: str
    username: str | None = None
    password: Secret | None = None
    allow_plain_password: bool = False

    def check_url(self, schemes: tuple[str, ...], example: str) -> None:
        # The URL names the input in logs and metrics.
        if "@" in self.url or "?" in self.url:
            raise InputError("`url` may hold no login or query; use `username` and `password`")
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError(f"{self.url!r} is not a URL such as {example}")

    def check_password(self, encrypted: bool, cure: str) -> None:
        if self.password and not self.username:
            raise InputError("`password` goes with `username`")
        if self.password and not (encrypted or self.allow_plain_password):
            raise InputError(
                f"the password could be read on the network; {cure}, or set `allow_plain_password: true`"
            )

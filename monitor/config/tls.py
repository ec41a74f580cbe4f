"""The `tls` section of a link to a server."""

import ssl
from pathlib import Path

from monitor.config.fields import ConfigSection, Secret
from monitor.errors import InputError


class Tls(ConfigSection):
    # The authority that signed the server's certificate. Without it, those that the system trusts.
    ca: Path | None = None
    # Our own, where the server asks for one. The key may be in the certificate's file.
    certificate: Path | None = None
    key: Path | None = None
    key_password: Secret | None = None

    def __post_init__(self) -> None:
        if (self.key or self.key_password) and not self.certificate:
            raise InputError("`key` and `key_password` go with `certificate`")
        self.context()

    def context(self) -> ssl.SSLContext:
        """It checks the server's certificate and name."""
        for file in filter(None, (self.ca, self.certificate, self.key)):
            if not file.is_file():
                raise InputError(f"there is no file {file}")
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise InputError(f"cannot read {self.ca} as a PEM certificate: {error}") from None
        if self.certificate:
            # Given no password at all, OpenSSL would ask for one on the terminal.
            password = self.key_password.value if self.key_password else ""
            try:
                context.load_cert_chain(self.certificate, self.key, password)
            except OSError as error:
                raise InputError(
                    f"cannot use {self.certificate}: it needs to be PEM, with its `key` and, if that is "
                    f"encrypted, its `key_password` ({error})"
                ) from None
        return context

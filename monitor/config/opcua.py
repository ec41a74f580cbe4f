"""The `opcua` input."""

from pathlib import Path
from typing import Literal

import msgspec

from monitor.config.fields import ConfigSection, Duration, Secret
from monitor.config.servers import Login


class Security(ConfigSection):
    # Our own, each PEM or DER.
    certificate: Path
    key: Path
    # The only certificate that the server may show.
    server_certificate: Path
    key_password: Secret | None = None
    policy: Literal["Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"] = "Basic256Sha256"
    mode: Literal["SignAndEncrypt", "Sign"] = "SignAndEncrypt"


class OpcuaInput(Login, tag_field="kind", tag="opcua", kw_only=True):
    # By unit, then by tag.
    nodes: dict[str, dict[str, str]] = msgspec.field(default_factory=dict)
    # By tag, for every unit that has it.
    tags: dict[str, str] = msgspec.field(default_factory=dict)
    # Nodes whose source timestamp tells when their sample was taken. By default, soft sensors' targets.
    lab_nodes: tuple[str, ...] | None = None
    security: Security | None = None
    # How often the server samples and reports. The default follows the units' periods.
    interval: Duration | None = None

    def __post_init__(self) -> None:
        self.check_url(("opc.tcp",), "opc.tcp://127.0.0.1:4840")
        if not (self.nodes or self.tags):
            raise ValueError("give its `nodes` by unit, or its `tags`")
        # In any other mode it is the server that says whether the password is encrypted.
        encrypted = self.security is not None and self.security.mode == "SignAndEncrypt"
        self.check_password(encrypted, "add `security` with the mode SignAndEncrypt")

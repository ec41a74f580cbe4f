"""The `mqtt` input."""

import re
from typing import Annotated, Literal

import msgspec

from monitor.config.fields import ConfigSection
from monitor.config.servers import Login
from monitor.config.tls import Tls
from monitor.errors import InputError

UNIT_LEVEL = "{unit}"
_LEVEL = r"(?:\+|\{unit\}|[^/+#{}\x00]*)"
_FILTER = re.compile(rf"(?:{_LEVEL}/)*(?:{_LEVEL}|#)")


class Topic(ConfigSection):
    # A filter. One level may be `{unit}`, which is a `+` that names the unit.
    topic: Annotated[str, msgspec.Meta(min_length=1, max_length=10_000)]
    format: Literal["sample", "telegraf", "kepware", "value"] = "sample"
    unit: str | None = None
    # The sender's name for each tag that it calls something else.
    tags: dict[str, str] = msgspec.field(default_factory=dict)
    # The Telegraf tag whose value stands for the measurement's name.
    name_from: str | None = None
    # Telegraf sends a node only when it changes, so one that is left out is steady and not bad.
    changes_only: bool = False
    # Whether to take what the broker kept from before we subscribed. By default, plain values only.
    retained: bool | None = None

    def __post_init__(self) -> None:
        if not _FILTER.fullmatch(self.topic) or self.topic.count(UNIT_LEVEL) > 1:
            raise InputError(
                f"{self.topic!r} is not a topic filter; +, {UNIT_LEVEL} and a last # each fill a whole level"
            )
        if self.topic.startswith("$share/"):
            raise InputError("a shared subscription would get only some of the samples; leave out $share")
        if self.unit is not None and self.names_unit:
            raise InputError(f"give either `unit` or {UNIT_LEVEL} in the topic")
        if self.tags and self.format == "sample":
            raise InputError("`tags` goes with the formats telegraf, kepware and value")
        if (self.name_from or self.changes_only) and self.format != "telegraf":
            raise InputError(
                f"`{'name_from' if self.name_from else 'changes_only'}` goes with the format telegraf"
            )

    @property
    def names_unit(self) -> bool:
        return UNIT_LEVEL in self.topic

    @property
    def filter(self) -> str:
        return self.topic.replace(UNIT_LEVEL, "+")


class MqttInput(Login, tag_field="kind", tag="mqtt", kw_only=True):
    topics: Annotated[tuple[Topic, ...], msgspec.Meta(min_length=1)]
    tls: Tls | None = None
    # By default one is made up, and kept in the state folder.
    client_id: Annotated[str, msgspec.Meta(min_length=1)] | None = None
    qos: Literal[0, 1] = 1
    version: Literal[5, "3.1.1"] = 5

    def __post_init__(self) -> None:
        self.check_url(("mqtt", "mqtts"), "mqtt://127.0.0.1:1883 or mqtts://broker:8883")
        if self.tls and not self.encrypted:
            raise InputError("`tls` goes with an mqtts:// URL")
        self.check_password(self.encrypted, "use an mqtts:// URL")

    @property
    def encrypted(self) -> bool:
        return self.url.lower().startswith("mqtts:")

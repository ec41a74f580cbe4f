"""From an MQTT message to the intake, by one entry of `topics`."""

import logging
import re
from collections import defaultdict
from typing import Any, cast

import msgspec

from monitor.config.mqtt import UNIT_LEVEL, Topic
from monitor.engine.ingest.intake import Intake
from monitor.engine.ingest.wire import MAX_BYTES, MAX_ROWS, MAX_VALUES, RejectedError
from monitor.inputs.gateways import TagValue, from_kepware, from_value
from monitor.inputs.naming import TagNames
from monitor.inputs.telegraf import TelegrafDecoder

log = logging.getLogger(__name__)

# This many readings, with no tag among them, are a mistake in the config.
_MAX_UNMATCHED = 100
_WILDCARDS = {"+": "[^/]*", UNIT_LEVEL: "(?P<unit>[^/]*)", "#": ".*"}


class _Addressed(msgspec.Struct):
    unit: str | None = None


class Route:
    def __init__(self, config: Topic) -> None:
        self.takes_retained = config.format == "value" if config.retained is None else config.retained
        self._config = config
        self._intake: Intake | None = None
        self._names: dict[str | None, TagNames] = {}
        self._telegraf: defaultdict[str | None, TelegrafDecoder] = defaultdict(
            lambda: TelegrafDecoder(config)
        )
        self._unmatched = 0
        pattern = "/".join(_WILDCARDS.get(level) or re.escape(level) for level in config.topic.split("/"))
        # `a/#` also matches `a`.
        self._match = re.compile(re.sub(r"/\.\*$", "(?:/.*)?", pattern), re.DOTALL).fullmatch

    def matches(self, topic: str) -> bool:
        return bool(self._match(topic))

    def units_of(self, topic: str, payload: bytes, intake: Intake) -> list[str | None]:
        """Those that it may feed, for a topic that matches. None is for a sample that does not say."""
        match = self._match(topic)
        if (unit := match["unit"] if match and match.lastgroup else self._config.unit) is not None:
            return [unit]
        if self._config.format != "sample":
            names = self._names_of(None, intake)
            tags = [names.find(topic)] if self._config.format == "value" else intake.tags(None)
            return [*intake.units_with(filter(None, tags))]
        decode: Any = msgspec.json.decode if payload < b"\x80" else msgspec.msgpack.decode
        try:
            return [cast(_Addressed, decode(payload, type=_Addressed)).unit]
        except (ValueError, RecursionError):
            return [None]

    def offer(self, topic: str, payload: bytes, intake: Intake, only: str | None = None) -> None:
        """An empty payload only tells the broker to forget the retained one."""
        if not (match := self._match(topic)) or not payload:
            return
        unit = match["unit"] if match.lastgroup else self._config.unit
        if self._config.format == "sample":
            intake.add_payloads([payload], unit)
            return
        try:
            self._add(unit, topic, payload, intake, only)
        except RejectedError as error:
            intake.reject(error.args[0], f"on {topic[:200]}: {error.args[1]}")
        except (ValueError, RecursionError) as error:
            intake.reject("malformed", f"on {topic[:200]}, as {self._config.format}: {error!s:.200}")

    def _names_of(self, unit: str | None, intake: Intake) -> TagNames:
        # A reload brings a new intake, whose units may have other tags.
        if intake is not self._intake:
            self._intake, self._names = intake, {}
        if unit not in self._names:
            self._names[unit] = TagNames(intake.tags(unit), self._config.tags)
        return self._names[unit]

    def _add(self, unit: str | None, topic: str, payload: bytes, intake: Intake, only: str | None) -> None:
        """With no `unit` it is for all that have its tags, or for `only` one of them."""
        if len(payload) > MAX_BYTES:
            raise RejectedError("too_large", f"{len(payload)} bytes is over the limit of {MAX_BYTES}")
        tags, names = intake.tags(unit), self._names_of(unit, intake)
        updates: dict[float | None, dict[str, Any]] = {}
        ambiguous = None
        for time, name, series, value in self._readings(unit, topic, payload):
            if (tag := names.find(name)) is not None:
                if names.is_ambiguous(tag, (name, series)):
                    ambiguous, value = f"{tag} is sent by {name[:200]} and by another", None
                updates.setdefault(time, {})[tag] = value
            elif not names.any_sent:
                self._note_unmatched(unit, name)
        if len(updates) > MAX_ROWS or len(updates) * len(tags) > MAX_VALUES:
            raise RejectedError("too_large", f"{len(updates)} different times are too many for one message")
        # A gateway may list its changes tag by tag, not by time.
        for time in sorted(updates, key=lambda time: time or 0):
            if unit or only is None or only in intake.units_with(updates[time]):
                intake.add_values(unit or only, time, updates[time])
        if ambiguous:
            raise RejectedError("malformed", f"{ambiguous}, so it is missing; choose one under `tags`")

    def _note_unmatched(self, unit: str | None, name: str) -> None:
        self._unmatched += 1
        if self._unmatched == _MAX_UNMATCHED:
            message = "%s has sent no tag of %s so far, only names like %.200r; map them under `tags`"
            log.warning(message, self._config.topic, f"unit {unit}" if unit else "any unit", name)

    def _readings(self, unit: str | None, topic: str, payload: bytes) -> list[TagValue]:
        match self._config.format:
            case "telegraf":
                return self._telegraf[unit].readings(payload, self._names[unit].find)
            case "kepware":
                return from_kepware(payload)
            case _:
                return from_value(payload, topic)

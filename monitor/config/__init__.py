"""The daemon's config: one strict parse."""

import dataclasses
import ipaddress
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import yaml

from monitor.config.areas import AreaConfig, load_whole_area, members_by_area, whole_area_section
from monitor.config.fields import ConfigSection, Duration, Secret, convert_field
from monitor.config.mqtt import MqttInput
from monitor.config.nats import NatsInput, NatsOutput
from monitor.config.opcua import OpcuaInput
from monitor.config.receivers import AlertmanagerOutput, WebhookOutput, check_names
from monitor.config.recording import History, RecordingOutput
from monitor.config.units import UnitConfig, load_spec
from monitor.config.zeromq import ZeromqInput, ZeromqOutput
from monitor.engine.spec import UnitSpec, whole_area_name
from monitor.errors import ConfigError

InputConfig = ZeromqInput | MqttInput | OpcuaInput | NatsInput
OutputConfig = ZeromqOutput | AlertmanagerOutput | WebhookOutput | NatsOutput | RecordingOutput

T = TypeVar("T")


class Http(ConfigSection):
    listen: str = "127.0.0.1:9464"
    token: Secret | None = None
    # Further names by which a loopback listener is reached, as through a reverse proxy.
    hosts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        match = re.fullmatch(r"\S+:(\d+)", self.listen)
        if not match or not 0 < int(match[1]) < 65536:
            raise ValueError(f"{self.listen!r} is not an address such as 127.0.0.1:9464")

    @property
    def on_loopback(self) -> bool:
        host = self.listen.rpartition(":")[0].strip("[]")
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


class Retention(ConfigSection):
    keep: Duration = Duration(400 * 86400)
    most_events: Annotated[int, msgspec.Meta(ge=1)] = 1_000_000


class Config(ConfigSection, kw_only=True):
    inputs: Annotated[tuple[InputConfig, ...], msgspec.Meta(min_length=1)]
    outputs: tuple[OutputConfig, ...] = ()
    http: Http = msgspec.field(default_factory=Http)
    state_dir: Path
    journal: Retention = msgspec.field(default_factory=Retention)
    history: History = msgspec.field(default_factory=History)
    units: dict[str, UnitConfig] = msgspec.field(default_factory=dict)
    areas: dict[str, AreaConfig] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        check_names(self.outputs)

    def is_whole_area(self, unit: str) -> bool:
        return (area := self.units[unit].area) is not None and unit == whole_area_name(area)

    def shard_key(self, unit: str) -> str:
        """One worker has all the units of an area, so that it can join their alarms."""
        return self.units[unit].area or unit

    def load_spec(self, unit: str, loaded: Mapping[str, UnitSpec]) -> UnitSpec:
        """The monitor of a whole area comes after its units, and needs them `loaded`."""
        section = self.units[unit]
        if self.is_whole_area(unit):
            spec = load_whole_area(unit, section, [it for it in loaded.values() if it.area == section.area])
        else:
            spec = load_spec(unit, section)
        area = self.areas.get(section.area or "")
        return dataclasses.replace(spec, join_within=area.join_within) if area else spec

    def trained_units(self) -> list[str]:
        """All, but for the monitor of a whole area that `pcamon train --config` has not made."""
        return [name for name, it in self.units.items() if not self.is_whole_area(name) or it.model.exists()]


class _Units(ConfigSection):
    units: dict[str, dict[str, Any] | None] = msgspec.field(default_factory=dict)
    # Each `NAME.model` in this folder is a unit.
    units_from: Path | None = None
    unit_defaults: dict[str, Any] = msgspec.field(default_factory=dict)


class _Loader(yaml.SafeLoader):
    """Keys stay text, so a unit may be called 101 or NO; and one written twice is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is there twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def load_config(path: Path, live: bool = True) -> Config:
    """Unless it is to run `live`, only its units and areas are read, so it needs no inputs or secrets."""

    def convert(written: Any, kind: type[T], place: str = "") -> T:
        try:
            return msgspec.convert(written, kind, dec_hook=partial(convert_field, path.absolute().parent))
        except msgspec.ValidationError as error:
            raise ConfigError(f"{path}: {_in_plain_words(str(error), place)}") from None

    written = _read_yaml(path)
    listed = convert({key: written.pop(key) for key in _Units.__struct_fields__ if key in written}, _Units)
    if live:
        config = convert({"state_dir": "state", **written}, Config)
    else:
        if unknown := written.keys() - Config.__struct_fields__:
            raise ConfigError(f"{path}: unknown key `{min(unknown)}`")
        areas = convert(written.get("areas", {}), dict[str, AreaConfig], "areas")
        config = Config(inputs=(), state_dir=path.parent, areas=areas)
    sections = _units_in(listed.units_from)
    for name, section in listed.units.items():
        sections[name] = {**sections.get(name, {}), **(section or {})}
    if not sections:
        raise ConfigError(f"{path}: there are no units; list them under `units`, each with its `model`")
    named = ({**listed.unit_defaults, **section}.get("area") for section in sections.values())
    wholes = {whole_area_name(area) for area in named if isinstance(area, str)}
    for name, section in sections.items():
        if name not in wholes:
            _check_name(path, name, "a unit's")
            config.units[name] = convert(_over(listed.unit_defaults, section), UnitConfig, f"units.{name}")
    members = members_by_area(config.units)
    if unknown := config.areas.keys() - members.keys():
        raise ConfigError(f"{path}: `areas` names {min(unknown)!r}, which is no unit's `area`")
    for area, names in members.items():
        _check_name(path, area, "an area's")
        if len(names) > 1 and config.areas.get(area, AreaConfig()).watch_whole:
            name = whole_area_name(area)
            usual = whole_area_section(area, [config.units[each] for each in names], listed.unit_defaults)
            section = _over(usual, sections.get(name, {})) | {"area": area}
            config.units[name] = convert(section, UnitConfig, f"units.{name}")
    for output in config.outputs:
        if isinstance(output, RecordingOutput) and (unknown := set(output.units or ()) - config.units.keys()):
            raise ConfigError(f"{path}: the recording output names {min(unknown)!r}, which is not a unit")
    return config


def _check_name(path: Path, name: str, whose: str) -> None:
    if not name.strip(".") or "/" in name or not name.isprintable():
        raise ConfigError(f"{path}: {name!r} cannot be {whose} name; use printable text with no /")


def _over(defaults: dict[str, Any], section: dict[str, Any]) -> dict[str, Any]:
    """A section's own keys replace the defaults. Under `train` they do so one by one."""
    merged = defaults | section
    if isinstance(defaults.get("train"), dict) and isinstance(section.get("train"), dict):
        merged["train"] = defaults["train"] | section["train"]
    return merged


def _units_in(folder: Path | None) -> dict[str, dict[str, Any]]:
    if folder is None:
        return {}
    if not folder.is_dir():
        raise ConfigError(f"units_from: there is no folder {folder}")
    return {file.stem: {"model": str(file)} for file in sorted(folder.glob("*.model"))}


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        written = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise ConfigError(f"cannot read the config {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line and so might quote a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} is not YAML text; save it as UTF-8") from None
    if not isinstance(written, dict):
        raise ConfigError(f"{path} should hold keys such as `inputs` and `units`")
    return written


def _in_plain_words(problem: str, place: str) -> str:
    problem, _, within = problem.partition(" - at `$")
    place = (place + within.removesuffix("`")).lstrip(".")
    problem = problem.replace("Object contains unknown field", "unknown key")
    problem = problem.replace("Object missing required field", "missing key")
    return f"{place}: {problem}" if place else problem

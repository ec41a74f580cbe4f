"""The daemon's config: one strict parse."""

import ipaddress
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import yaml

from monitor.config.fields import ConfigSection, Duration, Secret, convert_field
from monitor.config.mqtt import MqttInput
from monitor.config.nats import NatsInput, NatsOutput
from monitor.config.opcua import OpcuaInput
from monitor.config.receivers import AlertmanagerOutput, WebhookOutput, check_names
from monitor.config.recording import RecordingOutput
from monitor.config.units import UnitConfig
from monitor.config.zeromq import ZeromqInput, ZeromqOutput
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
    units: dict[str, UnitConfig] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        check_names(self.outputs)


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


def load_config(path: Path) -> Config:
    def convert(written: Any, kind: type[T], place: str = "") -> T:
        try:
            return msgspec.convert(written, kind, dec_hook=partial(convert_field, path.absolute().parent))
        except msgspec.ValidationError as error:
            raise ConfigError(f"{path}: {_in_plain_words(str(error), place)}") from None

    written = _read_yaml(path)
    listed = convert({key: written.pop(key) for key in _Units.__struct_fields__ if key in written}, _Units)
    config = convert({"state_dir": "state", **written}, Config)
    sections = _units_in(listed.units_from)
    for name, section in listed.units.items():
        sections[name] = {**sections.get(name, {}), **(section or {})}
    if not sections:
        raise ConfigError(f"{path}: there are no units; list them under `units`, each with its `model`")
    for name, section in sections.items():
        if not name.strip(".") or "/" in name or not name.isprintable():
            raise ConfigError(f"{path}: {name!r} cannot be a unit's name; use printable text with no /")
        config.units[name] = convert({**listed.unit_defaults, **section}, UnitConfig, f"units.{name}")
    for output in config.outputs:
        if isinstance(output, RecordingOutput) and (unknown := set(output.units or ()) - config.units.keys()):
            raise ConfigError(f"{path}: the recording output names {min(unknown)!r}, which is not a unit")
    return config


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

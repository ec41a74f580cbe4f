"""Inputs checked against the units that they feed, with what they leave out filled in."""

import dataclasses
from collections.abc import Mapping

from msgspec.structs import replace

from monitor.config import Config, InputConfig
from monitor.config.fields import Duration
from monitor.config.mqtt import MqttInput, Topic
from monitor.config.opcua import OpcuaInput
from monitor.config.units import load_spec
from monitor.engine.spec import UnitSpec
from monitor.errors import ConfigError
from monitor.records import TagIndex, name_some
from monitor.times import format_duration

_REPORTS_PER_PERIOD = 4
_MIN_INTERVAL, _MAX_INTERVAL = 0.01, 1.0


def fit_inputs(config: Config, specs: dict[str, UnitSpec]) -> Config:
    """A unit that is fed tag by tag and has no `period` takes its model's, in `specs`."""
    units = _FedUnits(config, specs)
    inputs: list[InputConfig] = []
    urls = set()
    for written in config.inputs:
        if not isinstance(written, MqttInput | OpcuaInput):
            inputs.append(written)
            continue
        try:
            if written.url in urls:
                raise ConfigError("it is there twice; put all that it sends in one input")
            urls.add(written.url)
            if isinstance(written, MqttInput):
                inputs.append(replace(written, topics=tuple(_fit_topic(t, units) for t in written.topics)))
            else:
                inputs.append(_fit_opcua(written, units))
        except ConfigError as error:
            raise ConfigError(f"input {written.url}: {error}") from None
    return replace(config, inputs=tuple(inputs))


class _FedUnits:
    def __init__(self, config: Config, specs: dict[str, UnitSpec]) -> None:
        self._config = config
        self.specs = specs
        self.names = [name for name, spec in specs.items() if not spec.whole_area]

    def get(self, name: str) -> UnitSpec:
        if name not in self.specs or self.specs[name].whole_area:
            raise ConfigError(f"there is no unit {name!r}; the units are {name_some(self.names)}")
        return self.specs[name]

    def assemble(self, name: str) -> float:
        """See that the unit makes rows on a clock, and give its period."""
        spec = self.get(name)
        if not (period := spec.period or spec.baseline.period):
            raise ConfigError(
                f"it sends tag by tag, and the model of unit {name} has no sampling period; "
                "give the unit one, such as `period: 10s`"
            )
        if spec.period is None:
            timed = load_spec(name, replace(self._config.units[name], period=Duration(period)))
            self.specs[name] = dataclasses.replace(timed, join_within=spec.join_within)
        return period


def _fit_topic(topic: Topic, units: _FedUnits) -> Topic:
    if topic.unit is not None:
        units.get(topic.unit)
    if topic.format == "sample":
        return topic
    names = units.names if topic.unit is None else [topic.unit]
    for name in names:
        units.assemble(name)
    if topic.tags and not any(_own_tags(topic.tags, units.get(name)) for name in names):
        raise ConfigError(_no_tag_of(topic.tags, units.get(names[0])))
    return topic if topic.names_unit or len(names) > 1 else replace(topic, unit=names[0])


def _fit_opcua(config: OpcuaInput, units: _FedUnits) -> OpcuaInput:
    from monitor.inputs.opcua_identity import new_client, parse_node

    config = replace(config, nodes=_nodes_by_unit(config, units))
    period = min(units.assemble(name) for name in config.nodes)
    nodes = {name: _own_tags(written, units.get(name)) for name, written in config.nodes.items()}
    for name, written in config.nodes.items():
        if not nodes[name]:
            raise ConfigError(_no_tag_of(written, units.get(name)))
        for node in written.values():
            parse_node(node)
    if config.interval and config.interval > period:
        raise ConfigError(f"`interval` is longer than a unit's period, {format_duration(period)}")
    new_client(config)
    usual = min(max(period / _REPORTS_PER_PERIOD, _MIN_INTERVAL), _MAX_INTERVAL)
    labs = _lab_nodes(nodes, units)
    if others := [node for node in config.lab_nodes or () if node not in labs]:
        raise ConfigError(f"`lab_nodes` has {name_some(others)}, which feeds no soft sensor's target")
    return replace(
        config,
        nodes=nodes,
        lab_nodes=labs if config.lab_nodes is None else config.lab_nodes,
        interval=config.interval or Duration(usual),
    )


def _nodes_by_unit(config: OpcuaInput, units: _FedUnits) -> dict[str, dict[str, str]]:
    """A node under `tags` feeds every unit that has its tag."""
    shared = {name: own for name in units.names if (own := _own_tags(config.tags, units.get(name)))}
    if config.tags and not shared:
        raise ConfigError(_no_tag_of(config.tags, units.get(units.names[0])))
    return shared | {name: shared.get(name, {}) | own for name, own in config.nodes.items()}


def _lab_nodes(nodes: Mapping[str, Mapping[str, str]], units: _FedUnits) -> tuple[str, ...]:
    found = []
    for name, own in nodes.items():
        targets = [target for sensor in units.get(name).soft_sensors.values() for target in sensor.targets]
        found += [own[tag] for tag in TagIndex(targets).match(own).values()]
    return tuple(found)


def _own_tags(written: Mapping[str, str], spec: UnitSpec) -> dict[str, str]:
    """Those that the unit uses, as it spells them."""
    return {spec.tags[at]: written[name] for at, name in TagIndex(spec.tags).match(written).items()}


def _no_tag_of(written: Mapping[str, str], spec: UnitSpec) -> str:
    return (
        f"unit {spec.name} has none of the tags {name_some(list(written))}; "
        f"write its own tags on the left: {name_some(spec.tags)}"
    )

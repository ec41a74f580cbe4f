"""Areas: the units that share incidents, and the monitor that watches them together."""

import dataclasses
from collections.abc import Mapping
from typing import Any, get_args

from msgspec.structs import replace

from monitor.alarms.events import Priority
from monitor.alarms.running import Running
from monitor.config.fields import ConfigSection, Duration
from monitor.config.units import UnitConfig, load_spec
from monitor.engine.spec import UnitSpec, whole_area_name

# What the monitor of a whole area takes from `unit_defaults`. The other keys describe one unit's data.
_SHARED_KEYS = ("stale_after", "hand_over_after", "on_delay", "off_delay", "deadband", "train")
# Its units raise the quick alarms. It is there for lasting faults between them, so it can wait for more
# evidence, and add few false alarms to theirs.
_DELAY_FACTOR = 2


class AreaConfig(ConfigSection):
    join_within: Duration | None = None
    # Whether a model of all its tags looks for faults that show only between its units.
    watch_whole: bool = True


def members_by_area(units: Mapping[str, UnitConfig]) -> dict[str, list[str]]:
    """The units that are watched together. One of batches is not, since it has no steady level."""
    members: dict[str, list[str]] = {}
    for name, unit in units.items():
        if unit.area is not None and name != whole_area_name(unit.area):
            members.setdefault(unit.area, []).extend([] if "batch" in unit.train else [name])
    return members


def whole_area_section(area: str, members: list[UnitConfig], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The section of an area's monitor, where the config says nothing of it."""
    return {
        **{key: defaults[key] for key in _SHARED_KEYS if key in defaults},
        "model": str(members[0].model.with_name(f"{whole_area_name(area)}.model")),
        "priority": max((member.priority for member in members), key=get_args(Priority).index),
    }


def load_whole_area(name: str, config: UnitConfig, members: list[UnitSpec]) -> UnitSpec:
    """It stops when any of its units does, and waits as long as the longest delay that was set for one."""
    spec = load_spec(name, config)
    members = [member for member in members if not member.baseline.batch_tags]
    rule, running = spec.rule, spec.running
    if config.on_delay is None:
        rule = replace(rule, on_delay=_DELAY_FACTOR * rule.on_delay)
    for key in ("on_delay", "off_delay"):
        delays = [getattr(it.rule, key) for it in members if getattr(it.rule, f"exact_{key}")]
        if delays and getattr(config, key) is None:
            rule = replace(rule, **{key: max(delays), f"exact_{key}": True})
    if config.running is None:
        each = [it.running for it in members if it.running]
        when = tuple(dict.fromkeys(condition for it in each for condition in it.when))
        running = Running(when, max(it.settle for it in each)) if each else None
    return dataclasses.replace(spec, rule=rule, running=running)

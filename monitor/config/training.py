"""What a config says of how each unit is trained: its tags, its rows and its options."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from monitor.alarms.running import Running
from monitor.baseline import Settings
from monitor.config import Config
from monitor.config.units import UnitConfig
from monitor.errors import InputError
from monitor.preprocess.patterns import matching_columns
from monitor.records import RECORDED_ALARM, RECORDED_NORMAL, RECORDED_STOP, Table
from monitor.tables import ReadOptions
from monitor.tables.options import DEFAULTS, FILE_OPTIONS, seconds
from monitor.training.fitting import MAX_TAGS

Options = dict[str, Any]

# These choose rows and their clock after the export is read, so they may differ from unit to unit.
_CLOCK_OPTIONS = ("period", "max_age", "hold")
ROW_OPTIONS = ("start", "end", "skip", *_CLOCK_OPTIONS)
_KNOWN = (*Settings.__struct_fields__, "like", "labels", *ROW_OPTIONS, *FILE_OPTIONS)
_SPELLINGS = {"from": "start", "to": "end"}
_FLAGS = {RECORDED_ALARM, RECORDED_STOP, RECORDED_NORMAL}
# Of an area's false alarms, the share that goes to the monitor of the whole. Its units split the rest.
_WHOLE_AREA_SHARE = 0.5
# An area's monitor takes these from its units, where they all agree.
_AGREED = ("method", "limits", "gaps", "keep_upsets", "new_normal", "modes", "mode_tag", "hold", "max_age")


class Recipe(NamedTuple):
    """One unit's training, with its patterns resolved."""

    # The tags to model, and those that are only read, such as the tags of `running`.
    tags: list[str]
    others: list[str]
    options: Options


def written_options(unit: UnitConfig, folder: Path) -> Options:
    """Its `train` section. It learns on the clock and under the conditions that it will run with."""
    options: Options = {}
    for written, value in unit.train.items():
        key = written.lstrip("-").replace("-", "_")
        if key == "month_first":
            key, value = "day_first", not value
        if (key := _SPELLINGS.get(key, key)) not in _KNOWN:
            raise InputError(f"`train` has {written!r}, which is no option of pcamon train for one unit")
        options[key] = value
    if "like" in options:
        options["like"] = folder / str(options["like"])
    settle = unit.settle if isinstance(unit.settle, str) and (unit.running or "running" in options) else None
    live = {"running": unit.running, "settle": settle, "period": unit.period, "max_age": unit.max_age}
    return {key: value for key, value in live.items() if value} | options


def shared_reading(typed: ReadOptions, units: Iterable[Options], training: bool) -> ReadOptions:
    """For the one reading of the export: what was typed, then what every unit's options agree on."""
    units, agreed = list(units), {}
    for key in (*FILE_OPTIONS, *(ROW_OPTIONS if training else _CLOCK_OPTIONS)):
        given = [options[key] for options in units if key in options]
        if not given or getattr(typed, key) != getattr(DEFAULTS, key):
            continue
        if given.count(given[0]) == (len(given) if key in FILE_OPTIONS else len(units)):
            agreed[key] = given[0]
        elif key in FILE_OPTIONS:
            raise InputError(f"the units differ in `train.{key}`, but the export is read once for them all")
    if "period" not in agreed and typed.period is None and any("period" in options for options in units):
        agreed.pop("max_age", None)
    return replace(typed, **agreed)


def export_reading(config: Config, path: Path, typed: ReadOptions) -> ReadOptions:
    """The config knows how the plant's exports are laid out. A slip in `train` is for training to report."""
    written = []
    for unit in config.units.values():
        with suppress(InputError):
            written.append(written_options(unit, path.parent))
    return shared_reading(typed, written, training=False)


def own_reading(options: Options, shared: ReadOptions) -> ReadOptions:
    """The choice of rows that is left for one unit after the shared reading."""
    own = {key: options[key] for key in ROW_OPTIONS if options.get(key) not in (None, getattr(shared, key))}
    if shared.period is not None:
        own.pop("period", None)
        own.pop("max_age", None)
    return ReadOptions(timezone=shared.timezone, **own)


def fit_options(options: Options) -> Options:
    reading = {field.name for field in fields(ReadOptions)}
    return {key: value for key, value in options.items() if key not in reading and key != "like"}


def unit_recipe(unit: UnitConfig, options: Options, table: Table, alone: bool) -> Recipe:
    """Patterns are held against the whole export, so one `exclude` can serve every unit."""
    options = dict(options)
    include, exclude, labels = (_names(options.pop(key, ())) for key in ("include", "exclude", "labels"))
    if not (unit.tags or include or alone or "like" in options):
        raise InputError('it has no `tags`; list its names or patterns, such as tags: ["TI1*", FI101]')
    chosen = set(table.tags) - matching_columns([*exclude, *labels], table) - _FLAGS
    for patterns in filter(None, (_names(unit.tags), include)):
        chosen &= matching_columns(patterns, table)
    if not chosen:
        raise InputError("none of its `tags` is left: they are excluded, or hold no numbers")
    for key in ("mode_tag", "batch", "phase"):
        chosen.update(table.tags[at] for at in table.columns(_names(options.get(key))))
    read = {table.tags[at] for at in table.columns(Running.parse(_names(options.get("running"))).tags)}
    naming = [name for key in ("batch", "phase") for name in _names(options.get(key))]
    chosen.update(table.tags[at] for at in table.columns(naming))
    read = (read | _FLAGS) - chosen
    return Recipe([it for it in table.tags if it in chosen], [it for it in table.tags if it in read], options)


def whole_area_recipe(members: list[Recipe], own: Options, table: Table, reading: ReadOptions) -> Recipe:
    """All its units' tags, on the rows that every one of them learns from."""
    each = [member.options for member in members]
    options = {
        key: each[0][key] for key in _AGREED if all(key in it and it[key] == each[0][key] for it in each)
    }
    rows = [own_reading(it, reading) for it in each]
    starts, ends = zip(*(it.window() for it in rows), strict=True)
    united = {
        "running": tuple(dict.fromkeys(test for it in each for test in _names(it.get("running")))),
        "settle": max(seconds(it.get("settle")) or 0 for it in each),
        "period": max(seconds(it.period) or 0 for it in rows),
        "skip": [span for it in rows for span in it.skipped()],
        "start": max(starts) if any(it.start is not None for it in rows) else None,
        "end": min(ends) if any(it.end is not None for it in rows) else None,
    }
    options |= {key: value for key, value in own.items() if key not in ("like", "components")}
    options |= {key: value for key, value in united.items() if value}
    tags = tuple(tag for member in members for tag in member.tags)
    if (width := len(set(tags))) > MAX_TAGS:
        raise InputError(
            f"{width} tags are too many for one model; split the area, or set `watch_whole: false`"
        )
    return unit_recipe(UnitConfig(Path(), tags=tags), options, table, alone=False)


def shared_limits(config: Config, members: Mapping[str, list[str]]) -> dict[str, Options]:
    """Each unit's by default. An area's monitors together have the false rate and false alarms of one."""
    rate, shares = 1 - Settings().confidence, {}
    wholes = {unit.area: name for name, unit in config.units.items() if config.is_whole_area(name)}
    for area, names in members.items():
        if area in wholes:
            shares[wholes[area]] = _WHOLE_AREA_SHARE
        shares |= dict.fromkeys(names, (1 - _WHOLE_AREA_SHARE * (area in wholes)) / max(len(names), 1))
    return {
        name: {"confidence": min(round(1 - rate * share, 6), 0.999999), "alarm_share": share}
        for name, share in shares.items()
    }


def _names(given: Any) -> list[str]:
    several = isinstance(given, list | tuple)
    return [] if given is None else [str(name) for name in (given if several else [given])]

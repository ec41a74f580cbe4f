"""A first config for a plant, as text with comments for the person who will edit it."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import yaml

from monitor.plant.grouping import DraftUnit
from monitor.preprocess.patterns import matching

_HEAD = """\
# A draft from the names of the tags. Check each unit's tags and area, and rename them as you like.
# Paths are relative to this file. docs/config.md lists every key.

inputs:
  - kind: zeromq                    # or mqtt, opcua or nats
    bind: tcp://127.0.0.1:5555
    socket: pull

outputs:
  - kind: zeromq                    # or alertmanager, webhook or recording
    bind: tcp://127.0.0.1:5556

http:
  listen: 127.0.0.1:9464            # the status page, metrics and the API

"""
_UNITS = """\
# Units of one area share incidents, so give an area to those that an upset can pass between.
# A unit may also have, for example:  priority: high   running: [FI101 > 5]   train: {method: classic}
units:
"""


def draft_config(
    units: Sequence[DraftUnit],
    columns: Sequence[str],
    left_out: Mapping[str, str],
    reading: Mapping[str, Any],
) -> str:
    """`columns` are all those of the export, and `reading` the options that it took to read it."""
    text = _HEAD
    if reading:
        text += f"unit_defaults:\n  train: {_flow(dict(reading))}\n\n"
    text += _UNITS
    for unit in units:
        text += f"  {_flow(unit.name)}:\n"
        section = {
            "model": f"models/{unit.name}.model",
            "area": unit.area,
            "tags": _briefly(unit.tags, columns),
        }
        text += "".join(f"    {key}: {_flow(value)}\n" for key, value in section.items())
    if left_out:
        text += "\n# Left out. To watch one, add it to a unit's tags.\n"
        text += "".join(
            f"#   {ascii(tag) if not tag.isprintable() else tag}: {' '.join(why.split())}\n"
            for tag, why in left_out.items()
        )
    return text


def _briefly(tags: list[str], columns: Sequence[str]) -> list[str]:
    """One pattern, where their common beginning picks just these."""
    start = "".join(same[0] for same in takewhile(lambda it: len(set(it)) == 1, zip(*tags, strict=False)))
    # Back to the end of a whole part, so that the pattern also fits the tags of a later export.
    whole = start[: max(map(start.rfind, "./\\:_- ")) + 1]
    patterns = ([f"{each}*"] for each in (whole, start) if each)
    return next((it for it in patterns if matching(it, columns, required=False) == tags), tags)


def _flow(value: Any) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=100)
    return text.strip()[1:-1].replace("\n", "\n    ")

"""The history, and the `recording` output."""

from pathlib import Path
from typing import Annotated

import msgspec

from monitor.config.fields import ConfigSection, Duration


class RecordingOutput(ConfigSection, tag_field="kind", tag="recording"):
    folder: Path
    # None is all of them.
    units: tuple[str, ...] | None = None
    # Both bounds hold for each unit.
    keep: Duration = Duration(90 * 86400)
    most_megabytes: Annotated[float, msgspec.Meta(gt=0)] = 1000
    write_every: Duration = Duration(60)


class History(ConfigSection):
    """The recording that is kept of every unit which no `recording` output has."""

    enabled: bool = True
    # None is `history` in the `state_dir`.
    folder: Path | None = None
    keep: Duration = Duration(90 * 86400)
    # For all the units together.
    most_megabytes: Annotated[float, msgspec.Meta(gt=0)] = 10_000
    # None goes by the number of units.
    write_every: Duration | None = None


class HistoryOutput(ConfigSection):
    """`History`, as the daemon opens it."""

    settings: History
    folder: Path
    recorded_elsewhere: frozenset[str]

"""The `recording` output."""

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

"""The kinds of value that config sections share."""

import math
import os
from pathlib import Path
from typing import Any

import msgspec

from monitor.times import parse_duration

_LONGEST = 100 * 365 * 86400


class ConfigSection(msgspec.Struct, forbid_unknown_fields=True):
    """A ValueError from `__post_init__` is reported with the section's place in the file."""


class Duration(float):
    """Seconds, more than none."""


class Secret:
    """Read from a file or the environment. It does not show when printed."""

    def __init__(self, value: str) -> None:
        self.value = value

    def __repr__(self) -> str:
        return "Secret(...)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and other.value == self.value

    def __hash__(self) -> int:
        return hash(self.value)


def convert_field(folder: Path, kind: type, written: Any) -> Any:
    """msgspec's hook for the types above, and for paths, which are relative to the config's folder."""
    if kind is Duration:
        seconds = parse_duration(written)
        if not (math.isfinite(seconds) and 0 < seconds <= _LONGEST):
            raise ValueError(f"{written!r} must be longer than 0s and at most 100 years")
        return Duration(seconds)
    if kind is Path:
        if not isinstance(written, str):
            raise ValueError(f"{written!r} is not a path")
        return folder / Path(written).expanduser()
    if kind is Secret:
        return Secret(_read_secret(folder, written))
    raise NotImplementedError(kind)


def _read_secret(folder: Path, written: Any) -> str:
    match written:
        case {"env": str(name)} if len(written) == 1:
            if not (value := os.environ.get(name, "")):
                raise ValueError(f"the environment variable {name} is not set")
        case {"file": str(name)} if len(written) == 1:
            try:
                value = (folder / name).read_text("utf-8-sig", "replace").strip()
            except OSError as error:
                raise ValueError(f"cannot read {folder / name}: {error.strerror}") from None
            if not value:
                raise ValueError(f"{folder / name} is empty")
        case _:
            raise ValueError("a secret does not belong in the config; write {file: PATH} or {env: NAME}")
    return value

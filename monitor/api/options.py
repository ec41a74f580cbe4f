"""Keyword arguments that stand for a command's options."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from monitor.errors import InputError
from monitor.records import name_some
from monitor.tables import ReadOptions

_READING = [field.name for field in fields(ReadOptions)]


def split_options(options: Mapping[str, Any], own: Iterable[str] = ()) -> tuple[ReadOptions, dict[str, Any]]:
    """The options for reading, and the command's `own`. Any other is refused."""
    known = [*own, *_READING]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"there is no option {name_some(unknown)}; the options are {', '.join(known)}")
    reading = ReadOptions(**{name: value for name, value in options.items() if name in _READING})
    return reading, {name: value for name, value in options.items() if name not in _READING}


def as_tags(given: Any) -> tuple[str, ...]:
    """One name or several. A DataFrame's columns may be named by numbers, such as wavelengths."""
    if given is None:
        return ()
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(map(str, given if several else [given]))

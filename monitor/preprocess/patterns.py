"""Tags chosen by name or by shell-style pattern."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from monitor.errors import InputError
from monitor.records import Table, TagIndex, name_some, tag_key


def matching(patterns: Iterable[str], names: Sequence[str], required: bool = True) -> list[str]:
    """In the order of `names`, regardless of case. A tag's own name, such as `Flow [t/h]`, is no pattern."""
    index, keys = TagIndex(names), [tag_key(name) for name in names]
    places: set[int] = set()
    for pattern in patterns:
        if (exact := index.find(pattern)) is not None:
            places.add(exact)
            continue
        wanted = tag_key(pattern)
        found = {at for at, key in enumerate(keys) if fnmatchcase(key, wanted)}
        if not found and required:
            what = "that matches " * any(sign in pattern for sign in "*?[")
            raise InputError(f"the data has no tag {what}{pattern}; it has {name_some(names)}")
        places |= found
    return [names[at] for at in sorted(places)]


def matching_columns(patterns: Iterable[str], table: Table) -> set[str]:
    """Among its tags, and the columns that reading has set aside."""
    return set(matching(patterns, [*table.tags, *table.set_aside]))


def chosen(names: Sequence[str], include: Sequence[str], exclude: Sequence[str]) -> list[str]:
    """Those that the two leave. Here a pattern may match nothing."""
    excluded = set(matching(exclude, names, required=False))
    included = matching(include, names, required=False) if include else names
    return [name for name in included if name not in excluded]

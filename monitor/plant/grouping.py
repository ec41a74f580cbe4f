"""Units drafted from the names of tags. Correlation would find control loops, and not units."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

# The area of tags whose names do not tell one.
DEFAULT_AREA = "plant"
# One tag has no others to be judged against.
MIN_TAGS = 2

# What follows an instrument's name, as in FIC101.PV.
_ATTRIBUTE = re.compile(r"[./\\:_ -](?:PV|SP|OP|CV|MV|SV|CO|OUT|VAL|VALUE|MODE|F_CV)$", re.IGNORECASE)
# An engineering unit, whose slash is no path's.
_BRACKETS = re.compile(r"\s*[\[(][^\[(]*[\])]$")
_PATH = re.compile(r"[/\\:|]+|(?<!\d)\.|\.(?!\d)")
# ISA-5.1: the variable, a modifier, functions; then the loop, whose last two digits count within a unit.
_LOOP = re.compile(r"[A-Z](?:[DFQ]?[ACEIKRSTVYZ]{1,3}[HL]{0,2})?[-_ ]?(\d+)\d\d(?:[-_]?[A-Z]|[-_]\d\d?)?")
# As in TT_Reactor, where the first word is a kind of instrument, and the next one its place.
_INSTRUMENT = re.compile(r"[FLPT]D?(?:I[CT]?|T)[-_ ]+([^\W_]+)")
_PREFIX = re.compile(r"(\d+)(?=[^\W\d])|([^\W_]+)[-_ ]|([^\W\d_]{2,})\d")


class DraftUnit(NamedTuple):
    name: str
    area: str
    tags: list[str]


def group_tags(tags: Sequence[str]) -> tuple[list[DraftUnit], list[str]]:
    """The units, and the tags that fit none. Where the names tell nothing, all make one unit."""
    places = {tag: _place(tag) for tag in tags}
    for depth in range(max(map(len, places.values()), default=0), 1, -1):
        # A folder of one instrument belongs to the folder above it.
        sizes = Counter(places.values())
        places = {
            tag: place[:-1] if len(place) == depth and sizes[place] < MIN_TAGS else place
            for tag, place in places.items()
        }
    groups = defaultdict(list)
    for tag, place in places.items():
        groups[place].append(tag)
    kept = {place: own for place, own in groups.items() if place and len(own) >= MIN_TAGS}
    if 2 * sum(map(len, kept.values())) < len(tags):
        return [DraftUnit("unit", DEFAULT_AREA, list(tags))], []
    names, areas = _short_names(list(kept)), _short_names(list(dict.fromkeys(it[:-1] for it in kept)))
    units = [DraftUnit(names[place], areas[place[:-1]], own) for place, own in kept.items()]
    return units, [tag for tag, place in places.items() if place not in kept]


def _place(tag: str) -> tuple[str, ...]:
    """From the site down to the unit. Empty where the name tells nothing."""
    bare = _ATTRIBUTE.sub("", _BRACKETS.sub("", tag))
    *folders, last = [part.strip() for part in _PATH.split(bare) if part.strip()] or [""]
    if loop := _LOOP.fullmatch(last.upper()):
        own = f"{loop[1]}00"
    elif instrument := _INSTRUMENT.match(last):
        own = instrument[1]
    else:
        own = next(filter(None, prefix.groups())) if (prefix := _PREFIX.match(last)) else ""
    # In \\SERVER\TAG, the server is no part of the plant.
    if tag.startswith("\\\\"):
        folders = folders[1:]
    return tuple(folders or filter(None, [own]))


def _short_names(places: list[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """As few of the last parts as tell each from the others, in letters that suit a file's name."""

    def name(place: tuple[str, ...], parts: int) -> str:
        return re.sub(r"[^\w-]+", "_", "-".join(place[-parts:])).strip("_") or DEFAULT_AREA

    depths = range(1, max(map(len, places), default=0) + 2)
    counts = {parts: Counter(name(place, parts).casefold() for place in places) for parts in depths}
    names = {}
    for number, place in enumerate(places, 1):
        unique = (name(place, parts) for parts in depths if counts[parts][name(place, parts).casefold()] == 1)
        names[place] = next(unique, f"{name(place, 1)}.{number}")
    return names

"""What the words among a tag's values mean. That depends on the tag's other values."""

import math
import re
import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Mask, Table, name_some, tag_key, to_code
from monitor.tables.numbers import BAD
from monitor.tables.words import LABEL_NAME, UNIT, counted, plain
from monitor.vocabulary import STATUS, state_of

# More kinds of word than a historian has for one failure.
_FEW_WORDS = 3
_MAX_GRADES = 50
_NO_LABEL = re.compile(r"[-–—?]+|#?n/a|na|nan|null")
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]|\d+[-/]\d)\w[\w ./-]*")


@dataclass
class Meaning:
    """How the words of one tag were read."""

    missing: Counter[str] = field(default_factory=Counter)
    # Those of them that are in the period that the user chose.
    missing_in_period: Counter[str] = field(default_factory=Counter)
    states: list[str] = field(default_factory=list)
    unit: str | None = None
    # Of a tag that holds names: the text of each code.
    texts: dict[float, str] | None = None


def interpret(
    values: Array,
    words: pl.DataFrame | None,
    place: str,
    as_text: bool = False,
    as_labels: bool = False,
    chosen: Mask | None = None,
) -> Meaning:
    """Gives the words that are values their place in `values`. `words` is as `NumberReader` has them."""
    meaning = Meaning(texts={} if as_text else None)
    if words is None:
        return meaning
    all_words = words
    if not as_text and words["unit"].count():
        meaning.unit = _unit(values, words.drop_nulls("unit"), place, meaning.missing)
        words = words.filter(pl.col("unit").is_null())
    counts = dict(words.group_by("word", maintain_order=True).len().iter_rows())
    if meaning.texts is not None:
        coded = _label_code if as_labels else to_code
        worth = {word: code for word in counts if not math.isnan(code := coded(word))}
        meaning.texts = {code: word for word, code in reversed(worth.items())}
    else:
        worth = {word: state for word in counts if (state := state_of(word)) is not None}
        # Among readings, OFF says that the analyser is, and OPEN that the thermocouple is broken.
        if worth and not np.isin(values[np.isfinite(values)], (0, 1)).all():
            worth = {}
        meaning.states = list(worth)
    if worth:
        values[words["row"].to_numpy()] = words["word"].replace_strict(worth, default=BAD).to_numpy()
    meaning.missing.update({word: count for word, count in counts.items() if word not in worth})
    meaning.missing_in_period = meaning.missing
    if chosen is not None:
        within = all_words.filter(chosen[all_words["row"].to_numpy()])
        named = pl.col("word") if as_text else pl.coalesce("... " + pl.col("unit"), "word")
        meaning.missing_in_period = meaning.missing & Counter(within.select(named).to_series().to_list())
    return meaning


def _label_code(word: str) -> float:
    name = tag_key(word)
    return math.nan if _NO_LABEL.fullmatch(name) else float(zlib.crc32(name.encode(errors="replace")))


def _unit(values: Array, quantities: pl.DataFrame, place: str, missing: Counter[str]) -> str | None:
    """What follows most of a tag's numbers is its unit. After a few, it flags them, or is another unit."""
    counts = Counter(dict(quantities.group_by("unit", maintain_order=True).len().iter_rows()))
    unit = None
    if 2 * counts.total() > np.isfinite(values).sum():
        unit = counts.most_common(1)[0][0]
        others = [other for other in counts if other != unit and UNIT.fullmatch(other)]
        if others and UNIT.fullmatch(unit):
            raise mixed_units(place, unit, others[0])
        unit = unit if counts[unit] > 0.8 * counts.total() else None
    values[quantities.filter(pl.col("unit").ne_missing(unit))["row"].to_numpy()] = BAD
    missing.update({f"... {other}": count for other, count in counts.items() if other != unit})
    return unit


def mixed_units(place: str, one: str, other: str) -> TableError:
    return TableError(f"{place} has values in {one} and in {other}; export them in one unit")


def is_text(name: str, values: Array, meaning: Meaning, statuses: set[str]) -> bool:
    """Whether the tag holds names and not readings, even if some of the names look like numbers."""
    if not (words := meaning.missing):
        return False
    others = [word for word in words if word not in statuses and not STATUS.fullmatch(word)]
    codes = [word for word in words if _CODE.fullmatch(word) and not STATUS.fullmatch(word)]
    if not others and not codes:
        return False
    numbers, n_others = values[np.isfinite(values)], sum(words[word] for word in others)
    if not len(numbers):
        return 2 * n_others >= words.total()
    if n_others > len(numbers) and len(others) > _FEW_WORDS:
        return True
    if (numbers % 1).any():
        return False
    if LABEL_NAME.fullmatch(plain(name)):
        return True
    # A grade lasts, whereas a mistyped reading comes once.
    lasting = any(words[word] > 1 for word in codes)
    return lasting and len(np.unique(numbers)) <= min(_MAX_GRADES, len(numbers) / 2)


def tell(table: Table, meanings: dict[str, Meaning]) -> None:
    """Adds the units, the texts and what was made of the words to `table`."""
    for tag, meaning in meanings.items():
        if meaning.texts is not None:
            table.texts[tag] = meaning.texts | table.texts.get(tag, {})
        if meaning.unit:
            table.units.setdefault(tag, meaning.unit)
    if units := [f"{tag} ({meaning.unit})" for tag, meaning in meanings.items() if meaning.unit]:
        table.notes.append(f"Took the unit from the values of {name_some(units, 6)}.")
    if switches := [tag for tag, meaning in meanings.items() if meaning.states]:
        states = {tag_key(word): word for tag in switches for word in meanings[tag].states}
        read = [f"{word} as {state_of(word):g}" for word in states.values()]
        table.notes.append(f"Read {name_some(read)}, in {name_some(switches, 6)}.")
    total = Counter[str]()
    for missing in filter(None, (meaning.missing_in_period for meaning in meanings.values())):
        total.update(missing)
    if total:
        by_count = sorted(total.items(), key=lambda item: (-item[1], item[0]))
        kinds = name_some([f"{word[:30]!r} {count:,}" for word, count in by_count], 6)
        tags = name_some([tag for tag, meaning in meanings.items() if meaning.missing_in_period], 6)
        table.notes.append(f"Read {counted(total.total(), 'status word')} as missing ({kinds}), in {tags}.")

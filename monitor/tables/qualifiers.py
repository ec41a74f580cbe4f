"""Columns in which a lab says that a result is only a bound: `<` beside `0.5`."""

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array
from monitor.tables.numbers import BAD
from monitor.tables.preview import Preview
from monitor.tables.words import COUNTER_NAME, any_of

_BOUND = r"^\s*(?:[<>＜＞]=?|[≤≥])\s*$"
_NAME = any_of("qualifier|censor")
_LIMIT = any_of(r"limit|^spec(ification)?$|^(lo[dqr]|m?dl|rl|pql)$")


def find_qualifiers(view: Preview, among: list[int]) -> list[int]:
    """Known by what they hold or, while they are empty, by name."""
    found = []
    for at in among:
        if view.kinds[at] not in ("text", "empty"):
            continue
        # Before a limit, `<` belongs to the specification.
        specifies = any(map(_LIMIT.search, view.plain_names[at : at + 2]))
        if _NAME.search(view.plain_names[at]):
            found += [at] * (view.kinds[at] == "empty" or _holds_bounds(view, at))
        elif not specifies and _holds_bounds(view, at):
            found.append(at)
    return found


def _holds_bounds(view: Preview, at: int) -> bool:
    return bool(view.block.to_series(at).cast(pl.String).str.contains(_BOUND).any())


def holds_nothing_else(view: Preview, at: int) -> bool:
    """Other flags among the bounds may be qualities."""
    cells = view.block.to_series(at).cast(pl.String)
    return cells.str.contains(rf"{_BOUND}|^\s*=?\s*$").all()


def qualified(view: Preview, qualifiers: list[int], among: list[int]) -> dict[int, int]:
    """The column of values that each is for: the only one, the one it names, or the one beside it."""
    names = view.plain_names
    values = [at for at in among if at not in qualifiers]
    if len(values) > 1:
        values = [at for at in values if view.kinds[at] in ("number", "empty")]
        values = [at for at in values if not (names[at] and COUNTER_NAME.fullmatch(names[at]))]
        values = [at for at in values if not _LIMIT.search(names[at])]
    owners = {}
    for at in qualifiers:
        named = [
            to
            for to in values
            if names[to] and (names[at].startswith(names[to]) or names[at].endswith(names[to]))
        ]
        if found := values if len(values) == 1 else named:
            owners[at] = max(found, key=lambda to: len(names[to]))
    rest = [at for at in qualifiers if at not in owners]
    sides = [side for side in (-1, 1) if all(at + side in values for at in rest)]
    if len(sides) == 1:
        return owners | {at: at + sides[0] for at in rest}
    for at in rest:
        if _holds_bounds(view, at):
            raise TableError(
                f"{view.sheet.place}: column {view.sheet.name(at)!r} holds < or >, but it is unclear "
                "for which values; name it after their column, as in 'SO2 qualifier'"
            )
    return owners


def read_bounds(
    values: Array, cells: pl.Series, qualifiers: pl.Series, words: pl.DataFrame | None
) -> pl.DataFrame | None:
    """Makes each bound the word that it would be in one cell. Gives `words`, as `NumberReader` has them."""
    qualifiers = qualifiers.cast(pl.String)
    bound = qualifiers.str.contains(_BOUND).fill_null(False).to_numpy() & np.isfinite(values)
    if not bound.any():
        return words
    values[bound] = BAD
    word = qualifiers.filter(bound).str.strip_chars() + cells.filter(bound).cast(pl.String).str.strip_chars()
    met = pl.DataFrame({"row": np.flatnonzero(bound), "word": word}).with_columns(
        unit=pl.lit(None, pl.String)
    )
    return met if words is None else pl.concat([words.filter(~bound[words["row"].to_numpy()]), met])

"""Which tag each row of the long sheets is a reading of. It may take several columns to say."""

from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import Array, Indices, name_some, tag_key
from monitor.tables.content import Content
from monitor.tables.words import LABEL_NAME, REMARK_NAME, SOURCE_NAME, UNIT_NAME, VALUE_NAME, plain, tidy

# No column of a file has these among its plain names.
_TAG, _TIME = "_tag", "_time"


class Series(NamedTuple):
    # In the order met, each under its first spelling.
    tags: list[str]
    # For each row, a position in `tags`.
    numbers: Indices
    # The columns that the names are made of.
    columns: list[int]


def find_series(contents: list[Content], times: list[Array]) -> list[Series]:
    """All sheets are judged together, since each may hold one machine."""
    sources = [{plain(content.name(at)): at for at in content.roles.sources} for content in contents]
    frames = [
        pl.DataFrame({name: _text(content, at) for name, at in own.items()} | {_TIME: seconds}).with_columns(
            pl.concat_str([_text(content, at) for at in content.roles.tags], separator=".").alias(_TAG)
        )
        for content, own, seconds in zip(contents, sources, times, strict=True)
    ]
    keys = _keys(pl.concat(frames, how="diagonal"), contents[0]) if any(sources) else [_TAG]
    found = []
    for content, own, frame in zip(contents, sources, frames, strict=True):
        present = [key for key in keys if key in frame] or [_TAG]
        cells = frame[present[0]]
        if len(present) > 1:
            parts = pl.col(present).str.strip_chars().replace("", None)
            cells = frame.select(pl.concat_str(parts, separator=".", ignore_nulls=True)).to_series()
        columns = [at for key in present for at in (content.roles.tags if key == _TAG else [own[key]])]
        found.append(Series(*_numbered(cells.fill_null("")), columns))
    return found


def _text(content: Content, at: int) -> pl.Series:
    return content.cells[at].cast(pl.String)


def _keys(rows: pl.DataFrame, content: Content) -> list[str]:
    """The tag's column, and before it each other without which two series would be taken for one."""
    others = [name for name in rows.columns if name not in (_TAG, _TIME)]
    others.sort(key=lambda name: not SOURCE_NAME.fullmatch(name))
    keys = [_TAG]
    if VALUE_NAME.fullmatch(plain(rows[_TAG][0] or "")) and rows[_TAG].n_unique() == 1:
        # A database's one field, `value`, names nothing.
        keys = [name for name in others if SOURCE_NAME.fullmatch(name)][:1] or keys
    for name in others:
        if name in keys or not _tells_apart(rows, keys, name, content):
            continue
        keys.insert(len(keys) - (keys[-1] == _TAG), name)
    return keys


def _tells_apart(rows: pl.DataFrame, keys: list[str], name: str, content: Content) -> bool:
    rows = rows.filter(pl.col(name).str.strip_chars() != "")
    count = rows.n_unique([*keys, name]) if rows.height else 0
    if not count or count == rows.n_unique(keys):
        return False
    if SOURCE_NAME.fullmatch(name):
        return True
    if count > rows.height / 2:
        return False
    if rows.n_unique([_TIME, *keys, name]) - rows.n_unique([_TIME, *keys]) > rows.height / 10:
        return True
    if UNIT_NAME.fullmatch(name) or LABEL_NAME.fullmatch(name) or REMARK_NAME.fullmatch(name):
        return False
    changes = rows.sort(_TIME).select((pl.col(name) != pl.col(name).shift()).over(keys).mean()).item()
    if changes > 0.3 and count <= rows.height / 4:
        tag = content.name(content.roles.tags[0])
        title = next((title for title in content.sheet.names if plain(title) == name), name)
        kinds = name_some(rows[name].unique().sort().to_list())
        raise TableError(
            f"{content.sheet.place}: a tag's readings take turns among {kinds} "
            f"in column {title!r}; pass --tag-column {title!r} --tag-column {tag!r} if those are different "
            f"tags, or else --tag-column {tag!r}"
        )
    return False


def _numbered(cells: pl.Series) -> tuple[list[str], Indices]:
    numbers: dict[str, int] = {}
    tags: list[str] = []
    by_spelling = {}
    for written in cells.unique(maintain_order=True):
        name = tidy(written)
        if tag_key(name) not in numbers:
            numbers[tag_key(name)] = len(tags)
            tags.append(name)
        by_spelling[written] = numbers[tag_key(name)]
    return tags, np.asarray(cells.replace_strict(by_spelling, return_dtype=pl.Int64).to_numpy())

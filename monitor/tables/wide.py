"""A sheet with a column per tag: which columns are sensors, and which are set aside."""

import numpy as np
import polars as pl

from monitor.errors import TableError
from monitor.records import LONG_NUMBER, Array, Table, name_some, to_code
from monitor.tables.content import Content
from monitor.tables.epochs import DAY
from monitor.tables.matrix import keep_columns
from monitor.tables.meanings import Meaning, interpret, is_text, tell
from monitor.tables.options import ANY_TEXT
from monitor.tables.words import COUNTER_NAME, TIME_NAME, plain, refuse_repeats

# Fewer rising values than these may well be the settings of an experiment.
_LONG_COUNT = 30
_LABELS = ("text", "times without a date")


def wide_table(content: Content, times: Array | None) -> Table:
    """This uses up `content.values`."""
    sheet, values = content.sheet, content.values
    reasons = {at: "text" for at in content.roles.texts if at not in content.columns}
    reasons |= content.roles.reasons(sheet)
    sensors: dict[str, int] = {}
    kept, counter = [], None
    no_words = Meaning()
    chosen = sheet.options.chosen(times) if times is not None and sheet.options.chooses_period else None
    meanings = {
        at: interpret(
            values[:, position],
            content.words.get(at),
            f"{sheet.place}, column {content.name(at)!r}",
            sheet.options.is_text(content.name(at)),
            sheet.options.is_label(content.name(at)),
            chosen,
        )
        if at in content.words or at in content.cells
        else no_words
        for position, at in enumerate(content.columns)
    }
    # A word that stands among numbers in one column is a status word in all.
    statuses = {
        word
        for position, meaning in enumerate(meanings.values())
        if (met := meaning.missing)
        and np.isfinite(values[:, position]).sum() > met.total()
        and not is_text(content.name(content.columns[position]), values[:, position], meaning, set())
        for word in met
    }
    for position, at in enumerate(content.columns):
        column, name = values[:, position], content.name(at)
        if (
            not sheet.names[at]
            and (sheet.has_header or at + 1 == len(sheet.names))
            and np.isnan(column).all()
        ):
            continue
        if name in sensors and np.array_equal(column, values[:, sensors[name]], equal_nan=True):
            content.notes.append(f"{name} is there twice with the same values, and was read once.")
            continue
        # 12E3 is a number, but not to those who make it.
        codes = _like_exponents(content.cells[at]) if at in content.cells else []
        text = is_text(name, column, meanings[at], statuses) or bool(codes)
        if text and ANY_TEXT in sheet.options.text_tags:
            meanings[at] = interpret(column, content.words.get(at), name, as_text=True, chosen=chosen)
        if (texts := meanings[at].texts) is not None:
            texts |= {to_code(code): code for code in codes}
            if at in content.cells:
                texts |= _keep_digits(content.cells[at], column)
            sensors[name] = position
            kept.append(position)
        elif text:
            reasons[at] = "text"
        elif reason := _counts_rows(column, sheet.names[at] if sheet.has_header else None, first=at == 0):
            reasons[at] = reason
            counter = position if counter is None else counter
        else:
            sensors[name] = position
            kept.append(position)
    tags = [content.name(content.columns[position]) for position in kept]
    if not tags:
        others = name_some([content.name(at) for at in reasons])
        raise TableError(f"{sheet.place} has no column of sensor values, only {others}")
    refuse_repeats(tags, sheet.place)

    if times is not None and sheet.is_file and not sheet.options.tag_column:
        _refuse_stacked(content, times, [at for at in content.cells if reasons.get(at) == "text"])

    labels = None
    if named := [at for at in sorted(reasons) if at in content.cells and reasons[at] in _LABELS]:
        labels = content.cells[named[0]].cast(pl.String).str.strip_chars().fill_null("").to_list()
    elif counter is not None:
        labels = [f"{number:.15g}" for number in values[:, counter].tolist()]
    table = Table(
        tags,
        keep_columns(values, kept),
        times,
        {
            content.name(at): unit
            for at, unit in sheet.units.items()
            if at < len(sheet.names) and content.name(at) in sensors
        },
        labels,
        {content.name(at): reasons[at] for at in sorted(reasons)},
        list(content.notes),
    )
    tell(table, {tag: meanings[content.columns[position]] for tag, position in sensors.items()})
    return table


def _like_exponents(cells: pl.Series) -> list[str]:
    written = cells.cast(pl.String).unique().str.strip_chars()
    return sorted(written.filter(written.str.contains(r"^\d+[eE]\d+$")))


def _keep_digits(cells: pl.Series, column: Array) -> dict[float, str]:
    """The texts of names that would lose digits as numbers, such as 007. Their codes go into `column`."""
    written = cells.cast(pl.String).str.strip_chars()
    rows = written.str.contains(f"^(0[0-9]+|{LONG_NUMBER.pattern})$").fill_null(False).to_numpy()
    rows = rows & np.isfinite(column)
    names = written.filter(rows)
    codes = {name: to_code(name) for name in names.unique(maintain_order=True)}
    if codes:
        column[rows] = names.replace_strict(codes).to_numpy()
    return {code: name for name, code in codes.items()}


def _refuse_stacked(content: Content, times: Array, texts: list[int]) -> None:
    """Rows of several machines, one under the other, would be taken for samples of one."""
    if not texts or not (times % DAY).any() or (np.diff(times) > 0).all():
        return
    n_times = len(np.unique(times))
    for at in texts:
        rows = pl.DataFrame({"time": times, "text": content.cells[at]})
        few = rows["text"].n_unique() <= min(n_times, len(times) / 3)
        if few and 1.5 * n_times < rows.n_unique() > 0.95 * len(times):
            raise TableError(
                f"{content.sheet.place} has a row for each {content.name(at)} at one time; pass --tag-column "
                f"{content.name(at)!r} to give each its own tags, "
                "or --tag-column none to keep the rows as they are"
            )


def _counts_rows(column: Array, name: str | None, first: bool) -> str | None:
    """Why the column only says which row this is, if so. A short run of 1, 2, 3 may be real data."""
    named = name is not None and COUNTER_NAME.fullmatch(plain(name)) and (first or bool(name))
    elapsed = name is not None and TIME_NAME.fullmatch(plain(name))
    if not (named or elapsed or first) or not np.isfinite(column).all():
        return None
    steps = np.diff(column)
    whole = not (column % 1).any()
    if named and not name:
        return "a row counter" if whole else None
    if len(column) < 3:
        return None
    if elapsed:
        return (
            "elapsed time"
            if (len(column) >= _LONG_COUNT or column.min() > 5e5) and np.mean(steps > 0) > 0.9
            else None
        )
    if named:
        counts = np.mean(np.abs(steps) == 1) > 0.8 or len(column) >= _LONG_COUNT
        counts &= max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9
    else:
        counts = len(column) >= _LONG_COUNT and (steps == 1).all()
    return "a row counter" if whole and counts else None

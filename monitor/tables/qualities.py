"""Columns that say whether a reading is good."""

import re
import unicodedata
from typing import NamedTuple

import polars as pl

from monitor.errors import TableError
from monitor.records import Mask, name_some
from monitor.tables.numbers import readings
from monitor.tables.preview import Preview
from monitor.tables.sheet import RawSheet
from monitor.tables.words import GOOD, QUALITY_NAME, VALUE_NAME, any_of, plain, tidy
from monitor.vocabulary import BOOLEANS, STATUS

# Names that say what true means.
_IS_GOOD = any_of(r"(is)?(good|valid|ok)")
_IS_BAD = any_of(r"(is)?(bad|invalid|questionable|uncertain|suspect)")
_FLAG = any_of(r"(quality|qual|qc|qa|qaqc|qf|validity)(code|flag)?|flags?")
_ANY = "|".join(name.pattern for name in (QUALITY_NAME, _IS_GOOD, _IS_BAD, _FLAG))
_AT_AN_END = re.compile(f"^(?:{_ANY})|(?:{_ANY})$")
_TRUTHS = BOOLEANS | {"1": 1.0, "1.0": 1.0, "yes": 1.0, "y": 1.0, "0": 0.0, "0.0": 0.0, "no": 0.0, "n": 0.0}
# OPC DA's code for good is no likely reading.
_OPC_GOOD = "192"


class Quality(NamedTuple):
    column: int
    # The columns of values that it is for.
    owners: list[int]
    # Which of true and false is good, where its name says so.
    good: float | None = None
    # It may be about something else, such as the product. That matters only once it calls a row bad.
    doubtful: bool = False


def reading_qualities(view: Preview, among: list[int]) -> list[Quality]:
    """Of a long sheet, whose other columns are all about the one value."""
    names, values = view.sheet.names, view.sheet.chosen("value_column") or view.named(VALUE_NAME)
    if view.sheet.options.quality_column:
        return [
            Quality(at, [], _good(view, at, plain(names[at]))) for at in view.sheet.chosen("quality_column")
        ]
    found = [
        Quality(at, [], good)
        for at in among
        if (good := _good(view, at, plain(names[at]))) is not None
        or QUALITY_NAME.fullmatch(plain(names[at]))
        or _FLAG.fullmatch(plain(names[at]))
        or (at not in values and (values or view.kinds[at] != "number") and _holds_qualities(view, at))
    ]
    switches = (
        at for at in among if view.cells(at) and all(cell.casefold() in BOOLEANS for cell in view.cells(at))
    )
    return found or [
        Quality(at, [], 1.0, doubtful=True)
        for at in switches
        if values and at not in values and view.count(at) > 1
    ]


def tag_qualities(view: Preview, among: list[int], timed: bool) -> list[Quality]:
    """Columns such as `FI101.Quality`. A `P1 status` of numbers or On and Off is a state, not a quality."""
    sheet = view.sheet
    names = {at: view.plain_names[at] for at in sorted(among)}
    given = sheet.chosen("quality_column")
    likely = (at for at, name in names.items() if view.kinds[at] == "text" or _AT_AN_END.search(name))
    if not (candidates := given if sheet.options.quality_column else list(likely)):
        return []
    columns = {re.sub("(?<=.)(value|val|pv)$", "", name): at for at, name in names.items()}
    columns |= {name: at for at, name in names.items()}
    found, bare = [], []
    for at in candidates:
        name = plain(sheet.names[at])
        cuts = range(len(name) - 1, 0, -1)
        splits = (pair for cut in cuts for pair in ((name[:cut], name[cut:]), (name[-cut:], name[:-cut])))
        owner, word = next(
            ((columns[tag], word) for tag, word in splits if tag in columns and not word[0].isdigit()),
            (None, name),
        )
        word = word.rstrip("0123456789")
        good = _good(view, at, word)
        named = good is not None or bool(_FLAG.fullmatch(word) or QUALITY_NAME.fullmatch(word))
        coded = bool(_FLAG.fullmatch(word)) and (view.kinds[at] != "number" or view.is_whole(at))
        if owner is not None and (given or good is not None or coded or _holds_qualities(view, at, named)):
            found.append(Quality(at, [owner], good))
        elif given or (
            (named or not word)
            and (
                good is not None
                or _holds_qualities(view, at, named)
                or (coded and view.named(VALUE_NAME, [at - 1]))
            )
        ):
            bare.append(Quality(at, [], good))
    taken = {each.column for each in found + bare}
    tags = [at for at in names if at not in taken and view.kinds[at] in ("number", "empty")]
    if len(bare) > 1 and (given or 2 * len(bare) >= len(tags)):
        return found + [each._replace(owners=[each.column - 1]) for each in bare if each.column - 1 in tags]
    doubtful = not given and (len(tags) > 1 or not timed) and not sheet.options.good_codes()
    if not timed and doubtful:
        return found + [each._replace(owners=tags) for each in bare if len(tags) == 1 and each.good is None]
    return found + [each._replace(owners=tags, doubtful=doubtful) for each in bare]


def _good(view: Preview, at: int, word: str) -> float | None:
    meant = 1.0 if _IS_GOOD.fullmatch(word) else 0.0 if _IS_BAD.fullmatch(word) else None
    return meant if meant is not None and all(cell.casefold() in _TRUTHS for cell in view.cells(at)) else None


def _holds_qualities(view: Preview, at: int, named: bool = False) -> bool:
    cells = view.cells(at)
    if view.kinds[at] == "number":
        return view.is_whole(at) and 2 * cells.count(_OPC_GOOD) > len(cells)
    if 2 * sum(cell.lower().startswith(("good", "bad", "uncertain")) for cell in cells) > len(cells):
        return True
    return named and bool(cells) and all(GOOD.fullmatch(cell) or STATUS.fullmatch(cell) for cell in cells)


def bad_readings(quality: Quality, cells: pl.Series, sheet: RawSheet) -> Mask:
    """A reading without a quality is good. A number is never guessed: 0 is good here and bad there."""
    place, cells = f"{sheet.place}, column {sheet.name(quality.column)!r}", cells.cast(pl.String)
    codes = {written: _code(written) for written in cells.drop_nulls().unique().sort()}
    given = [_code(code) for code in sheet.options.good_codes() or [_OPC_GOOD] * quality.doubtful]
    if quality.good is None:
        good = [written for written, code in codes.items() if code in given or GOOD.fullmatch(str(code))]
    else:
        good = [written for written in codes if _TRUTHS.get(written.strip().casefold()) == quality.good]
    bad = {written: code for written, code in codes.items() if code != "" and written not in good}
    if bad and quality.doubtful:
        raise TableError(
            f"{place} holds {name_some(list(codes))}, which may say whether a row's values are good; "
            f"pass --quality-column {sheet.name(quality.column)!r} if so, or else --quality-column none"
        )
    # Beside a word for good, any other word is bad.
    understood = (
        isinstance(code, str) and (good or code == "false" or STATUS.fullmatch(code)) for code in bad.values()
    )
    if quality.good is None and not given and not all(understood):
        raise TableError(
            f"{place} holds the quality codes {name_some(list(codes))}; "
            "say which is good with --good-quality CODE, or pass --quality-column none"
        )
    return cells.is_in(list(bad)).fill_null(False).to_numpy()


def _code(written: str) -> str | float:
    text = unicodedata.normalize("NFKC", tidy(written)).casefold()
    if re.fullmatch("0x[0-9a-f]+", text):
        return float(int(text, 16))
    return text if text.isalpha() else next(iter(readings(text).values()), text)

"""Columns that say whether a reading is good."""

import re
import unicodedata

import polars as pl

from monitor.errors import TableError
from monitor.records import Mask, name_some
from monitor.tables.numbers import readings
from monitor.tables.words import GOOD, tidy
from monitor.vocabulary import STATUS


def bad_readings(qualities: pl.Series, place: str, good_codes: list[str]) -> Mask:
    """A reading without a quality is good. A number is never guessed: 0 is good here and bad there."""
    qualities = qualities.cast(pl.String)
    codes = {written: _code(written) for written in qualities.drop_nulls().unique().sort()}
    given = [_code(code) for code in good_codes]
    good = [written for written, code in codes.items() if code in given or GOOD.fullmatch(str(code))]
    bad = {written: code for written, code in codes.items() if code != "" and written not in good}
    # Beside a word for good, any other word is bad.
    understood = (
        isinstance(code, str) and (good or code == "false" or STATUS.fullmatch(code)) for code in bad.values()
    )
    if not given and not all(understood):
        raise TableError(
            f"{place} holds the quality codes {name_some(list(codes))}; "
            "say which is good with --good-quality CODE"
        )
    return qualities.is_in(list(bad)).fill_null(False).to_numpy()


def _code(written: str) -> str | float:
    text = unicodedata.normalize("NFKC", tidy(written)).casefold()
    if re.fullmatch("0x[0-9a-f]+", text):
        return float(int(text, 16))
    return text if text.isalpha() else next(iter(readings(text).values()), text)

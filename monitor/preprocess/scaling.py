"""The ways to put tags on one footing. Each tag is centred, then divided by what is found here."""

from collections.abc import Sequence

import numpy as np

from monitor.errors import InputError
from monitor.records import Array, name_some

SCALES = ("auto", "center", "minmax", "sum")


def divisors(scale: str, stds: Array, ranges: Array, sums: Array) -> Array:
    return {"auto": stds, "center": np.ones_like(stds), "minmax": ranges, "sum": sums}[scale]


def check_scale(scale: str, tags: Sequence[str], values: Array) -> None:
    if scale not in SCALES:
        raise InputError(f"there is no scale {scale!r}; choose from {name_some(SCALES)}")
    if scale == "sum" and (
        signed := [tags[int(column)] for column in np.flatnonzero((values < 0).any(axis=0))]
    ):
        raise InputError(
            f"scaling by the sum needs amounts, but {name_some(signed)} can be negative; use --scale auto"
        )

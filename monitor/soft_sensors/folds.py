"""Which rows cross-validation holds out together."""

from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.records import Indices
from monitor.soft_sensors.options import Options

MAX_FOLDS = 5000
_FEW_ROWS = 100


class Folds(NamedTuple):
    name: str
    positions: list[Indices]


def make_folds(count: int, timed: bool, options: Options) -> Folds:
    """Neighbours in time resemble each other, so the default keeps them on one side of the split."""
    is_network = options.method == "network"
    unordered = not (timed or options.lags == "auto" or options.fixed_lags) and count <= _FEW_ROWS
    scheme = options.cv or ("loo" if unordered and not is_network else "blocked")
    order = np.arange(count)
    if scheme == "blocked":
        blocks = min(count, 5 if is_network else 10)
        return Folds(f"{blocks} contiguous blocks", np.array_split(order, blocks))
    number = count if scheme == "loo" else int(scheme)
    if number > count:
        raise InputError(f"--cv {number} needs {number} rows, but only {count} are usable; use --cv loo")
    if number > MAX_FOLDS:
        raise InputError(f"--cv {scheme} means {number} fits, and the most is {MAX_FOLDS}; use --cv blocked")
    if count - -(-count // number) < 3:
        raise InputError(f"--cv {scheme} leaves under 3 of the {count} usable rows to fit on; use --cv loo")
    if scheme == "loo":
        return Folds("leave-one-out", list(order[:, None]))
    shuffled = np.random.default_rng(options.seed).permutation(order)
    return Folds(f"{number} shuffled folds", [np.sort(fold) for fold in np.array_split(shuffled, number)])

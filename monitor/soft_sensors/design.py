"""The rows that a regression learns from. Lagged inputs are laid out a chunk at a time, never whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitor.records import Array, Indices

_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Design:
    """Features are the inputs now, then one sample ago, and so on.

    Inputs and targets are held autoscaled on all rows. That is only a change of units, which keeps
    the arithmetic accurate: every fit centres and scales again on its own rows.
    """

    # Every row of the data, with missing cells estimated.
    inputs: Array
    input_means: Array
    input_stds: Array
    lags: int
    # The rows of `inputs` to learn from, and their targets.
    rows: Indices
    y: Array
    y_means: Array
    y_stds: Array

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.input_means) * (self.lags + 1)

    def per_feature(self, per_input: Array) -> Array:
        return np.tile(per_input, self.lags + 1)

    def take(self, positions: Indices) -> "Design":
        return replace(self, rows=self.rows[positions], y=self.y[positions])

    def features(self, part: slice = slice(None)) -> Array:
        return self.inputs.take(self.rows[part, None] - np.arange(self.lags + 1), axis=0).reshape(
            -1, self.width
        )

    def chunks(self) -> Iterator[tuple[Array, Array]]:
        """Features and targets."""
        step = max(1, _CELLS_AT_ONCE // self.width)
        for start in range(0, len(self), step):
            part = slice(start, start + step)
            yield self.features(part), self.y[part]

    def times(self, matrix: Array) -> Array:
        """The features times `matrix`."""
        return np.concatenate([x @ matrix for x, _ in self.chunks()])

    def ranges(self) -> Array:
        return np.concatenate([np.ptp(self.inputs[self.rows - lag], axis=0) for lag in range(self.lags + 1)])

"""Means and covariances of rows that come a piece at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.records import Array


class Moments(NamedTuple):
    rows: int
    mean: Array
    # The sum of outer products about `mean`. Raw sums would lose a small spread on a large reading.
    scatter: Array

    @classmethod
    def of(cls, values: Array) -> "Moments":
        mean = values.sum(axis=0) / max(len(values), 1)
        centred = values - mean
        return cls(len(values), mean, centred.T @ centred)

    @classmethod
    def pool(cls, pieces: Iterable["Moments"]) -> "Moments":
        rest = iter(pieces)
        first = next(rest)
        counts, means, scatter = [first.rows], [first.mean], first.scatter.copy()
        for piece in rest:
            counts.append(piece.rows)
            means.append(piece.mean)
            scatter += piece.scatter
        mean = np.dot(counts, means) / max(sum(counts), 1)
        between = (means - mean) * np.sqrt(counts)[:, None]
        scatter += between.T @ between
        return cls(sum(counts), mean, scatter)

    @property
    def stds(self) -> Array:
        return np.sqrt(self.scatter.diagonal() / max(self.rows - 1, 1))

    def covariance(self, scale: Array) -> Array:
        """Of the values once they are divided by `scale`."""
        return self.scatter / np.outer(scale, scale * max(self.rows - 1, 1))

"""Fisher's linear discriminant: the axes that best separate groups of rows, and the nearest group."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.records import Array, Indices
from monitor.stats.decomposition import signs
from monitor.stats.moments import Moments
from monitor.stats.precision import whitening

# As a share of each tag's whole variance. It lets a tag repeat others, or hold still within every group.
_RIDGE = 1e-10
_ROUNDING = 1e-12


class Discriminant(NamedTuple):
    centre: Array
    # A row per tag and a column per axis, the best first. Along each, the variance within groups is 1.
    axes: Array
    # For each axis, the sum of squares between groups over that within them.
    eigenvalues: Array
    # Each group's mean on the axes, and its share of the rows.
    centroids: Array
    priors: Array
    # The diagonal of the inverse of the covariance within groups.
    precisions: Array

    def transform(self, values: Array) -> Array:
        return (values - self.centre) @ self.axes

    def scores(self, values: Array) -> Array:
        """By row and group: the log of the posterior probability, but for a constant of the row."""
        offsets = np.log(self.priors) - np.vecdot(self.centroids, self.centroids) / 2
        return np.asarray(self.transform(values) @ self.centroids.T + offsets)

    def classify(self, values: Array) -> Indices:
        return np.asarray(self.scores(values).argmax(axis=1))

    @property
    def partial_lambdas(self) -> Array:
        """For each tag, Wilks' lambda with it over that without: near 1 where the others can replace it."""
        shares = self.eigenvalues / (1 + self.eigenvalues)
        return np.asarray(1 - self.axes**2 @ shares / self.precisions)


def fit_discriminant(groups: Iterable[Moments], shrinkage: float = 0.0) -> Discriminant:
    """From two or more groups, none empty. `shrinkage` is the share taken off correlations within groups."""
    sizes, centres, scatter = [], [], np.zeros((1, 1))
    for group in groups:
        sizes.append(group.rows)
        centres.append(group.mean)
        scatter = scatter + group.scatter
    counts = np.array(sizes)
    centre = counts @ centres / counts.sum()
    means, freedom = centres - centre, max(counts.sum() - len(counts), 1)
    scale = np.sqrt((scatter.diagonal() + counts @ means**2) / counts.sum())
    # The rounding error of a constant tag must not pass for a difference.
    scale = np.where(scale > _ROUNDING * np.abs(centre), scale, np.maximum(np.abs(centre), 1))
    within = scatter / np.outer(scale, scale * freedom)
    within = (1 - shrinkage) * within + np.diag(shrinkage * within.diagonal() + _RIDGE)

    # Once the spread within groups is a sphere, the axes are the principal components of their means.
    sphering = whitening(within) / scale[:, None]
    _, roots, directions = np.linalg.svd(means @ sphering * np.sqrt(counts)[:, None], full_matrices=False)
    count = min(len(counts) - 1, len(scale))
    axes = sphering @ directions[:count].T
    axes *= signs(axes * scale[:, None])
    eigenvalues, precisions = roots[:count] ** 2 / freedom, np.vecdot(sphering, sphering)
    return Discriminant(centre, axes, eigenvalues, means @ axes, counts / counts.sum(), precisions)


def ledoit_wolf(residuals: Array) -> float:
    """The shrinkage with the least expected error, for the correlations of rows about their groups' means."""
    spreads = np.sqrt(np.mean(residuals**2, axis=0))
    rows = residuals[:, spreads > 0] / spreads[spreads > 0]
    count, width = rows.shape
    products = rows.T @ rows if count > width else rows @ rows.T
    squares = np.vdot(products, products) / count**2
    error = (np.mean(np.vecdot(rows, rows) ** 2) - squares) / count
    return float(np.clip(error / (squares - width), 0, 1)) if squares > width else 1.0

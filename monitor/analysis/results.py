"""What an analysis found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.records import Array, Indices, Table


@dataclass(kw_only=True)
class Analysis:
    method: str
    scale: str
    table: Table
    tags: list[str]
    rows_used: int
    # The covariance of the scaled tags, which for autoscaling is their correlation.
    matrix: Array
    eigenvalues: Array
    components: int
    # The rule that chose that number.
    rule: str
    # The number of components that each rule would keep.
    rules: dict[str, int]
    # From here on there is a column per kept component or factor.
    eigenvectors: Array
    loadings: Array
    # A row per row of the table; NaN where too much of it is missing.
    scores: Array
    composite: Array | None = None
    # 1 is best, and equal scores share a rank.
    rank: list[int | None] | None = None
    # Of a factor model: the mean over rows, in the tags' own units (after any log).
    log_likelihood: float | None = None
    set_aside: dict[str, str]
    notes: list[str]

    @property
    def names(self) -> list[str]:
        prefix = "F" if self.method == "factor" else "PC"
        return [f"{prefix}{number + 1}" for number in range(self.components)]

    @property
    def contributions(self) -> Array:
        return self.eigenvalues / float(np.trace(self.matrix))

    @property
    def explained(self) -> Array:
        """The share of the variance in each kept component or factor."""
        return np.asarray((self.loadings**2).sum(axis=0) / np.trace(self.matrix))

    @property
    def communalities(self) -> Array:
        """The share of each tag's variance that is kept."""
        return np.asarray((self.loadings**2).sum(axis=1) / np.diag(self.matrix))

    def as_dict(self) -> dict[str, Any]:
        """Plain values and arrays."""
        return {
            "method": self.method,
            "scale": self.scale,
            "tags": self.tags,
            "labels": self.table.labels,
            "rows_used": self.rows_used,
            "matrix": self.matrix,
            "eigenvalues": self.eigenvalues,
            "contributions": self.contributions,
            "cumulative": np.cumsum(self.contributions),
            "components": self.components,
            "rules": self.rules,
            "eigenvectors": self.eigenvectors,
            "loadings": self.loadings,
            "explained": self.explained,
            "communalities": self.communalities,
            "scores": self.scores,
            **({} if self.rank is None else {"composite": self.composite, "rank": self.rank}),
            **({} if self.log_likelihood is None else {"log_likelihood": self.log_likelihood}),
            "set_aside": self.set_aside,
            "notes": self.notes,
        }


@dataclass(kw_only=True)
class GroupAnalysis:
    """A linear discriminant analysis."""

    table: Table
    # The column that labels the rows.
    column: str
    tags: list[str]
    groups: list[str]
    # By group and tag.
    means: Array
    shrinkage: float
    # For each axis, the sum of squares between groups over that within them.
    eigenvalues: Array
    # By tag and axis: per unit of the tag, and per standard deviation within groups.
    axes: Array
    standardized: Array
    # By group and axis.
    centroids: Array
    # For each tag: of its own analysis of variance, and of what it adds to the others (NaN if shrunk).
    f: Array
    f_to_remove: Array
    # A row per row of the table; NaN or None where it is not known. Rows that were learned from are
    # `predicted` by cross-validation.
    scores: Array
    actual: NDArray[np.object_]
    predicted: NDArray[np.object_]
    # Rows, by their own group and then by the predicted one.
    confusion: Indices
    set_aside: dict[str, str]
    notes: list[str]

    @property
    def components(self) -> int:
        return len(self.eigenvalues)

    @property
    def names(self) -> list[str]:
        return [f"LD{number + 1}" for number in range(self.components)]

    @property
    def rows_used(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.rows_used)

    @property
    def explained(self) -> Array:
        """Each axis's share of the separation."""
        return np.asarray(self.eigenvalues / (self.eigenvalues.sum() or 1))

    @property
    def between_shares(self) -> Array:
        """The share of each tag's sum of squares that lies between the groups."""
        between, within = len(self.groups) - 1, self.rows_used - len(self.groups)
        return np.asarray(1 - within / (within + between * self.f))

    @property
    def tag_order(self) -> Indices:
        """The tag that alone separates the groups best comes first."""
        return np.argsort(-self.f, kind="stable")

    def as_dict(self) -> dict[str, Any]:
        """Plain values and arrays."""
        names = "tags groups rows_used means shrinkage components eigenvalues explained axes standardized"
        names += " centroids f f_to_remove between_shares scores actual predicted confusion accuracy"
        return {
            "method": "lda",
            "labels": self.table.labels,
            **{name: getattr(self, name) for name in names.split()},
            "set_aside": self.set_aside,
            "notes": self.notes,
        }

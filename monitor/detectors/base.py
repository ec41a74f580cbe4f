"""What the engine asks of every detector, and what training asks of the method that fits it."""

from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from monitor.preprocess.rows import Rows
from monitor.records import Array, Indices
from monitor.stats.components import DEFAULT_RULE, choose_components
from monitor.stats.decomposition import decompose

# All that a detector remembers of one stream. Plain arrays, so that it can be checkpointed.
Memory = dict[str, Array]


class Diagnosis(NamedTuple):
    """For each row asked about, a column per tag."""

    # Never negative, and 0 for a missing tag. A tag's share is its part of the row's sum.
    contributions: Array
    # In engineering units.
    expected: Array


class BlockStatistics(NamedTuple):
    """A detector's answer for one block."""

    # A row per sample and a column per statistic; NaN where one cannot be computed.
    statistics: Array
    # One per statistic, or a row of them per sample where they depend on the mode.
    limits: Array
    # Takes row numbers in this block. It stays valid after later blocks have been scored.
    diagnose: Callable[[Indices], Diagnosis]
    # How many rows at the start of the block still lack their history.
    warming: int = 0
    # For each row, its position in `Detector.mode_names`.
    modes: Indices | None = None


class Detector(msgspec.Struct, tag_field="method", kw_only=True, dict=True):
    """A fitted detector. It never changes; what it remembers of a stream is in a `Memory`.

    The fields are what a model file stores. Anything derived from them is a cached property.
    """

    # The first two are always "t2" and "q".
    statistics: tuple[str, ...]
    limits: Array
    means: Array
    stds: Array = msgspec.field(name="deviations")

    def __post_init__(self) -> None:
        if self.statistics[:2] != ("t2", "q") or len(set(self.statistics)) < len(self.statistics):
            raise ValueError("the statistics must differ, and begin with t2 and q")
        self._check("limits", len(self.statistics), positive=True)
        self._check("means", self.means.size)
        self._check("stds", self.means.size, positive=True)

    def _check(self, field: str, *shape: int, positive: bool = False) -> None:
        """Refuse a field that would break scoring or, as a NaN limit does, silence it."""
        value = np.asarray(getattr(self, field))
        if value.shape != shape or not value.size or value.dtype != np.float64:
            raise ValueError(f"{field} has the wrong shape or type")
        if not np.isfinite(value).all() or (positive and value.min() <= 0):
            raise ValueError(f"{field} must be finite{' and above 0' if positive else ''}")

    @property
    def named_limits(self) -> dict[str, float]:
        return dict(zip(self.statistics, self.limits.tolist(), strict=True))

    @property
    def uses_history(self) -> bool:
        """Whether a row's statistics depend on the spacing of the rows before it."""
        return False

    @property
    def mode_names(self) -> tuple[str, ...]:
        return ()

    def start(self) -> Memory:
        """The memory of a stream that has just begun, or has resumed after a gap."""
        return {}

    def score(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        """Score rows in engineering units, and update `memory` in place.

        Values are finite or NaN, and are left unchanged; `complete` promises that none is NaN.
        Any split of a stream into blocks gives the same statistics.
        """
        raise NotImplementedError


class Method:
    """Fits one kind of detector. It makes its choices once, on all its rows, and then fits any subset."""

    detector: ClassVar[type[Detector]]
    min_rows: ClassVar[int]

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        self.rows = rows
        self.axes = decompose(rows.moments.covariance(rows.scale))
        rule = str(components or DEFAULT_RULE)
        unit = np.ones(len(rows.scale))
        self.components = choose_components(rule, self.axes.eigenvalues, unit, len(rows), self._folds)
        if not rule.isdigit():
            # Leave Q something to watch.
            self.components = max(1, min(self.components, self.axes.rank - 1))

    def fit(self, rows: Rows) -> Detector:
        """A detector for some of the parts of `self.rows`. Its limits are set later."""
        raise NotImplementedError

    def textbook_limits(self, confidence: float) -> Array:
        """For each statistic alone, were samples Gaussian and independent."""
        raise NotImplementedError

    def widest_limits(self, textbook: Array) -> Array:
        """Calibration may widen the textbook limits this far, and never narrows them."""
        return np.full(len(textbook), np.inf)

    def _folds(self) -> Iterator[tuple[Array, Array]]:
        scale = self.rows.scale
        for block in self.rows.blocks(10):
            others, held = self.rows.without(block.parts).moments, block.moments
            apart = held.mean - others.mean
            scatter = held.scatter + held.rows * np.outer(apart, apart)
            yield others.covariance(scale), scatter / np.outer(scale, scale)

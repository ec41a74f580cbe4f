"""What the engine asks of every detector, and what training asks of the method that fits it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from monitor.preprocess.rows import Rows
from monitor.records import Array, Indices, Mask
from monitor.stats.components import DEFAULT_RULE, choose_components
from monitor.stats.decomposition import decompose
from monitor.stats.rounding import last_digits, rounding_errors

# All that a detector remembers of one stream. Plain arrays, so that it can be checkpointed.
Memory = dict[str, Array]
# Live rounding counts where it is this many times coarser than training's, and over this share of a
# standard deviation. It is allowed for up to one standard deviation.
_COARSER, _MIN_DIGIT = 5.0, 0.004


class Diagnosis(NamedTuple):
    """For each row asked about, a column per tag."""

    # Never negative, and 0 for a missing tag. A tag's share is its part of the row's sum.
    contributions: Array
    # In engineering units.
    expected: Array
    # For each row, the worst statistic over its limit, of those that can be worked out again without a tag.
    ratios: Array


class Diagnoser(Protocol):
    def __call__(self, rows: Indices, without: Mask | None = None) -> Diagnosis:
        """`rows` are numbers in a block. `without` has a row for each, and marks tags to take as missing."""


class BlockStatistics(NamedTuple):
    """A detector's answer for one block."""

    # A row per sample and a column per statistic; NaN where one cannot be computed.
    statistics: Array
    # One per statistic, or a row of them per sample where they depend on the mode.
    limits: Array
    # It stays valid after later blocks have been scored.
    diagnose: Diagnoser
    # How many rows at the start of the block still lack their history.
    warming: int = 0
    # For each row, its position in `Detector.mode_names`.
    modes: Indices | None = None
    # For each row of a batch, its step of the trajectory.
    steps: Indices | None = None


class Detector(msgspec.Struct, tag_field="method", kw_only=True, dict=True):
    """A fitted detector. It never changes; what it remembers of a stream is in a `Memory`.

    The fields are what a model file stores. Anything derived from them is a cached property.
    """

    # The first two are always "t2" and "q".
    statistics: tuple[str, ...]
    limits: Array
    means: Array
    stds: Array = msgspec.field(name="deviations")
    # The least difference between each tag's training values, where coarser live values are allowed for.
    resolutions: Array | None = None

    def __post_init__(self) -> None:
        if self.statistics[:2] != ("t2", "q") or len(set(self.statistics)) < len(self.statistics):
            raise ValueError("the statistics must differ, and begin with t2 and q")
        self._check("limits", len(self.statistics), positive=True)
        self._check("means", self.means.size)
        self._check("stds", self.means.size, positive=True)
        if self.resolutions is not None:
            self._check("resolutions", self.means.size)

    def _check(self, field: str, *shape: int, positive: bool = False) -> None:
        check_array(field, getattr(self, field), *shape, positive=positive)

    @property
    def named_limits(self) -> dict[str, float]:
        return dict(zip(self.statistics, self.limits.tolist(), strict=True))

    @property
    def uses_history(self) -> bool:
        """Whether a row's statistics depend on the spacing of the rows before it."""
        return False

    @property
    def level_statistics(self) -> tuple[str, ...]:
        """Those that an error in the tags' means would raise."""
        return self.statistics

    @property
    def mode_names(self) -> tuple[str, ...]:
        return ()

    def widened(self, factors: Array) -> Self:
        """The same, with each limit multiplied by its factor."""
        return replace(self, limits=self.limits * factors)

    def start(self) -> Memory:
        """The memory of a stream that has just begun, or has resumed after a gap."""
        return {} if self.resolutions is None else {"digits": np.full(len(self.means), np.inf)}

    def score(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        """Score rows in engineering units, and update `memory` in place.

        Values are finite or NaN, and are left unchanged; `complete` promises that none is NaN.
        Any split of a stream into blocks gives the same statistics.
        """
        if "digits" in memory:
            values = self._unrounded(memory, values, complete)
        return self.measure(memory, values, complete)

    def measure(self, memory: Memory, values: Array, complete: bool) -> BlockStatistics:
        """What `score` does, once rounding has been allowed for."""
        raise NotImplementedError

    def expect(self, values: Array, missing: Mask | None) -> Array:
        """What the other tags of its row expect of each value."""
        return self.measure({}, values, missing is None).diagnose(np.arange(len(values))).expected

    @property
    def precision(self) -> Array:
        """Of a row's errors against what is expected of it, in engineering units."""
        raise NotImplementedError

    def detectable_shifts(self) -> Array:
        """For each tag, in its own units, the lasting offset at which about half of the samples exceed."""
        raise NotImplementedError

    def _unrounded(self, memory: Memory, values: Array, complete: bool) -> Array:
        """A value with fewer digits than training saw is taken at its likeliest, within its last digit."""
        digits = last_digits(values.copy(), self._finest_digits, memory["digits"])
        if not memory["digits"].any():
            del memory["digits"]
        if not digits.any():
            return values
        residuals = np.nan_to_num(values - self.expect(values, None if complete else np.isnan(values)))
        errors = rounding_errors(
            np.ascontiguousarray(residuals), np.minimum(digits, 2 * self.stds), self.precision
        )
        return values - errors

    @cached_property
    def _finest_digits(self) -> Array:
        assert self.resolutions is not None
        return np.maximum(_COARSER * self.resolutions, _MIN_DIGIT * self.stds)


def check_array(name: str, given: Any, *shape: int, positive: bool = False) -> None:
    """Refuse a field that would break scoring or, as a NaN limit does, silence it."""
    value = np.asarray(given)
    if value.shape != shape or not value.size or value.dtype != np.float64:
        raise ValueError(f"{name} has the wrong shape or type")
    if not np.isfinite(value).all() or (positive and value.min() <= 0):
        raise ValueError(f"{name} must be finite{' and above 0' if positive else ''}")


def either(missing: Mask | None, without: Mask | None) -> Mask | None:
    return without if missing is None else missing if without is None else missing | without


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

    def _folds(self) -> Iterator[tuple[Array, Array]]:
        scale = self.rows.scale
        for block in self.rows.blocks(10):
            others, held = self.rows.without(block.parts).moments, block.moments
            apart = held.mean - others.mean
            scatter = held.scatter + held.rows * np.outer(apart, apart)
            yield others.covariance(scale), scatter / np.outer(scale, scale)

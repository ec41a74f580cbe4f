"""Sets of training rows. They point into the table, which is never copied whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from monitor.preprocess.screening import is_constant
from monitor.records import Array, Indices, Mask
from monitor.stats.moments import Moments

# Rows are held out in this many contiguous parts; in half as many where wide data makes fits dear.
_PARTS, _WIDE = 20, 200
_CHUNK_CELLS = 1 << 16
# Stretches that are shorter than this on average are too short to learn dynamics within.
_SHORTEST_STRETCH = 30
# Long data is scored in evenly spread stretches, up to about this many values in all.
_SAMPLE_CELLS, _MIN_SAMPLED, _STRETCH = 4_000_000, 20_000, 1000
# Rows scored before a stretch, to give the detector its history.
_LEAD = 64

# No relation between tags is trusted to less than this share of a tag's variance.
_MIN_NOISE = 2e-5


@dataclass(frozen=True, eq=False)
class TagValues:
    """The table's values, seen as the detector's tags."""

    values: Array
    columns: Indices
    # For each row of the table, how many gaps in time came before it.
    segments: Indices
    # For each tag: the least difference between its values, and the span of them all.
    steps: Array
    spans: Array
    # For each tag, the share of its values that were missing.
    filled_shares: Array
    # The cells that were missing, as row * tags + tag in rising order, and what stands in for them.
    missing: Indices
    fills: Array

    @property
    def chunk_rows(self) -> int:
        return max(_CHUNK_CELLS // len(self.columns), 1024)

    def take(self, rows: Indices) -> Array:
        """The values on some rows, which must rise. Do not write to them."""
        first, end, width = rows[0], rows[-1] + 1, len(self.columns)
        values = self.values[first:end] if end - first == len(rows) else self.values[rows]
        low, high = self.missing.searchsorted((first * width, end * width))
        if low == high and width == values.shape[1]:
            return values
        values = values[:, self.columns]
        cell_rows, cell_tags = np.divmod(self.missing[low:high], width)
        places = rows.searchsorted(cell_rows)
        taken = rows[places] == cell_rows
        values[places[taken], cell_tags[taken]] = self.fills[low:high][taken]
        return values


@dataclass(frozen=True, eq=False)
class Part:
    """Rows that are close in time, and are held out together."""

    source: TagValues
    numbers: Indices

    def chunks(self) -> Iterator[Array]:
        step = self.source.chunk_rows
        return (self.source.take(self.numbers[at : at + step]) for at in range(0, len(self.numbers), step))

    @cached_property
    def moments(self) -> Moments:
        return Moments.pool(map(Moments.of, self.chunks()))


class Rows:
    """Any rows of a source, in time order. Subsets share their parts, and so the sums over them."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.source = parts[0].source

    @classmethod
    def of(cls, source: TagValues, numbers: Indices) -> "Rows":
        count = _PARTS if len(source.columns) <= _WIDE else _PARTS // 2
        return cls([Part(source, part) for part in np.array_split(numbers, min(count, len(numbers)))])

    def __len__(self) -> int:
        return sum(len(part.numbers) for part in self.parts)

    @cached_property
    def numbers(self) -> Indices:
        return np.concatenate([part.numbers for part in self.parts])

    @cached_property
    def breaks(self) -> Indices:
        """The positions of the rows that do not follow on from the one before, 0 among them.

        Data that is all breaks is read across them, which errs towards wide limits.
        """
        apart = (np.diff(self.numbers) > 1) | (np.diff(self.source.segments[self.numbers]) != 0)
        breaks = np.flatnonzero(np.append(True, apart))
        return breaks if len(breaks) * _SHORTEST_STRETCH <= len(self) else breaks[:1]

    @cached_property
    def moments(self) -> Moments:
        return Moments.pool(part.moments for part in self.parts)

    @cached_property
    def constant(self) -> Mask:
        """The tags that do not move on these rows."""
        return is_constant(self.moments.stds, self.moments.mean)

    @cached_property
    def scale(self) -> Array:
        """Each tag's standard deviation. For one that moved only on other rows, the size of that move."""
        return np.where(self.constant, self.source.spans, self.moments.stds)

    @cached_property
    def noise(self) -> Array:
        """For each standardised tag, the variance that it may always add by itself, such as by rounding."""
        noise: Array = _MIN_NOISE + (self.source.steps / self.scale) ** 2 / 12
        return noise

    def blocks(self, count: int) -> list["Rows"]:
        """Up to `count` contiguous blocks of whole parts."""
        edges = np.unique(np.linspace(0, len(self.parts), count + 1).round().astype(int))
        return [Rows(self.parts[start:end]) for start, end in pairwise(edges)]

    def without(self, parts: Sequence[Part]) -> "Rows":
        return Rows([part for part in self.parts if part not in parts])

    def where(self, keep: Mask) -> "Rows":
        """`keep` has an entry for each of these rows."""
        masks = np.split(keep, np.cumsum([len(part.numbers) for part in self.parts])[:-1])
        return Rows(
            [
                part if mask.all() else Part(self.source, part.numbers[mask])
                for part, mask in zip(self.parts, masks, strict=True)
                if mask.any()
            ]
        )


def held_out_stretches(rows: Rows) -> Iterator[tuple[Part, list[tuple[Indices, int]]]]:
    """For each part, unbroken stretches to score: their rows, and how many of those only lead in."""
    numbers, breaks = rows.numbers, rows.breaks
    wanted = max(_SAMPLE_CELLS // len(rows.source.columns), _MIN_SAMPLED)
    stride = max(_STRETCH, _STRETCH * len(numbers) // wanted)
    end = 0
    for part in rows.parts:
        start, end = end, end + len(part.numbers)
        pieces = []
        for first in range(start, end, stride):
            last = min(first + _STRETCH, end)
            low, high = breaks.searchsorted([first + 1, last])
            lead_from = max(first - _LEAD, breaks[low - 1])
            for begin, stop in pairwise([lead_from, *breaks[low:high], last]):
                pieces.append((numbers[begin:stop], max(first - begin, 0)))
        yield part, pieces

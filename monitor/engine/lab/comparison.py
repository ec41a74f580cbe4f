"""Lab results against their estimates: the bias update and the alarm's condition, live and in a backtest."""

from typing import NamedTuple

import numpy as np

from monitor.alarms.delay import OVER, UNDER, UNSURE, DelayTimer
from monitor.records import Array, Indices
from monitor.soft_sensors.lab import BiasFilter

# The alarm rises on this many results in a row at which the uncorrected estimate's error, or the correction,
# is over this many times the 95% margin (about three standard errors). It clears on as many at which both
# are within the margin.
IN_A_ROW = 5
_FAR = 1.5


class Matches(NamedTuple):
    """One target's results, each with the uncorrected estimate for its sample."""

    # The row after which each became known, in order.
    rows: Indices
    measured: Array
    expected: Array
    margins: Array

    def take(self, which: Indices) -> "Matches":
        return Matches(self.rows[which], self.measured[which], self.expected[which], self.margins[which])

    def merged(self, other: "Matches") -> "Matches":
        both = Matches._make(np.concatenate(pair) for pair in zip(self, other, strict=True))
        return both.take(np.argsort(both.rows, kind="stable"))

    def with_estimates(self) -> "Matches":
        return self.take(np.isfinite(self.expected).nonzero()[0])


class Comparison(NamedTuple):
    # Before the first result, and after each.
    biases: Array
    # The position of each result that changed the alarm's condition, and the condition after it.
    flips: list[tuple[int, bool]]


def compare(matches: Matches, bias: BiasFilter, gain: float, timer: DelayTimer) -> Comparison:
    """Updates `bias` and `timer` in place."""
    biases, verdicts = [bias.bias], []
    errors = matches.measured - matches.expected
    for error, margin in zip(errors.tolist(), matches.margins.tolist(), strict=True):
        bias.update(error, margin, gain)
        biases.append(bias.bias)
        off = max(abs(error), abs(bias.bias))
        verdicts.append(OVER if off > _FAR * margin else UNSURE if off > margin else UNDER)
    return Comparison(np.array(biases), timer.changes(b"".join(verdicts), IN_A_ROW, IN_A_ROW))


def biases_by_row(matches: Matches, comparison: Comparison, count: int) -> Array:
    """A result corrects the rows after it became known, never its own."""
    return comparison.biases[matches.rows.searchsorted(np.arange(count))]

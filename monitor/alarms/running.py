"""When a unit counts as running: comparisons on tags, parsed and never evaluated as code."""

import operator
import re
from collections.abc import Iterable
from typing import Literal

import msgspec
import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Mask

_OPERATORS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_COMPARISON = re.compile(
    r"\s*([^<>=]+?)\s*(>=|<=|==|!=|=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
)
# What gateways and historians send for a failed reading, less decimals: nines, or an integer's last value.
_NINES = [10.0**digits - 1 for digits in range(3, 10)]
_ERROR_CODES = np.array([*(-code for code in _NINES), *_NINES[1:], -32768, -32767, 32767, 65535])
# No stopped unit reads beyond these multiples of its threshold, or of 100 where that is smaller.
_LOWEST, _HIGHEST, _MIN_SCALE = -10, 1e6, 100


class Condition(msgspec.Struct, frozen=True):
    tag: str
    sign: Literal[">", ">=", "<", "<=", "==", "!="]
    value: float

    def __str__(self) -> str:
        return f"{self.tag} {self.sign} {self.value:g}"

    def fails(self, readings: Array) -> Mask:
        """A reading that is missing or implausible fails nothing, since that would suppress the alarm."""
        fails: Mask = ~_OPERATORS[self.sign](readings, self.value)
        if np.count_nonzero(fails):
            scale = max(abs(self.value), _MIN_SCALE)
            fails &= (readings > _LOWEST * scale) & (readings < _HIGHEST * scale)
            fails &= ~np.isin(np.trunc(readings), _ERROR_CODES)
        return fails


class RunState(msgspec.Struct):
    # Samples since the unit was last seen stopped, or None where it has not been.
    since_stop: int | None = None


class Running(msgspec.Struct, frozen=True):
    """The unit runs while every comparison holds, from `settle` samples after a start."""

    when: tuple[Condition, ...]
    settle: int = 0

    @classmethod
    def parse(cls, comparisons: Iterable[str], settle: int = 0) -> "Running":
        return cls(tuple(_parse(text) for text in comparisons), settle)

    @property
    def tags(self) -> list[str]:
        return [comparison.tag for comparison in self.when]

    def stopped(self, values: Array, state: RunState) -> Mask:
        """Which rows are stopped or settling. `values` has a column for each of `tags`."""
        off = np.zeros(len(values), bool)
        for column, comparison in zip(values.T, self.when, strict=True):
            off |= comparison.fails(column)
        rows = np.arange(len(values))
        before = -1 - (self.settle if state.since_stop is None else state.since_stop)
        since_stop = rows - np.maximum.accumulate(np.where(off, rows, before))
        state.since_stop = int(since_stop[-1])
        return since_stop <= self.settle


def _parse(text: str) -> Condition:
    if not (match := _COMPARISON.fullmatch(text)):
        raise InputError(f"{text!r} is not a comparison of a tag with a number, such as 'FI101 > 5'")
    tag, sign, value = match.groups()
    return msgspec.convert(
        {"tag": tag, "sign": "==" if sign == "=" else sign, "value": float(value)}, Condition
    )

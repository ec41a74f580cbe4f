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


class Condition(msgspec.Struct, frozen=True):
    tag: str
    sign: Literal[">", ">=", "<", "<=", "==", "!="]
    value: float

    def __str__(self) -> str:
        return f"{self.tag} {self.sign} {self.value:g}"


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
        """Which rows are stopped or settling. `values` has a column for each of `tags`.

        A missing value never stops a unit, since that would suppress its alarm.
        """
        off = np.zeros(len(values), bool)
        for column, comparison in zip(values.T, self.when, strict=True):
            off |= ~_OPERATORS[comparison.sign](column, comparison.value) & ~np.isnan(column)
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

"""The open inputs or outputs, and how a reload changes them."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Generic, Self, TypeVar

from monitor.inputs.base import Input
from monitor.outputs.base import Output

C = TypeVar("C")
T = TypeVar("T", Input, Output)


class Opened(Generic[C, T]):
    def __init__(self, opener: Callable[[C], T]) -> None:
        self._opener: Callable[[C], T] = opener
        self._configs: list[C] = []
        self.items: list[T] = []

    def successor(self, configs: Iterable[C], on_failure: ExitStack) -> "Opened[C, T]":
        """One whose config is unchanged stays open, so nothing queued in it is lost."""
        new = Opened(self._opener)
        for config in configs:
            if config in new._configs:
                continue
            if config in self._configs:
                item = self.items[self._configs.index(config)]
            else:
                item = self._opener(config)
                on_failure.callback(item.close)
            new._configs.append(config)
            new.items.append(item)
        return new

    def not_in(self, other: Self) -> list[T]:
        return [item for item in self.items if item not in other.items]

    def close(self, keep: Self | None = None) -> None:
        for item in self.not_in(keep) if keep else self.items:
            item.close()

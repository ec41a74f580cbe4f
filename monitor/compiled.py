"""Loops that NumPy cannot express, compiled by numba when they are first called."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Pass it writable arrays in C order: each other kind of array would be compiled for anew."""

    @cache
    def load() -> Any:
        import numba

        options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            # No folder can be written, so each start compiles again.
            return numba.njit(**options)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return load()(*arguments)

    return cast(F, call)

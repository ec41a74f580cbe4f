"""Loops that NumPy cannot express, compiled by numba when they are first called."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
# Sums may be taken in any order, so that they are vectorised. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def compiled(function: F, *helpers: Callable[..., Any]) -> F:
    """`helpers` are the plain functions that it calls, all in its own file, by which numba dates its cache.

    Pass it writable arrays in C order: each other kind of array would be compiled for anew.
    """
    loaded: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal loaded
        if loaded is None:
            loaded = _compile(function, helpers)
        return loaded(*arguments)

    return cast(F, call)


def _compile(function: Callable[..., Any], helpers: tuple[Callable[..., Any], ...]) -> Any:
    import numba

    for helper in helpers:
        _register(helper)
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:
        # No folder can be written, so each start compiles again.
        return numba.njit(nogil=True, **_OPTIONS)(function)


@cache
def _register(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(**_OPTIONS)(helper)

"""Understand a table: principal components, factors, discriminants, and a ranking of its rows."""

from typing import Any

from monitor.analysis.results import Analysis

__all__ = ["Analysis", "analyze"]


def analyze(table: Any, **options: Any) -> Any:
    """The same as `monitor.analyze`."""
    from monitor.api import analysis

    return analysis.analyze(table, **options)

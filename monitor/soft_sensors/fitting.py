"""`fit_soft_sensor`, which is `monitor.regress` with `test` as its third argument."""

from collections.abc import Sequence
from typing import Any

from monitor.api.regression import RegressionResult, regress


def fit_soft_sensor(
    table: Any, targets: str | Sequence[str], test: Any = None, **choices: Any
) -> RegressionResult:
    return regress(table, targets, test=test, **choices)

"""Live values that have fewer digits than the training data had."""

import math

import numpy as np

from monitor.compiled import compiled
from monitor.records import Array

_SWEEPS = 8


@compiled
def last_digits(values: Array, finest: Array, digits: Array) -> Array:
    """For each value, the worth of the last decimal digit that its tag has shown so far.

    `digits` begins as infinity, and becomes 0 for a tag once it is under `finest`. A value is taken to have
    three digits at least, since a round number says nothing of its sensor.
    """
    found = np.zeros(values.shape)
    for t in range(len(values)):
        for j in range(len(digits)):
            size = abs(values[t, j])
            if digits[j] and size > 0:
                digit = min(digits[j], 10.0 ** (math.floor(math.log10(size)) - 2))
                # Single precision, which many gateways use, is exact to about a third of this.
                while digit > finest[j] and abs(size - digit * np.rint(size / digit)) > 2e-7 * size:
                    digit /= 10
                found[t, j] = digits[j] = digit if digit > finest[j] else 0.0
    return found


@compiled
def rounding_errors(residuals: Array, digits: Array, precision: Array) -> Array:
    """The likeliest rounding error of each value, within half of its last digit, by coordinate descent.

    `residuals` are the values less what the other tags expect of them, under this `precision`.
    """
    errors = np.zeros(residuals.shape)
    for t in range(len(residuals)):
        rounded = np.flatnonzero(digits[t])
        for _ in range(_SWEEPS):
            for j in rounded:
                pull = precision[j, j] * (residuals[t, j] + errors[t, j])
                for k in rounded:
                    pull -= precision[j, k] * errors[t, k]
                likeliest = pull / (precision[j, j] + 12 / digits[t, j] ** 2)
                errors[t, j] = min(max(likeliest, -digits[t, j] / 2), digits[t, j] / 2)
    return errors

"""A soft sensor's past estimates, kept for the lab results that are still to come."""

import math

import msgspec
import numpy as np

from monitor.records import Array
from monitor.soft_sensors import Prediction
from monitor.soft_sensors.lab import LONGEST_WAIT, own_rows

# Old estimates are kept no farther apart than their age over this, so that a store can save a week of them.
_RESOLUTION = 256


class EstimateHistory(msgspec.Struct):
    # Oldest first: the time, each target's uncorrected estimate, then each one's margin.
    rows: Array
    added: int = 0

    @classmethod
    def empty(cls, targets: int) -> "EstimateHistory":
        return cls(np.empty((0, 1 + 2 * targets)))

    @property
    def newest(self) -> float:
        return self.rows.item(-1, 0) if len(self.rows) else -math.inf

    def add(self, times: Array, prediction: Prediction) -> None:
        """Where the clock was set back, the estimates from after the new time are dropped."""
        kept = self.rows
        if times.item(0) < self.newest:
            kept = kept[: kept[:, 0].searchsorted(times.item(0))]
        new = np.concatenate((times[:, None], prediction.values, prediction.margins), axis=1)
        self.rows = np.concatenate((kept, new))
        self.added += len(new)

    def at(self, sampled: Array, target: int, period: float | None) -> tuple[Array, Array]:
        """The estimate and its margin at each time; NaN where there was none."""
        rows = own_rows(self.rows[:, 0], sampled, period, np.maximum(self.newest - sampled, 0) / _RESOLUTION)
        found = np.full((len(rows), self.rows.shape[1] - 1), np.nan)
        found[rows >= 0] = self.rows[rows[rows >= 0], 1:]
        return found[:, target], found[:, found.shape[1] // 2 + target]

    def thin(self) -> None:
        """Keep the first estimate in each cell of a grid whose step doubles as the age does."""
        if self.added < _RESOLUTION // 4:
            return
        times = self.rows[:, 0]
        ages = self.newest - times
        steps = np.exp2(np.floor(np.log2(np.maximum(ages / _RESOLUTION, 1e-6))))
        first = times // steps != np.concatenate(([-1.0], times[:-1])) // steps
        self.rows, self.added = self.rows[first & (ages <= LONGEST_WAIT)], 0

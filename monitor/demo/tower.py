"""A cooling tower at the end of a long pipe from the reactor's jacket, and the two as one plant."""

from collections import deque

import numpy as np

from monitor.demo import reactor
from monitor.records import Array

# As the reactor's.
SENSORS = {
    "FI201": ("return flow", "L/min", 0.4),
    "TI201": ("return temperature", "°C", 0.05),
    "TI202": ("air temperature", "°C", 0.05),
    "TI203": ("basin temperature", "°C", 0.05),
    "FI202": ("make-up flow", "L/min", 0.05),
}
TAGS = list(SENSORS)

_PIPE_SAMPLES = 8
_AIR_MEAN, _AIR_STD, _AIR_MEMORY = 12.0, 1.0, 0.9
# The share of the way to the air's temperature that the water goes, and the litres lost for each litre and K.
_EFFECTIVENESS, _EVAPORATION = 0.8, 0.0017
_NOISE = np.array([noise for _, _, noise in SENSORS.values()])
_FROM_REACTOR = [reactor.TAGS.index("FI103"), reactor.TAGS.index("TI104")]


class Plant:
    """Rows have the reactor's tags, then the tower's. What upsets the jacket reaches the tower later."""

    def __init__(self, seed: int) -> None:
        self.reactor = reactor.Reactor(seed)
        self._random = np.random.default_rng([seed, 2])
        self._pipe = deque(self.reactor.run(_PIPE_SAMPLES)[:, _FROM_REACTOR])
        self._air = 0.0

    def run(self, samples: int) -> Array:
        return np.array([[*row, *self._tower(row)] for row in self.reactor.run(samples)])

    def _tower(self, upstream: Array) -> Array:
        self._pipe.append(upstream[_FROM_REACTOR])
        flow, hot = self._pipe.popleft()
        self._air = _AIR_MEMORY * self._air + (1 - _AIR_MEMORY**2) ** 0.5 * self._random.standard_normal()
        air = _AIR_MEAN + _AIR_STD * self._air
        cooling = _EFFECTIVENESS * (hot - air)
        true: Array = np.array([flow, hot, air, hot - cooling, _EVAPORATION * flow * cooling])
        true += _NOISE * self._random.standard_normal(len(TAGS))
        return true


PLANT_SENSORS = reactor.SENSORS | SENSORS
PLANT_TAGS = list(PLANT_SENSORS)

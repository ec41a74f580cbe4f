"""A jacketed reactor with an exothermic first-order reaction, under level and temperature control."""

import math

import numpy as np

from monitor.records import Array

# Tag: what it measures, its unit, and the standard deviation of its noise.
SENSORS = {
    "FI101": ("feed flow", "L/min", 0.3),
    "TI101": ("feed temperature", "°C", 0.05),
    "AI101": ("feed concentration", "mol/L", 0.002),
    "LI102": ("level", "%", 0.1),
    "TI102": ("reactor temperature", "°C", 0.03),
    "AI102": ("outlet concentration", "mol/L", 0.0005),
    "FI102": ("outlet flow", "L/min", 0.3),
    "TI103": ("coolant inlet temperature", "°C", 0.05),
    "FI103": ("coolant flow", "L/min", 0.4),
    "TI104": ("jacket temperature", "°C", 0.05),
}
TAGS = list(SENSORS)
SECONDS_PER_SAMPLE = 60.0

_STEPS = 20
_MINUTES = SECONDS_PER_SAMPLE / 60 / _STEPS
_FULL_LITRES, _JACKET_LITRES = 2000.0, 150.0
# kJ/(L K), kJ/mol, kJ/(min K)
_HEAT_CAPACITY, _HEAT_OF_REACTION, _HEAT_TRANSFER = 4.0, 250.0, 900.0
# The rate constant in 1/min at the set-point, and the activation energy over R, in K.
_RATE, _ACTIVATION = 0.9, 6000.0
_LEVEL_SET, _TEMPERATURE_SET = 50.0, 70.0
# Feed flow, temperature and concentration, and the coolant's temperature: each drifts around its mean.
_SUPPLY_MEANS = np.array([100.0, 55.0, 1.0, 20.0])
_SUPPLY_STDS = np.array([2.0, 1.0, 0.015, 0.7])
_SUPPLY_MEMORY = 0.9
_NOISE = np.array([noise for _, _, noise in SENSORS.values()])


class Reactor:
    """For a fault, set a sensor's `bias`, or `fouling`: the share of the jacket's heat transfer lost."""

    def __init__(self, seed: int) -> None:
        self.fouling = 0.0
        self.bias = dict.fromkeys(TAGS, 0.0)
        self._random = np.random.default_rng(seed)
        self._disturbance = np.zeros(len(_SUPPLY_MEANS))
        self._level, self._temperature, self._concentration, self._jacket = (
            _LEVEL_SET,
            _TEMPERATURE_SET,
            0.1,
            51.7,
        )
        # The integral parts of the two PI controllers.
        self._outlet_base, self._coolant_base = 100.0, 130.0
        self.run(100)

    def run(self, samples: int) -> Array:
        return np.array([self._sample() for _ in range(samples)])

    def _sample(self) -> Array:
        kick = math.sqrt(1 - _SUPPLY_MEMORY**2) * self._random.standard_normal(len(self._disturbance))
        self._disturbance = _SUPPLY_MEMORY * self._disturbance + kick
        feed, feed_temperature, feed_concentration, inlet = (
            _SUPPLY_MEANS + _SUPPLY_STDS * self._disturbance
        ).tolist()
        for _ in range(_STEPS):
            too_full, too_hot = self._level - _LEVEL_SET, self._temperature - _TEMPERATURE_SET
            self._outlet_base += 0.3 * too_full * _MINUTES
            self._coolant_base += 6.0 * too_hot * _MINUTES
            outlet = max(self._outlet_base + 4.0 * too_full, 0.0)
            coolant = min(max(self._coolant_base + 40.0 * too_hot, 0.0), 500.0)

            litres = _FULL_LITRES * self._level / 100
            warmer = 1 / (_TEMPERATURE_SET + 273.15) - 1 / (self._temperature + 273.15)
            reacting = _RATE * math.exp(_ACTIVATION * warmer) * self._concentration
            cooling = (
                _HEAT_TRANSFER * (1 - self.fouling) * (self._temperature - self._jacket) / _HEAT_CAPACITY
            )
            heating = reacting * _HEAT_OF_REACTION / _HEAT_CAPACITY

            self._level += _MINUTES * (feed - outlet) * 100 / _FULL_LITRES
            self._concentration += _MINUTES * (
                feed * (feed_concentration - self._concentration) / litres - reacting
            )
            self._temperature += _MINUTES * (
                (feed * (feed_temperature - self._temperature) - cooling) / litres + heating
            )
            self._jacket += _MINUTES * (coolant * (inlet - self._jacket) + cooling) / _JACKET_LITRES
        supply = [feed, feed_temperature, feed_concentration]
        vessel = [self._level, self._temperature, self._concentration, outlet]
        true: Array = np.array([*supply, *vessel, inlet, coolant, self._jacket])
        true += [self.bias[tag] for tag in TAGS]
        true += _NOISE * self._random.standard_normal(len(TAGS))
        return true

"""A small batch reactor: charge, heat, react and cool. Each phase ends on a condition, so lengths vary."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.records import Array, Table, to_code

PHASES = ("charge", "heat", "react", "cool")
# What each tag measures, its unit, and its noise.
SENSORS = {
    "LI201": ("level", "%", 0.25),
    "TI201": ("reactor temperature", "°C", 0.12),
    "TI202": ("jacket temperature", "°C", 0.25),
    "PI201": ("pressure", "bar", 0.012),
    "JI201": ("agitator power", "kW", 0.04),
    "TI203": ("vapour temperature", "°C", 0.2),
}
TAGS = list(SENSORS)
_SET_POINTS = {"charge": 25.0, "heat": 82.0, "react": 80.0, "cool": 20.0}


class Run(NamedTuple):
    phases: list[str]
    values: Array
    # Of the product, in %.
    impurity: float


def run_batch(random: np.random.Generator, activity: float = 1.0, heat_transfer: float = 1.0) -> Run:
    """The last two are shares of the usual: a weak catalyst and a fouled jacket have less than 1."""
    activity *= random.normal(1, 0.035)
    transfer = 0.09 * heat_transfer * random.normal(1, 0.03)
    feed, offset = random.normal(7, 0.2), random.normal(0, 0.5)
    level, conversion, impurity = 0.0, 0.0, 0.0
    temperature = jacket = random.normal(25, 1)
    phases, rows = [], []
    for phase in PHASES:
        done = False
        while not done:
            aim = _SET_POINTS[phase] + offset
            jacket += 0.4 * (min(max(aim + 2 * (aim - temperature), 10), 100) - jacket) + random.normal(
                0, 0.2
            )
            rate = 0.045 * activity * np.exp((temperature - 80) / 25) * (1 - conversion) * (phase == "react")
            level += feed * (phase == "charge") - 4 * rate
            temperature += transfer * (jacket - temperature) + 22 * rate
            conversion += rate
            impurity += 0.02 * np.exp((temperature - 80) / 6) * conversion
            pressure = 1 + 2 * np.exp((temperature - 80) / 30) * (1 - 0.5 * conversion)
            power = 1 + level / 40 * (1 + conversion)
            rows.append([level, temperature, jacket, pressure, power, 0.8 * temperature + 2 * pressure])
            phases.append(phase)
            ends = len(rows) == 10, temperature > 78, conversion > 0.9, temperature < 35
            done = ends[PHASES.index(phase)]
    noise = random.standard_normal((len(rows), len(TAGS))) * [noise for *_, noise in SENSORS.values()]
    return Run(phases, rows + noise, float(impurity))


def stack(runs: Iterable[Run], first: int = 1) -> Table:
    """The batches one under the other, with the columns `batch` and `phase`. They are B001 and so on."""
    named = {f"B{number:03}": run for number, run in enumerate(runs, first)}
    parts = [
        np.column_stack((np.full(len(run.phases), to_code(name)), list(map(to_code, run.phases)), run.values))
        for name, run in named.items()
    ]
    texts = {"batch": {to_code(it): it for it in named}, "phase": {to_code(it): it for it in PHASES}}
    units = {tag: unit for tag, (_, unit, _) in SENSORS.items()}
    return Table(["batch", "phase", *TAGS], np.concatenate(parts), units=units, texts=texts)

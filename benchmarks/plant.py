"""Incidents on the Tennessee Eastman process, and the cost of training a plant. docs/plant.md has both.

Run `python -m benchmarks.plant`, with PCAMON_DATA naming the folder of data sets.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.signal import lfilter

from monitor.cli.printing import print_table
from monitor.tables import write_csv
from testbed import incidents, plant
from testbed.support import pcamon

UNITS, TAGS, ROWS = 20, 20, 100_000


def write_export(path):
    random, columns = np.random.default_rng(0), {}
    for unit in range(UNITS):
        hidden = lfilter([0.4], [1, -0.9], random.standard_normal((ROWS, 4)), axis=0)
        values = 50 + hidden @ random.standard_normal((4, TAGS)) + 0.3 * random.standard_normal((ROWS, TAGS))
        columns |= {f"U{unit:02}_TI{tag:03}": values[:, tag].round(4) for tag in range(TAGS)}
    write_csv(columns, path, plant.times(ROWS))


def cpu_seconds(*arguments):
    before = sum(os.times()[2:4])
    pcamon(*arguments)
    return sum(os.times()[2:4]) - before


def main():
    with TemporaryDirectory() as name:
        folder = Path(name)
        figures = incidents.tep_area(incidents.train_area(folder))
        verdicts = (
            [it, float(value), "met" if incidents.meets_target(it, value) else "MISSED"]
            for it, value in figures.items()
        )
        print_table(["Figure", "Measured", "Target"], verdicts)

        write_export(export := folder / "export.csv")
        pcamon("init", export, "-o", config := folder / "plant.yaml")
        together = cpu_seconds("train", export, "--config", config)
        apart = sum(
            cpu_seconds("train", export, "--include", f"U{unit:02}_*", "-o", folder / "one.model")
            for unit in range(UNITS)
        )
        print(f"\nCPU seconds to train {UNITS} units: {together:.1f} together, {apart:.1f} apart")


if __name__ == "__main__":
    main()

"""The Tennessee Eastman process as six units of one area, as docs/plant.md describes it."""

from dataclasses import replace

import numpy as np
import yaml

from monitor.config import load_config
from monitor.engine.backtest import backtest_unit
from monitor.plant.backtest import join_events
from testbed.detection import FAULT_ROW, FAULTS, table
from testbed.support import DATA, pcamon

# The numbers of each unit's measurements and manipulated variables.
UNITS = {
    "feed": ([1, 2, 3, 4], [1, 2, 3, 4]),
    "reactor": ([6, 7, 8, 9, 21], [10]),
    "separator": ([11, 12, 13, 14, 22], [7, 11]),
    "compressor": ([5, 10, 20], [5, 6]),
    "stripper": ([15, 16, 17, 18, 19], [8, 9]),
    "analysers": (range(23, 42), []),
}
# The faults that have a sensor where they begin.
ORIGINS = {"reactor": (4, 11, 14, 17), "separator": (5, 12, 18), "feed": (6, 7), "stripper": (10, 16)}
ABRUPT = (4, 5, 6, 7, 14)
EPISODE_FAULT_ROW = 60
PERIOD = 180.0

# For each figure: the least and the most that the defaults may score.
TARGETS = {
    "Faults that give exactly one incident %": (98, None),
    "First unit right %": (93, None),
    "Abrupt faults dated within one sample %": (95, None),
    "Detected %": (95, None),
    "False %": (None, 1.5),
    "False incidents in 5,000 rows": (None, 2),
}


def train_area(folder, training="tep/d00.csv"):
    """Through the real command. Gives each monitor's spec."""
    units = {
        name: {
            "model": f"{name}.model",
            "area": "tep",
            "tags": [*(f"XMEAS{number}" for number in measured), *(f"XMV{number}" for number in moved)],
        }
        for name, (measured, moved) in UNITS.items()
    }
    (path := folder / "tep.yaml").write_text(yaml.safe_dump({"units": units}, sort_keys=False))
    pcamon("train", DATA / training, "--config", path)
    config, specs = load_config(path, live=False), {}
    for name in config.units:
        specs[name] = config.load_spec(name, specs)
    return specs


def run_area(specs, rows):
    """On which rows any monitor exceeded, and the incidents."""
    results = {name: backtest_unit(spec, rows) for name, spec in specs.items()}
    story = join_events(specs, {name: result.events for name, result in results.items()})
    return np.any([result.scores.exceeded for result in results.values()], axis=0), story.incidents


def episodes():
    whole = table("tep_faults/episodes.csv.gz")
    names = whole.arranged(["fault", "run"])
    for fault, run in np.unique(names, axis=0):
        values = whole.values[(names == (fault, run)).all(axis=1)]
        yield int(fault), replace(whole, values=values, times=PERIOD * np.arange(len(values)), labels=None)


def tep_area(specs):
    origins = {fault: unit for unit, faults in ORIGINS.items() for fault in faults}
    single, placed, dated = [], [], []
    for fault, rows in episodes():
        incidents = run_area(specs, rows)[1]
        single.append(len(incidents) == 1)
        first = incidents[0] if incidents else None
        if fault in origins:
            placed.append(bool(first) and first.units[0].unit == origins[fault])
        if fault in ABRUPT:
            dated.append(bool(first) and abs(first.onset.timestamp() / PERIOD - EPISODE_FAULT_ROW) <= 1)
    detected = [run_area(specs, table(f"tep/d{fault:02}_te.csv"))[0][FAULT_ROW:] for fault in FAULTS]
    figures = [
        *(100 * np.mean(each) for each in (single, placed, dated, detected)),
        100 * run_area(specs, table("tep/d00_te.csv"))[0].mean(),
        len(run_area(specs, table("tep_more/normal.csv"))[1]),
    ]
    return dict(zip(TARGETS, figures, strict=True))


def meets_target(figure, value):
    least, most = TARGETS[figure]
    return (least is None or value >= least) and (most is None or value <= most)

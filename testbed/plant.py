"""The simulated reactor as test data."""

import time
from functools import cache

import numpy as np

import monitor
from monitor.demo.reactor import TAGS, Reactor
from monitor.demo.tower import PLANT_TAGS, Plant
from monitor.tables import write_csv

START = 1_773_439_200.0
PERIOD = 60.0


def times(count, first=0):
    return START + PERIOD * np.arange(first, first + count)


def samples_ago(count):
    """The number of the sample that was due that many periods before now."""
    return int((time.time() - START) / PERIOD) - count


@cache
def trained(method="dynamic", seed=1):
    return monitor.train(Reactor(seed).run(2000), tags=TAGS, times=times(2000, -5000), method=method)


def shift(*spells, seed=2):
    """Rows for (count, bias) spells, where bias maps tags to offsets. A NaN offset kills the tag."""
    reactor = Reactor(seed)
    rows = []
    for count, bias in spells:
        reactor.bias = dict.fromkeys(TAGS, 0.0) | bias
        rows.append(reactor.run(count))
    return np.concatenate(rows)


FAULT = {"TI104": 3.0}


def sample(row, number, unit="reactor"):
    """The message for one row."""
    values = {tag: None if np.isnan(value) else value for tag, value in zip(TAGS, row.tolist(), strict=True)}
    return {"unit": unit, "time": START + PERIOD * number, "seq": number, "values": values}


def write(path, rows, first=0, **more_columns):
    write_csv({**dict(zip(TAGS, rows.T, strict=True)), **more_columns}, path, times(len(rows), first))
    return path


@cache
def two_units(count, fouled_from=None, seed=1):
    """The reactor and its tower, as columns by tag."""
    plant = Plant(seed)
    rows = plant.run(fouled_from or count)
    if fouled_from:
        plant.reactor.fouling = 0.3
        rows = np.concatenate([rows, plant.run(count - fouled_from)])
    return dict(zip(PLANT_TAGS, rows.T, strict=True))


def write_export(path, columns):
    write_csv(columns, path, times(len(columns["FI101"])))
    return path

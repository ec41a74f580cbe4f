"""Faults of the simulated reactor, and libraries of them."""

from functools import cache

import numpy as np

from monitor.demo.reactor import TAGS
from monitor.faults.library import FaultEpisode, Library
from monitor.faults.recogniser import Recogniser
from monitor.records import Table
from monitor.storage.fault_library import editing_library
from testbed import plant

# The first two have the same suspect tag: one reads high, and the other swings.
HIGH, SWINGING, FLOW = "jacket reads high", "jacket swings", "outlet meter drifts"
NOTES = {HIGH: "Check the thermowell."}


def rows(name, count, seed, normal_rows=0):
    """Normal rows, then `count` of the fault."""
    values = plant.shift((normal_rows + count, {}), seed=seed)
    tag, offsets = {
        HIGH: ("TI104", 3.0),
        SWINGING: ("TI104", 3.0 * np.sign(np.cos(2.0 * np.arange(count)))),
        FLOW: ("FI102", 12.0),
    }[name]
    values[normal_rows:, TAGS.index(tag)] += offsets
    return values


def episode(values, tags=TAGS):
    return FaultEpisode.of(Table(list(tags), values, plant.times(len(values))))


def fill(library, *names):
    for name in names:
        library.add(name, episode(rows(name, 120, seed=10)), NOTES.get(name))
    return library


def write_library(path, *names):
    with editing_library(path, create=True) as library:
        fill(library, *names)
    return path


@cache
def recogniser(*names, method="dynamic"):
    return Recogniser.of(fill(Library(), *names), plant.trained(method).baseline)

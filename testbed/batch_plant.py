"""The simulated batch reactor, a model of it, and a unit that is fed its batches."""

from functools import cache

import numpy as np

import monitor
from monitor.batch.splitting import batch_names
from monitor.demo.batch_reactor import TAGS, run_batch, stack
from monitor.records import Arrivals, to_code
from monitor.tables import write_csv
from testbed import plant
from testbed.driver import Driver

# Rows' worth of time between two batches.
WAIT = 100


def runs(count, seed, **faults):
    random = np.random.default_rng(seed)
    return [run_batch(random, **faults) for _ in range(count)]


def biased(run, tag="TI203", size=2.0, start=50):
    values = run.values.copy()
    values[start:, TAGS.index(tag)] += size
    return run._replace(values=values)


def stalled(run, samples=30):
    """Its last phase goes on, with every tag as at its end."""
    return run._replace(
        phases=run.phases + run.phases[-1:] * samples,
        values=np.pad(run.values, ((0, samples), (0, 0)), "edge"),
    )


def timed(batches, first=1):
    table = stack(batches, first)
    waits = np.cumsum(np.diff(table.values[:, 0], prepend=table.values[0, 0]) != 0)
    table.times = plant.START + plant.PERIOD * (np.arange(len(waits)) + WAIT * waits)
    return table


@cache
def trained(seed=0):
    return monitor.train(timed(runs(40, seed)), batch="batch", phase="phase")


def write(path, table, **more):
    columns = dict(zip(table.tags, table.values.T, strict=True))
    write_csv(columns | {tag: batch_names(table, tag) for tag in table.texts} | more, path, table.times)
    return path


class BatchDriver(Driver):
    def __init__(self, model=None, state=None, **options):
        super().__init__(model or trained(), state, **options)

    def play(self, table, rows=slice(None)):
        values, times = table.arranged(self.unit.spec.tags)[rows], table.times[rows]
        arrivals = Arrivals(times, np.full(len(times), np.nan), values, names=table.names)
        return self._keep(self.unit.on_arrivals(arrivals, self.now))

    @property
    def verdicts(self):
        return [(event.batch, event.outcome.verdict) for event in self.events if event.outcome]


def rows_of(table, name):
    return np.flatnonzero(table.values[:, 0] == to_code(name))

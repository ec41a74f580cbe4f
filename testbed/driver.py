"""A unit on a clock that the test turns."""

from dataclasses import fields

import numpy as np

from monitor import codec
from monitor.demo.reactor import TAGS
from monitor.engine.spec import UnitSpec
from monitor.engine.state import UnitState
from monitor.engine.unit import Unit
from monitor.records import Arrivals, Table
from monitor.storage.unit_state import decode_state
from monitor.times import Now
from testbed import plant


class Driver:
    def __init__(self, model=None, state=None, tags=TAGS, **options):
        model = model or plant.trained()
        options = {"rule": model.baseline.rule, "running": model.baseline.running, **options}
        self.seconds = 0.0
        self.unit = Unit(
            UnitSpec("reactor", model.baseline, model.id, **options), state or UnitState(), self.now
        )
        self.tags = tags
        self.events, self.blocks = [], []
        self.next = 0

    @property
    def now(self):
        return Now(plant.START + self.seconds, self.seconds)

    @property
    def counts(self):
        return self.unit.gauges.counts

    def feed(self, rows, times=None, seqs=None, begins=None):
        """By default the rows go on from the last ones."""
        times = plant.times(len(rows), self.next) if times is None else times
        seqs = self.next + np.arange(len(rows)) if seqs is None else seqs
        self.next += len(rows)
        values = Table(list(self.tags), rows).arranged(self.unit.spec.tags)
        arrivals = Arrivals(
            np.array(times, float),
            np.array(seqs, float),
            np.ascontiguousarray(values),
            begins and {0: begins},
        )
        return self._keep(self.unit.on_arrivals(arrivals, self.now))

    def restart(self):
        """Go on from the stored state, as the daemon does. Only the counts are kept besides."""
        state, counts = decode_state(codec.encode(self.unit.state)), self.counts
        state.rebase(self.seconds)
        self.unit = Unit(self.unit.spec, state, self.now)
        for field in fields(counts):
            setattr(self.counts, field.name, getattr(counts, field.name))

    def wait(self, seconds):
        self.seconds += seconds
        return self._keep(self.unit.on_tick(self.now))

    def _keep(self, outcome):
        """Gives the new events as (alarm, event) pairs."""
        self.events += outcome.events
        self.blocks += outcome.blocks
        return [(event.alarm, event.event) for event in outcome.events]

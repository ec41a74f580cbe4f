"""Spells of the simulated reactor, fed to a live daemon one after another."""

from monitor.demo.reactor import TAGS, Reactor
from testbed import plant
from testbed.support import pcamon


class Shift:
    def __init__(self, live, unit="reactor", first=0):
        self._live, self._unit = live, unit
        self._reactor = Reactor(2)
        self._fed = first

    def run(self, count, bias=None, frozen=None):
        self._reactor.bias = dict.fromkeys(TAGS, 0.0) | (bias or {})
        rows = self._reactor.run(count)
        if frozen:
            rows[:, TAGS.index(frozen)] = rows[0, TAGS.index(frozen)]
        self._live.feed(rows, self._fed, self._unit)
        self._fed += count
        return self

    def normal(self):
        self.run(120)
        assert self._live.metric("pcamon_alarm_active", unit=self._unit, alarm="process") == 0
        return self

    def fault(self):
        self.run(30, plant.FAULT)
        assert self._live.metric("pcamon_alarm_active", unit=self._unit, alarm="process") == 1
        return self


def with_soft_sensor(folder):
    """A unit's section that estimates AI102."""
    data = plant.write(folder / "normal.csv", plant.shift((400, {}), seed=1))
    pcamon("regress", data, "--target", "AI102", "-o", folder / "outlet.model")
    return {"model": "reactor.model", "soft_sensors": ["outlet.model"]}

"""The same samples with and without failures. The suite runs it small, and a benchmark at full size."""

import math
import signal
import time
from typing import NamedTuple

import numpy as np

from monitor.cluster.subjects import SAMPLE_STREAM
from testbed import plant
from testbed.fleet import Fleet, cpu_seconds, wait_until_scored


class TakeOver(NamedTuple):
    """Seconds from a successor's launch until it has caught up."""

    wall: float
    cpu: float


def histories(units, samples):
    """Faults come and go at different times for different units, so that every moment has some under way."""
    rows = plant.shift((samples + 100, {}))
    column = plant.TAGS.index("TI104")
    made = {}
    for number, unit in enumerate(units):
        made[unit] = rows[number % 100 :][:samples].copy()
        made[unit][(np.arange(samples) + 7 * number) % 70 < 8, column] += plant.FAULT["TI104"]
    return made


def unit_names(count):
    return [f"unit-{number:05}" for number in range(count)]


def send_span(fleet, rows, span):
    fleet.client.publish((unit, plant.sample(rows[unit][n], n, unit)) for n in span for unit in rows)


def finish(fleet, workers, samples):
    for worker in workers:
        wait_until_scored(worker, samples - 1)
    for worker in workers:
        assert worker.stop() == 0, worker.log
    return fleet.client.events()


def undisturbed(folder, units, samples):
    """The events of one worker on one server."""
    with Fleet(folder, unit_names(units)) as fleet:
        worker = fleet.start()
        send_span(fleet, histories(fleet.units, samples), range(samples))
        return finish(fleet, [worker], samples)


def disturbed(folder, units, samples, checkpoint_every):
    """Two workers on three servers: a worker is killed, then the leader, then two shards become three.

    Gives the events, and the take-over from the killed worker.
    """
    link = {"checkpoint_every": checkpoint_every}
    with Fleet(folder, unit_names(units), servers=3) as fleet:
        rows = histories(fleet.units, samples)
        spans = [span.tolist() for span in np.array_split(np.arange(samples), 7)]
        workers = [fleet.start(f"{number}/2", link) for number in range(2)]
        send_span(fleet, rows, spans[0] + spans[1])

        workers[0].stop(signal.SIGKILL)
        send_span(fleet, rows, spans[2])
        began = time.monotonic()
        workers[0] = fleet.start("0/2", link)
        wait_until_scored(workers[0], spans[2][-1])
        take_over = TakeOver(time.monotonic() - began, cpu_seconds(workers[0].process))

        leader = int(fleet.client.info(SAMPLE_STREAM).cluster.leader)
        send_span(fleet, rows, spans[3])
        fleet.servers.kill(leader)
        send_span(fleet, rows, spans[4])
        for worker in workers:
            wait_until_scored(worker, spans[4][0])

        # One stops cleanly and one is killed, so the new workers find units at different positions.
        assert workers[0].stop() == 0
        send_span(fleet, rows, spans[5])
        workers[1].stop(signal.SIGKILL)
        workers = [fleet.start(f"{number}/3", link) for number in range(3)]
        send_span(fleet, rows, spans[6])
        return finish(fleet, workers, samples), take_over


def by_unit(events):
    """Each unit's events in the stream's order. The size of a batch moves the last digits of figures."""

    def rounded(value):
        if isinstance(value, dict):
            return {key: rounded(item) for key, item in value.items()}
        if isinstance(value, list):
            return [rounded(item) for item in value]
        return Figure(value) if isinstance(value, float) else value

    return sorted(map(rounded, events), key=lambda event: event["unit"])


class Figure(float):
    def __eq__(self, other):
        return math.isclose(self, other, rel_tol=1e-8, abs_tol=1e-12)

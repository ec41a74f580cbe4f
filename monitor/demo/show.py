"""The demo: train, start the real daemon, feed it, upset one unit, and show the incident."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import yaml

from monitor.alarms.events import Event
from monitor.client import Api, Publisher, Subscriber
from monitor.demo import reactor, tower
from monitor.demo.tower import PLANT_SENSORS, PLANT_TAGS, Plant
from monitor.errors import PcamonError
from monitor.model import train
from monitor.records import Table

# The plant runs faster than life, and its samples carry the time on the wall.
_PERIOD = 0.1
_TRAINING_SAMPLES = 3000
_UNITS = {"reactor": reactor.TAGS, "tower": tower.TAGS}
_FOULING = 0.3
# In samples.
_LATEST_FAULT, _SHORTEST_FAULT, _TO_CLEAR = 70, 50, 80


def run_demo(folder: Path, seconds: float, say: Callable[[str], None]) -> None:
    plant = Plant(seed=1)
    say(f"Simulating a jacketed reactor and the tower that cools its water, with {len(PLANT_TAGS)} sensors.")
    times = time.time() + _PERIOD * np.arange(-_TRAINING_SAMPLES, 0)
    units = {tag: unit for tag, (_, unit, _) in PLANT_SENSORS.items()}
    normal = Table(PLANT_TAGS, plant.run(_TRAINING_SAMPLES), times, units)
    for name, tags in _UNITS.items():
        model = train(normal, include=tags)
        model.save(folder / f"{name}.model")
        limits = ", ".join(f"{statistic} {limit:.3g}" for statistic, limit in model.limits.items())
        say(f"Trained the {name} on {_TRAINING_SAMPLES:,} normal samples. Limits: {limits}.")

    served = {name: {"model": f"{name}.model", "area": "line1"} for name in _UNITS}
    with serving(folder, served, say) as (publisher, subscriber, http):
        alarmed = False
        for event in _feed(plant, publisher, subscriber, round(seconds / _PERIOD), say):
            say(_describe(event))
            if event.event == "raised" and event.incident:
                alarmed = True
                say(
                    next(
                        f"INCIDENT {it.id}: {it.message}"
                        for it in Api(http).incidents()
                        if it.id == event.incident
                    )
                )
    if not alarmed:
        raise PcamonError("the demo ended before an alarm rose; give it more --seconds")


@contextmanager
def serving(
    folder: Path, units: dict[str, dict[str, str]], say: Callable[[str], None]
) -> Iterator[tuple[Publisher, Subscriber, str]]:
    """The real daemon, and its HTTP address."""
    http, samples, alarms = _free_addresses(3)
    config = {
        "inputs": [{"kind": "zeromq", "bind": f"tcp://{samples}"}],
        "outputs": [{"kind": "zeromq", "bind": f"tcp://{alarms}"}],
        "http": {"listen": http},
        "units": units,
    }
    (folder / "pcamon.yaml").write_text(yaml.safe_dump(config))
    with (
        _daemon(folder),
        Publisher(f"tcp://{samples}", bind=False) as publisher,
        Subscriber(f"tcp://{alarms}", http) as subscriber,
    ):
        say(f"The daemon is running. Status page: http://{http}/  Metrics: http://{http}/metrics")
        yield publisher, subscriber, http


def _feed(
    plant: Plant, publisher: Publisher, subscriber: Subscriber, count: int, say: Callable[[str], None]
) -> Iterator[Event]:
    fault_at = min(count // 4, _LATEST_FAULT)
    repair_at = max(count - _TO_CLEAR, min(fault_at + _SHORTEST_FAULT, count * 3 // 4))
    began = time.time()
    for sample in range(count):
        if sample == fault_at:
            plant.reactor.fouling = _FOULING
            say(
                "Fault: TI104, the jacket temperature, starts to fall, since the reactor's jacket has fouled."
            )
        if sample == repair_at:
            plant.reactor.fouling = 0.0
            say("The jacket is cleaned.")
        due = began + sample * _PERIOD
        publisher.send(dict(zip(PLANT_TAGS, plant.run(1)[0].tolist(), strict=True)), due)
        while event := subscriber.receive(due + _PERIOD - time.time()):
            yield event


def _describe(event: Event) -> str:
    if event.event != "raised":
        return event.summary()
    lines = [f"ALARM {event.summary()}"]
    for suspect in event.suspects:
        if suspect.share is not None:
            lines.append(
                f"  {suspect.share:4.0%}  {suspect.tag} {PLANT_SENSORS[suspect.tag][0]}: "
                f"{suspect.value:.4g} {suspect.units}, expected {suspect.expected:.4g}"
            )
    return "\n".join(lines)


@contextmanager
def _daemon(folder: Path) -> Iterator[None]:
    log = folder / "daemon.log"
    with log.open("wb") as file:
        daemon = subprocess.Popen(
            [sys.executable, "-m", "monitor", "run", folder / "pcamon.yaml"], stderr=file
        )
    try:
        yield
    except PcamonError as error:
        if daemon.poll() is not None:
            raise PcamonError(f"the daemon stopped: {log.read_text()}") from error
        raise
    finally:
        daemon.terminate()
        daemon.wait()


def _free_addresses(count: int) -> list[str]:
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]
    for probe in probes:
        probe.close()
    return addresses

"""The demo: train, start the real daemon, feed it, break a sensor, and show the alarm."""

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
from monitor.client import Publisher, Subscriber
from monitor.demo.reactor import SENSORS, TAGS, Reactor
from monitor.errors import PcamonError
from monitor.model import train
from monitor.records import Table

# The plant runs faster than life, and its samples carry the time on the wall.
_PERIOD = 0.1
_TRAINING_SAMPLES = 3000
_FAULTY_TAG, _BIAS = "TI104", 0.8
# In samples.
_LATEST_FAULT, _SHORTEST_FAULT, _TO_CLEAR = 70, 50, 80


def run_demo(folder: Path, seconds: float, say: Callable[[str], None]) -> None:
    reactor = Reactor(seed=1)
    say(f"Simulating a jacketed reactor with {len(TAGS)} sensors and two control loops.")
    times = time.time() + _PERIOD * np.arange(-_TRAINING_SAMPLES, 0)
    units = {tag: unit for tag, (_, unit, _) in SENSORS.items()}
    model = train(Table(TAGS, reactor.run(_TRAINING_SAMPLES), times, units))
    model.save(folder / "reactor.model")
    limits = ", ".join(f"{name} {limit:.3g}" for name, limit in model.limits.items())
    say(f"Trained on {_TRAINING_SAMPLES:,} normal samples. Limits: {limits}.")

    http, samples, alarms = _free_addresses(3)
    config = {
        "inputs": [{"kind": "zeromq", "bind": f"tcp://{samples}"}],
        "outputs": [{"kind": "zeromq", "bind": f"tcp://{alarms}"}],
        "http": {"listen": http},
        "units": {"reactor": {"model": "reactor.model"}},
    }
    (folder / "pcamon.yaml").write_text(yaml.safe_dump(config))
    with (
        _daemon(folder),
        Publisher(f"tcp://{samples}", "reactor", bind=False) as publisher,
        Subscriber(f"tcp://{alarms}", http) as subscriber,
    ):
        say(f"The daemon is running. Status page: http://{http}/  Metrics: http://{http}/metrics")
        _feed(reactor, publisher, subscriber, round(seconds / _PERIOD), say)


def _feed(
    reactor: Reactor, publisher: Publisher, subscriber: Subscriber, count: int, say: Callable[[str], None]
) -> None:
    fault_at = min(count // 4, _LATEST_FAULT)
    repair_at = max(count - _TO_CLEAR, min(fault_at + _SHORTEST_FAULT, count * 3 // 4))
    began, alarmed = time.time(), False
    for sample in range(count):
        if sample == fault_at:
            reactor.bias[_FAULTY_TAG] = _BIAS
            say(f"Fault: {_FAULTY_TAG}, the {SENSORS[_FAULTY_TAG][0]}, now reads {_BIAS} °C too high.")
        if sample == repair_at:
            reactor.bias[_FAULTY_TAG] = 0.0
            say("The sensor is repaired.")
        due = began + sample * _PERIOD
        publisher.send(dict(zip(TAGS, reactor.run(1)[0].tolist(), strict=True)), due)
        while event := subscriber.receive(due + _PERIOD - time.time()):
            say(_describe(event))
            alarmed |= event.event == "raised" and event.alarm == "process"
    if not alarmed:
        raise PcamonError("the demo ended before an alarm rose; give it more --seconds")
    say("A fault that stood for a day would pass to a drift alarm, so that it could not hide the next one.")


def _describe(event: Event) -> str:
    if event.event != "raised":
        return event.summary()
    lines = [f"ALARM {event.summary()}"]
    for suspect in event.suspects:
        if suspect.share is not None:
            lines.append(
                f"  {suspect.share:4.0%}  {suspect.tag} {SENSORS[suspect.tag][0]}: "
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

"""Every feature at 8, 52 and 1,000 tags: `python -m benchmarks.features [files] [inputs] [service]`.

A cell has the CPU time at the usual size, then at ten times that. Over ten times the time is a fault.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import itertools
import logging
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import load, synthetic
from benchmarks.timing import duration, process_cost
from monitor.client.nats import NatsPublisher
from monitor.config.nats import NatsServers
from monitor.detectors import METHODS
from monitor.tables import write_csv
from testbed.input_servers import Broker, Plc
from testbed.nats_servers import Servers
from testbed.support import PCAMON, eventually

WIDTHS = (8, 52, 1000)
ROWS = 5000


@cache
def model(width):
    return synthetic.model(width)


def files(folder, width, times):
    """Whole commands on a CSV of 5,000 rows."""
    data, tags, rows = folder / "plant.csv", synthetic.tags(width), synthetic.rows(ROWS * times, width)
    write_csv(dict(zip(tags, rows.T, strict=True)), data, synthetic.times(len(rows)))
    out, report = ("-o", folder / "out.csv"), ("--report", folder / "report.html")
    commands = {"convert": ("convert", data, *out)}
    for method in METHODS:
        commands[f"train, {method}"] = ("train", data, "--method", method, "-o", folder / method)
        commands[f"score, {method}"] = ("score", folder / method, data, *out)
    for method in ("pca", "factor"):
        commands[f"analyze, {method}"] = ("analyze", data, "--method", method)
    for method in ("pls", "pcr", "mlr", "cls", "network"):
        commands[f"regress, {method}"] = (
            "regress",
            data,
            "--target",
            tags[0],
            "--method",
            method,
            "-o",
            folder / method,
        )
    commands["score, pls"] = ("score", folder / "pls", data, *out)
    for name in ("train, dynamic", "score, dynamic", "analyze, pca", "regress, pls"):
        commands[f"{name}, with its report"] = (*commands[name], *report)
    for name, arguments in commands.items():
        yield name, process_cost(*PCAMON, *arguments).seconds


def inputs(folder, width, times):
    """The daemon's time for 2,000 samples, one to a message; for OPC UA, 20 rounds of changes."""
    rows = synthetic.rows(2000 * times, width)
    messages, folders = load.json_samples(rows), (folder / str(number) for number in itertools.count())

    def cost(feed, count=None, unit=None, **config):
        with load.daemon(next(folders), model(width), unit=unit, **config) as live:
            began = load.cpu_seconds(live)
            feed(live)
            eventually(lambda: load.until_idle(live) and load.scored(live) >= (count or len(rows)))
            return load.until_idle(live) - began

    def connected(live):
        eventually(lambda: live.metric("pcamon_input_connected") == 1)

    yield "zeromq", cost(lambda live: live.send(*messages))
    yield "zeromq, rows assembled", cost(lambda live: live.send(*messages), len(rows) - 5, {"period": "1s"})
    recording = [{"kind": "recording", "folder": "recordings", "write_every": "100ms"}]
    yield "zeromq, recorded", cost(lambda live: live.send(*messages), outputs=recording)

    broker = Broker(folder).start("max_queued_messages 0")
    source = {"kind": "mqtt", "url": broker.url, "topics": [{"topic": "plant"}]}
    try:
        yield (
            "mqtt",
            cost(
                lambda live: connected(live) or broker.publish(("plant", m) for m in messages),
                inputs=[source],
            ),
        )
    finally:
        broker.stop()

    def publish(_):
        with NatsPublisher(NatsServers(url=servers.url), "u0") as publisher:
            for row, moment in zip(rows.tolist(), synthetic.times(len(rows)).tolist(), strict=True):
                publisher.send(dict(zip(model(width).tags, row, strict=True)), moment)

    with closing(Servers(folder / "nats")) as servers:
        link = [{"kind": "nats", "url": servers.url}]
        yield "nats", cost(publish, inputs=link, outputs=link)

    def change(live):
        connected(live)
        for row in rows[: 20 * times]:
            plc.write_row(row)
            time.sleep(0.1)

    plc = Plc(model(width).tags)
    plc.start(rows[0])
    nodes = {"u0": {tag: f"ns=2;s=Line1.{tag}" for tag in plc.tags}}
    try:
        yield (
            "opcua",
            cost(change, 1, inputs=[{"kind": "opcua", "url": plc.url, "nodes": nodes, "interval": "100ms"}]),
        )
    finally:
        plc.stop()


def service(folder, width, times):
    """A daemon with 100 units; with 1,000 tags, 2 units."""
    units = (2 if width == 1000 else 100) * times
    with load.daemon(folder / "daemon", model(width), units, {"no_data_after": "1h"}) as live:
        yield "start-up", load.cpu_seconds(live)
        live.send(*load.json_samples(np.repeat(synthetic.rows(5, width), units, axis=0), units))
        for name, path in (("a scrape", "/metrics"), ("a poll of the status page", "/api/status")):
            began = load.until_idle(live)
            for _ in range(50):
                live.http("GET", path)
            yield name, (load.cpu_seconds(live) - began) / 50
        began = load.until_idle(live)
        time.sleep(10)
        yield "an idle second", (load.cpu_seconds(live) - began) / 10


def main():
    # The test servers' own chatter.
    logging.disable(logging.ERROR)
    parts = {part.__name__: part for part in (files, inputs, service)}
    for name in sys.argv[1:] or parts:
        cells = defaultdict(lambda: defaultdict(list))
        for width, times in itertools.product(WIDTHS, (1, 10)):
            with tempfile.TemporaryDirectory() as folder:
                for feature, seconds in parts[name](Path(folder), width, times):
                    cells[feature][width].append(duration(seconds))
        print(f"\n{parts[name].__doc__}\n")
        print(f"| | {' | '.join(f'{width:,} tags' for width in WIDTHS)} |\n|---|---|---|---|")
        for feature, by_width in cells.items():
            print(f"| {feature} | {' | '.join(' / '.join(pair) for pair in by_width.values())} |", flush=True)


if __name__ == "__main__":
    main()

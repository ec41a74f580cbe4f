"""Workers as processes, each in an empty folder of its own as if on a new machine."""

import shutil
import signal
import time

import psutil

from monitor.cluster.shard import Shard
from testbed import plant
from testbed.live import LiveDaemon
from testbed.nats_servers import Client, Servers
from testbed.support import eventually

UNIT_DEFAULTS = {"no_data_after": "1h", "on_delay": 3, "off_delay": 20}


class Fleet:
    def __init__(self, folder, units=("reactor",), servers=1, settings="", jetstream="", **client):
        self.folder, self.units = folder, list(units)
        self.models = folder / "models"
        self.models.mkdir(parents=True)
        plant.trained().save(folder / "reactor.model")
        for unit in self.units:
            self.add_model(unit)
        self.workers = []
        self.servers = Servers(folder / "nats", servers, settings, jetstream)
        try:
            self.client = Client(self.servers.urls, **client)
        except BaseException:
            self.servers.close()
            raise

    def add_model(self, unit):
        shutil.copy(self.folder / "reactor.model", self.models / f"{unit}.model")

    def worker(self, link=None, **config):
        """Not yet started. `link` holds further keys of the input."""
        folder = self.folder / f"worker-{len(self.workers)}"
        folder.mkdir()
        shutil.copy(self.folder / "reactor.model", folder)
        usual = {
            "inputs": [{"kind": "nats", "url": self.servers.url, "most_gigabytes": 1, **(link or {})}],
            "outputs": [{"kind": "nats", "url": self.servers.url}],
            "units": {},
            "units_from": str(self.models),
            "unit_defaults": UNIT_DEFAULTS,
        }
        self.workers.append(LiveDaemon(folder, **usual | config))
        return self.workers[-1]

    def start(self, shard="0/1", link=None, **config):
        return self.worker(link, **config).start("--shard", shard)

    def send(self, rows, first=0, unit="reactor"):
        self.client.publish((unit, plant.sample(row, number, unit)) for number, row in enumerate(rows, first))

    def story(self, count):
        """The stream of alarms, once it has this many events."""
        eventually(lambda: self.client.count() >= count)
        return [
            (event["unit"], event["id"], event["alarm"], event["event"]) for event in self.client.events()
        ]

    def close(self):
        for worker in self.workers:
            worker.stop(signal.SIGKILL)
        self.client.close()
        self.servers.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def wait_until_scored(worker, number):
    """Until all the worker's units have scored this sample."""

    def scored():
        lines = worker.http("GET", "/metrics").data.decode().splitlines()
        times = [
            float(line.split()[-1])
            for line in lines
            if line.startswith("pcamon_last_sample_timestamp_seconds{")
        ]
        return len(times) == units and min(times) >= plant.START + plant.PERIOD * number

    shard = Shard.parse(worker.process.args[-1])
    units = sum(shard.owns(file.stem) for file in (worker.folder.parent / "models").iterdir())
    eventually(lambda: scored() or time.sleep(0.1), 240)


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])

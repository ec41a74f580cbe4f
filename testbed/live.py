"""The real daemon as a process, on loopback ports of its own."""

import json
import resource
import signal
import subprocess

import urllib3
import yaml
import zmq
from prometheus_client.parser import text_string_to_metric_families

from monitor.client import Api
from testbed import plant
from testbed.support import PCAMON, eventually, free_port


class LiveDaemon:
    """By default: a bound PULL input, a ZeroMQ output, and the simulated reactor. Keywords replace keys."""

    def __init__(self, folder, **config):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.input = f"tcp://127.0.0.1:{free_port()}"
        self.output = f"tcp://127.0.0.1:{free_port()}"
        self.config = {
            "inputs": [{"kind": "zeromq", "bind": self.input, "socket": "pull"}],
            "outputs": [{"kind": "zeromq", "bind": self.output}],
            "units": {"reactor": {"model": "reactor.model"}},
            **config,
        }
        self.config["http"] = {"listen": f"127.0.0.1:{free_port()}", **config.get("http", {})}
        self.url = f"http://127.0.0.1:{self.config['http']['listen'].rpartition(':')[2]}"
        self.api = Api(self.url)
        self.path = folder / "pcamon.yaml"
        self.process = None
        self._pusher = None
        if not (folder / "reactor.model").exists():
            plant.trained().save(folder / "reactor.model")

    def write_config(self):
        self.path.write_text(yaml.safe_dump(self.config), encoding="utf-8")

    def start(self, *arguments, **popen):
        self.write_config()
        with (self.folder / "daemon.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*PCAMON, "run", self.path, *arguments], **{"stderr": log, **popen}
            )
        eventually(self._is_ready)
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http("GET", "/readyz").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def stop(self, how=signal.SIGTERM):
        """Gives the exit status."""
        self.disconnect()
        if self.process is None:
            return None
        self.process.send_signal(how)
        return self.process.wait(60)

    def reload(self):
        """Write the config, and wait until the daemon has tried it. Gives whether it was taken."""
        self.write_config()
        before = self.metric("pcamon_reloads_total")
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.metric("pcamon_reloads_total") > before)
        return self.metric("pcamon_last_reload_successful") == 1

    def fill_disk(self, full=True):
        """Past a limit on the size of files every write fails, but for one to a file's first few bytes."""
        limit = 64 if full else resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text(encoding="utf-8")

    def http(self, method, path, **options):
        return urllib3.request(method, self.url + path, retries=False, timeout=30, **options)

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None where there is none."""
        found = [
            sample.value
            for family in text_string_to_metric_families(self.http("GET", "/metrics").data.decode())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(found) if found else None

    def send(self, *messages):
        """To the default input. Bytes go as they are, and anything else as JSON."""
        if self._pusher is None:
            self._pusher = zmq.Context.instance().socket(zmq.PUSH)
            self._pusher.connect(self.input)
        for message in messages:
            self._pusher.send(message if isinstance(message, bytes) else json.dumps(message).encode())

    def disconnect(self):
        """Leave the default input with no sender."""
        if self._pusher:
            self._pusher.close(0)
            self._pusher = None

    def feed(self, rows, first=0, unit="reactor"):
        """Send the reactor's rows, numbered from `first`, and wait until they are scored."""
        before = self.metric("pcamon_samples_total", unit=unit)
        self.send(*(plant.sample(row, number, unit) for number, row in enumerate(rows, first)))
        self.wait_for_samples(before + len(rows), unit)

    def wait_for_samples(self, count, unit="reactor"):
        eventually(lambda: self.metric("pcamon_samples_total", unit=unit) >= count)
        assert self.metric("pcamon_samples_total", unit=unit) == count

    def story(self):
        """The journal, as (alarm, event) pairs."""
        return [(event.alarm, event.event) for event in self.api.events()]

"""What the daemon talks to, on loopback: real Prometheus and Alertmanager, and a webhook's receiver."""

import json
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import urllib3
import yaml

from testbed.support import eventually, free_port, program


class _Program:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self._process = None

    def _start(self, name, config, *flags):
        path = self.folder / "config.yml"
        path.write_text(yaml.safe_dump(config), encoding="utf-8")
        command = [program(name), f"--config.file={path}", f"--web.listen-address={self.address}", *flags]
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stderr=log)
        eventually(self._is_ready)
        return self

    def _is_ready(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        try:
            return urllib3.request("GET", f"{self.url}/-/ready", retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def get(self, path, **fields):
        response = urllib3.request("GET", self.url + path, fields=fields, retries=False)
        assert response.status == 200, (fields, response.data)
        return response.json()

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()


class Prometheus(_Program):
    def start(self, config):
        return self._start("prometheus", config, f"--storage.tsdb.path={self.folder / 'data'}")

    def query(self, expr):
        return self.get("/api/v1/query", query=expr)["data"]["result"]


class Alertmanager(_Program):
    """It notifies `pager` at once, unless `start` is given other timers."""

    def __init__(self, folder, pager):
        super().__init__(folder)
        self.pager = pager

    def start(self, **timers):
        route = {"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
        receivers = [{"name": "pager", "webhook_configs": [{"url": self.pager.url}]}]
        flags = f"--storage.path={self.folder / 'data'}", "--cluster.listen-address="
        return self._start(
            "prometheus-alertmanager", {"route": route | timers, "receivers": receivers}, *flags
        )

    def firing(self):
        return self.get("/api/v2/alerts")

    def pages(self):
        return [request.body["status"] for request in self.pager.taken]


class Request(NamedTuple):
    path: str
    headers: object
    body: object


class Receiver:
    """Answers every POST with `status` and `headers`. While `open` is cleared, it answers nothing.

    `status` may be a function of the body. With "trickle" it sends a header that never ends. With "drop" it
    takes the request, and hangs up.
    """

    def __init__(self, tls=None):
        self.status, self.headers = 200, {}
        self.open = threading.Event()
        self.open.set()
        self.seen, self.taken = [], []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                request, status = Request(self.path, self.headers, body), receiver.status
                receiver.seen.append(request)
                if not receiver.open.is_set():
                    receiver.open.wait()
                    return
                status = status(body) if callable(status) else status
                if status in (200, "drop"):
                    receiver.taken.append(request)
                if status == "trickle":
                    with suppress(OSError):
                        self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                        while self.wfile.write(b"."):
                            time.sleep(0.02)
                if isinstance(status, str):
                    return
                self.send_response(status)
                for header in receiver.headers.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def events(self):
        """What it took, without the fields that a webhook adds for chat services."""
        return [{k: v for k, v in r.body.items() if k not in ("text", "mrkdwn")} for r in self.taken]

    def stop(self):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

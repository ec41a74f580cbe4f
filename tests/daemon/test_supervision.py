"""What systemd and a log collector see."""

import json
import os
import socket
import uuid

import pytest

from testbed import plant
from testbed.shifts import Shift
from testbed.support import eventually

# Makes the scoring loop hang on its first sample, while the other threads go on.
HANG = """
import sys, threading
from monitor.engine.unit import Unit
Unit.on_arrivals = lambda *_: (print("hung", file=sys.stderr, flush=True), threading.Event().wait())
"""


@pytest.fixture
def systemd():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.settimeout(60)
        yield listener


def next_but_watchdog(systemd):
    while (message := systemd.recv(1024)) == b"WATCHDOG=1":
        pass
    return message


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_readiness_life_reloads_and_stopping(daemon, systemd, tmp_path_factory, abstract):
    address = f"@pcamon-{uuid.uuid4()}" if abstract else str(tmp_path_factory.mktemp("n") / "notify")
    systemd.bind(address.replace("@", "\0"))
    live = daemon().start(env=os.environ | {"NOTIFY_SOCKET": address})
    assert [systemd.recv(1024) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
    live.config["units"]["reactor"]["model"] = "absent.model"
    assert not live.reload()
    assert [next_but_watchdog(systemd) for _ in range(2)] == [b"RELOADING=1", b"READY=1"]
    assert live.stop() == 0
    assert next_but_watchdog(systemd) == b"STOPPING=1"


def test_a_hung_scoring_loop_starves_the_watchdog(daemon, systemd, tmp_path):
    address = f"pcamon-{uuid.uuid4()}"
    systemd.bind(f"\0{address}")
    (tmp_path / "sitecustomize.py").write_text(HANG)
    live = daemon().start(env=os.environ | {"NOTIFY_SOCKET": f"@{address}", "PYTHONPATH": str(tmp_path)})
    live.send(plant.sample(plant.shift((1, {}))[0], 0))
    eventually(lambda: "hung" in live.log)
    systemd.setblocking(False)
    with pytest.raises(BlockingIOError):
        list(iter(lambda: systemd.recv(1024), None))
    systemd.settimeout(2.5)
    with pytest.raises(TimeoutError):
        systemd.recv(1024)
    assert live.http("GET", "/api/events").status == 200


@pytest.mark.parametrize("form", ["text", "json"])
def test_each_event_is_one_line_whatever_an_operator_types(daemon, form):
    live = daemon().start("--log-format", form)
    Shift(live).normal().fault()
    live.api.acknowledge("reactor", "process", "安", "seen\nerror forged\u2028\x85\x1b[2J")
    live.stop()
    lines = live.log.splitlines()
    assert "安" in live.log
    assert "\x1b" not in live.log
    if form == "text":
        assert {line.split()[1] for line in lines} == {"info", "warning"}
        assert sum("reactor process" in line for line in lines) == 2
    else:
        events = [record for record in map(json.loads, lines) if "id" in record]
        assert [(e["id"], e["level"], e["unit"], e["event"]) for e in events] == [
            (1, "warning", "reactor", "raised"),
            (2, "info", "reactor", "acknowledged"),
        ]
        assert events[1]["message"].endswith("seen\nerror forged\u2028\x85\x1b[2J")

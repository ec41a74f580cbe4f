"""What tests share: the real command, free ports, and waiting."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("PCAMON_DATA", ROOT.parent / "shared" / "data"))
PCAMON = [sys.executable, "-m", "monitor"]
# Below those that outgoing connections take, and apart from those of tests that run beside these.
_FIRST_PORT = 12_000 + 2500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw7")[2:]) % 8)
_PORTS = cycle(range(_FIRST_PORT, _FIRST_PORT + 2500))


def need(present, reason):
    """Skip where something is absent. In CI nothing skips."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    need(path, f"{name} is not installed")
    return path


def pcamon(*arguments, status=0, **options):
    """Run the real command, and check its exit status."""
    done = subprocess.run([*PCAMON, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def pcamon_json(*arguments, **options):
    return json.loads(pcamon(*arguments, "--json", **options).stdout)


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]


def eventually(check, seconds=60):
    """The first true result of `check`. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return result

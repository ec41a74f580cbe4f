import os
import signal

# Tests run side by side on small matrices, where more BLAS threads only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from testbed.output_servers import Alertmanager, Prometheus, Receiver
from testbed.support import DATA, need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    need(DATA.is_dir(), f"the public data sets are not in {DATA}; set PCAMON_DATA")
    return DATA


@pytest.fixture
def daemon(tmp_path):
    """Makes a `LiveDaemon`, not yet started, and kills it after the test."""
    from testbed.live import LiveDaemon

    made = []

    def make(folder=tmp_path, **config):
        made.append(LiveDaemon(folder, **config))
        return made[-1]

    yield make
    for each in made:
        each.stop(signal.SIGKILL)


@pytest.fixture
def receiver():
    server = Receiver()
    yield server
    server.stop()


@pytest.fixture
def alertmanager(tmp_path, receiver):
    """Not yet started."""
    server = Alertmanager(tmp_path / "alertmanager", receiver)
    yield server
    server.stop()


@pytest.fixture
def prometheus(tmp_path):
    """Not yet started."""
    server = Prometheus(tmp_path / "prometheus")
    yield server
    server.stop()

"""Every method, from the command line to a live alarm."""

import numpy as np
import pytest

from monitor.detectors import METHODS
from testbed import plant
from testbed.support import pcamon


@pytest.mark.parametrize("method", METHODS)
def test_the_daemon_lets_a_spike_pass_and_names_a_lasting_fault(daemon, tmp_path, method):
    normal = plant.write(tmp_path / "normal.csv", plant.shift((2000, {}), seed=1), -5000)
    pcamon("train", normal, "--method", method, "-o", tmp_path / "reactor.model")
    live = daemon().start()
    live.feed(plant.shift((60, {}), (1, {"TI104": 500.0}), (59, {})))
    assert live.story() == []
    live.feed(plant.shift((120, {}), (60, plant.FAULT | {"FI101": np.nan}))[120:], first=120)
    (alarm,) = (event for event in live.api.events() if event.alarm == "process")
    assert (alarm.event, alarm.suspects[0].tag) == ("raised", "TI104")

import pytest

from monitor.client import Publisher
from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.support import free_port, pcamon


@pytest.mark.parametrize("socket", ["sub", "pull"])
@pytest.mark.parametrize("side", ["bind", "connect"])
def test_replay_finds_any_kind_of_input_and_loses_no_row(daemon, tmp_path, socket, side):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    live = daemon(inputs=[{"kind": "zeromq", side: endpoint, "socket": socket}]).start()
    file = plant.write(tmp_path / "rows.csv", plant.shift((300, {})))
    pcamon("replay", file, "--to", endpoint, "--unit", "reactor", "--rate", 2000)
    live.wait_for_samples(300)
    assert live.metric("pcamon_samples_missed_total") == 0


def test_a_publisher_takes_numpy_times(daemon):
    live = daemon().start()
    rows, times = plant.shift((10, {})), plant.times(10).astype("M8[s]").astype("M8[ns]")
    with Publisher(live.input, "reactor") as publisher:
        publisher.send_block(TAGS, rows[:9], times[:9])
        publisher.send(dict(zip(TAGS, rows[9], strict=True)), times[9])
    live.wait_for_samples(10)
    assert live.metric("pcamon_last_sample_timestamp_seconds") == plant.times(10)[-1]


def test_replay_gives_up_when_no_daemon_comes(tmp_path):
    file = plant.write(tmp_path / "rows.csv", plant.shift((5, {})))
    to = f"tcp://127.0.0.1:{free_port()}"
    assert (
        "no daemon" in pcamon("replay", file, "--to", to, "--unit", "u", "--wait", "300ms", status=1).stderr
    )

"""Restarts and reloads, through the real daemon."""

import signal

from testbed import plant
from testbed.support import eventually, free_port, pcamon

UPSET = plant.shift((50, {}), (30, plant.FAULT))
ONGOING = plant.shift((100, plant.FAULT))
CALM = plant.shift((150, {}))


def test_a_killed_daemon_comes_back_with_its_alarms_and_raises_none_again(daemon):
    live = daemon().start()
    live.feed(UPSET)
    live.api.acknowledge("reactor", "process", "shift A")
    live.api.shelve("reactor", "sensor", "shift A", "1h", "calibration")
    before = live.api.alarms()
    live.stop(signal.SIGKILL)
    assert live.start().api.alarms() == before
    live.feed(ONGOING, 80)
    live.feed(CALM, 180)
    (event,) = live.api.events(after=3)
    assert (event.id, event.event, event.state) == (4, "cleared", "normal")


def test_a_reload_keeps_open_alarms_and_a_bad_file_leaves_the_old_model(daemon):
    live = daemon().start()
    live.feed(UPSET)
    model = live.folder / "reactor.model"
    model.write_bytes(model.read_bytes()[:-5])
    assert not live.reload()
    assert "damaged" in live.log
    live.feed(ONGOING, 80)

    plant.trained("classic").save(model)
    live.config["units"]["second"] = {"model": "reactor.model"}
    assert live.reload()
    live.feed(ONGOING, 180)
    live.feed(CALM, unit="second")
    assert live.story() == [("process", "raised"), ("model", "changed")]
    assert live.api.events()[-1].model == plant.trained("classic").id
    assert live.metric("pcamon_samples_total", unit="reactor") == 280

    del live.config["units"]["reactor"]
    assert live.reload()
    assert (live.story()[-1], live.api.alarms()) == (("process", "cleared"), [])


def test_a_reload_opens_a_new_input_and_one_that_cannot_changes_nothing(daemon):
    live = daemon().start()
    second = f"tcp://127.0.0.1:{free_port()}"
    taken = live.url.replace("http", "tcp")
    live.config["inputs"] += [{"kind": "zeromq", "bind": second}, {"kind": "zeromq", "bind": taken}]
    assert not live.reload()
    live.config["inputs"][-1]["bind"] = live.output
    assert not live.reload()
    assert f"{live.output} is bound already, so a change to its options needs a restart" in live.log
    live.config["inputs"].pop()
    eventually(live.reload)
    pcamon("replay", plant.write(live.folder / "rows.csv", CALM), "--to", second, "--unit", "reactor")
    live.wait_for_samples(len(CALM))


def test_the_log_says_what_is_served_and_where(daemon):
    live = daemon().start()
    eventually(lambda: f"serving 1 unit; status at {live.url}/" in live.log)

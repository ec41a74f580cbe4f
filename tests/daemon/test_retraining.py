"""A model's whole life, on the simulated reactor."""

import shutil

import numpy as np
import pytest

import monitor
from monitor.demo.reactor import TAGS, Reactor
from monitor.times import format_time
from testbed import plant
from testbed.support import eventually, pcamon, pcamon_json


def test_fouling_makes_a_model_stale_and_one_trained_on_the_recording_takes_over(daemon, tmp_path):
    reactor = Reactor(seed=7)
    old, new, recording = tmp_path / "old.model", tmp_path / "new.model", tmp_path / "recordings/reactor"
    history = plant.write(tmp_path / "history.csv", reactor.run(2000), -2000, spare=np.sin(np.arange(2000)))
    pcamon("train", history, "--confidence", 0.995, "--exclude", "spare", "-o", old)
    shutil.copy(old, tmp_path / "reactor.model")
    # The default delay allows a false alarm a week, and this story lasts four days.
    live = daemon(units={"reactor": {"model": "reactor.model", "stale_after": "1d", "on_delay": 20}})
    live.config["outputs"].append({"kind": "recording", "folder": "recordings", "write_every": "200ms"})
    live.start().feed(reactor.run(1000))
    assert live.story() == []

    for hundred in range(10):
        reactor.fouling = 0.015 * (hundred + 1)
        live.feed(reactor.run(100), 1000 + 100 * hundred)
    live.feed(reactor.run(2500), 2000)
    assert {(alarm.alarm, alarm.priority) for alarm in live.api.alarms() if alarm.active} == {
        ("drift", "medium"),
        ("model_stale", "low"),
    }
    eventually(lambda: recording.exists() and pcamon_json("score", old, recording)["rows"] == 4500)

    unasked = pcamon("train", recording, "--like", old, "-o", new).stdout
    assert "recorded in alarm" in unasked
    assert monitor.load_model(new).baseline.summary.rows_used < 2000
    settled = ("--from", format_time(plant.times(1, 2100)[0]))
    pcamon("train", recording, "--like", old, "--new-normal", *settled, "-o", new)
    renewed = monitor.load_model(new)
    assert (renewed.tags, renewed.baseline.settings.confidence) == (TAGS, 0.995)

    compared = pcamon_json("compare", old, new, recording, *settled)
    assert (compared["old"]["exceeded"] > 0.9, compared["new"]["exceeded"] < 0.01) == (True, True)
    assert {tag["tag"] for tag in compared["tags"][:2]} == {"TI104", "FI103"}
    assert "TI104" in pcamon("compare", old, new, recording).stdout

    before = len(live.story())
    new.replace(tmp_path / "reactor.model")
    assert live.reload()
    live.feed(reactor.run(1000), 4500)
    assert live.story()[before:] == [("model", "changed"), ("drift", "cleared"), ("model_stale", "cleared")]

    reactor.bias["AI101"] = 0.05
    live.feed(reactor.run(50), 5500)
    caught = live.api.events()[-1]
    assert (caught.alarm, caught.event, caught.suspects[0].tag) == ("process", "raised", "AI101")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_recorded_fault_is_not_learned_from_the_rows_before_its_alarm(seed):
    reactor, old = Reactor(seed), plant.trained()
    normal = reactor.run(500)
    reactor.fouling = 0.1
    rows = np.r_[normal, reactor.run(200)]
    recorded = np.c_[rows, old.score(rows).alarm]
    new = monitor.train(recorded, [*TAGS, "pcamon_alarm"], times=plant.times(700), like=old)
    assert new.baseline.summary.end < plant.times(1, 500)[0]
    assert new.score(rows).exceeded[500:].mean() > 0.9


def test_options_given_beside_like_win():
    rows = np.c_[plant.shift((500, {})), np.sin(np.arange(500))]
    model = monitor.train(rows, [*TAGS, "new"], like=plant.trained("classic"), components=2, exclude="FI101")
    settings = model.baseline.settings
    assert (settings.method, settings.components, model.tags) == ("classic", "2", TAGS[1:])

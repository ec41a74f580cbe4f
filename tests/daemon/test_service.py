"""Operators' actions, restarts, reloads and the journal, through the real daemon."""

import json
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import zmq

from monitor.client import Subscriber
from testbed import plant, trials
from testbed.support import PCAMON, eventually, free_port, pcamon, pcamon_json

UPSET = plant.shift((50, {}), (30, plant.FAULT))
ONGOING = plant.shift((100, plant.FAULT))
CALM = plant.shift((150, {}))


def test_an_operator_acknowledges_shelves_and_reads_the_history(daemon):
    live = daemon().start()
    url = ("--url", live.url)
    assert "all is normal" in pcamon("alarms", "list", *url).stdout
    live.feed(UPSET)
    assert "unacknowledged" in pcamon("alarms", "list", *url).stdout
    pcamon("alarms", "ack", "reactor", "--by", "shift A", "--reason", "checking TI104", *url)
    assert "nothing to acknowledge" in pcamon("alarms", "ack", "reactor", *url, status=2).stderr
    assert "no alarm" in pcamon("alarms", "ack", "reactor", "fire", *url, status=2).stderr
    assert "at most 30d" in pcamon("alarms", "shelve", "reactor", "--for", "31d", *url, status=2).stderr
    pcamon("alarms", "shelve", "reactor", "process", "--for", "1h", *url)
    (alarm,) = pcamon_json("alarms", "list", *url)
    assert (alarm["state"], alarm["active"]) == ("shelved", True)
    pcamon("alarms", "unshelve", "reactor", *url)
    live.api.shelve("reactor", "process", "shift A", "100ms")
    eventually(lambda: live.api.last_id() == 6)
    history = pcamon_json("alarms", "history", *url)
    assert [event["event"] for event in history] == ["raised", "acknowledged", *["shelved", "unshelved"] * 2]
    assert (history[1]["by"], history[1]["reason"]) == ("shift A", "checking TI104")
    assert [event["id"] for event in pcamon_json("alarms", "history", "--limit", 2, *url)] == [5, 6]


def test_watch_prints_what_it_missed_and_what_comes(daemon):
    live = daemon().start()
    live.feed(UPSET)
    command = [
        *PCAMON,
        "alarms",
        "watch",
        "--url",
        live.url,
        "--connect",
        live.output,
        "--after",
        "0",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["event"] == "raised"
            live.feed(CALM, len(UPSET))
            assert json.loads(watch.stdout.readline())["event"] == "cleared"
        finally:
            watch.kill()


def test_alarms_says_when_no_daemon_answers():
    assert (
        "no daemon answers" in pcamon("alarms", "list", "--url", f"127.0.0.1:{free_port()}", status=1).stderr
    )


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


def test_two_daemons_cannot_share_a_state_dir(daemon):
    live = daemon().start()
    assert "another pcamon is using" in pcamon("run", live.path, status=1).stderr


def test_a_newer_journal_is_refused_and_left_alone(daemon):
    live = daemon().start()
    live.stop()
    with closing(sqlite3.connect(live.folder / "state/journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    assert "schema 99" in pcamon("run", live.path, status=2).stderr


def test_retention_bounds_the_journal_but_keeps_ids_and_open_alarms(daemon):
    live = daemon(journal={"most_events": 4}).start()
    live.api.shelve("reactor", "sensor", "shift A", "1h")
    live.send(*map(trials.round_message, range(6)))
    live.wait_for_samples(6 * len(trials.ROUND))
    last = live.api.last_id()
    live.stop()
    live.start()
    assert [event.id for event in live.api.events()] == list(range(last - 3, last + 1))
    assert {alarm.alarm for alarm in live.api.alarms()} == {"sensor", "process"}


def test_with_a_full_disk_alarms_are_still_published_and_saved_later(daemon):
    live = daemon().start(stderr=subprocess.DEVNULL)
    # Past this limit every write fails, as on a full disk.
    resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    with Subscriber(live.output, live.url) as events:
        live.feed(UPSET)
        assert events.receive(60).event == "raised"
    health = live.http("GET", "/healthz")
    assert (health.status, "cannot write the journal" in health.json()["problem"]) == (503, True)
    assert live.metric("pcamon_journal_healthy") == 0
    resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    eventually(lambda: live.http("GET", "/healthz").status == 200)
    live.stop(signal.SIGKILL)
    assert live.start().story() == [("process", "raised")]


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


def test_a_subscriber_follows_a_daemon_whose_journal_was_wiped(daemon):
    live = daemon().start()
    with Subscriber(live.output, live.url) as events:
        live.feed(UPSET)
        live.feed(CALM, 80)
        assert [events.receive(60).id, events.receive(60).id, events.receive(2.5)] == [1, 2, None]
        live.stop()
        shutil.rmtree(live.folder / "state")
        live.start().feed(UPSET)
        assert events.receive(60).id == 1


def test_an_id_stored_from_another_journal_does_not_hide_events(daemon):
    live = daemon().start()
    live.feed(UPSET)
    for endpoint in (live.output, None):
        with Subscriber(endpoint, live.url, after=500) as events:
            assert [events.receive(60).id, events.receive(1.2)] == [1, None]


def test_a_subscriber_that_never_reads_does_not_stall_scoring(daemon):
    live = daemon()
    live.config["outputs"][0]["scores"] = True
    live.start()
    with zmq.Context.instance().socket(zmq.SUB) as idle:
        idle.rcvhwm, idle.rcvbuf = 1, 4096
        idle.subscribe(b"")
        idle.connect(live.output)
        idle.recv_multipart()
        live.send(*map(trials.round_message, range(200)))
        live.wait_for_samples(200 * len(trials.ROUND))


def test_the_log_says_what_is_served_and_where(daemon):
    live = daemon().start()
    eventually(lambda: f"serving 1 unit; status at {live.url}/" in live.log)


def test_help_gives_the_actors_default_once():
    text = pcamon("alarms", "ack", "--help").stdout
    assert ("your login" in text, "dynamic" in text) == (True, False)

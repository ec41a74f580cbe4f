import resource
import signal
import sqlite3
import subprocess
from contextlib import closing

from monitor.client import Subscriber
from testbed import plant, trials
from testbed.support import eventually, pcamon

UPSET = plant.shift((50, {}), (30, plant.FAULT))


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

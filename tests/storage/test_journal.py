import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from monitor.client import Subscriber
from monitor.engine.ingest.order import Position
from monitor.storage.journal import Journal
from monitor.times import Now
from testbed import plant, trials
from testbed.support import eventually, pcamon

UPSET = plant.shift((50, {}), (30, plant.FAULT))


def saved_units(folder):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db:
        return db.execute("SELECT count(*) FROM states").fetchone()[0]


def test_a_restart_goes_on_with_the_delay_and_knows_what_it_has_seen(daemon):
    whole = daemon().start()
    whole.feed(UPSET)
    (raised,) = whole.api.events()
    whole.stop()
    shutil.rmtree(whole.folder / "state")
    cut = round((raised.time.timestamp() - plant.START) / plant.PERIOD)
    whole.start().feed(UPSET[:cut])
    whole.stop()
    whole.start().send(*(plant.sample(row, n) for n, row in enumerate(UPSET) if n >= cut - 2))
    eventually(whole.api.events)
    (again,) = whole.api.events()
    assert (again.time, again.statistics["q"].value) == (
        raised.time,
        pytest.approx(raised.statistics["q"].value),
    )
    assert whole.metric("pcamon_samples_skipped_total", reason="duplicate") == 2


def test_states_that_change_with_no_event_are_saved_a_few_at_each_tick(tmp_path):
    with closing(Journal(tmp_path, keep=3600, max_events=10)) as journal:
        states = journal.claim([f"{number:0>3}" for number in range(100)])
        for state in states.values():
            state.model, state.position = "m" * 10_000, Position(seq=7.0)
        journal.on_tick(Now(0, 0))
        saved = []
        for second in range(1, 16):
            journal.commit([], states, 0)
            journal.on_tick(Now(second, second))
            saved.append(saved_units(tmp_path))
    assert saved == [0] * 9 + [20, 40, 60, 80, 100, 100]
    with closing(Journal(tmp_path, keep=3600, max_events=10)) as journal:
        assert {state.position.seq for state in journal.claim(states).values()} == {7}


@pytest.mark.parametrize("damage", ["body = substr(body, 1, 100)", "body = 7", "checksum = 0, body = x''"])
def test_a_damaged_state_does_not_lose_the_open_alarms(daemon, damage):
    live = daemon().start()
    live.feed(UPSET)
    live.stop()
    with closing(sqlite3.connect(live.folder / "state/journal.sqlite")) as db, db:
        db.execute(f"UPDATE states SET {damage}")
    assert [alarm.alarm for alarm in live.start().api.alarms()] == ["process"]
    live.feed(plant.shift((150, {})), len(UPSET))
    assert live.story() == [("process", "raised"), ("process", "cleared")]


def test_a_unit_that_is_removed_in_alarm_and_comes_back_raises_it_again(daemon):
    live = daemon().start()
    live.feed(UPSET)
    units = live.config["units"]
    for config in ({"other": units["reactor"]}, units):
        live.config["units"] = config
        assert live.reload()
    live.feed(UPSET[-30:], len(UPSET))
    assert [word for _, word in live.story()] == ["raised", "cleared", "raised"]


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
    live.fill_disk()
    with Subscriber(live.output, live.url) as events:
        live.feed(UPSET)
        assert events.receive(60).event == "raised"
    health = live.http("GET", "/healthz")
    assert (health.status, "cannot write the journal" in health.json()["problem"]) == (503, True)
    assert live.metric("pcamon_journal_healthy") == 0
    live.fill_disk(False)
    eventually(lambda: live.http("GET", "/healthz").status == 200)
    live.stop(signal.SIGKILL)
    assert live.start().story() == [("process", "raised")]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_with_a_full_disk_an_action_a_stop_and_the_next_start_each_report_it(daemon, how):
    live = daemon().start(stderr=subprocess.PIPE)
    live.feed(UPSET)
    live.fill_disk()
    answer = live.http("POST", "/api/alarms/shelve", json={"unit": "reactor", "by": "ann", "for": "1h"})
    assert (answer.status, "shelved, but a restart may undo that" in answer.json()["error"]) == (503, True)
    assert [alarm.state for alarm in live.api.alarms()] == ["shelved"]
    status, said = live.stop(how), live.process.communicate()[1]
    if how == signal.SIGTERM:
        assert (status, b"events 2 to 2 were not saved" in said) == (1, True)
    assert live.start().metric("pcamon_journal_events_lost_total") == 1


@pytest.mark.parametrize("harm", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_an_emptied_journal_is_reported_once(daemon, harm):
    live = daemon().start()
    live.feed(UPSET)
    live.stop()
    assert pcamon("check", live.path).stderr == ""
    harm(live.folder / "state/journal.sqlite")
    assert "lacks events 1 to 1" in pcamon("check", live.path).stderr
    for lost in (1, 0):
        assert live.start().metric("pcamon_journal_events_lost_total") == lost
        live.stop()
    assert live.log.count("lacks events 1 to 1") == 1


@pytest.mark.parametrize("whole_page", [True, False])
def test_damage_is_reported_and_delivery_goes_on_past_it(daemon, receiver, whole_page):
    receiver.status = 503
    live = daemon(outputs=[{"kind": "webhook", "url": receiver.url}]).start()
    for number in range(60):
        live.api.shelve("reactor", "process", "ann", "1h", f"reason {number}")
    live.stop()
    path = live.folder / "state/journal.sqlite"
    content = bytearray(path.read_bytes())
    at = content.index(b'"reason 30"')
    start, size = (at - at % 4096, 4096) if whole_page else (at, 4)
    content[start : start + size] = b"\xff" * size
    path.write_bytes(content)
    assert "is damaged" in pcamon("check", live.path, status=2).stderr

    receiver.status = 200
    live.start()
    eventually(lambda: "is damaged" in live.http("GET", "/healthz").json().get("problem", ""))
    answer = live.http("GET", "/api/events")
    assert (answer.status, len(answer.json())) == ((503, 1) if whole_page else (200, 59))
    live.feed(UPSET)
    eventually(lambda: live.metric("pcamon_output_lag_seconds") == 0 and len(receiver.events) > 30)
    lost = live.metric("pcamon_output_events_lost_total", reason="expired")
    assert (0 < lost < 30, lost + len(receiver.events)) == (True, 60)


def test_damage_that_nothing_reads_is_found_and_a_ruined_journal_is_refused(daemon):
    live = daemon().start()
    live.feed(UPSET)
    live.stop()
    path = live.folder / "state/journal.sqlite"
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE events SET body = substr(body, 1, 20)")
    live.start()
    eventually(lambda: live.metric("pcamon_journal_healthy") == 0)
    live.stop()
    path.write_bytes(b"ruined" * 1000)
    for command in ("check", "run"):
        assert "restore a backup" in pcamon(command, live.path, status=2).stderr

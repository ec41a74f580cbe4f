"""A worker stops at each step in turn, and another goes on."""

import signal
import time

import msgspec
import pytest

from monitor.cluster.streams import BUCKET_STREAM
from monitor.cluster.subjects import ALARM_STREAM, BUCKET, SAMPLE_STREAM
from testbed import plant
from testbed.fleet import wait_until_scored
from testbed.support import eventually, pcamon

UPSET = plant.shift((20, {}), (10, plant.FAULT), (120, {}))
RAISED, CLEARED = ("reactor", 1, "process", "raised"), ("reactor", 2, "process", "cleared")
RARELY = {"checkpoint_every": "1d"}
KEY = f"$KV.{BUCKET}.unit.reactor"


def checkpoint(fleet):
    stored = fleet.client.ask(lambda: fleet.client.js.get_last_msg(BUCKET_STREAM, KEY))
    return msgspec.msgpack.decode(msgspec.msgpack.decode(stored.data)["body"])


def test_clean_stop_scores_nothing_twice_and_keeps_a_delay_that_is_under_way(fleet):
    first = fleet.start(link=RARELY)
    fleet.send(UPSET[:22])
    wait_until_scored(first, 21)
    assert (first.stop(), fleet.story(0)) == (0, [])

    fleet.send(UPSET[22:23], 22)
    second = fleet.start()
    assert fleet.story(1) == [RAISED]
    assert second.metric("pcamon_samples_total") == 1
    assert not (second.folder / "state").exists()


def test_samples_alone_are_checkpointed_in_their_turn(fleet):
    fleet.start(link={"checkpoint_every": "1s"})
    fleet.send(UPSET[:15])
    eventually(lambda: checkpoint(fleet)["position"][0] == 15)


def test_events_that_were_checkpointed_and_not_published_come_from_the_successor(make_fleet, monkeypatch):
    users = """authorization {users: [
        {user: mute, password: word, permissions: {publish: {deny: "pcamon.alarms.>"}}},
        {user: free, password: word}]}"""
    monkeypatch.setenv("WORD", "word")
    fleet = make_fleet(settings=users, user="free", password="word")
    first = fleet.start(link={"username": "mute", "password": {"env": "WORD"}})
    fleet.send(UPSET[:30])
    eventually(lambda: checkpoint(fleet)["outbox"])
    eventually(lambda: "permissions violation" in first.log)
    first.stop(signal.SIGKILL)
    assert fleet.story(0) == []

    second = fleet.start(link={"username": "free", "password": {"env": "WORD"}})
    assert fleet.story(1) == [RAISED]
    eventually(lambda: [alarm.id for alarm in second.api.alarms()] == [1])
    fleet.send(UPSET[30:], 30)
    assert fleet.story(2) == [RAISED, CLEARED]


def test_published_events_are_not_repeated_after_the_duplicate_window(fleet):
    js = fleet.client.js
    fleet.client.ask(
        lambda: js.add_stream(name=ALARM_STREAM, subjects=["pcamon.alarms.>"], duplicate_window=0.1)
    )
    first = fleet.start(link=RARELY)
    fleet.send(UPSET[:30])
    assert fleet.story(1) == [RAISED]
    first.stop(signal.SIGKILL)
    assert checkpoint(fleet)["outbox"]
    time.sleep(0.3)

    fleet.start()
    fleet.send(UPSET[30:], 30)
    assert fleet.story(2) == [RAISED, CLEARED]


def test_second_worker_on_a_shard_stops_the_first(fleet):
    first = fleet.start(link=RARELY)
    fleet.start(link=RARELY)
    fleet.send(UPSET)
    assert first.process.wait(60) == 1
    assert "another worker has taken over unit reactor" in first.log
    assert "Traceback" not in first.log
    assert "raised" not in first.log
    assert fleet.story(2) == [RAISED, CLEARED]


def test_worker_outlasts_its_server_and_says_so_meanwhile(fleet):
    worker = fleet.start()
    fleet.send(UPSET[:30])
    assert fleet.story(1) == [RAISED]
    fleet.servers.kill(how=signal.SIGTERM)
    eventually(lambda: worker.http("GET", "/healthz").status == 503)
    refused = worker.http("POST", "/api/alarms/ack", json={"unit": "reactor", "by": "day shift"})
    assert (refused.status, worker.metric("pcamon_input_connected")) == (503, 0)

    fleet.servers.start()
    fleet.send(UPSET[30:], 30)
    assert fleet.story(2) == [RAISED, CLEARED]
    worker.wait_for_samples(len(UPSET))
    eventually(lambda: worker.http("GET", "/healthz").status == 200)


@pytest.mark.parametrize("running", [True, False])
def test_new_stream_of_samples_is_read_from_its_start(fleet, running):
    worker = fleet.start()
    fleet.send(UPSET[:20])
    wait_until_scored(worker, 19)
    if not running:
        worker.stop()
    js = fleet.client.js
    fleet.client.ask(lambda: js.delete_stream(SAMPLE_STREAM))
    if not running:
        fleet.client.ask(lambda: js.add_stream(name=SAMPLE_STREAM, subjects=["pcamon.samples.>"]))
    fleet.send(UPSET[20:], 20)
    worker = worker if running else fleet.start()
    assert fleet.story(2) == [RAISED, CLEARED]
    worker.wait_for_samples(len(UPSET) if running else len(UPSET) - 20)


def test_checkpoint_longer_than_a_message_is_kept_in_parts(make_fleet):
    fleet = make_fleet(settings="max_payload: 2000")
    first = fleet.start()
    fleet.send(UPSET[:30])
    assert fleet.story(1) == [RAISED]
    wait_until_scored(first, 29)
    first.stop()
    keys = fleet.client.count(BUCKET_STREAM)
    assert keys > 1

    second = fleet.start(link=RARELY)
    assert fleet.client.count(BUCKET_STREAM) == keys
    fleet.send(UPSET[30:], 30)
    assert fleet.story(2) == [RAISED, CLEARED]
    second.wait_for_samples(len(UPSET) - 30)


def test_ids_go_on_rising_where_the_checkpoint_is_gone(fleet):
    first = fleet.start()
    fleet.send(UPSET[:30])
    assert fleet.story(1) == [RAISED]
    first.stop()
    for stream in (BUCKET_STREAM, SAMPLE_STREAM):
        fleet.client.ask(lambda stream=stream: fleet.client.js.purge_stream(stream))
    fleet.start()
    fleet.send(UPSET[:30], 30)
    assert fleet.story(2) == [RAISED, ("reactor", 2, "process", "raised")]


@pytest.mark.parametrize(
    ("value", "words"),
    [(msgspec.msgpack.encode({"version": 2}), "upgrade pcamon"), (b"?", "delete the key unit.reactor")],
)
def test_checkpoint_that_cannot_be_read_is_named_and_left_alone(fleet, value, words):
    js = fleet.client.js
    fleet.client.ask(lambda: js.create_key_value(bucket=BUCKET))
    fleet.client.ask(lambda: js.publish(KEY, value))
    worker = fleet.worker()
    worker.write_config()
    assert words in pcamon("run", worker.path, status=2).stderr
    assert fleet.client.ask(lambda: js.get_last_msg(BUCKET_STREAM, KEY)).data == value

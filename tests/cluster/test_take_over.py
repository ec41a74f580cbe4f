"""A worker stops at each step in turn, and another goes on."""

import shutil
import signal
import time

import msgspec
import pytest

from monitor.cluster.checkpoints import FORMAT_VERSION
from monitor.cluster.shard import Shard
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
    [
        (msgspec.msgpack.encode({"version": FORMAT_VERSION + 1}), "upgrade pcamon"),
        (b"?", "delete the key unit.reactor"),
    ],
)
def test_checkpoint_that_cannot_be_read_is_named_and_left_alone(fleet, value, words):
    js = fleet.client.js
    fleet.client.ask(lambda: js.create_key_value(bucket=BUCKET))
    fleet.client.ask(lambda: js.publish(KEY, value))
    worker = fleet.worker()
    worker.write_config()
    assert words in pcamon("run", worker.path, status=2).stderr
    assert fleet.client.ask(lambda: js.get_last_msg(BUCKET_STREAM, KEY)).data == value


@pytest.mark.parametrize("running", [True, False])
def test_new_events_reach_a_webhook_after_the_stream_of_alarms_lost_its_end(fleet, receiver, running):
    def restart_server(source, target):
        fleet.servers.kill(how=signal.SIGTERM)
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)
        fleet.servers.start()

    def upset(number):
        fleet.send(UPSET, number * len(UPSET))
        eventually(lambda: len(delivered()) == 2 * number + 2)

    def delivered():
        return list(dict.fromkeys(request.body["id"] for request in receiver.taken))

    config = {"outputs": [{"kind": "webhook", "url": receiver.url}]}
    worker = fleet.start(**config)
    upset(0)
    stream, backup = next(fleet.servers.folder.rglob(ALARM_STREAM)), fleet.folder / "backup"
    restart_server(stream, backup)
    upset(1)
    upset(2)
    if not running:
        worker.stop()
    restart_server(backup, stream)
    worker = worker if running else fleet.start(**config)
    upset(3)
    upset(4)
    assert delivered() == list(range(1, 11))
    assert [event.id for event in worker.api.events()] == [1, 2, 7, 8, 9, 10]
    assert "has lost its events 3 to 6" in worker.log
    assert worker.metric("pcamon_journal_events_lost_total") == 4


def test_a_unit_removed_while_its_worker_is_down_has_its_alarms_ended_once(make_fleet, receiver):
    fleet = make_fleet(["reactor", "old dryer é", "mixer"])
    shards = {unit: str(Shard(0, 2).owner_of(unit)) for unit in fleet.units}
    config = {"outputs": [{"kind": "webhook", "url": receiver.url}]}
    first = fleet.start(**config)
    fleet.send(UPSET[:30], unit="old dryer é")
    eventually(lambda: receiver.taken)
    first.stop()
    (fleet.models / "old dryer é.model").unlink()
    own = shards["old dryer é"]
    assert fleet.start(({"0/2", "1/2"} - {own}).pop()).stop() == 0
    assert fleet.client.count() == 1
    for _ in range(2):
        worker = fleet.start(own, **config)
        eventually(lambda: [request.body["active"] for request in receiver.taken][-1:] == [False])
        assert worker.stop() == 0
    assert [event["message"] for event in fleet.client.events()[1:]] == ["the unit is no longer configured"]


def test_an_account_that_wants_every_stream_bounded_in_bytes(make_fleet):
    account = "accounts {plant {jetstream {max_bytes_required: true}, users: [{user: a}]}}\nno_auth_user: a"
    fleet = make_fleet(settings=account)
    fleet.start()
    fleet.send(UPSET)
    assert fleet.story(2) == [RAISED, CLEARED]
    assert fleet.client.info(BUCKET_STREAM).config.max_bytes == 250e6

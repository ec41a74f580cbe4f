"""What operators, receivers and publishers see of workers."""

import json
import signal
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from monitor.client import Subscriber, UnreachableError
from monitor.cluster.shard import Shard
from monitor.cluster.subjects import SAMPLE_STREAM
from monitor.errors import InputError
from testbed import plant
from testbed.fleet import UNIT_DEFAULTS, wait_until_scored
from testbed.support import eventually, free_port, pcamon

UPSET = plant.shift((20, {}), (10, plant.FAULT), (120, {}))
# Of two shards, one each.
PAIR = [next(name for name in "abcdefgh" if Shard(number, 2).owns(name)) for number in range(2)]


def test_replay_gives_a_worker_the_events_of_a_single_daemon(make_fleet, daemon, tmp_path):
    unit = "Réacteur 1.*"
    fleet = make_fleet([unit])
    file = plant.write(tmp_path / "upset.csv", UPSET)
    single = daemon(tmp_path / "single", units={unit: {"model": "reactor.model", **UNIT_DEFAULTS}}).start()
    worker = fleet.start(outputs=[])
    for each, endpoint in ((single, single.input), (worker, fleet.servers.url)):
        pcamon("replay", file, "--to", endpoint, "--unit", unit)
        each.wait_for_samples(len(UPSET), unit)
    assert len(fleet.story(2)) == 2
    assert fleet.client.events() == single.http("GET", "/api/events").json()


def test_any_worker_takes_any_action_and_shows_all_events(make_fleet):
    fleet = make_fleet(PAIR)
    output = f"tcp://127.0.0.1:{free_port()}"
    asked, owner = fleet.start("0/2", outputs=[{"kind": "zeromq", "bind": output}]), fleet.start("1/2")
    fleet.send(UPSET[:30], unit=PAIR[1])
    fleet.story(1)
    fleet.send(UPSET[:30], unit=PAIR[0])
    fleet.story(2)

    assert asked.api.acknowledge(PAIR[1], "process", "day shift").state == "acknowledged"
    with pytest.raises(InputError, match="nothing to acknowledge"):
        asked.api.acknowledge(PAIR[1], "process", "day shift")
    for unit, alarm in ((PAIR[1], "smoke"), ("nowhere", "process")):
        with pytest.raises(InputError, match="there is no alarm"):
            asked.api.acknowledge(unit, alarm, "day shift")
    assert asked.api.shelve(PAIR[1], "process", "day shift", "1h").id == 4
    assert [(unit, number) for unit, number, *_ in fleet.story(4)] == [
        (PAIR[1], 1), (PAIR[0], 1), (PAIR[1], 2), (PAIR[1], 3),
    ]  # fmt: skip

    assert asked.api.events() == owner.api.events()
    assert [event.id for event in asked.api.events(after=1, limit=2)] == [2, 3]
    assert [event.id for event in asked.api.events(limit=2, newest=True)] == [3, 4]
    assert [event.id for event in asked.api.events(unit=PAIR[1], limit=2)] == [1, 3]
    assert [event.id for event in asked.api.events(unit=PAIR[1], newest=True)] == [1, 3, 4]
    with Subscriber(output, asked.api) as subscriber:
        assert [subscriber.receive(30).id for _ in range(4)] == [1, 2, 3, 4]

    owner.stop(signal.SIGKILL)
    successor = fleet.start("1/2")
    assert [(alarm.unit, alarm.state) for alarm in successor.api.alarms()] == [(PAIR[1], "shelved")]
    successor.stop()
    with pytest.raises(UnreachableError, match=f"1/2, which serves unit {PAIR[1]}, does not answer"):
        asked.api.unshelve(PAIR[1], "process", "day shift")


def test_any_worker_passes_an_acceptance_on_and_it_outlasts_the_owner(make_fleet):
    fleet, unit = make_fleet(PAIR), PAIR[1]
    defaults = UNIT_DEFAULTS | {"hand_over_after": "1h"}
    asked, owner = (fleet.start(f"{number}/2", unit_defaults=defaults) for number in range(2))
    with pytest.raises(InputError, match="no active drift alarm"):
        asked.api.accept(unit, "day shift")
    rows = plant.shift((20, {}), (200, plant.FAULT))
    fleet.send(rows[:150], unit=unit)
    eventually(lambda: owner.metric("pcamon_tags_off_level", level="drifted"))

    pcamon("alarms", "accept", unit, "--by", "day shift", "--reason", "new probe", "--url", asked.url)
    accepted = fleet.client.events()[-1]
    assert (accepted["alarm"], accepted["event"], accepted["by"]) == ("drift", "accepted", "day shift")
    owner.stop(signal.SIGKILL)
    successor = fleet.start("1/2", unit_defaults=defaults)
    fleet.send(rows[150:], 150, unit)
    wait_until_scored(successor, len(rows) - 1)
    assert fleet.client.events()[-1] == accepted
    offset = successor.metric("pcamon_tag_level_offset", level="accepted", tag="TI104")
    assert offset == pytest.approx(plant.FAULT["TI104"], abs=0.2)
    undone = asked.api.accept(unit, "day shift", undo=True)
    assert (undone.alarm, undone.active) == ("drift", True)


def test_each_message_is_counted_by_one_worker(make_fleet):
    fleet = make_fleet(PAIR)
    workers = [fleet.start(f"{number}/2") for number in range(2)]
    fleet.client.publish([("nowhere", {}), (PAIR[0], b"{"), (PAIR[1], b"")])
    for unit in PAIR:
        fleet.send(UPSET[:10], unit=unit)
    for worker in workers:
        wait_until_scored(worker, 9)

    def total(name, **labels):
        return sum(worker.metric(name, **labels) for worker in workers)

    assert total("pcamon_samples_total") == 20
    assert total("pcamon_messages_rejected_total", reason="unknown_unit") == 1
    assert total("pcamon_messages_rejected_total", reason="malformed") == 2


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.status
            if status == 200:
                server.taken.append((event["unit"], event["event"]))
            self.send_response(status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.taken, server.status = [], 200
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_webhook_gets_each_event_once_though_the_shards_change_while_it_is_down(make_fleet, receiver):
    fleet = make_fleet(PAIR)
    outputs = [{"kind": "webhook", "url": f"http://127.0.0.1:{receiver.server_port}/"}]
    workers = [fleet.start(f"{number}/2", outputs=outputs) for number in range(2)]
    for unit in PAIR:
        fleet.send(UPSET[:30], unit=unit)
    eventually(lambda: len(receiver.taken) >= 2)
    receiver.status = 503
    for unit in PAIR:
        fleet.send(UPSET[30:], 30, unit)
    fleet.story(4)
    for worker in workers:
        eventually(lambda worker=worker: "cannot deliver" in worker.log)
        worker.stop()

    receiver.status = 200
    fleet.start(outputs=outputs)
    eventually(lambda: sum(word == "cleared" for _, word in receiver.taken) >= 2)
    assert sorted(receiver.taken) == [(unit, word) for unit in sorted(PAIR) for word in ("cleared", "raised")]


def test_silence_counts_only_while_the_stream_is_heard(fleet):
    worker = fleet.start(unit_defaults={"no_data_after": "4s"})
    fleet.send(UPSET[:1])
    wait_until_scored(worker, 0)
    fleet.servers.processes[0].send_signal(signal.SIGSTOP)
    time.sleep(6)
    assert worker.api.alarms() == []
    fleet.servers.processes[0].send_signal(signal.SIGCONT)
    assert fleet.story(1) == [("reactor", 1, "no_data", "raised")]


def test_untimed_samples_keep_the_time_at_which_the_broker_got_them(fleet):
    fleet.start().stop()
    fleet.client.publish(("reactor", {"values": plant.sample(row, 0)["values"]}) for row in UPSET[20:30])
    third = fleet.client.ask(lambda: fleet.client.js.get_msg(SAMPLE_STREAM, 3))
    fleet.start().wait_for_samples(10)
    fleet.story(1)
    raised = datetime.fromisoformat(fleet.client.events()[0]["time"])
    assert raised.timestamp() == pytest.approx(third.time.timestamp(), abs=1e-5, rel=0)


def test_reload_adds_and_retires_units(fleet):
    worker = fleet.start()
    fleet.send(UPSET[:30])
    fleet.story(1)
    fleet.add_model("column")
    (fleet.models / "reactor.model").unlink()
    assert worker.reload()
    assert fleet.story(2)[1] == ("reactor", 2, "process", "cleared")
    fleet.send(UPSET[:30], unit="column")
    assert fleet.story(3)[2] == ("column", 1, "process", "raised")

    worker.config["inputs"][0]["keep"] = "1h"
    assert not worker.reload()
    assert "needs a restart" in worker.log


def test_single_daemon_fills_the_stream_from_its_journal_once_nats_is_there(fleet, daemon, tmp_path):
    fleet.servers.kill()
    outputs = [{"kind": "nats", "url": fleet.servers.url}]
    single = daemon(tmp_path / "single", outputs=outputs, unit_defaults=UNIT_DEFAULTS).start()
    single.feed(UPSET[:30])
    single.stop(signal.SIGKILL)
    fleet.servers.start()
    single.start().feed(UPSET[30:], 30)
    fleet.story(2)
    assert fleet.client.events() == single.http("GET", "/api/events").json()


def test_listen_replaces_the_configs_address_and_outlasts_a_reload(fleet):
    worker = fleet.worker()
    address = worker.config["http"]["listen"]
    worker.config["http"]["listen"] = f"127.0.0.1:{free_port()}"
    assert worker.start("--listen", address).reload()

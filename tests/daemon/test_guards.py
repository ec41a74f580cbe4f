"""Limits on input, CURVE, and who may act on alarms."""

import json
import os
import shutil

import psutil
import pytest
import zmq

from monitor.client import Subscriber
from monitor.config import Http
from monitor.engine.ingest.wire import MAX_BYTES
from testbed import plant
from testbed.support import eventually, free_port, pcamon

SHELF = {"unit": "reactor", "by": "shift A", "for": "1h"}
ROWS = plant.shift((50, {}), (30, plant.FAULT))


def test_http_listens_on_loopback_by_default():
    assert Http().listen == "127.0.0.1:9464"
    assert [Http(f"{host}:1").on_loopback for host in ("localhost", "[::1]", "0.0.0.0", "*")] == [1, 1, 0, 0]


def test_the_daemon_opens_no_port_but_those_in_its_config(daemon):
    live = daemon().start()
    ports = [c.laddr for c in psutil.Process(live.process.pid).net_connections() if c.status == "LISTEN"]
    assert [port.ip for port in ports] == ["127.0.0.1"] * 3


def test_unknown_units_and_tags_make_no_series(daemon):
    live = daemon().start()
    message = plant.sample(ROWS[0], 0)
    live.send({**message, "unit": "stranger"}, {**message, "values": {"stranger": 1, **message["values"]}})
    live.wait_for_samples(1)
    assert b"stranger" not in live.http("GET", "/metrics").data
    assert live.metric("pcamon_messages_rejected_total", reason="unknown_unit") == 1


@pytest.mark.parametrize("size", [MAX_BYTES + 1, 8 * MAX_BYTES + 1])
def test_a_connecting_input_goes_on_after_an_oversized_message(daemon, size):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    live = daemon(inputs=[{"kind": "zeromq", "connect": endpoint}]).start()
    with zmq.Context.instance().socket(zmq.XPUB) as publisher:
        publisher.linger = 0
        publisher.bind(endpoint)
        publisher.recv()
        publisher.send(bytes(size))
        eventually(lambda: live.metric("pcamon_messages_rejected_total", reason="too_large") == 1)
        good = json.dumps(plant.sample(ROWS[0], 0)).encode()
        eventually(lambda: publisher.send(good) or live.metric("pcamon_samples_total") == 1)


def test_publishers_come_and_go(daemon, tmp_path):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    live = daemon(inputs=[{"kind": "zeromq", "connect": endpoint}]).start()
    file = plant.write(tmp_path / "rows.csv", ROWS)
    for round_ in (1, 2, 3):
        pcamon("replay", file, "--to", endpoint, "--unit", "reactor")
        live.wait_for_samples(round_ * len(ROWS))
    with zmq.Context.instance().socket(zmq.PUB) as publisher:
        publisher.bind(endpoint)
        eventually(lambda: live.metric("pcamon_input_connected") == 1)
    eventually(lambda: live.metric("pcamon_input_connected") == 0)
    assert live.metric("pcamon_messages_rejected_total") == 0


def test_curve_lets_in_the_listed_clients_only(daemon, tmp_path):
    for name in ("daemon", "gateway", "other"):
        pcamon("keys", tmp_path / name)
    assert (tmp_path / "daemon.key_secret").stat().st_mode & 0o777 == 0o600
    assert "already there" in pcamon("keys", tmp_path / "daemon", status=2).stderr
    (tmp_path / "clients").mkdir()
    shutil.copy(tmp_path / "gateway.key", tmp_path / "clients")
    live = daemon()
    for link in (*live.config["inputs"], *live.config["outputs"]):
        link["curve"] = {"key": "daemon.key_secret", "clients": "clients"}
    live.start()
    replay = ["replay", plant.write(tmp_path / "rows.csv", ROWS), "--to", live.input, "--unit", "reactor"]
    server = ["--server-key", tmp_path / "daemon.key"]
    pcamon(*replay, "--wait", "1s", status=1)
    pcamon(*replay, "--wait", "1s", "--key", tmp_path / "other.key_secret", *server, status=1)
    assert live.metric("pcamon_samples_total") == 0

    pcamon(*replay, "--key", tmp_path / "gateway.key_secret", *server)
    live.wait_for_samples(len(ROWS))
    keys = {"key": tmp_path / "gateway.key_secret", "server_key": tmp_path / "daemon.key"}
    # With no HTTP to fall back on, only the socket can bring the event.
    with Subscriber(live.output, f"127.0.0.1:{free_port()}", after=1, **keys) as events:
        events.receive(2)
        live.api.acknowledge("reactor", "process", "shift A")
        assert events.receive(60).event == "acknowledged"
    assert live.stop() == 0


def test_a_token_is_needed_where_one_is_set_and_is_never_logged(daemon, tmp_path):
    (tmp_path / "token").write_text("s3cret-token\n")
    live = daemon(http={"token": {"file": "token"}}).start()
    shelve = ("alarms", "shelve", "reactor", "--url", live.url)
    assert "token" in pcamon(*shelve, status=2).stderr
    pcamon(*shelve, status=2, env={**os.environ, "PCAMON_TOKEN": "wrong"})
    assert live.story() == []
    pcamon(*shelve, "--token-file", tmp_path / "token")
    assert live.story() == [("process", "shelved")]
    assert "s3cret" not in live.log + live.http("GET", "/metrics").data.decode()


def test_beyond_loopback_nobody_acts_without_a_token(daemon):
    # A spelling of 127.0.0.1 that the daemon does not know for loopback, so the test opens nothing wider.
    live = daemon(http={"listen": f"127.1:{free_port()}"}).start()
    assert live.http("POST", "/api/alarms/shelve", json=SHELF).status == 403
    assert live.http("GET", "/api/alarms").json() == []


def test_a_page_from_another_origin_can_neither_act_nor_read(daemon):
    live = daemon().start()

    def shelve(**headers):
        headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
        return live.http("POST", "/api/alarms/shelve", body=json.dumps(SHELF), headers=headers).status

    assert shelve(Origin="http://elsewhere.example") == shelve(Origin="null") == 403
    assert shelve(Content_Type="text/plain") == 415
    assert shelve(Origin="http://elsewhere.example", Host="elsewhere.example") == 403
    assert live.http("GET", "/api/events", headers={"Host": "elsewhere.example"}).status == 403
    assert live.story() == []
    assert shelve(Origin=live.url) == 200


@pytest.mark.parametrize("query", ["after=x", "after=-1", "limit=0", f"after={2**70}"])
def test_a_bad_query_gets_a_400(daemon, query):
    response = daemon().start().http("GET", f"/api/events?{query}")
    assert (response.status, query.partition("=")[0] in response.json()["error"]) == (400, True)

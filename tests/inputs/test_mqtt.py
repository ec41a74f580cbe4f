"""The real daemon on a real Mosquitto."""

import csv
import subprocess

import pytest

from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.certificates import make_certificate
from testbed.changes import changes_of, write_long
from testbed.support import eventually, free_port, pcamon, program

ROWS = plant.shift((300, {}))


def mqtt(url, *topics, **keys):
    return [{"kind": "mqtt", "url": url, "topics": list(topics or [{"topic": "plant/#"}]), **keys}]


def samples(first, last):
    return [("plant/reactor", plant.sample(ROWS[number], number)) for number in range(first, last)]


def await_link(live, connected=1):
    eventually(lambda: live.metric("pcamon_input_connected") == connected)


@pytest.mark.parametrize("version", [5, "3.1.1"])
def test_it_waits_for_a_broker_and_goes_on_after_one_that_forgot_it(daemon, broker, version):
    live = daemon(inputs=mqtt(broker.url, version=version)).start()
    assert live.metric("pcamon_input_connected", input=broker.url) == 0
    for first in (0, 100):
        broker.start()
        await_link(live)
        broker.publish(samples(first, first + 100))
        live.wait_for_samples(first + 100)
        broker.stop(forget=True)
        await_link(live, 0)
    assert live.metric("pcamon_samples_missed_total") == 0
    assert live.stop() == 0
    assert "Traceback" not in live.log


def test_nothing_sent_right_after_a_brokers_restart_is_lost(daemon, broker):
    live = daemon(inputs=mqtt(broker.start().url)).start()
    await_link(live)
    broker.publish(samples(0, 100))
    broker.stop()
    broker.start().publish(samples(100, 300))
    live.wait_for_samples(300)
    assert live.metric("pcamon_statistic", statistic="t2") == pytest.approx(
        plant.trained().score(ROWS).t2[-1]
    )


def test_a_sample_may_name_its_tags_in_another_case(daemon, broker):
    live = daemon(inputs=mqtt(broker.start().url)).start()
    await_link(live)
    messages = samples(0, 100)
    for _, sample in messages:
        sample["values"] = {tag.lower(): value for tag, value in sample["values"].items()}
    broker.publish(messages)
    live.wait_for_samples(100)
    expected = plant.trained().score(ROWS).t2[99]
    assert live.metric("pcamon_statistic", statistic="t2") == pytest.approx(expected)


@pytest.mark.parametrize("keys", [{}, {"version": "3.1.1"}, {"client_id": "monitor-1"}])
def test_the_broker_keeps_samples_for_a_stopped_daemon(daemon, broker, keys):
    live = daemon(inputs=mqtt(broker.start().url, **keys)).start()
    await_link(live)
    broker.publish(samples(0, 100))
    live.wait_for_samples(100)
    assert live.stop() == 0
    broker.publish(samples(100, 250))
    live.start().wait_for_samples(150)
    assert live.metric("pcamon_samples_missed_total") == 0


def test_a_topic_that_leaves_the_config_leaves_the_kept_session(daemon, broker, tmp_path):
    broker.start("log_type all", f"log_dest file {tmp_path}/broker.log")
    live = daemon(inputs=mqtt(broker.url, {"topic": "old/#"})).start()
    await_link(live)
    assert live.stop() == 0
    live.config["inputs"] = mqtt(broker.url)
    await_link(live.start())
    broker.publish([("old/reactor", "1"), *samples(0, 1)])
    live.wait_for_samples(1)
    sent = [line for line in (tmp_path / "broker.log").read_text().split("\n") if "Sending PUBLISH" in line]
    assert ["plant/reactor" in line for line in sent] == [True]


def test_a_broker_that_is_away_fails_the_health_check(daemon, broker):
    live = daemon(inputs=mqtt(broker.url)).start()
    eventually(lambda: live.metric("pcamon_input_healthy", input=broker.url) == 0)
    health = live.http("GET", "/healthz")
    assert (health.status, "refused" in health.json()["problem"]) == (503, True)
    broker.start()
    eventually(lambda: live.http("GET", "/healthz").status == 200)
    assert live.metric("pcamon_input_healthy") == 1


@pytest.mark.parametrize("polled", [False, True])
def test_a_node_that_telegraf_finds_bad_is_not_scored_as_good(daemon, broker, scores, tmp_path, polled):
    plant.trained("classic").save(tmp_path / "reactor.model")
    live = daemon(
        inputs=mqtt(broker.start().url, {"topic": "telegraf", "format": "telegraf"}),
        units={"reactor": {"model": "reactor.model", "late_after": "2m"}},
    )
    next_score = scores(live)
    await_link(live)
    metrics = []
    for number, row in enumerate(ROWS[:12].tolist()):
        for at, (tag, value) in enumerate(zip(TAGS, row, strict=True)):
            bad = at == 1 and number in (3, 4, 5)
            fields = {"Quality": "Bad (0x80310000)"} if bad else {tag: value, "Quality": "OK (0x0)"}
            time = int(plant.START + plant.PERIOD * number)
            if not (bad and polled):
                metrics.append(
                    {"name": "opcua", "tags": {"id": f"i={at}"}, "fields": fields, "timestamp": time}
                )
    broker.publish([("telegraf", metric) for metric in metrics])
    assert [next_score()["quality"] for _ in range(8)] == ["good"] * 3 + ["degraded"] * 3 + ["good"] * 2


def test_retained_values_of_a_dead_publisher_do_not_clear_no_data(daemon, broker, tmp_path):
    plant.trained("classic").save(tmp_path / "reactor.model")
    values = [
        (f"plant/reactor/{tag}", repr(value)) for tag, value in zip(TAGS, ROWS[0].tolist(), strict=True)
    ]
    broker.start().publish(values, retain=True)
    unit = {"model": "reactor.model", "period": "200ms", "no_data_after": "1s"}
    live = daemon(
        inputs=mqtt(broker.url, {"topic": "plant/{unit}/+", "format": "value"}), units={"reactor": unit}
    )
    live.start()
    eventually(lambda: ("no_data", "raised") in live.story())
    assert live.stop() == 0
    await_link(live.start())
    # The broker sends this after the retained values.
    broker.publish([("plant/boiler/FI101", "1")])
    eventually(lambda: live.metric("pcamon_messages_rejected_total"))
    assert live.story() == [("no_data", "raised")]
    broker.publish(values[:1])
    eventually(lambda: ("no_data", "cleared") in live.story())


def as_kepware(changes):
    values = [{"id": f"Line1.Plc.{tag}", "v": v, "q": True, "t": round(1000 * t)} for t, tag, v in changes]
    return {"timestamp": values[-1]["t"], "values": sorted(values, key=lambda value: value["id"])}


def as_telegraf(changes):
    metrics = [
        {"name": "plc", "tags": {}, "fields": {tag: v}, "timestamp": round(1000 * t)} for t, tag, v in changes
    ]
    return {"metrics": metrics}


@pytest.mark.parametrize(("form", "message"), [("kepware", as_kepware), ("telegraf", as_telegraf)])
def test_a_gateways_changes_score_as_their_long_file_does(daemon, broker, scores, tmp_path, form, message):
    changes = changes_of(plant.shift((60, {}), (40, plant.FAULT)))
    live = daemon(inputs=mqtt(broker.start().url, {"topic": "gateway", "format": form}))
    next_score = scores(live)
    await_link(live)
    broker.publish([("gateway", message(changes[at : at + 37])) for at in range(0, len(changes), 37)])
    long = write_long(tmp_path / "long.csv", changes)
    pcamon("convert", long, "--period", "60s", "-o", tmp_path / "wide.csv")
    backtest = list(
        csv.DictReader(pcamon("score", tmp_path / "reactor.model", tmp_path / "wide.csv").stdout.split("\n"))
    )
    assert len(backtest) == 99
    for row in backtest:
        score = next_score()
        assert (score["time"], score["quality"]) == (row["time"], row["quality"])
        assert score["statistics"]["t2"]["value"] == pytest.approx(float(row["t2"]), rel=1e-4)
    assert ("process", "raised") in live.story()


def test_plain_values_make_rows_from_retained_and_new_messages(daemon, broker, scores, tmp_path):
    model = plant.trained("classic")
    model.save(tmp_path / "reactor.model")
    topics = [f"plant/reactor/{tag}" for tag in TAGS]
    broker.start().publish(zip(topics, map(repr, ROWS[0].tolist()), strict=True), retain=True)
    live = daemon(
        inputs=mqtt(broker.url, {"topic": "plant/{unit}/+", "format": "value"}),
        units={
            "reactor": {"model": "reactor.model", "period": "200ms", "late_after": "100ms", "max_age": "1m"}
        },
    )
    next_score = scores(live)
    await_link(live)
    broker.publish([(topics[0], repr(ROWS[0].tolist()[0]))])
    eventually(
        lambda: (
            next_score()["statistics"].get("t2", {}).get("value") == pytest.approx(model.score(ROWS).t2[0])
        )
    )
    broker.publish([(topics[0], "Bad"), ("plant/boiler/FI101", "1"), (topics[1], "{}")])
    eventually(lambda: next_score()["quality"] == "degraded")
    assert live.metric("pcamon_messages_rejected_total", reason="unknown_unit") == 1
    assert live.metric("pcamon_messages_rejected_total", reason="malformed") == 1


def test_tls_checks_the_broker_and_a_login_stays_out_of_sight(daemon, broker, tmp_path):
    for name in ("broker", "client", "stranger"):
        make_certificate(tmp_path, name)
    make_certificate(tmp_path, "elsewhere", "127.0.0.2")
    (tmp_path / "right").write_text("s3cret-right\n")
    (tmp_path / "wrong").write_text("s3cret-wrong\n")
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "ops", "s3cret-right"], check=True
    )
    ports = {"broker": free_port(), "elsewhere": free_port()}
    broker.start(
        *(
            f"listener {port} 127.0.0.1\ncertfile {tmp_path}/{name}.pem\nkeyfile {tmp_path}/{name}.key\n"
            f"cafile {tmp_path}/client.pem\nrequire_certificate true\npassword_file {tmp_path}/users"
            for name, port in ports.items()
        )
    )

    def inputs(listener, ca, password):
        tls = {"ca": ca, "certificate": "client.pem", "key": "client.key"}
        return mqtt(
            f"mqtts://127.0.0.1:{ports[listener]}", username="ops", password={"file": password}, tls=tls
        )

    live = daemon(inputs=inputs("broker", "stranger.pem", "right")).start()
    eventually(lambda: "certificate verify failed" in live.log)
    for attempt, cause in [
        (inputs("elsewhere", "elsewhere.pem", "right"), "IP address mismatch"),
        (inputs("broker", "broker.pem", "wrong"), "the broker refused us"),
    ]:
        live.config["inputs"] = attempt
        assert live.reload()
        eventually(lambda cause=cause: cause in live.log)
    assert "is connected" not in live.log
    live.config["inputs"] = inputs("broker", "broker.pem", "right")
    assert live.reload()
    await_link(live)
    broker.publish(samples(0, 20))
    live.wait_for_samples(20)
    assert "s3cret" not in live.log + live.http("GET", "/metrics").data.decode()

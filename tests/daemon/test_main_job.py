"""Train, run, replay, get the alarm."""

import json

import msgspec
import pytest
import zmq

from monitor.client import Subscriber
from testbed import plant
from testbed.support import eventually, free_port, pcamon, pcamon_json


def test_a_replayed_fault_raises_the_events_of_its_backtest(daemon, data, tmp_path):
    pcamon("train", data / "tep/d00.csv", "-o", tmp_path / "tep.model")
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    live = daemon(inputs=[{"kind": "zeromq", "connect": endpoint}], units={"tep": {"model": "tep.model"}})
    live.start()
    with zmq.Context.instance().socket(zmq.SUB) as socket:
        socket.subscribe(b"")
        socket.connect(live.output)
        assert socket.recv_multipart()[0] == b"status/"
        pcamon("replay", data / "tep/d04_te.csv", "--to", endpoint, "--unit", "tep")
        while (frames := socket.recv_multipart())[0] == b"status/":
            pass
    topic, alarm = frames[0], json.loads(frames[1])
    row_160 = (data / "tep/d04_te.csv").read_text().splitlines()[160].split(",")[0]
    assert (topic, alarm["id"], alarm["alarm"], alarm["event"]) == (b"alarm/tep/", 1, "process", "raised")
    assert alarm["time"] > row_160
    assert alarm["suspects"][0]["tag"] in ("XMV10", "XMEAS9")

    live.wait_for_samples(960, "tep")
    backtest = pcamon_json("score", tmp_path / "tep.model", data / "tep/d04_te.csv")["events"]
    published = live.http("GET", "/api/events").json()
    same = ("id", "alarm", "event", "state", "time", "model", "severity")
    assert [[e.get(key) for key in same] for e in published] == [
        [e.get(key) for key in same] for e in backtest
    ]
    assert published[0]["statistics"]["q"] == pytest.approx(backtest[0]["statistics"]["q"])
    assert live.stop() == 0


def test_a_topic_frame_and_messagepack_are_taken_and_scores_are_published(daemon):
    live = daemon()
    live.config["outputs"][0]["scores"] = True
    live.start()
    rows = plant.shift((30, {}))
    context = zmq.Context.instance()
    with context.socket(zmq.SUB) as scores, context.socket(zmq.PUSH) as samples:
        scores.subscribe(b"score/reactor/")
        scores.subscribe(b"status/")
        scores.connect(live.output)
        scores.recv_multipart()
        samples.connect(live.input)
        for number, row in enumerate(rows):
            samples.send_multipart([b"plant/reactor", msgspec.msgpack.encode(plant.sample(row, number))])
        published = []
        while len(published) < len(rows):
            topic, body = scores.recv_multipart()
            published += [json.loads(body)] if topic == b"score/reactor/" else []
    expected = plant.trained().score(rows)
    assert [score["statistics"]["t2"]["value"] for score in published] == pytest.approx(expected.t2)
    assert [score["quality"] for score in published] == list(expected.quality)
    assert live.metric("pcamon_messages_rejected_total") == 0
    assert live.metric("pcamon_statistic", statistic="t2") == pytest.approx(expected.t2[-1])
    assert live.metric("pcamon_limit", statistic="q") == pytest.approx(plant.trained().limits["q"])
    assert live.metric("pcamon_last_sample_timestamp_seconds") == plant.times(30)[-1]


def test_a_unit_that_never_sent_raises_no_data_until_it_does(daemon):
    live = daemon(units={"reactor": {"model": "reactor.model", "no_data_after": "1s"}}).start()
    with Subscriber(live.output, live.url) as events:
        raised = events.receive(60)
        assert (raised.alarm, raised.event) == ("no_data", "raised")
        assert live.metric("pcamon_alarm_active", alarm="no_data") == 1
        live.feed(plant.shift((1, {})))
        assert events.receive(60).event == "cleared"


def test_a_renamed_tag_is_named_in_the_log(daemon):
    live = daemon().start()
    live.feed(plant.shift((5, {"FI103": float("nan")})))
    eventually(lambda: "has no value for FI103" in live.log)


def test_the_demo_shows_which_of_two_units_went_first():
    shown = pcamon("demo", "--seconds", 6).stdout
    assert shown.index("Fault: TI104") < shown.index("ALARM reactor process raised")
    assert shown.index("ALARM reactor process raised") < shown.index("ALARM tower process raised")
    assert "first seen in reactor, then in tower" in shown

"""A message that names no unit feeds every unit whose tags it carries."""

import json

import msgspec
import numpy as np
import pytest

import monitor
from monitor.demo import reactor, tower
from monitor.demo.tower import PLANT_TAGS
from monitor.engine.ingest.intake import Intake
from testbed import plant
from testbed.input_servers import Plc
from testbed.support import eventually

ROWS = np.column_stack(list(plant.two_units(600).values()))
QUICK = {"period": "200ms", "late_after": "200ms", "max_age": "1h"}


def take(*messages, encode=lambda message: json.dumps(message).encode()):
    rejected = []
    intake = Intake({"x": ["a", "b"], "y": ["B", "c"], "z": ["d"]}, lambda reason, _: rejected.append(reason))
    intake.add_payloads(map(encode, messages))
    return dict(intake.take()), rejected


@pytest.mark.parametrize("encode", [lambda it: json.dumps(it).encode(), msgspec.msgpack.encode])
def test_samples_and_blocks_keep_their_order_among_named_ones(encode):
    taken, rejected = take(
        {"time": 1, "values": {"a": 1, "b": float("nan"), "c": "ON", "spare": [1]}},
        {"unit": "x", "time": 2, "values": {"a": 2, "b": 2}},
        {"time": [3, 4], "tags": ["c", "b"], "rows": [[3, 30], [4, 40]]},
        encode=encode,
    )
    assert (list(taken), rejected, taken["x"].times.tolist()) == (["x", "y"], [], [1, 2, 3, 4])
    np.testing.assert_array_equal(taken["x"].values, [[1, np.nan], [2, 2], [np.nan, 30], [np.nan, 40]])
    np.testing.assert_array_equal(taken["y"].values, [[np.nan, 1], [30, 3], [40, 4]])


def test_seq_counts_only_while_every_unit_gets_every_message():
    whole = dict.fromkeys("abcd", 1)
    taken, _ = take(*({"seq": seq, "values": it} for seq, it in enumerate([whole, whole, {"a": 1}, whole])))
    np.testing.assert_array_equal(taken["z"].seqs, [0, 1, np.nan])


def test_a_bad_one_feeds_no_unit_and_is_counted_once():
    bad = {"values": {"a": 1, "c": [2]}}, {"time": "noon", "values": {"b": 1}}, {"values": {"e": 1}}, {}
    assert take(*bad) == ({}, ["malformed", "bad_time", "unknown_unit", "malformed"])


@pytest.fixture
def units(tmp_path):
    for name, tags in {"first": reactor.TAGS, "second": tower.TAGS}.items():
        monitor.train(ROWS, PLANT_TAGS, method="classic", include=tags).save(tmp_path / f"{name}.model")
    return {name: {"model": f"{name}.model", **QUICK} for name in ("first", "second")}


def is_fed(live, unit):
    return live.metric("pcamon_quality", unit=unit, quality="good")


@pytest.mark.parametrize(("keys", "fed"), [({}, 0), ({"tags": list(reactor.TAGS)}, 1)])
def test_units_with_the_same_tags_are_not_guessed_at(daemon, units, keys, fed):
    twin = {"model": "first.model", **keys}
    live = daemon(units={"first": twin, "twin": twin, "second": {"model": "second.model"}}).start()
    live.send({"time": plant.START, "values": dict(zip(PLANT_TAGS, ROWS[0].tolist(), strict=True))})
    live.wait_for_samples(1, "second")
    assert [live.metric("pcamon_samples_total", unit=it) for it in ("first", "twin")] == [fed, fed]
    assert live.metric("pcamon_messages_rejected_total", reason="unknown_unit") == 1 - fed


def test_plain_mqtt_values_find_their_units_and_retained_ones_wait_for_their_own(daemon, broker, units):
    values = [(f"site/plc/{tag}", str(value)) for tag, value in zip(PLANT_TAGS, ROWS[0], strict=True)]
    broker.start()
    broker.publish(values, retain=True)
    link = {"kind": "mqtt", "url": broker.url, "topics": [{"topic": "site/#", "format": "value"}]}
    live = daemon(inputs=[link], units=units).start()
    eventually(lambda: broker.publish(values[:1]) or is_fed(live, "first"))
    assert live.metric("pcamon_samples_total", unit="second") == 0
    eventually(lambda: broker.publish(values[-1:]) or is_fed(live, "second"))


def test_opc_ua_nodes_find_their_units(daemon, units):
    plc = Plc(PLANT_TAGS)
    try:
        plc.start(ROWS[0])
        link = {"kind": "opcua", "url": plc.url, "tags": {tag: f"ns=2;s=Line1.{tag}" for tag in PLANT_TAGS}}
        live = daemon(inputs=[link], units=units).start()
        eventually(lambda: is_fed(live, "first") and is_fed(live, "second"))
    finally:
        plc.stop()

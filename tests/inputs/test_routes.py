"""What each MQTT payload means."""

import json

import msgspec
import numpy as np
import pytest

from monitor.config.mqtt import Topic
from monitor.engine.ingest.intake import Intake
from monitor.engine.ingest.wire import MAX_BYTES
from monitor.inputs.routes import Route
from monitor.records import ABSENT_BITS

TAGS = ["FI101", "TIC7.PV", "Druck"]
T = 1_773_439_200


class Inbox:
    def __init__(self, form, topic="#", tags_of_unit=TAGS, **keys):
        self.rejected = []
        self._tags = tags_of_unit
        self._intake = Intake({"u": tags_of_unit, "v": TAGS}, lambda *why: self.rejected.append(why))
        keys = {"topic": topic, "format": form, "unit": None if "{unit}" in topic else "u", **keys}
        self._route = Route(msgspec.convert(keys, Topic))

    def __call__(self, payload, topic="t"):
        """The updates that result, as (time, {tag: value})."""
        self._route.offer(
            topic, payload if isinstance(payload, bytes) else json.dumps(payload).encode(), self._intake
        )
        return [
            (
                none_for_nan(time),
                {t: none_for_nan(v) for t, v in zip(self._tags, row, strict=True) if mentioned(v)},
            )
            for _, arrivals in self._intake.take()
            for time, row in zip(arrivals.times, arrivals.values, strict=True)
        ]


def mentioned(value):
    return value.view(np.uint64) != ABSENT_BITS


def none_for_nan(value):
    return None if np.isnan(value) else value


@pytest.mark.parametrize(
    "timestamp", [T, T * 100, T * 10**3, T * 10**6, T * 10**9, "2026-03-13T23:00:00+01:00"]
)
def test_telegraf_timestamps_in_any_unit(timestamp):
    metric = {
        "name": "plc",
        "tags": {"host": "a"},
        "fields": {"FI101": 3, "other": "x"},
        "timestamp": timestamp,
    }
    assert Inbox("telegraf")(metric) == Inbox("telegraf")({"metrics": [metric]}) == [(T, {"FI101": 3})]


def test_telegraf_names_and_quality():
    metrics = [
        {"name": "druck", "fields": {"value": True}},
        {"name": "TIC7", "fields": {"PV": 0, "Quality": "StatusBadSensorFailure (0x808C0000)"}},
        {"name": "opcua", "tags": {"point": "FI101"}, "fields": {"value": 2.5, "Quality": "OK (0x0)"}},
    ]
    updates = Inbox("telegraf", name_from="point")({"metrics": metrics})
    assert updates == [(None, {"Druck": 1, "TIC7.PV": None, "FI101": 2.5})]


def test_kepware_values_are_put_in_order_and_bad_quality_is_missing():
    values = [
        {"id": "Ch.Dev.FI101", "v": 0, "q": False, "t": 1000 * T + 500},
        {"id": "Ch.Dev.TIC7.PV", "v": "4.5", "q": True, "t": 1000 * T},
        {"id": "Ch.Dev.P1", "v": 7, "q": True, "t": 1000 * T},
        {"id": "Ch.Dev.Druck", "v": 8, "q": True, "t": 1000 * T},
        {"id": "Ch.Dev.XFI101", "v": [1, 2], "q": True, "t": 1000 * T},
    ]
    updates = Inbox("kepware", tags={"Druck": "Dev.P1"})({"timestamp": 1000 * T + 900, "values": values})
    assert updates == [(T, {"TIC7.PV": 4.5, "Druck": 7}), (T + 0.5, {"FI101": None})]


@pytest.mark.parametrize(
    ("payload", "value"),
    [
        (b"1.5", 1.5),
        (b" -2e3\r\n", -2000),
        (b'"7"', 7),
        (b"TRUE", 1),
        (b"null", None),
        (b"I/O Timeout", None),
    ],
)
def test_plain_values(payload, value):
    assert Inbox("value")(payload, "plant/FI101") == [(None, {"FI101": value})]


def test_two_sensors_of_one_name_are_never_mixed():
    inbox = Inbox("value")
    got = [inbox(b"1", f"{device}/FI101")[0][1]["FI101"] for device in "aabbabab"]
    assert got == [1, 1, 1, 1, None, None, None, None]
    assert "choose one under `tags`" in inbox.rejected[0][1]
    chosen = Inbox("value", tags={"FI101": "b/FI101"})
    assert [len(chosen(b"1", f"{device}/FI101")) for device in "abab"] == [0, 1, 0, 1]
    assert not chosen.rejected


@pytest.mark.parametrize(
    ("wanted", "topic", "matches"),
    [
        ("a/+/FI101", "a/b/FI101", True),
        ("a/+", "a/b/FI101", False),
        ("FI101/#", "FI101", True),
        ("a.b/#", "axb/FI101", False),
        ("a/{unit}/#", "a/u/x/FI101", True),
    ],
)
def test_topic_filters(wanted, topic, matches):
    assert bool(Inbox("value", wanted)(b"1", topic)) == matches


def test_retained_messages_count_for_plain_values_only_unless_set():
    assert Route(Topic("t", "value")).takes_retained
    assert not Route(Topic("t", "value", retained=False)).takes_retained
    assert not Route(Topic("t", "sample")).takes_retained
    assert Route(Topic("t", "sample", retained=True)).takes_retained
    assert not Inbox("value")(b"", "FI101")


def node(tag, second, value=1.5, quality="OK (0x0)", node_id=None):
    fields = {"Quality": quality} | ({} if value is None else {tag: value})
    tags = {"id": node_id or f"ns=2;i={TAGS.index(tag)}"}
    return {"name": "opcua", "tags": tags, "fields": fields, "timestamp": T + second}


BAD = "StatusBadNoCommunication (0x80310000)"


def test_a_telegraf_node_with_a_quality_and_no_value_is_missing():
    inbox = Inbox("telegraf")
    inbox({"metrics": [node("FI101", 0), node("Druck", 0)]})
    assert inbox(node("Druck", 1, None, BAD)) == [(T + 1, {"Druck": None})]
    assert inbox(node("Druck", 2)) == [(T + 2, {"Druck": 1.5})]
    assert inbox(node("Druck", 2, None, BAD, "ns=2;s=Other.Druck")) == []


def test_a_telegraf_node_that_was_never_seen_good_goes_by_its_id():
    assert Inbox("telegraf")(node("Druck", 1, None, BAD, "ns=2;s=Line1.Druck")) == [(T + 1, {"Druck": None})]


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(
    ("seconds", "keys", "missing_at"),
    [
        ([0, 10, 20, 50], {}, [27.5]),
        ([0, 11, 20, 30], {}, [37.5]),
        ([0, 10, 20, 50], {"changes_only": True}, []),
        ([0], {}, []),
        ([0, 3, 20, 25], {}, []),
    ],
)
def test_a_polled_telegraf_node_that_is_left_out_is_missing_and_a_changing_one_is_held(
    seconds, keys, missing_at, at_once
):
    metrics = [node("FI101", second) for second in range(0, 60, 10)] + [node("Druck", s) for s in seconds]
    metrics.sort(key=lambda metric: metric["timestamp"])
    inbox = Inbox("telegraf", **keys)
    updates = inbox({"metrics": metrics}) if at_once else [u for metric in metrics for u in inbox(metric)]
    assert [(time - T, tag) for time, row in updates for tag in row if row[tag] is None] == [
        (second, "Druck") for second in missing_at
    ]


@pytest.mark.parametrize(
    ("form", "payload", "reason"),
    [
        ("value", b"1,5", "malformed"),
        ("value", b"\xff\xfe", "malformed"),
        ("value", b'{"value": 1}', "malformed"),
        ("telegraf", b"plc FI101=1 1773439200000000000", "malformed"),
        ("telegraf", {"values": []}, "malformed"),
        ("telegraf", {"fields": {"FI101": 1}, "timestamp": "1960-01-01T00:00:00Z"}, "bad_time"),
        pytest.param("telegraf", b'{"metrics":[' * 100_000, "malformed", id="nested"),
        ("kepware", {"values": [{"id": "FI101", "v": 0, "q": 192}]}, "malformed"),
        ("kepware", {"values": [{"id": "FI101", "v": 0, "t": 1e30}]}, "bad_time"),
        pytest.param("kepware", b" " * (MAX_BYTES + 1), "too_large", id="large"),
    ],
)
def test_a_bad_message_is_counted_and_gives_no_value(form, payload, reason):
    inbox = Inbox(form)
    assert inbox(payload, "FI101") == []
    assert [why for why, _ in inbox.rejected] == [reason]


def test_a_small_message_cannot_fill_the_memory_of_a_wide_unit():
    inbox = Inbox("kepware", tags_of_unit=[f"T{number}" for number in range(2000)])
    assert inbox({"values": [{"id": "T0", "v": 1, "t": 1000 * T + n} for n in range(6000)]}) == []
    assert inbox.rejected[0][0] == "too_large"


def test_a_topic_that_carries_no_tag_is_pointed_out_once(caplog):
    inbox = Inbox("value")
    for _ in range(300):
        inbox(b"1", "plant/flow")
    (message,) = caplog.messages
    assert "'plant/flow'" in message

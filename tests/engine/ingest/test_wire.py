"""Sample messages, good and bad."""

import json
import random

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.engine.ingest import wire
from monitor.engine.ingest.intake import Intake
from monitor.records import ABSENT_BITS
from testbed.damage import damaged

NAN = float("nan")
UNITS = {"r": ["a", "b"], "塔": ["温度", r"\\pi\b"]}
GOOD = {"unit": "r", "time": 5.0, "seq": 1, "values": {"a": 1.0, "b": 2.0}}
BLOCK = {"unit": "r", "time": [5.0, 6.0], "seq": 1, "tags": ["a", "b"], "rows": [[1, 2], [3, 4]]}
ENCODINGS = [lambda message: json.dumps(message).encode(), msgspec.msgpack.encode]


def decode(*payloads, units=UNITS):
    rejected = []
    intake = Intake(units, lambda reason, detail: rejected.append(reason))
    intake.add_payloads(payloads)
    return dict(intake.take()), rejected


@pytest.mark.parametrize("encode", ENCODINGS)
@pytest.mark.parametrize(
    ("values", "row"),
    [
        ({"b": 2, "other": {"x": [1]}, "a": 1.5}, [1.5, 2]),
        ({"a": None, "b": "I/O Timeout"}, [NAN, NAN]),
        ({"a": NAN, "b": 3, "NaN": 1}, [NAN, 3]),
        ({"a": True, "b": "2.5"}, [1, 2.5]),
        ({"a": "ON", "b": " closed"}, [1, 0]),
        ({"b": 2}, [NAN, 2]),
    ],
)
def test_values_are_matched_by_name(encode, values, row):
    block = {
        "unit": "r",
        "tags": list(values),
        "rows": [[None if isinstance(v, dict) else v for v in values.values()]],
    }
    taken, rejected = decode(encode({"values": values, "unit": "r"}), encode(block))
    assert rejected == []
    np.testing.assert_array_equal(taken["r"].values, [row, row])
    assert np.isnan([*taken["r"].times, *taken["r"].seqs]).all()


@pytest.mark.parametrize("encode", ENCODINGS)
def test_any_text_can_name_a_tag(encode):
    taken, _ = decode(encode({"unit": "塔", "values": {"温度": 1, r"\\pi\b": 2}}))
    assert taken["塔"].values.tolist() == [[1, 2]]
    taken, _ = decode(encode({"values": {"温度": 1}}), units={"r": ["温度"]})
    assert taken["r"].values.tolist() == [[1]]


def test_blocks_and_single_samples_keep_their_order():
    packed = {**BLOCK, "seq": 3, "tags": ["B", "x", "a"], "rows": np.arange(6.0).tobytes()}
    late = {**GOOD, "seq": 5, "time": "1970-01-01T01:00:09+01:00"}
    taken, _ = decode(json.dumps(BLOCK).encode(), msgspec.msgpack.encode(packed), json.dumps(late).encode())
    assert taken["r"].values.tolist() == [[1, 2], [3, 4], [2, 0], [5, 3], [1, 2]]
    assert (taken["r"].times.tolist(), taken["r"].seqs.tolist()) == ([5, 6, 5, 6, 9], [1, 2, 3, 4, 5])


def test_a_tag_left_out_is_told_from_a_null():
    taken, _ = decode(b'{"unit": "r", "values": {"a": null}}')
    assert (taken["r"].values.view(np.uint64) == ABSENT_BITS).tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "malformed"),
        (b"\xff\x00", "malformed"),
        (b'{"unit": "r", "values": {"a": "\xff"}}', "malformed"),
        ([1, 2], "malformed"),
        ({"unit": "r"}, "malformed"),
        ({**GOOD, "values": [1.0, 2.0]}, "malformed"),
        ({**GOOD, "values": {"a": [1]}}, "malformed"),
        ({**GOOD, "seq": -1}, "malformed"),
        ({**GOOD, "seq": 10**400}, "malformed"),
        ({**GOOD, "unit": "x"}, "unknown_unit"),
        ({"values": {"nobody's": 1}}, "unknown_unit"),
        ({**GOOD, "time": 1773439200000}, "bad_time"),
        ({**GOOD, "time": "yesterday"}, "bad_time"),
        ({**GOOD, "time": "0001-01-01T00:00:00Z"}, "bad_time"),
        ({**GOOD, "time": [1.0]}, "bad_time"),
        ({**BLOCK, "time": [1.0]}, "bad_time"),
        ({**BLOCK, "tags": None}, "malformed"),
        ({**BLOCK, "tags": ["a", "a"]}, "malformed"),
        ({**BLOCK, "rows": [[1, 2, 3], [4]]}, "malformed"),
        (msgspec.msgpack.encode({**BLOCK, "rows": bytes(31)}), "malformed"),
        ({**BLOCK, "tags": ["t"] * (wire.MAX_TAGS + 1)}, "too_large"),
        ({**BLOCK, "rows": [[1, 2]] * (wire.MAX_ROWS + 1)}, "too_large"),
        (msgspec.msgpack.encode({**BLOCK, "rows": bytes(16 * wire.MAX_ROWS + 16)}), "too_large"),
        (b" " * wire.MAX_BYTES + b"{}", "too_large"),
        (b'{"unit": "r", "x": ' + b"[" * 200_000, "too_large"),
        (b"\x82\xa4unit\xa1r\xa1x" + b"\x91" * 200_000, "too_large"),
        (b"\x82\xa4unit\xa1r\xa4time\xdd\xff\xff\xff\xff", "malformed"),
    ],
    ids=lambda value: repr(value)[:70],
)
def test_a_bad_message_is_refused_with_its_reason_and_the_next_is_taken(message, reason):
    payload = message if isinstance(message, bytes) else json.dumps(message).encode()
    taken, rejected = decode(payload, json.dumps(GOOD).encode())
    assert rejected == [reason]
    assert taken["r"].values.tolist() == [[1, 2]]


def check_is_taken_whole_or_refused(payload):
    taken, rejected = decode(payload)
    assert not (taken and rejected)
    for times, seqs, values, *_ in taken.values():
        assert len(times) == len(seqs) == len(values) > 0


def test_damaged_messages_are_taken_whole_or_refused():
    chance = random.Random(1)
    whole = [encode(message) for encode in ENCODINGS for message in (GOOD, BLOCK)]
    for _ in range(3000):
        check_is_taken_whole_or_refused(damaged(chance.choice(whole), chance))


ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers(-(2**63), 2**64 - 1)
    | st.sampled_from(["a", "b", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
)


@settings(max_examples=300)
@given(
    st.sampled_from([GOOD, BLOCK]), st.sampled_from([*BLOCK, "values"]), ANYTHING, st.sampled_from(ENCODINGS)
)
def test_any_value_in_any_field_is_taken_whole_or_refused(message, field, value, encode):
    check_is_taken_whole_or_refused(encode({**message, field: value}))


@pytest.mark.parametrize("encode", ENCODINGS)
def test_a_seq_may_be_written_as_a_float(encode):
    taken, rejected = decode(encode({**GOOD, "seq": 17.0}), encode({**BLOCK, "seq": 18.0}))
    assert (taken["r"].seqs.tolist(), rejected) == ([17, 18, 19], [])


@pytest.mark.parametrize("encode", ENCODINGS)
@pytest.mark.parametrize("wide", [[], [f"w{at}" for at in range(200)]], ids=["narrow", "wide"])
def test_a_row_does_not_depend_on_the_names_that_were_sent_before(encode, wide):
    cases = [
        ({"Flow": 1, "t": 2, "T": 3}, [1, 2, 3]),
        ({" FLOW ": 1, "T": 3}, [1, NAN, 3]),
        ({"flow": 9, "Flow": 1, "t": 2}, [1, 2, NAN]),
        ({"Flow": 1, "flow": 9}, [1, NAN, NAN]),
        ({"flow": 1, "unused": 9, "": 9}, [1, NAN, NAN]),
        ({"FLOW": 9, "flow": 1}, [1, NAN, NAN]),
        ({"flow": NAN, "t": "2"}, [NAN, 2, NAN]),
        ({"flow": 1, r"\\pi\unused": 9}, [1, NAN, NAN]),
    ]
    for first, _ in cases:
        intake = Intake({"r": ["Flow", "t", "T", *wide]}, lambda *why: pytest.fail(str(why)))
        # Enough for the intake to take these names as the sender's.
        intake.add_payloads([encode({"values": first})] * 100)
        intake.take()
        for values, row in cases:
            block = {"tags": list(values), "rows": [list(values.values())]}
            intake.add_payloads([encode({"values": values}), encode(block)])
            intake.add_values("r", None, values)
            ((_, taken),) = intake.take()
            np.testing.assert_array_equal(taken.values[:, :3], [row] * 3)


@pytest.mark.parametrize("unused", [b'"T\xb0C": 1', b'"x": "\xff"', b'"x": 1e999'])
def test_an_unused_tag_that_cannot_be_read_does_not_cost_the_sample(unused):
    taken, rejected = decode(b'{"unit": "r", "values": {"a": 1, "b": 2, %s}}' % unused)
    assert (taken["r"].values.tolist(), rejected) == ([[1, 2]], [])

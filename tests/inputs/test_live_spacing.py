"""Partial updates and wrong spacings, through the real daemon's ZeroMQ input."""

import math

import pytest

from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.plant import PERIOD, START
from testbed.support import eventually

ROWS = plant.shift((120, {}))


def test_a_tag_left_out_is_held_across_a_reload_and_null_is_missing(daemon, scores):
    live = daemon(units={"reactor": {"model": "reactor.model", "period": "60s", "late_after": "200ms"}})
    rows = ROWS[:30].copy()
    rows[10:16, 0], rows[20:23, 1] = rows[9, 0], math.nan

    def changes(first, last):
        for number in range(first, last):
            for column, (tag, value) in enumerate(plant.sample(rows[number], number)["values"].items()):
                if not (column == 0 and 10 <= number < 16) and not (column == 1 and 21 <= number < 23):
                    yield {"time": START + PERIOD * number, "values": {tag: value}}

    next_score = scores(live)
    live.send(*changes(0, 12))
    live.wait_for_samples(12)
    assert live.reload()
    live.send(*changes(12, 30))
    published, expected = [next_score() for _ in range(30)], plant.trained().score(rows)
    assert [score["statistics"]["t2"]["value"] for score in published] == pytest.approx(expected.t2)
    assert [score["quality"] for score in published] == list(expected.quality)


def test_fast_samples_are_thinned_and_slow_ones_raise_sampling(daemon):
    live = daemon().start()

    def send(rows, first_time, step):
        for number, row in enumerate(rows.tolist()):
            live.send({"time": first_time + step * number, "values": dict(zip(TAGS, row, strict=True))})

    send(ROWS[:50].repeat(10, axis=0), START, PERIOD / 10)
    live.wait_for_samples(50)
    assert live.metric("pcamon_samples_skipped_total", reason="thinned") == 450
    assert live.metric("pcamon_alarm_active", alarm="sampling") == 0
    send(ROWS[50:], START + 50 * PERIOD, 2 * PERIOD)
    eventually(lambda: live.metric("pcamon_alarm_active", alarm="sampling") == 1)

"""Every way in gives the same answer."""

from operator import itemgetter

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import codec
from monitor.alarms.events import Event
from monitor.alarms.running import Running
from monitor.demo.reactor import TAGS
from monitor.engine.backtest import backtest
from monitor.engine.state import UnitState
from monitor.records import Table
from monitor.tables import write_csv
from testbed import plant
from testbed.driver import Driver
from testbed.support import eventually, pcamon_json

NAN = float("nan")
RUNNING = Running.parse(["FI101 > 20"], settle=4)


def eventful_shift():
    rows = plant.shift(
        (60, {}),
        (40, plant.FAULT),
        (90, {}),
        (30, {"FI103": NAN}),
        (30, dict.fromkeys(TAGS, NAN)),
        (60, {}),
        (20, {"FI101": -100.0}),
        (70, {}),
    )
    rows[130:170, TAGS.index("LI102")] = rows[130, TAGS.index("LI102")]
    times = plant.times(len(rows))
    times[280:] += 3600
    return rows, times


ROWS, TIMES = eventful_shift()


def told(events):
    return [(e.alarm, e.event, e.state, e.time, [s.tag for s in e.suspects]) for e in events]


def statistics(driver):
    return np.concatenate([piece.reading.statistics for piece in driver.blocks])


@pytest.mark.parametrize("method", ["classic", "dynamic"])
@settings(max_examples=25)
@given(cuts=st.sets(st.integers(1, len(ROWS) - 1), max_size=40), checkpoints=st.booleans())
def test_any_split_into_blocks_gives_the_same_statistics_and_events(method, cuts, checkpoints):
    model = plant.trained(method)
    whole, split = Driver(model, running=RUNNING), Driver(model, running=RUNNING)
    whole.feed(ROWS, TIMES)
    assert {event.alarm for event in whole.events} == {"process", "sensor", "bad_data", "operation"}
    for rows, times in zip(np.split(ROWS, sorted(cuts)), np.split(TIMES, sorted(cuts)), strict=True):
        split.feed(rows, times)
        if checkpoints:
            state = codec.decode(codec.encode(split.unit.state), UnitState)
            split.unit = Driver(model, state, running=RUNNING).unit
    assert told(split.events) == told(whole.events)
    assert b"".join(p.quality for p in split.blocks) == b"".join(p.quality for p in whole.blocks)
    np.testing.assert_allclose(statistics(split), statistics(whole), rtol=1e-7)


@pytest.mark.parametrize("method", ["classic", "dynamic"])
def test_score_stream_and_backtest_agree(method):
    model = plant.trained(method)
    scores = model.score(ROWS, times=TIMES)
    tested = backtest(model.baseline, model.id, Table(TAGS, ROWS, TIMES)).scores
    stream = model.stream()
    pushed = [
        stream.push(dict(zip(TAGS, row, strict=True)), time) for row, time in zip(ROWS, TIMES, strict=True)
    ]
    for field in ("t2", "q"):
        np.testing.assert_allclose([getattr(one, field) for one in pushed], getattr(scores, field), rtol=1e-7)
        np.testing.assert_allclose(getattr(tested, field), getattr(scores, field), rtol=1e-7)
    for field in ("exceeded", "alarm", "quality", "suspect"):
        assert (
            [getattr(one, field) for one in pushed]
            == list(getattr(scores, field))
            == list(getattr(tested, field))
        )
    assert [s.tag for s in scores.suspects(80)] == [s.tag for s in pushed[80].suspects]


def test_rows_that_come_too_fast_give_the_same_alarms_by_every_way_in(daemon, tmp_path):
    rows = np.repeat(plant.shift((150, {}), (40, plant.FAULT), (110, {})), 6, axis=0)
    rows += np.random.default_rng(0).normal(0, 0.05, rows.shape) * rows[:900].std(axis=0)
    times = plant.START + 10.0 * np.arange(len(rows))
    write_csv(dict(zip(TAGS, rows.T, strict=True)), tmp_path / "fast.csv", times)
    live = daemon().start()
    live.send({"unit": "reactor", "tags": TAGS, "rows": rows.tolist(), "time": times.tolist()})
    eventually(lambda: live.metric("pcamon_samples_total"))
    summary = pcamon_json(
        "score", tmp_path / "reactor.model", tmp_path / "fast.csv", "--report", tmp_path / "r.html"
    )
    assert told(msgspec.convert(summary["events"], list[Event])) == told(live.api.events())
    assert [event["event"] for event in summary["events"]] == ["raised", "cleared"]
    assert (
        summary["quality"]["thinned"] == live.metric("pcamon_samples_skipped_total", reason="thinned") > 1400
    )

    scores, stream = plant.trained().score(rows, times), plant.trained().stream()
    pushed = [
        stream.push(dict(zip(TAGS, row, strict=True)), time) for row, time in zip(rows, times, strict=True)
    ]
    assert [(one.alarm, one.quality) for one in pushed] == list(
        zip(scores.alarm, scores.quality, strict=True)
    )
    assert (scores.alarm.argmax() + 1, scores.alarm.sum()) == itemgetter("first_row", "rows")(
        summary["episodes"][0]
    )

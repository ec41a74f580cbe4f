"""A unit with a period, through the engine."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import monitor
from monitor import codec
from monitor.demo.reactor import TAGS
from monitor.engine.state import UnitState
from testbed import plant
from testbed.changes import changes_of, scored, send, write_long
from testbed.driver import Driver
from testbed.plant import START
from testbed.support import pcamon


def minutely(**options):
    return Driver(**{"period": 60.0, "no_data_after": 300.0, **options})


def secondly(**options):
    return Driver(plant.trained("classic"), **{"period": 1.0, "no_data_after": 30.0, **options})


def whole(time, value):
    return [(START + time, tag, float(value)) for tag in TAGS]


def rows_of(driver, column=0):
    """By seconds since the start."""
    return list(zip(scored(driver, "times") - START, scored(driver, "values")[:, column], strict=True))


@pytest.mark.parametrize("batch", [1, 7, 100_000])
def test_live_changes_give_the_rows_and_scores_of_their_long_file(tmp_path, batch):
    rows = plant.shift((60, {}), (5, {"FI103": math.nan}), (55, plant.FAULT))
    changes = [
        (time, tag, value)
        for time, tag, value in changes_of(rows)
        if not (30 < (time - START) / 60 < 45 or (tag == "AI101" and 80 < (time - START) / 60 < 95))
    ]
    long, wide = write_long(tmp_path / "long.csv", changes), tmp_path / "wide.csv"
    pcamon("convert", long, "--period", "60s", "--max-age", "5m", "-o", wide)
    table = monitor.tables.read_table([wide])

    unit = minutely(max_age=300.0)
    for start in range(0, len(changes), batch):
        send(unit, changes[start : start + batch])
    unit.wait(2)
    assert np.array_equal(scored(unit, "times"), table.times)
    assert np.array_equal(scored(unit, "values"), table.arranged(TAGS), equal_nan=True)
    assert np.isnan(table.values).any()
    assert np.diff(table.times).max() > 300

    backtest = Driver()
    backtest.feed(table.arranged(TAGS), table.times)
    assert np.allclose(scored(unit, "ratios"), scored(backtest, "ratios"), equal_nan=True)
    story = [(event.alarm, event.event, event.time) for event in unit.events]
    assert story == [(event.alarm, event.event, event.time) for event in backtest.events]
    assert "process" in [event.alarm for event in unit.events]


@given(
    st.lists(st.sampled_from([0, 0.25, 1, 1, 1, 1.5, -0.5, -3, 5, 100, -100]), min_size=1, max_size=25),
    st.randoms(),
)
def test_no_batching_or_checkpoint_changes_a_row_however_disordered_the_times(steps, random):
    steps = [each for step in steps for each in [step] + [1] * random.choice([0, 0, 3, 60])]
    times = (START + 10**6 + np.cumsum(steps)).tolist()
    changes = [
        (time, tag, float(n)) for n, time in enumerate(times) for tag in TAGS[: random.choice([1, 10])]
    ]
    at_once, in_parts = secondly(), secondly()
    send(at_once, changes)
    pieces, late, start = [], 0, 0
    while start < len(changes):
        end = start + random.choice([1, 4, 50])
        send(in_parts, changes[start:end])
        pieces, late, start = pieces + in_parts.blocks, late + in_parts.counts.skipped["late"], end
        in_parts = secondly(state=codec.decode(codec.encode(in_parts.unit.state), UnitState))
    in_parts.blocks = pieces
    assert bool(pieces) == bool(at_once.blocks)
    if pieces:
        assert np.array_equal(scored(in_parts, "times"), scored(at_once, "times"))
        assert np.array_equal(scored(in_parts, "values"), scored(at_once, "values"), equal_nan=True)
    assert late == at_once.counts.skipped["late"]


@pytest.mark.parametrize("batch", [1, 100_000])
def test_a_file_replayed_twice_is_scored_twice(batch):
    changes = changes_of(plant.shift((80, {}))) + whole(80 * 60, 1)
    unit = minutely()
    for start in 2 * [*range(0, len(changes), batch)]:
        send(unit, changes[start : start + batch], begins=None if start else "replay")
    unit.wait(2)
    assert np.array_equal(scored(unit, "times"), np.tile(plant.times(81), 2))
    assert np.array_equal(*np.split(scored(unit, "values"), 2))
    assert (unit.counts.restarts, unit.counts.skipped["late"]) == (1, 0)


def test_changes_delivered_twice_are_scored_once():
    changes = changes_of(plant.shift((40, {})))
    once, twice = minutely(), minutely()
    send(once, changes)
    send(twice, changes[:200] + changes[120:])
    assert rows_of(twice) == rows_of(once)
    assert twice.counts.restarts == 0


def test_null_is_missing_until_the_next_reading_and_a_tag_not_mentioned_is_held():
    unit = secondly()
    send(unit, [*whole(0, 1), (START + 1, TAGS[0], math.nan), (START + 3, TAGS[0], 2.0), *whole(9, 3)])
    assert np.array_equal(scored(unit, "values")[:4, 0], [1, math.nan, math.nan, 2], equal_nan=True)
    assert (scored(unit, "values")[:, 1] == 1).all()


def test_a_value_may_be_overtaken_for_a_while_and_after_that_serves_only_later_rows():
    unit = secondly()
    send(unit, [*whole(0, 0), (START + 2.5, TAGS[1], 0.0), (START + 0.75, TAGS[0], 1.0)])
    send(
        unit, [(START + 6, TAGS[1], 0.0), (START + 3, TAGS[0], 3.0), (START + 2, TAGS[0], 2.0), *whole(9, 9)]
    )
    assert rows_of(unit)[:7] == [(0, 0), (1, 1), (2, 1), (3, 1), (4, 1), (5, 3), (6, 3)]
    assert unit.counts.skipped["late"] == 2


def test_late_after_makes_room_for_a_second_gateway_that_lags():
    unit = secondly(late_after=12.0)
    for second in range(60):
        send(unit, [(START + second, tag, float(second)) for tag in TAGS[1:]])
        if second % 10 == 9:
            send(unit, [(START + past, TAGS[0], float(past)) for past in range(second - 9, second + 1)])
    assert rows_of(unit) == [(second, second) for second in range(48)]


@pytest.mark.parametrize("saved_up", [1, 10, 25])
@pytest.mark.parametrize("clock_error", [0, -7200, 86400])
def test_no_row_is_made_up_between_a_gateways_bursts_whatever_its_clock_says(saved_up, clock_error):
    unit = secondly()
    for second in range(200):
        if second % saved_up == saved_up - 1:
            for past in range(second - saved_up + 1, second + 1):
                send(unit, whole(past + clock_error, past))
        unit.wait(1)
    assert rows_of(unit)[:170] == [(second + clock_error, second) for second in range(170)]
    assert unit.counts.skipped["late"] == 0


def test_in_a_silence_rows_are_held_until_no_data_and_come_again_after_it():
    unit = secondly(no_data_after=10.0)
    send(unit, whole(0, 1))
    story = [event for _ in range(100) for event in unit.wait(1)]
    assert rows_of(unit) == [(second, 1) for second in range(11)]
    assert ("no_data", "raised") in story
    assert ("no_data", "cleared") in send(unit, whole(100, 2))
    unit.wait(2)
    assert rows_of(unit)[11:] == [(100, 2)]


def test_a_sender_whose_clock_has_stopped_is_no_data():
    unit = secondly(no_data_after=10.0)
    story = [event for second in range(20) for event in send(unit, whole(0, second)) + unit.wait(1)]
    assert ("no_data", "raised") in story


def test_one_time_from_the_far_future_costs_no_row():
    unit = secondly()
    for second in range(20):
        send(unit, whole(second, second) + ([(START + 10**8, TAGS[0], -1.0)] if second == 5 else []))
    assert rows_of(unit) == [(second, second) for second in range(18)]
    assert unit.counts.skipped["late"] == 1


@pytest.mark.parametrize("step", [-3600, 3600])
def test_a_clock_that_is_set_mid_run_is_followed_and_loses_no_row(step):
    unit = secondly(no_data_after=10.0)
    for second in range(40):
        send(unit, whole(second + step * (second >= 20), second))
        unit.wait(1)
    assert {(second + step * (second >= 20), second) for second in range(38)} <= set(rows_of(unit))
    assert "no_data" not in [event.alarm for event in unit.events]


def test_old_readings_in_a_gateways_first_message_make_no_rows():
    unit = secondly()
    send(unit, [(START - 86400.5, TAGS[0], 1.0), *whole(0, 2), *whole(5, 2)])
    assert rows_of(unit) == [(0, 2), (1, 2), (2, 2), (3, 2)]


def test_by_default_a_quiet_tag_is_named_as_frozen_and_then_missing():
    unit = minutely()
    changes = changes_of(plant.shift((60, {})), share=1)
    send(unit, [change for change in changes if change[1] != "AI101" or change[0] < START + 300])
    assert [event.suspects[0].tag for event in unit.events if event.alarm == "sensor"] == ["AI101"]
    assert np.isnan(scored(unit, "values")[-1]).tolist() == [tag == "AI101" for tag in TAGS]


def test_a_gateway_that_lags_never_turns_the_clock_back():
    unit = secondly(max_age=200.0)
    for second in range(300):
        send(unit, [(START + second, tag, 0.0) for tag in TAGS[1:]])
        if second % 60 == 59:
            send(unit, [(START + past, TAGS[0], float(past)) for past in range(second - 119, second - 59)])
    assert [time for time, _ in rows_of(unit)] == list(range(298))
    assert rows_of(unit)[-1] == (297, 179)
    assert unit.counts.skipped["late"] == 300


@pytest.mark.parametrize("tags", [TAGS, TAGS[:1:-1]], ids=["same tags", "other tags"])
def test_held_and_waiting_values_outlast_a_change_of_model(tags):
    old = secondly(max_age=100.0)
    send(old, [(START, tag, float(column)) for column, tag in enumerate(TAGS)])
    send(old, [(START + 5, TAGS[0], 50.0), (START + 5, TAGS[2], 50.0)])
    columns = [TAGS.index(tag) for tag in tags]
    model = monitor.train(plant.shift((500, {}))[:, columns], tags=tags, method="classic")
    new = Driver(model, old.unit.state, period=1.0, no_data_after=30.0, max_age=100.0)
    new.unit.succeed(old.unit)
    send(new, [(START + 8, TAGS[3], 80.0)])
    assert ([*scored(old, "times"), *scored(new, "times")] - np.float64(START)).tolist() == [*range(7)]
    assert scored(new, "values")[-1].tolist() == [50 if column in (0, 2) else column for column in columns]

"""A unit of batches, told as shifts."""

import json
from dataclasses import replace

import numpy as np
import pytest

from monitor.demo.batch_reactor import TAGS
from monitor.engine.backtest import backtest
from monitor.engine.ingest.intake import Intake
from monitor.records import ABSENT, to_code
from testbed import plant
from testbed.batch_plant import BatchDriver, biased, rows_of, runs, stalled, timed, trained

GOOD = runs(4, seed=7)
SHIFT = timed([GOOD[0], biased(GOOD[1]), GOOD[2], stalled(GOOD[3])])
VERDICTS = [("B001", "good"), ("B002", "abnormal"), ("B003", "good"), ("B004", "overlong")]
DAY = 86400


def story(events):
    return [(it.alarm, it.event, it.time, it.batch, it.message, it.outcome) for it in events]


def edited(table, rows, column, value):
    values = table.values.copy()
    values[rows, column] = value
    return replace(table, values=values)


@pytest.mark.parametrize("pieces", [1, 7, len(SHIFT.values)])
def test_live_with_restarts_tells_the_backtests_story(pieces):
    driver = BatchDriver()
    for rows in np.array_split(np.arange(len(SHIFT.values)), pieces):
        driver.play(SHIFT, rows)
        driver.restart()
    driver.wait(DAY)
    assert driver.verdicts == VERDICTS
    assert story(driver.events) == story(backtest(trained().baseline, trained().id, SHIFT).events)


def test_a_stream_in_python_gives_the_tables_scores():
    run, stream = biased(GOOD[0]), trained().stream()
    pushed = [
        stream.push({"phase": phase, **dict(zip(TAGS, row, strict=True))}, batch="B001")
        for phase, row in zip(run.phases, run.values.tolist(), strict=True)
    ]
    scores = trained().score(timed([run]))
    np.testing.assert_allclose([it.q for it in pushed], scores.q)
    assert [(it.alarm, it.batch) for it in pushed] == list(zip(scores.alarm, scores.batch, strict=True))


def test_a_faulty_batchs_alarm_ends_with_it_and_leaves_the_next_one_clean():
    driver = BatchDriver()
    driver.play(SHIFT, slice(rows_of(SHIFT, "B003")[-1] + 1))
    own = [(it.event, it.batch, it.state) for it in driver.events if it.alarm == "process"]
    assert own == [("raised", "B002", "unacknowledged"), ("cleared", "B002", "returned-unacknowledged")]
    alone = trained().score(timed([GOOD[2]])).q
    np.testing.assert_allclose(trained().score(SHIFT).q[rows_of(SHIFT, "B003")], alone)


def test_a_late_phase_is_named_and_no_tag_is_blamed():
    run = GOOD[0]
    detector = trained().baseline.detector
    late = stalled(run)
    late.values[len(run.values) :] = detector.trajectory.means[-1]
    driver = BatchDriver()
    driver.play(timed([late]))
    (raised,) = (it for it in driver.events if it.alarm == "process")
    assert (raised.event, raised.suspects) == ("raised", [])
    assert "overlong: phase cool has run too long" in raised.message
    assert set(trained().score(timed([late])).suspect) == {None}


def test_a_batch_is_called_overlong_only_with_an_alarm_that_says_so():
    run, phases = GOOD[0], trained().baseline.detector.trajectory.phases
    rows = []
    for phase in phases:
        own = np.flatnonzero(np.array(run.phases) == phase.name)
        # Two phases end two samples late, which is short of the on-delay.
        late = int(phase.length.limit) + 2 - len(own) if phase in phases[:2] else 0
        rows += [*own, *[own[-1]] * late] if phase is not phases[-1] else own[:1].tolist()
    table = timed([run._replace(phases=[run.phases[row] for row in rows], values=run.values[rows])])
    assert np.count_nonzero(trained().score(table).statistics["overrun"] > 1) == 4
    events = backtest(trained().baseline, trained().id, table).events
    assert events[-1].outcome.verdict != "overlong"


def test_a_batch_that_runs_with_no_name_is_not_taken_for_a_wait():
    driver, nameless = BatchDriver(), edited(SHIFT, slice(None), 0, np.nan)
    driver.play(SHIFT, rows_of(SHIFT, "B001"))
    assert driver.play(nameless, rows_of(SHIFT, "B002")) == [("batch", "ended"), ("bad_data", "raised")]
    assert driver.events[-1].message.endswith(": batch")
    assert driver.play(SHIFT, rows_of(SHIFT, "B003")) == [("bad_data", "cleared")]


def test_a_phase_tag_that_is_dead_is_named():
    driver = BatchDriver()
    driver.play(edited(timed(GOOD[:1]), slice(None), 1, np.nan))
    assert any("phase has had no value" in it.message for it in driver.events)


def test_a_phase_that_no_good_batch_had_raises_the_alarm():
    table = edited(timed(GOOD[:1]), slice(40, 50), 1, to_code("hold"))
    table.texts["phase"][to_code("hold")] = "hold"
    driver = BatchDriver()
    driver.play(table)
    assert "phase hold, which no good batch had" in driver.events[0].message


def test_waiting_between_batches_is_neither_a_fault_nor_missing_data():
    driver = BatchDriver()
    driver.play(SHIFT, rows_of(SHIFT, "B001"))
    assert driver.wait(DAY) == [("batch", "ended")]
    assert driver.wait(30 * DAY) == []
    idle = edited(edited(SHIFT, slice(None), slice(None), np.nan), slice(None), 2, 0.0)
    assert driver.play(idle, rows_of(SHIFT, "B002")) == []
    assert driver.blocks[-1].stopped
    assert driver.play(SHIFT, rows_of(SHIFT, "B003")) == []
    assert not driver.unit.state.stopped


def idling(after, count):
    """Samples of no batch, from the end of this one on."""
    last = rows_of(SHIFT, after)[-1]
    values = np.full((count, len(SHIFT.tags)), np.nan)
    values[:, 2:] = SHIFT.values[last, 2:]
    return replace(SHIFT, values=values, times=SHIFT.times[last] + plant.PERIOD * np.arange(1, count + 1))


@pytest.mark.parametrize(("count", "events"), [(1, []), (20, [("no_data", "raised")])])
def test_a_link_that_dies_between_batches_is_told_if_the_sender_goes_on_then(count, events):
    driver = BatchDriver()
    driver.play(SHIFT, rows_of(SHIFT, "B001"))
    for row in range(count):
        driver.play(idling("B001", count), [row])
    driver.restart()
    assert driver.wait(DAY) == events


def test_such_a_senders_silence_does_not_end_a_batch_until_it_has_sat_out_a_whole_wait():
    driver = BatchDriver()
    driver.play(idling("B001", 20))
    driver.play(timed(GOOD[:2]), rows_of(timed(GOOD[:2]), "B002"))
    assert driver.wait(DAY) == [("no_data", "raised")]
    assert driver.verdicts == []
    driver.play(SHIFT, rows_of(SHIFT, "B003"))
    assert driver.wait(DAY) == [("batch", "ended")]


def test_silence_in_mid_batch_is_missing_data_and_the_batch_goes_on_in_the_right_place():
    driver, rows = BatchDriver(), rows_of(SHIFT, "B001")
    driver.play(SHIFT, rows[:35])
    driver.restart()
    assert driver.wait(1200) == [("no_data", "raised")]
    assert driver.play(SHIFT, rows[55:]) == [("no_data", "cleared")]
    driver.wait(DAY)
    assert driver.verdicts == [("B001", "good")]


def test_a_new_model_in_mid_batch_keeps_its_place():
    before, rows = BatchDriver(), rows_of(SHIFT, "B001")
    before.play(SHIFT, rows[:45])
    after = BatchDriver(trained(1), before.unit.state)
    after.play(SHIFT, rows[45:])
    after.wait(DAY)
    assert after.verdicts == [("B001", "good")]


def test_a_batch_that_was_under_way_at_the_first_start_is_not_judged_from_step_1():
    driver = BatchDriver()
    driver.play(SHIFT, slice(45, rows_of(SHIFT, "B002")[1]))
    assert [it.alarm for it in driver.events] == ["batch"]
    assert driver.verdicts == [("B001", "incomplete")]


def test_a_batch_that_is_cut_short_is_not_called_good():
    driver = BatchDriver()
    driver.play(SHIFT, np.r_[:40, rows_of(SHIFT, "B003")])
    assert driver.verdicts == [("B001", "incomplete")]


def test_a_long_whole_number_on_the_wire_keeps_every_digit():
    intake, names = (
        Intake({"u": ["lot", "A"]}, pytest.fail, {"u": ["lot"]}, {"u": "lot"}),
        [10**18 + 1, 10**18 + 2],
    )
    for name in names:
        intake.add_unnamed(json.dumps({"batch": name, "values": {"A": 1}}).encode())
    ((_, arrivals),) = intake.take()
    assert [arrivals.names[code] for code in arrivals.values[:, 0]] == list(map(str, names))


def test_a_sender_that_never_names_a_batch_is_told_so():
    driver = BatchDriver()
    assert driver.play(edited(SHIFT, slice(None), 0, ABSENT), slice(20)) == [("bad_data", "raised")]
    assert driver.events[0].message.endswith(": batch")


def test_rows_that_are_assembled_do_not_lengthen_a_batch():
    driver = BatchDriver(period=plant.PERIOD, no_data_after=20 * plant.PERIOD)
    for name in ("B001", "B003"):
        driver.seconds = SHIFT.times[rows_of(SHIFT, name)[-1]] - plant.START
        driver.play(SHIFT, rows_of(SHIFT, name))
        for _ in range(3):
            driver.wait(21 * plant.PERIOD)
    assert [it.alarm for it in driver.events] == ["batch", "batch"]
    assert driver.verdicts == [("B001", "good"), ("B003", "good")]

"""Lab results that come late to a unit, with and without a `period`."""

from dataclasses import replace as changed
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

import monitor
from monitor.demo.reactor import TAGS, Reactor
from monitor.engine.lab.backtest import backtest_labs
from monitor.engine.unit import Unit
from monitor.engine.watchers.soft_sensor import SoftSensorCheck
from monitor.records import ABSENT, Table
from testbed import plant
from testbed.driver import Driver

LAB = TAGS.index("AI102")
ROWS = plant.shift((1000, {}))
either_way = pytest.mark.parametrize("period", [None, plant.PERIOD])


@cache
def models(seed=1):
    history = Reactor(1).run(1500), TAGS, plant.times(1500, -5000)
    return (
        monitor.train(Reactor(seed).run(1500), *history[1:], exclude=["AI102"]),
        monitor.regress(history[0], "AI102", *history[1:], lags=2).sensor,
    )


MARGIN = models()[1].margins.item()
ESTIMATES = models()[1].predict_table(Table(TAGS, ROWS, plant.times(1000))).values[:, 0]


def start(period=None, **sensor):
    return Driver(models()[0], soft_sensors={"lab": replace(models()[1], **sensor)}, period=period)


def messages(results, late=45, count=1000, others=ABSENT, stamped=0):
    """The samples, and `late` rows after its own each of `results`, a value by row."""
    rows, times = [], []
    for number, time in enumerate(plant.times(count)):
        rows.append(np.where(np.arange(len(TAGS)) == LAB, ABSENT, ROWS[number]))
        times.append(time)
        if number - late in results:
            rows.append(np.where(np.arange(len(TAGS)) == LAB, results[number - late], others))
            times.append(time + (stamped - late) * plant.PERIOD)
    return np.array(rows), np.array(times)


def send(driver, rows, times, pieces=1, restart=False):
    for piece in np.array_split(np.arange(len(rows)), pieces):
        driver.feed(rows[piece], times[piece])
        if restart:
            driver.restart()
    return driver


def lab(driver):
    return driver.unit.watcher(SoftSensorCheck).labs["AI102"]


def published(driver):
    return np.array(
        [block.estimates(row)[0].value for block in driver.blocks for row in range(len(block.times))]
    )


def story(driver):
    return [(event.alarm, event.event, event.time, event.message) for event in driver.events]


def offset_by(offset, rows=range(10, 930, 30)):
    return {row: ESTIMATES[row] + offset for row in rows}


@either_way
@pytest.mark.parametrize("others", [ABSENT, np.nan])
def test_each_is_matched_to_the_estimate_of_its_own_time_and_costs_no_sample(period, others):
    results = offset_by(0)
    driver = send(start(period), *messages(results, others=others))
    assert (lab(driver).matched, lab(driver).unmatched) == (len(results), 0)
    assert np.abs([*lab(driver).filter.errors, lab(driver).filter.bias]).max() < 1e-9
    assert (driver.counts.missed, driver.counts.skipped.total(), driver.events) == (0, 0, [])
    assert published(driver)[:999] == pytest.approx(ESTIMATES[:999], nan_ok=True)


@either_way
def test_an_offset_is_mostly_gone_within_ten_results_and_the_alarm_tells_of_it(period):
    offset = 3 * MARGIN
    driver = send(start(period), *messages({row: ROWS[row, LAB] + offset for row in range(10, 930, 30)}))
    corrections = published(driver)[:999] - ESTIMATES[:999]
    tenth = 10 + 9 * 30 + 45
    assert corrections[2:85] == pytest.approx(0)
    assert corrections[tenth + 2 :] == pytest.approx(offset, rel=0.2)
    (event,) = driver.events
    assert (event.alarm, event.event) == ("soft_sensor:AI102", "raised")
    assert "corrected by +" in event.message
    assert event.suspects[0].expected == pytest.approx(ESTIMATES[10 + 4 * 30])


def test_a_large_correction_raises_the_alarm_though_single_results_scatter():
    rows = range(10, 930, 30)
    scattered = {row: ESTIMATES[row] + MARGIN * (2.2 if at % 4 else 1.2) for at, row in enumerate(rows)}
    assert [event.event for event in send(start(), *messages(scattered)).events] == ["raised"]
    uncorrected = send(start(bias_gain=0), *messages(scattered))
    assert (uncorrected.events, lab(uncorrected).filter.bias) == ([], 0)


@either_way
def test_one_wild_result_changes_nothing_even_if_it_is_sent_again(period):
    rows, times = messages(offset_by(0) | {310: -9999.0})
    wild = np.flatnonzero(rows[:, LAB] == -9999)
    order = np.insert(np.arange(len(rows)), [wild[0], wild[0] + 50], wild[0])
    driver = send(start(period), rows[order], times[order])
    assert lab(driver).matched == 31
    assert published(driver)[:999] == pytest.approx(ESTIMATES[:999], nan_ok=True)


@either_way
def test_equal_results_for_different_samples_all_count(period):
    assert lab(send(start(period), *messages(dict.fromkeys(range(10, 300, 30), 0.5)))).matched == 10


@either_way
@pytest.mark.parametrize("late", [0, 45])
def test_a_result_that_a_gateway_polls_counts_once(period, late):
    polled = {row: ESTIMATES[row - row % 30] for row in range(30, 330)}
    assert lab(send(start(period), *messages(polled, late))).matched == 10


@either_way
@pytest.mark.parametrize("alone", [True, False])
def test_a_fixed_delay_dates_results_that_are_stamped_as_they_come(period, alone):
    results, driver = offset_by(0), start(period, lab_delay=45 * plant.PERIOD)
    rows, times = messages(results, stamped=45)
    if not alone:
        rows, times = ROWS.copy(), plant.times(1000)
        rows[:, LAB] = np.nan
        for row, value in results.items():
            rows[row + 45 :, LAB] = value
    send(driver, rows, times)
    assert lab(driver).matched == len(results)
    assert np.abs([*lab(driver).filter.errors, lab(driver).filter.bias]).max() < 1e-9


@either_way
def test_any_split_into_blocks_with_restarts_between_gives_the_same_estimates(period):
    sent = messages(offset_by(3 * MARGIN, range(10, 400, 30)) | offset_by(0, range(400, 950, 10)))
    whole, cut = send(start(period), *sent), send(start(period), *sent, pieces=173, restart=True)
    assert [word for _, word, *_ in story(whole)] == ["raised", "cleared"]
    assert story(cut) == story(whole)
    assert published(cut) == pytest.approx(published(whole), nan_ok=True)


def test_the_backtest_corrects_as_the_daemon_does():
    results = {row: ROWS[row, LAB] + 3 * MARGIN for row in range(10, 930, 30)}
    driver, table = send(start(), *messages(results)), Table(TAGS, ROWS.copy(), plant.times(1000))
    table.values[:, LAB] = [results.get(row, np.nan) for row in range(1000)]
    sensor = models()[1]
    found = backtest_labs(sensor, table, sensor.predict_table(table), 45 * plant.PERIOD)["AI102"]
    assert ESTIMATES + found.biases == pytest.approx(published(driver), nan_ok=True)
    assert table.times[found.alarm.argmax()] == driver.events[0].time.timestamp()
    assert found.figures["rmse_corrected"] < found.figures["rmse"] / 2


@either_way
def test_one_with_no_estimate_for_its_time_is_counted_and_does_not_hide_a_silence(period):
    driver = send(start(period), *messages({}, count=50))
    result = np.where(np.arange(len(TAGS)) == LAB, 1.0, ABSENT)[None]
    driver.seconds += driver.unit.spec.no_data_after
    driver.feed(result, plant.times(1, -100))
    assert (lab(driver).matched, lab(driver).unmatched) == (0, 1)
    assert ("no_data", "raised") in driver.wait(1)


@either_way
def test_the_rows_that_follow_a_result_have_it_for_a_recording(period):
    driver = send(start(period), *messages({10: 0.125}, count=100))
    column = np.concatenate(
        [block.values[:, driver.unit.spec.tags.index("AI102")] for block in driver.blocks]
    )
    assert (column == 0.125).argmax() == 56


def test_the_bias_outlasts_a_new_monitor_but_not_a_new_soft_sensor():
    driver = send(start(), *messages(offset_by(MARGIN / 2)))
    spec, monitor_model = driver.unit.spec, models(seed=5)[0]
    spec = changed(spec, baseline=monitor_model.baseline, model_id=monitor_model.id)
    driver.unit = Unit(spec, driver.unit.state, driver.now)
    assert lab(driver).filter.bias == pytest.approx(MARGIN / 2, rel=0.01)
    driver.unit = Unit(changed(spec, soft_sensors={"other": models()[1]}), driver.unit.state, driver.now)
    assert lab(driver).filter.bias == 0

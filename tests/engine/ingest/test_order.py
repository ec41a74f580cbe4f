"""Lost, repeated and late samples, and streams that start over."""

import numpy as np
import pytest

from testbed import plant
from testbed.driver import Driver

ROWS = plant.shift((400, {}))
NONE = np.full(400, np.nan)


def send(driver, numbers, times=None, seqs=None, begins=None):
    numbers = np.array(numbers)
    times = plant.times(400)[numbers] if times is None else times[: len(numbers)]
    driver.feed(ROWS[numbers], times, numbers if seqs is None else seqs[: len(numbers)], begins)


def test_gaps_in_seq_are_counted():
    driver = Driver()
    send(driver, [0, 1, 2, 5, 6])
    send(driver, [10])
    assert (driver.counts.samples, driver.counts.missed) == (6, 5)


@pytest.mark.parametrize("without", [{}, {"seqs": NONE}, {"times": NONE}])
def test_duplicates_and_late_samples_are_counted_and_not_scored(without):
    driver = Driver()
    send(driver, [*range(30), 29, 31, 30, 32, *range(10, 20), 33], **without)
    driver.wait(60)
    assert (driver.counts.samples, driver.counts.skipped.total()) == (33, 12)


def test_a_block_sent_twice_is_scored_once():
    driver = Driver()
    for numbers in (range(100), range(100, 300), range(100, 300)):
        send(driver, numbers)
    driver.wait(30)
    send(driver, [300])
    assert (driver.counts.samples, driver.counts.skipped["duplicate"]) == (301, 200)


def test_a_publisher_that_restarts_its_seq_loses_nothing():
    driver = Driver()
    send(driver, range(100))
    send(driver, range(100, 110), seqs=np.arange(10))
    assert (driver.counts.samples, driver.counts.missed) == (110, 0)


@pytest.mark.parametrize("begins", ["replay", "run"])
@pytest.mark.parametrize("rows", [2, 10, 300])
def test_the_same_file_replayed_again_is_scored_again(rows, begins):
    driver = Driver()
    for _ in range(3):
        send(driver, range(rows), begins=begins)
    assert (driver.counts.samples, driver.counts.restarts) == (3 * rows, 2)


@pytest.mark.parametrize("period", [None, plant.PERIOD])
@pytest.mark.parametrize("seqs", [None, NONE])
@pytest.mark.parametrize("pause", [0, 3, 100])
def test_a_file_that_does_not_say_what_it_is_raises_its_fault_each_time(pause, seqs, period):
    driver = Driver(period=period, no_data_after=300)
    rows = plant.shift((100, {}), (50, plant.FAULT), (250, {}))
    for _ in range(3):
        driver.feed(rows, plant.times(400), np.arange(400) if seqs is None else seqs)
        driver.restart()
        driver.wait(pause)
    driver.wait(3)
    assert [event.event for event in driver.events if event.alarm == "process"] == ["raised", "cleared"] * 3
    assert (driver.counts.restarts, driver.counts.skipped.total()) == (2, 0)


@pytest.mark.parametrize("pause", [3, 86400])
def test_files_whose_seq_starts_again_are_scored_in_any_order(pause):
    driver = Driver()
    for first in (100, 200, 200, 0):
        send(driver, range(first, first + 80), seqs=np.arange(80))
        driver.wait(pause)
    assert driver.counts.samples == 4 * 80


def test_a_file_too_long_to_hold_is_scored_again_whole():
    driver, rows = Driver(plant.trained("classic")), np.tile(ROWS, (60, 1))
    for _ in range(2):
        driver.feed(rows, plant.times(len(rows)), np.full(len(rows), np.nan))
    assert driver.counts.samples == 2 * len(rows)


@pytest.mark.parametrize("begins", [None, "run"])
def test_a_live_gateway_that_resends_all_it_ever_sent_is_no_replay(begins):
    driver = Driver(no_data_after=100)
    for number in range(60):
        send(driver, [number], begins=None if number else begins)
        driver.wait(plant.PERIOD)
    send(driver, range(60), begins=begins)
    driver.wait(100)
    assert (driver.counts.samples, driver.counts.restarts) == (60, 0)
    (event,) = driver.events
    assert event.alarm == "no_data"
    assert "60 came that did not move on" in event.message


@pytest.mark.parametrize(("begins", "scored"), [("run", 210), ("replay", 310)])
def test_a_new_run_that_begins_midway_is_resending_unless_it_is_a_replay(begins, scored):
    driver = Driver()
    send(driver, range(200), begins="run")
    send(driver, range(100, 210), seqs=np.arange(110), begins=begins)
    assert driver.counts.samples == scored


def test_a_publisher_with_no_times_may_count_from_the_start_again():
    driver = Driver(plant.trained("classic"))
    for _ in range(2):
        send(driver, range(30), times=NONE)
    assert driver.counts.samples == 60


@pytest.mark.parametrize("seconds_apart", [0, 1, 30])
def test_history_is_not_scored_again_however_long_it_takes_to_resend(seconds_apart):
    driver = Driver(no_data_after=300)
    send(driver, range(400), seqs=NONE)
    for number in range(399):
        send(driver, [number], seqs=NONE)
        driver.wait(seconds_apart)
    assert (driver.counts.samples, driver.counts.restarts) == (400, 0)


def test_a_clock_stepped_back_is_followed_from_a_gateway_that_sends_in_bursts():
    driver = Driver(no_data_after=900)
    send(driver, range(300, 400))
    for burst in range(6):
        driver.wait(10 * plant.PERIOD)
        send(driver, range(10 * burst, 10 * burst + 10), seqs=400 + 10 * burst + np.arange(10))
    # A lone burst looks like history, so only the last sample of the first one is kept.
    assert (driver.counts.samples, driver.counts.restarts) == (100 + 51, 1)


@pytest.mark.parametrize("seqs", [np.arange(200.0), NONE])
def test_a_clock_stepped_back_loses_nothing(seqs):
    driver = Driver(no_data_after=300)
    for seq, number in zip(seqs, [*range(100, 200), *range(10)], strict=False):
        send(driver, [number], seqs=[seq])
        driver.wait(plant.PERIOD)
    assert driver.counts.samples == 110
    assert driver.events == []


@pytest.mark.parametrize("seqs", [None, NONE])
@pytest.mark.parametrize("stray", [0, 20])
def test_one_time_in_the_far_future_does_not_silence_the_unit(seqs, stray):
    driver = Driver()
    times = plant.times(400)
    times[stray] = 2e11
    send(driver, range(30), times, seqs)
    driver.wait(1.5)
    assert driver.counts.samples == 30


def test_a_gateway_stuck_on_one_sample_counts_as_silent():
    driver = Driver(no_data_after=10)
    for _ in range(15):
        send(driver, [7])
        driver.wait(1)
    assert [event.alarm for event in driver.events] == ["no_data"]


@pytest.mark.parametrize("seqs", [None, NONE])
@pytest.mark.parametrize(
    "numbers", [np.arange(400) // 2, [n ^ 1 if n % 10 < 2 else n for n in range(200)]], ids=["twice", "swaps"]
)
def test_an_untidy_stream_gets_over_a_stray_time_too(numbers, seqs):
    tidy, driver = Driver(), Driver()
    send(tidy, numbers, seqs=seqs)
    driver.feed(ROWS[:1], [2e11], [np.nan])
    send(driver, numbers, seqs=seqs)
    assert driver.counts.samples == 1 + tidy.counts.samples > 150

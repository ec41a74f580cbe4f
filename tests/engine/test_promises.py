"""Never blind in silence, and never a false all-clear: the first two promises of docs/operations.md."""

import random
import signal

import numpy as np
import pytest

from monitor.alarms.running import Running
from monitor.client import Publisher
from monitor.demo.reactor import TAGS
from monitor.records import ABSENT
from testbed import plant
from testbed.changes import scored
from testbed.driver import Driver
from testbed.plant import FAULT, PERIOD, START
from testbed.support import eventually, pcamon

NAN = float("nan")
FIRST_SIX = np.arange(len(TAGS)) < 6
with_and_without_period = pytest.mark.parametrize("period", [None, PERIOD])


def words(driver, alarm):
    return [event.event for event in driver.events if event.alarm == alarm]


class Gateway:
    """Sends a row each period of real time, and remembers what it sent."""

    def __init__(self, driver, numbered):
        self.driver, self.numbered = driver, numbered
        self.clock = START
        self.history = []

    def measure(self, row):
        self.driver.wait(PERIOD)
        self.clock += PERIOD
        self.history.append((row, self.clock, len(self.history) if self.numbered else NAN))
        return self.history[-1]

    def send(self, samples):
        if samples:
            self.driver.feed(*map(np.array, zip(*samples, strict=True)))

    def run_roughly(self, rows, chance):
        """With mishaps that are each too brief to blind the unit."""
        overtaken, calm_since_step = [], 0
        for row in rows:
            mishap, calm_since_step = chance.randrange(60), calm_since_step + 1
            if mishap == 0 and calm_since_step > 10:
                self.clock += chance.choice([-86400, -3600, 3600]) * chance.randint(1, 9)
                calm_since_step = 0
            sample = self.measure(np.where(np.arange(len(row)) == chance.randrange(80), NAN, row))
            if mishap == 1:
                continue
            if mishap == 2:
                overtaken.append(sample)
                continue
            self.send([sample, *overtaken])
            overtaken = []
            if mishap in (3, 4):
                self.driver.restart()
            if mishap in (4, 5, 6):
                self.send(self.history[-chance.choice([1, 40, 100, 400]) :])


@with_and_without_period
@pytest.mark.parametrize("seed", range(6))
def test_through_any_mishaps_one_fault_is_raised_once_and_clears_only_when_it_is_over(seed, period):
    chance, driver = random.Random(seed), Driver(plant.trained("classic"), period=period, no_data_after=600)
    gateway, rows = Gateway(driver, seed % 2), plant.shift((120, {}), (200, FAULT), (250, {}))
    gateway.run_roughly(rows[:120], chance)
    assert words(driver, "process") == []
    gateway.run_roughly(rows[120:320], chance)
    assert words(driver, "process") == ["raised"]
    gateway.run_roughly(rows[320:], chance)
    assert [(event.alarm, event.event) for event in driver.events] == [
        ("process", "raised"),
        ("process", "cleared"),
    ]
    assert driver.counts.samples > 0.85 * len(rows)


# What each outage makes of the sample with this number, and the alarm that must then say so.
OUTAGES = {
    "silence": (lambda n, row, time, seq: [], "no_data", "no new sample"),
    "stuck clock": (lambda n, row, time, seq: [(row, time - n * PERIOD, seq)], "no_data", "clock"),
    "clock running back": (lambda n, row, time, seq: [(row, time - 2 * n * PERIOD, seq)], "no_data", "clock"),
    "most lost": (lambda n, *sample: [sample] * (n % 4 == 0), "data_loss", "`seq`"),
    "dead tags": (lambda n, row, *rest: [(np.where(FIRST_SIX, row, NAN), *rest)], "sensor", TAGS[-1]),
    "tags mostly null": (
        lambda n, row, *rest: [(np.where(FIRST_SIX | (n % 4 == 0), row, NAN), *rest)],
        "sensor",
        TAGS[-1],
    ),
    "samples mostly null": (
        lambda n, row, *rest: [(row + (NAN if n % 3 else 0), *rest)],
        "bad_data",
        "missing",
    ),
}


@with_and_without_period
@pytest.mark.parametrize("seed", [0, 4])
@pytest.mark.parametrize("outage", OUTAGES)
def test_after_any_mishaps_a_unit_that_is_not_watched_in_full_says_why(outage, seed, period):
    spoil, alarm, why = OUTAGES[outage]
    chance, driver = random.Random(seed), Driver(period=period, no_data_after=600)
    gateway, rows = Gateway(driver, numbered=True), plant.shift((400, {}))
    gateway.run_roughly(rows[:80], chance)
    for row in rows[80:100]:
        gateway.send([gateway.measure(row)])
    for number, row in enumerate(rows[100:250]):
        gateway.send(spoil(number, *gateway.measure(row)))
        if number % 40 == 39:
            driver.restart()
            gateway.send(gateway.history[20:60])
    assert why in driver.unit.state.active_alarms[alarm].message
    for row in rows[250:]:
        gateway.send([gateway.measure(row)])
    assert [word for word in words(driver, alarm) if word != "updated"] == ["raised", "cleared"]


def test_a_stuck_clock_is_named_without_waiting_for_a_silence_and_a_coarse_one_is_not():
    driver, rows = Driver(), plant.shift((600, {}))
    assert driver.feed(rows, START + np.arange(600) // 10) == []
    assert driver.feed(rows[:150], np.full(150, START + 120)) == [("data_loss", "raised")]
    assert "clock is stuck" in driver.events[0].message


def test_one_long_gap_in_seq_is_no_data_loss():
    driver, rows = Driver(), plant.shift((20, {}))
    driver.feed(rows[:10])
    driver.next += 5000
    assert driver.feed(rows[10:]) == []
    assert driver.counts.missed == 5000


@pytest.mark.parametrize("first_seqs", [(NAN, NAN), (0, 0), (5, 7000), (7000, 5)])
@pytest.mark.parametrize("lag", [0, 20])
def test_two_gateways_with_the_same_times_make_whole_rows(first_seqs, lag):
    driver, rows, chance = Driver(no_data_after=300), plant.shift((80, {})), random.Random(0)
    for number, row in enumerate(rows):
        parts = [*zip((FIRST_SIX, ~FIRST_SIX), first_seqs, strict=True)]
        chance.shuffle(parts)
        for (own, first), pause in zip(parts, (lag, PERIOD - lag), strict=True):
            driver.feed(np.where(own, row, ABSENT)[None], plant.times(1, number), [first + number])
            driver.wait(pause)
        if number == 40:
            driver.restart()
    np.testing.assert_array_equal(scored(driver, "values")[1:], rows[1:])
    assert (driver.events, driver.counts.missed) == ([], 0)


@pytest.mark.parametrize("method", ["classic", "dynamic"])
@pytest.mark.parametrize("first_has", [5, 6, 9])
@pytest.mark.parametrize("ahead", [0.2, PERIOD / 2, -0.2, -3600, 3600])
def test_two_gateways_whose_times_differ_get_an_alarm_that_names_what_rows_lack(ahead, first_has, method):
    driver, own = Driver(plant.trained(method), no_data_after=300), np.arange(len(TAGS)) < first_has
    for number, row in enumerate(plant.shift((100, {}))):
        driver.feed(np.where(own, row, ABSENT)[None], plant.times(1, number), [NAN])
        driver.feed(np.where(own, ABSENT, row)[None], plant.times(1, number) + ahead, [NAN])
        driver.wait(PERIOD)
    assert TAGS[-1] in [suspect.tag for suspect in driver.unit.state.active_alarms["sensor"].suspects]
    assert words(driver, "process") == []


def test_when_one_of_two_gateways_dies_the_other_is_still_scored_and_its_tags_are_named():
    driver, rows = Driver(no_data_after=300), plant.shift((60, {}))
    for number, row in enumerate(rows):
        for own in (FIRST_SIX, ~FIRST_SIX)[: 2 if number < 10 else 1]:
            driver.feed(np.where(own, row, ABSENT)[None], plant.times(1, number), [NAN])
        driver.wait(PERIOD)
    assert driver.counts.samples == 60
    assert [suspect.tag for suspect in driver.unit.state.alarms["sensor"].suspects] == list(TAGS[6:])


@pytest.mark.parametrize("code", [-9999, -999.25, -32768, -1e6, -3.4e38])
def test_an_implausible_reading_stops_no_unit(code):
    driver = Driver(running=Running.parse(["FI101 > 50"]))
    rows = plant.shift((50, {}), (130, FAULT))
    rows[80:, TAGS.index("FI101")] = code
    driver.feed(rows)
    assert (words(driver, "process"), words(driver, "operation")) == (["raised", "updated"], [])


def test_a_stopped_units_steady_zero_does_not_age_into_a_start():
    driver = Driver(period=PERIOD, no_data_after=300, running=Running.parse(["FI101 > 50"]))
    rows = plant.shift((50, {}), (300, {"TI102": -20.0}))
    rows[50:, TAGS.index("FI101")] = [0, *[ABSENT] * 299]
    assert driver.feed(rows) == [("operation", "stopped")]


def test_the_daemon_sees_the_second_gateways_fault_under_default_settings(daemon):
    live = daemon().start()
    second = ["TI104", *[tag for tag in TAGS if tag != "TI104"][:3]]
    for number, row in enumerate(plant.shift((60, {}), (40, FAULT))):
        values = dict(zip(TAGS, row.tolist(), strict=True))
        for own in (set(TAGS) - set(second), second):
            live.send({"time": START + PERIOD * number, "values": {tag: values[tag] for tag in own}})
    live.wait_for_samples(100)
    assert [(alarm.alarm, alarm.suspects[0].tag) for alarm in live.api.alarms()] == [("process", "TI104")]


def test_the_daemon_names_dead_tags(daemon):
    live = daemon().start()
    live.feed(plant.shift((20, {}), (60, dict.fromkeys(TAGS[:5], NAN))))
    live.stop()
    (alarm,) = live.start().api.alarms()
    assert [(s.tag, s.value) for s in alarm.suspects] == [(tag, None) for tag in TAGS[:5]]
    assert live.metric("pcamon_tags_faulty", fault="dead") == 5


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_what_is_resent_across_a_restart_clears_nothing(daemon, how):
    live, rows = daemon().start(), plant.shift((100, {}), (60, FAULT))
    live.feed(rows[:130])
    live.api.acknowledge("reactor", "process", "shift A")
    live.stop(how)
    live.start().send(*(plant.sample(rows[number], number) for number in range(100)))
    live.feed(rows[140:], 140)
    assert live.story() == [("process", "raised"), ("process", "acknowledged")]
    assert live.metric("pcamon_samples_missed_total") == 10


@pytest.mark.parametrize("fields", [{}, {"seq": None}])
def test_a_file_is_scored_each_time_that_a_plain_socket_sends_it(daemon, fields):
    live, rows = daemon().start(), plant.shift((50, {}), (30, FAULT), (150, {}))
    for times in (1, 2):
        live.send(*(plant.sample(row, number) | fields for number, row in enumerate(rows)))
        live.wait_for_samples(times * len(rows))
    assert live.story() == [("process", "raised"), ("process", "cleared")] * 2


def test_a_file_is_scored_each_time_that_it_is_replayed_or_published(daemon, tmp_path):
    live, rows = daemon().start(), plant.shift((50, {}), (30, FAULT), (150, {}))
    file = plant.write(tmp_path / "rows.csv", rows)
    for times in (1, 2):
        pcamon("replay", file, "--to", live.input, "--unit", "reactor")
        live.wait_for_samples(times * len(rows))
    for times in (3, 4):
        with Publisher(live.input, "reactor") as publisher:
            publisher.send_block(TAGS, rows, plant.times(len(rows)))
        live.wait_for_samples(times * len(rows))
    with Publisher(live.input, "reactor") as restarted_gateway:
        restarted_gateway.send_block(TAGS, rows[40:], plant.times(len(rows) - 40, 40))
    eventually(lambda: live.metric("pcamon_samples_skipped_total") >= len(rows) - 41)
    assert live.story() == [("process", "raised"), ("process", "cleared")] * 4

import signal

import numpy as np
import pytest

from monitor.errors import InputError
from monitor.storage.fault_library import read_library
from monitor.times import format_time
from testbed import plant
from testbed.known_faults import FLOW, HIGH, rows
from testbed.support import eventually, pcamon

UNITS = {"reactor": {"model": "reactor.model", "faults": "known"}, "plain": {"model": "reactor.model"}}


def kept(live):
    library = read_library(live.folder / "known", absent_is_empty=True)
    return {fault.name: [len(it.values) for it in fault.episodes] for fault in library.faults}


def notices(live):
    return [event.event for event in live.api.events() if event.alarm == "faults"]


def test_an_alarm_is_named_as_it_is_acknowledged_and_the_next_one_resembles_it(daemon):
    live = daemon(units=UNITS).start()
    live.feed(np.vstack([rows(HIGH, 130, 10, normal_rows=30), plant.shift((100, {}))]))
    with pytest.raises(InputError, match="verdict `false`"):
        live.api.acknowledge("reactor", "process", "ann", verdict="false", fault=HIGH)
    live.api.acknowledge("reactor", "process", "ann", fault="a slip of the pen")
    done = pcamon("alarms", "ack", "reactor", "--fault", HIGH, "--note", "Call Ann", "--url", live.url)
    assert f"as real ({HIGH})" in done.stdout
    assert list(kept(live)) == [HIGH]
    assert 130 <= kept(live)[HIGH][0] <= 170
    assert live.http("GET", "/api/faults?unit=reactor").json() == [
        {"name": HIGH, "note": "Call Ann", "episodes": 1}
    ]

    eventually(lambda: live.log.count("known: 1") == 2)
    live.feed(rows(HIGH, 40, 20, normal_rows=30), 260)
    (alarm,) = (it for it in live.api.alarms() if it.alarm == "process")
    assert (alarm.fault, alarm.fault_note, alarm.named_fault) == (HIGH, "Call Ann", None)


def test_an_alarm_that_is_named_early_is_kept_once_it_is_long_enough_even_after_a_restart(daemon):
    live, values = daemon(units=UNITS).start(), rows(HIGH, 140, 10, normal_rows=30)
    live.feed(values[:45])
    assert live.api.acknowledge("reactor", "process", "ann", fault=HIGH).state == "acknowledged"
    assert eventually(lambda: notices(live)) == ["waiting"]
    assert kept(live) == {}
    live.stop(signal.SIGTERM)
    live.start().feed(values[45:], 45)
    eventually(lambda: notices(live) == ["waiting", "kept"])
    assert kept(live)[HIGH][0] >= 120


def test_an_alarm_that_was_too_short_is_refused_with_the_reason(daemon):
    live = daemon(units=UNITS).start()
    live.feed(rows(HIGH, 15, 10, normal_rows=30))
    live.api.acknowledge("reactor", "process", "ann", fault=HIGH)
    live.feed(plant.shift((60, {})), 45)
    eventually(lambda: notices(live) == ["waiting", "refused"])
    for unit, alarm, words in (
        ("reactor", "process", "too short"),
        ("reactor", "no_data", "only a process alarm"),
        ("plain", "process", "has had no process alarm"),
    ):
        with pytest.raises(InputError, match=words):
            live.api.acknowledge(unit, alarm, "ann", fault=HIGH)
    assert kept(live) == {}


def test_with_no_library_a_name_goes_to_the_journal_alone(daemon):
    live = daemon().start()
    live.feed(rows(HIGH, 15, 10, normal_rows=30))
    assert "only where" in pcamon("alarms", "ack", "reactor", "--fault", HIGH, "--url", live.url).stderr
    assert live.api.events()[-1].named_fault == HIGH
    with pytest.raises(InputError, match="no library of faults"):
        live.api.learn_fault("reactor", HIGH, 0, 1)


def test_a_span_of_the_history_becomes_an_episode(daemon):
    live = daemon(units=UNITS).start()
    live.feed(rows(FLOW, 100, 10, normal_rows=100))
    first, middle, last = (format_time(it) for it in plant.times(201)[[0, 100, 200]])
    learn = ["faults", "learn", "reactor", FLOW, "--url", live.url]
    assert "does not differ from normal" in pcamon(*learn, "--from", first, "--to", middle, status=2).stderr
    assert "100 rows are episode 1" in pcamon(*learn, "--from", middle, "--to", last).stdout
    again = ["faults", "learn", "reactor", HIGH, "--url", live.url, "--from", middle, "--to", last]
    assert "remove that first" in pcamon(*again, status=2).stderr
    assert kept(live) == {FLOW: [100]}

    history, copy = live.folder / "state" / "history" / "reactor", live.folder / "copy"
    live.stop()
    pcamon("faults", "add", copy, FLOW, history, "--from", middle, "--to", last)
    ours, theirs = (read_library(it).faults[0].episodes[0] for it in (copy, live.folder / "known"))
    assert ours.repeats(theirs)

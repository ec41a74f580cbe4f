import signal

from monitor.demo.reactor import TAGS
from monitor.engine.backtest import backtest
from monitor.records import Table
from testbed import plant
from testbed.known_faults import FLOW, HIGH, NOTES, SWINGING, recogniser, rows, write_library
from testbed.support import eventually, pcamon

UNITS = {"reactor": {"model": "reactor.model", "faults": "known"}}
TODAY = rows(HIGH, 60, 20, normal_rows=30)


def names(events):
    return [(it.time, it.event, it.fault, it.fault_similarity) for it in events if it.alarm == "process"]


def test_the_daemon_names_a_fault_as_the_backtest_does_though_it_restarts(daemon, tmp_path):
    write_library(tmp_path / "known", HIGH, SWINGING)
    live = daemon(units=UNITS).start()
    live.feed(TODAY[:45])
    assert live.metric("pcamon_fault_similarity_ratio") is None
    live.stop(signal.SIGTERM)
    live.start().feed(TODAY[45:], 45)
    model, table = plant.trained(), Table(TAGS, TODAY, plant.times(len(TODAY)))
    expected = backtest(model.baseline, model.id, table, faults=recogniser(HIGH, SWINGING)).events
    assert names(live.api.events()) == names(expected)
    (alarm,) = live.api.alarms()
    assert (alarm.fault, alarm.fault_note) == (HIGH, NOTES[HIGH])
    assert live.metric("pcamon_fault_similarity_ratio", fault=HIGH) == alarm.fault_similarity


def test_a_new_episode_is_used_at_once_and_a_damaged_library_is_not(daemon, tmp_path):
    live = daemon(units={"reactor": {"model": "reactor.model", "faults": "state/known"}}).start()
    assert live.reload()
    assert "it knows no fault yet" in pcamon("check", live.path).stderr
    library = write_library(tmp_path / "state" / "known", HIGH, FLOW)
    eventually(lambda: f"faults known from {library}: 2" in live.log)
    library.write_bytes(library.read_bytes()[:-1])
    eventually(lambda: "stay in use" in live.log)
    assert not live.reload()
    live.feed(TODAY)
    assert live.api.alarms()[0].fault == HIGH

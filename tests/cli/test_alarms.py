import json
import signal
import subprocess

from testbed import plant
from testbed.support import PCAMON, eventually, free_port, pcamon, pcamon_json

UPSET = plant.shift((50, {}), (30, plant.FAULT))
CALM = plant.shift((150, {}))


def test_an_operator_acknowledges_shelves_and_reads_the_history(daemon):
    live = daemon().start()
    url = ("--url", live.url)
    assert "all is normal" in pcamon("alarms", "list", *url).stdout
    live.feed(UPSET)
    assert "unacknowledged" in pcamon("alarms", "list", *url).stdout
    pcamon("alarms", "ack", "reactor", "--by", "shift A", "--reason", "checking TI104", *url)
    assert "nothing to acknowledge" in pcamon("alarms", "ack", "reactor", *url, status=2).stderr
    assert "no alarm" in pcamon("alarms", "ack", "reactor", "fire", *url, status=2).stderr
    assert "at most 30d" in pcamon("alarms", "shelve", "reactor", "--for", "31d", *url, status=2).stderr
    pcamon("alarms", "shelve", "reactor", "process", "--for", "1h", *url)
    (alarm,) = pcamon_json("alarms", "list", *url)
    assert (alarm["state"], alarm["active"]) == ("shelved", True)
    pcamon("alarms", "unshelve", "reactor", *url)
    live.api.shelve("reactor", "process", "shift A", "100ms")
    eventually(lambda: live.api.last_id() == 6)
    history = pcamon_json("alarms", "history", *url)
    assert [event["event"] for event in history] == ["raised", "acknowledged", *["shelved", "unshelved"] * 2]
    assert (history[1]["by"], history[1]["reason"]) == ("shift A", "checking TI104")
    assert [event["id"] for event in pcamon_json("alarms", "history", "--limit", 2, *url)] == [5, 6]


def test_watch_prints_what_it_missed_and_what_comes(daemon):
    live = daemon().start()
    live.feed(UPSET)
    command = [
        *PCAMON,
        "alarms",
        "watch",
        "--url",
        live.url,
        "--connect",
        live.output,
        "--after",
        "0",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["event"] == "raised"
            live.feed(CALM, len(UPSET))
            assert json.loads(watch.stdout.readline())["event"] == "cleared"
        finally:
            watch.kill()


def test_alarms_says_when_no_daemon_answers():
    assert (
        "no daemon answers" in pcamon("alarms", "list", "--url", f"127.0.0.1:{free_port()}", status=1).stderr
    )


def test_help_gives_the_actors_default_once():
    text = pcamon("alarms", "ack", "--help").stdout
    assert ("your login" in text, "dynamic" in text) == (True, False)


def test_a_verdict_may_come_late_and_be_corrected_and_counts_once(daemon):
    live = daemon().start()
    live.feed(UPSET)
    ack = ("alarms", "ack", "reactor", "--url", live.url)
    assert "as real" in pcamon(*ack, "--verdict", "real").stdout
    assert "nothing to acknowledge" in pcamon(*ack, "--verdict", "real", status=2).stderr
    live.feed(CALM, len(UPSET))
    live.stop()
    assert live.start().api.alarms() == []
    late = live.api.acknowledge("reactor", "process", "shift B", verdict="false")
    assert (late.verdict, late.state, late.since) == ("false", "normal", live.api.events()[0].since)
    live.feed(UPSET, len(UPSET) + len(CALM))
    assert live.api.alarms()[0].verdict is None
    live.api.acknowledge("reactor", "process", "shift B", verdict="real")
    load = {"last_day": 2, "last_30_days": 2, "false": 1, "real": 1, "false_share": 0.5}
    assert live.http("GET", "/api/load").json() == {"reactor": load}
    assert (live.metric("pcamon_alarm_load", window="1d"), live.metric("pcamon_false_alarm_ratio")) == (
        2,
        0.5,
    )


def test_an_action_meant_for_an_earlier_event_or_by_nobody_is_refused(daemon):
    live = daemon().start()
    live.feed(UPSET)
    (seen,) = live.api.alarms()
    shelf = {"unit": "reactor", "by": "shift A", "for": "1h", "event": seen.id}
    assert "blank" in live.http("POST", "/api/alarms/shelve", json=shelf | {"by": " \u200b"}).json()["error"]
    assert [live.http("POST", "/api/alarms/shelve", json=shelf).status for _ in "12"] == [200, 409]
    seen = live.api.unshelve("reactor", "process", "shift A")
    live.feed(CALM, len(UPSET))
    stale = live.http("POST", "/api/alarms/shelve", json=shelf | {"event": seen.id})
    assert "has changed since you saw it" in stale.json()["error"]


def test_many_alarms_are_acknowledged_at_once(daemon):
    live = daemon(units={name: {"model": "reactor.model"} for name in "abc"}).start()
    for name in "abc":
        live.feed(UPSET, unit=name)
    seen = live.api.alarms()[:2]
    live.api.acknowledge("a", "process", "shift B")
    result = live.api.acknowledge_many(seen, "shift A")
    assert ([it.unit for it in result.refused], [it.unit for it in result.acknowledged]) == (["a"], ["b"])
    assert pcamon_json("alarms", "ack", "--all", "--url", live.url)["unit"] == "c"


def test_the_history_is_filtered_by_time_and_kind_and_shows_stops_and_crashes(daemon):
    live = daemon().start()
    live.feed(UPSET)
    live.feed(CALM, len(UPSET))
    live.stop()
    live.start().stop(signal.SIGKILL)
    raised, cleared = live.start().api.events()
    assert live.api.events(start=raised.time, end=cleared.time) == [raised]
    assert live.api.events(kinds=["sensor"]) == []
    assert live.api.events(limit=1, newest=True, kinds=["sensor", "process"]) == [cleared]
    history = ("alarms", "history", "--url", live.url)
    assert [it["id"] for it in pcamon_json(*history, "--from", cleared.time.timestamp())] == [cleared.id]
    own = live.api.events(kinds=["daemon"])
    assert [it.event for it in own] == ["started", "stopped"] * 2 + ["started"]
    assert ["without a clean stop" in it.message for it in own[1::2]] == [False, True]
    assert pcamon(*history).stdout.count("daemon started") == 3
    assert "is not a time" in live.http("GET", "/api/events?from=noon").json()["error"]

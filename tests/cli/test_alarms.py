import json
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

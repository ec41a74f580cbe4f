import json
import signal

from testbed import plant
from testbed.support import pcamon

UNITS = {
    "feed": {"model": "reactor.model", "area": "line-1"},
    "reactor": {"model": "reactor.model", "area": "line-1", "priority": "high"},
    "boiler": {"model": "reactor.model", "area": "utilities"},
}


def test_an_incident_grows_across_a_crash_and_one_action_acknowledges_it(daemon):
    live = daemon(units=UNITS).start()
    live.feed(plant.shift((50, {}), (30, plant.FAULT)), unit="reactor")
    live.feed(plant.shift((60, {}), (20, plant.FAULT)), unit="boiler")
    live.stop(signal.SIGKILL)
    live.start()
    live.feed(plant.shift((40, {}), (40, plant.FAULT)), unit="feed")

    ours, other = sorted(json.loads(live.http("GET", "/api/incidents").data), key=lambda it: it["area"])
    assert [(it["unit"], it["suspects"][0]["tag"]) for it in ours["units"]] == [
        ("feed", "TI104"),
        ("reactor", "TI104"),
    ]
    assert (ours["state"], ours["priority"]) == ("unacknowledged", "high")
    assert {it.unit: it.incident for it in live.api.events() if it.alarm == "process"} == {
        "feed": ours["id"],
        "reactor": ours["id"],
        "boiler": other["id"],
    }
    assert live.metric("pcamon_incident_info", first_seen_in="feed", state="unacknowledged") == 1
    assert live.metric("pcamon_incident_unit_order", unit="reactor") == 2
    assert "first seen in feed, then in reactor" in pcamon("incidents", "list", "--url", live.url).stdout

    pcamon("incidents", "ack", ours["id"], "--by", "ann", "--url", live.url)
    assert "nothing left" in pcamon("incidents", "ack", ours["id"], "--url", live.url, status=2).stderr
    assert "no incident" in pcamon("incidents", "ack", "line-1-0", "--url", live.url, status=2).stderr
    live.stop(signal.SIGKILL)
    live.start()
    assert {it.area: it.state for it in live.api.incidents()} == {
        "line-1": "acknowledged",
        "utilities": "unacknowledged",
    }
    assert {it.unit for it in live.api.alarms() if it.by == "ann"} == {"feed", "reactor"}
    pcamon("incidents", "ack", "utilities", "--verdict", "false", "--url", live.url)
    assert {it.verdict for it in live.api.alarms() if it.alarm == "process" and it.by != "ann"} == {"false"}
    assert {it.state for it in live.api.incidents()} == {"acknowledged"}
    assert "nothing left" in pcamon("incidents", "ack", "utilities", "--url", live.url, status=2).stderr

"""Against a real Alertmanager, which pages a receiver of ours."""

import signal
import time

import pytest
import yaml

from monitor.outputs.alertmanager import longest_group_timer
from testbed import plant
from testbed.known_faults import HIGH, NOTES, rows, write_library
from testbed.shifts import Shift
from testbed.support import ROOT, eventually

LABELS = {"alertname": "PcamonAlarm", "unit": "reactor", "alarm": "process", "priority": "medium"}


@pytest.fixture
def start(daemon, alertmanager):
    def started(**output):
        return daemon(outputs=[{"kind": "alertmanager", "url": alertmanager.url, **output}]).start()

    return started


def test_an_alarm_fires_once_outlasts_its_first_end_and_resolves(start, alertmanager):
    alertmanager.start()
    live = start(resend="1s", labels={"site": "north", "line": 2})
    shift = Shift(live).normal().fault()
    (first,) = eventually(alertmanager.firing)
    assert first["labels"] == LABELS | {"site": "north", "line": "2"}
    assert first["annotations"]["suspects"].startswith("TI104 ")

    live.api.acknowledge("reactor", "process", "ann")
    eventually(lambda: alertmanager.firing()[0]["updatedAt"] > first["endsAt"])
    assert alertmanager.firing()[0]["annotations"]["state"] == "acknowledged"
    assert alertmanager.pages() == ["firing"]

    shift.normal()
    eventually(lambda: alertmanager.pages() == ["firing", "resolved"])


def test_a_known_fault_is_an_annotation_so_its_name_pages_nobody_again(daemon, alertmanager, tmp_path):
    alertmanager.start()
    write_library(tmp_path / "known", HIGH)
    units = {"reactor": {"model": "reactor.model", "faults": "known"}}
    live = daemon(units=units, outputs=[{"kind": "alertmanager", "url": alertmanager.url}]).start()
    values = rows(HIGH, 40, 20, normal_rows=30)
    live.feed(values[:40])
    assert eventually(alertmanager.firing)[0]["annotations"]["fault"] == "unknown"
    live.feed(values[40:], 40)
    eventually(lambda: alertmanager.firing()[0]["annotations"]["fault"] == HIGH)
    (alert,) = alertmanager.firing()
    assert alert["labels"] == LABELS
    assert alert["annotations"]["summary"].endswith(f"; resembles: {HIGH}")
    assert alert["annotations"]["fault_note"] == NOTES[HIGH]


@pytest.mark.parametrize("restart", [False, True])
def test_an_alarm_shorter_than_group_wait_pages_once_and_then_resolves(
    start, alertmanager, monkeypatch, restart
):
    # Alertmanager does not wait for an alert that began long ago.
    monkeypatch.setattr(plant, "START", time.time())
    alertmanager.start(group_wait="4s")
    live = start(resend="1h")
    shift = Shift(live).normal().fault()
    eventually(lambda: live.metric("pcamon_output_events_total"))
    shift.normal()
    if restart:
        eventually(lambda: live.metric("pcamon_output_events_total") == 2)
        live.stop(signal.SIGKILL)
        live.start()
    eventually(lambda: alertmanager.pages() == ["firing", "resolved"])
    assert alertmanager.pager.events[0]["commonLabels"] == LABELS


def test_an_alarm_that_has_ended_is_held_only_until_it_is_acknowledged(start, alertmanager):
    alertmanager.start(routes=[{"matchers": ['priority="low"'], "group_interval": "9m30s"}])
    assert longest_group_timer(alertmanager.get("/api/v2/status")["config"]["original"]) == 570
    live = start(resend="1h")
    shift = Shift(live).normal().fault()
    eventually(alertmanager.firing)
    shift.normal()
    eventually(lambda: alertmanager.firing()[0]["annotations"]["state"] == "returned-unacknowledged")
    live.api.acknowledge("reactor", "process", "ann")
    eventually(lambda: not alertmanager.firing())


@pytest.mark.parametrize(
    ("config", "seconds"),
    [
        ("", 300),
        ("route:\n  group_interval: 5s\n", 30),
        ("route:\n  group_wait: 1s\n  routes:\n  - group_interval: 2s\n", 300),
    ],
)
def test_a_timer_that_the_top_route_does_not_set_has_alertmanagers_default(config, seconds):
    assert longest_group_timer(config) == seconds


def test_an_alertmanager_that_comes_back_empty_is_told_again(start, alertmanager):
    live = start(resend="1s")
    Shift(live).normal().fault()
    eventually(lambda: live.metric("pcamon_output_healthy") == 0)
    for _ in range(2):
        alertmanager.start()
        assert [alert["labels"] for alert in eventually(alertmanager.firing)] == [LABELS]
        alertmanager.stop()


def test_a_restart_keeps_an_alert_firing_and_can_still_resolve_it(start, alertmanager):
    alertmanager.start()
    live = start(resend="1h")
    shift = Shift(live).normal().fault()
    (before,) = eventually(alertmanager.firing)
    live.stop(signal.SIGKILL)
    live.start()
    eventually(lambda: alertmanager.firing()[0]["updatedAt"] > before["updatedAt"])
    shift.normal()
    eventually(lambda: alertmanager.pages() == ["firing", "resolved"])


def test_a_shelf_resolves_the_alert_and_its_end_fires_it_again(start, alertmanager):
    alertmanager.start()
    live = start(resend="1h")
    Shift(live).normal().fault()
    eventually(alertmanager.pages)
    live.api.shelve("reactor", "process", "ann", "1h")
    eventually(lambda: alertmanager.pages() == ["firing", "resolved"])
    live.api.unshelve("reactor", "process", "ann")
    eventually(lambda: alertmanager.pages() == ["firing", "resolved", "firing"])


def test_after_an_outage_a_missed_episode_pages_and_a_shelved_alarm_does_not(daemon, alertmanager):
    units = {name: {"model": "reactor.model"} for name in ("missed", "shelved")}
    live = daemon(outputs=[{"kind": "alertmanager", "url": alertmanager.url}], units=units).start()
    Shift(live, "shelved").normal().fault()
    live.api.shelve("shelved", "process", "ann", "1h")
    Shift(live, "missed").normal().fault().normal()
    alertmanager.start()
    eventually(alertmanager.pages)
    assert [alert["labels"] for alert in alertmanager.firing()] == [
        LABELS | {"unit": "missed", "missed": "true"}
    ]
    assert [page["commonLabels"]["unit"] for page in alertmanager.pager.events] == ["missed"]

    live.api.acknowledge("missed", "process", "ann")
    eventually(lambda: not alertmanager.firing())


def test_a_change_of_priority_leaves_one_alert(start, alertmanager):
    alertmanager.start()
    live = start(resend="1h")
    Shift(live).normal().fault()
    eventually(alertmanager.firing)
    live.config["units"]["reactor"]["priority"] = "urgent"
    assert live.reload()
    live.api.acknowledge("reactor", "process", "ann")
    eventually(lambda: [alert["labels"]["priority"] for alert in alertmanager.firing()] == ["urgent"])


def test_an_incident_is_one_group_that_says_where_it_was_first_seen(daemon, alertmanager):
    routes = yaml.safe_load((ROOT / "deploy/prometheus/alertmanager.yml").read_text())["route"]["routes"]
    alertmanager.start(routes=[route for route in routes if "receiver" not in route])
    units = {name: {"model": "reactor.model", "area": "north"} for name in ("feed", "reactor")}
    live = daemon(units=units, outputs=[{"kind": "alertmanager", "url": alertmanager.url}]).start()
    live.feed(plant.shift((50, {}), (30, plant.FAULT)), unit="reactor")
    eventually(alertmanager.firing)
    live.feed(plant.shift((40, {}), (40, plant.FAULT)), unit="feed")
    page = eventually(lambda: next((it for it in alertmanager.pager.events if len(it["alerts"]) == 2), None))
    assert page["groupLabels"] == {"area": "north", "incident": live.api.incidents()[0].id}
    assert page["commonAnnotations"]["first_seen_in"] == "feed"

import json
import time

import yaml

from deploy.grafana.boards import build
from testbed import plant
from testbed.shifts import Shift, with_soft_sensor
from testbed.support import ROOT, eventually

FOLDER = ROOT / "deploy/grafana/dashboards"
UNIT = """the "old" reactor's A\\B"""
VARIABLES = {"${unit:raw}": UNIT, "$statistic": "q", "$__rate_interval": "1m", "$__range": "1h"}


def committed():
    return {file.name: file.read_text(encoding="utf-8") for file in FOLDER.glob("*.json")}


def filled(query):
    for variable, value in VARIABLES.items():
        query = query.replace(variable, value)
    return query


def test_the_committed_dashboards_are_what_the_builder_makes():
    assert committed() == build(), "run: python -m deploy.grafana"


def test_every_panel_has_data_during_a_fault_and_adds_up_across_workers(
    daemon, prometheus, alertmanager, receiver, tmp_path
):
    outputs = [{"kind": "webhook", "url": receiver.url}]
    live = daemon(
        units={UNIT: with_soft_sensor(tmp_path) | {"hand_over_after": "1h"}}, outputs=outputs
    ).start()
    other = daemon(tmp_path / "other", units={"dryer": {"model": "reactor.model", "area": "south"}}).start()
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(ROOT / "deploy/prometheus" / pattern) for pattern in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager.start().address]
    workers = [worker.config["http"]["listen"] for worker in (live, other)]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = workers
    prometheus.start(config)
    shift, other_shift = Shift(live, UNIT).normal(), Shift(other, "dryer").normal()
    eventually(lambda: len(prometheus.query("count_over_time(pcamon_samples_total[1m]) > 1")) == 2)
    shift.run(90, {"LI102": 5.0}).run(50, plant.FAULT | {"LI102": 5.0, "FI102": float("nan")})
    other_shift.fault()
    eventually(lambda: len(prometheus.query('ALERTS{alertname="PcamonProcessAlarm"}')) == 2)
    eventually(lambda: prometheus.query('ALERTS{alertname="PcamonDrift"}'))
    assert prometheus.query('pcamon_statistic{statistic="step"}')
    paged = {"alertname": "PcamonProcessAlarm", "unit": UNIT, "alarm": "process", "priority": "medium"}
    eventually(lambda: paged in [alert["labels"] for alert in alertmanager.firing()])

    live.api.acknowledge(UNIT, "process", "ann", verdict="false")
    eventually(lambda: prometheus.query("min_over_time(pcamon_false_alarm_ratio[1m] offset 2s)"))

    answers = {}
    for board in map(json.loads, committed().values()):
        for variable in board["templating"]["list"][1:]:
            selector, _, label = filled(variable["query"]).removeprefix("label_values(")[:-1].rpartition(", ")
            values = prometheus.get(f"/api/v1/label/{label}/values", **{"match[]": selector})["data"]
            assert {"unit": UNIT, "statistic": "q"}[variable["name"]] in values
        for panel in board["panels"]:
            for target in panel["targets"]:
                assert target["datasource"]["uid"] == "${datasource}"
                query, now = filled(target["expr"]), time.time()
                if target["instant"]:
                    found = answers[board["uid"], panel["title"]] = prometheus.query(query)
                else:
                    span = {"start": now - 60, "end": now, "step": 1}
                    found = prometheus.get("/api/v1/query_range", query=query, **span)["data"]["result"]
                values = [value for s in found for _, value in s.get("values") or [s["value"]]]
                assert set(values) - {"NaN"}, (panel["title"], query)
                assert not any("instance" in s["metric"] for s in found), query
    for title, total in {"In alarm": "2", "Units": "2", "Stopped": "0", "Daemons down": "0"}.items():
        assert [s["value"][1] for s in answers["pcamon-plant", title]] == [total]
    false_share = answers["pcamon-plant", "Alarm load"]
    assert [(s["metric"], s["value"][1]) for s in false_share] == [({"unit": UNIT}, "1")]

import re
import subprocess
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.web.metrics import FAMILIES
from monitor.web.views import CONDITIONS
from testbed import plant
from testbed.shifts import Shift, with_soft_sensor
from testbed.support import ROOT, program

NAN = float("nan")


def series(live):
    families = text_string_to_metric_families(live.http("GET", "/metrics").data.decode())
    return [sample for family in families for sample in family.samples]


def state(live):
    return CONDITIONS[int(live.metric("pcamon_unit_state"))]


def test_a_troubled_unit_with_an_awkward_name_passes_promtool(daemon, receiver, tmp_path):
    name = 'R-1 "反应器" \\n{a,b}'
    outputs = [{"kind": "webhook", "url": receiver.url}]
    live = daemon(units={name: with_soft_sensor(tmp_path)}, outputs=outputs).start()
    Shift(live, name).normal().run(60, plant.FAULT | {"FI102": NAN}, frozen="LI102")
    live.api.acknowledge(name, "process", "shift A", verdict="real")
    text = live.http("GET", "/metrics").data
    checked = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")

    found = series(live)
    of_a_unit = {f"pcamon_{family}" for family in FAMILIES if not family.startswith("incident")}
    assert of_a_unit - {s.name for s in found} == {
        "pcamon_fault_similarity_ratio",
        "pcamon_batch_info",
        "pcamon_batches_total",
        "pcamon_mode",
        "pcamon_tag_level_offset",
    }
    assert max(Counter((s.name, *s.labels.items()) for s in found).values()) == 1
    assert not {"job", "instance"} & {label for s in found for label in s.labels}
    assert live.metric("pcamon_tag_fault", unit=name, tag="FI102", fault="missing") == 1
    assert live.metric("pcamon_tag_fault", tag="LI102", fault="frozen") == 1
    assert live.metric("pcamon_quality", quality="degraded") == 1
    assert live.metric("pcamon_samples_impaired_total", quality="degraded") == 60
    assert live.metric("pcamon_model_info", model=plant.trained().id, method="dynamic") == 1
    low, value, high = (live.metric(f"pcamon_soft_sensor_{part}") for part in ("low", "estimate", "high"))
    assert low < value < high


def test_a_spike_between_two_scrapes_is_not_lost(daemon):
    live = daemon().start()
    rows = plant.shift((40, {}), (1, {"TI104": 5.0}), (80, {}))
    live.feed(rows)
    scores, limit = plant.trained().score(rows), plant.trained().limits["q"]
    assert live.metric("pcamon_statistic", statistic="q") < limit < scores.q[40]
    peak = live.metric("pcamon_statistic_peak_ratio", statistic="q")
    assert peak == pytest.approx(max(scores.q[10:]) / limit)
    assert live.metric("pcamon_samples_exceeded_total") == scores.exceeded.sum()


def test_a_units_state_follows_its_shift(daemon):
    live = daemon(units={"reactor": {"model": "reactor.model", "running": "FI101 > 5"}}).start()
    assert state(live) == "waiting"
    shift = Shift(live).normal()
    assert state(live) == "normal"
    assert live.metric("pcamon_suspect_value") is None
    shift.fault()
    assert state(live) == "alarm"
    reads, expected = (live.metric(f"pcamon_suspect_{part}", tag="TI104") for part in ("value", "expected"))
    assert reads - expected == pytest.approx(plant.FAULT["TI104"], rel=0.3)
    live.api.shelve("reactor", "process", "ann", "1h")
    assert state(live) == "shelved"
    assert live.metric("pcamon_alarm_state", alarm="process", state="shelved") == 1
    live.api.unshelve("reactor", "process", "ann")
    shift.run(5, {"FI101": -100.0})
    assert state(live) == "attention"
    live.api.acknowledge("reactor", "process", "ann")
    assert state(live) == "stopped"
    assert live.metric("pcamon_unit_stopped") == 1
    assert live.metric("pcamon_alarms_raised_total", alarm="process") == 1


def test_a_repaired_sensors_old_reading_is_gone_while_its_alarm_waits_to_clear(daemon):
    live = daemon(units={"reactor": {"model": "reactor.model", "off_delay": 200}}).start()
    shift = Shift(live).normal().fault()
    assert live.metric("pcamon_suspect_value", tag="TI104") is not None
    shift.run(40)
    assert live.metric("pcamon_alarm_active", alarm="process") == 1
    assert [s.name for s in series(live) if "suspect" in s.name] == []


def test_the_docs_list_every_metric_and_count_a_units_series(daemon):
    docs = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `pcamon_(\w+)`", docs, re.MULTILINE)) == set(FAMILIES)
    live = daemon().start()
    Shift(live).normal()
    count = sum("unit" in sample.labels for sample in series(live))
    assert f"has {count} series" in docs

"""One config from an export to a live daemon, through the real commands."""

import csv
import re
import shutil
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
import yaml

import monitor
from testbed import plant
from testbed.support import eventually, pcamon, pcamon_json

UNITS = {
    "reactor": {"model": "models/reactor.model", "tags": ["?I1*"], "area": "line1"},
    "tower": {"model": "models/tower.model", "tags": ["?i2*"], "area": "line1"},
}
NORMAL = plant.two_units(2000)
FOULED = plant.two_units(160, fouled_from=100, seed=2)


def write_config(folder, units=UNITS, **more):
    (folder / "plant.yaml").write_text(yaml.safe_dump({"units": units, **more}, sort_keys=False))
    return folder / "plant.yaml"


def with_keys(**by_unit):
    return {name: unit | by_unit.get(name, {}) for name, unit in UNITS.items()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    plant.write_export(folder / "normal.csv", NORMAL)
    plant.write_export(folder / "later.csv", FOULED | {"fault": np.arange(160) >= 100})
    shown = pcamon("train", folder / "normal.csv", "--config", write_config(folder)).stdout
    assert [line.split()[0] for line in shown.splitlines()[-3:]] == ["reactor", "tower", "line1.area"]
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path, dirs_exist_ok=True)


def score(folder, *options, data="later.csv", **run):
    return pcamon_json("score", folder / data, "--config", folder / "plant.yaml", *options, **run)


def test_init_drafts_a_config_that_trains_and_lists_what_it_left_out(tmp_path):
    more = {"ambient": NORMAL["TI202"] + 1, "fault": np.zeros(2000), "TI299": np.full(2000, np.nan)}
    export, config = plant.write_export(tmp_path / "export.csv", NORMAL | more), tmp_path / "plant.yaml"
    shown = pcamon("init", export, "-o", config, "--labels", "fault", "--timezone", "Europe/Berlin").stdout
    written = yaml.safe_load(config.read_text())
    assert {name: len(unit["tags"]) for name, unit in written["units"].items()} == {"100": 10, "200": 5}
    assert written["unit_defaults"] == {"train": {"timezone": "Europe/Berlin"}}
    assert all(tag in shown and f"#   {tag}: " in config.read_text() for tag in more)
    assert "--force" in pcamon("init", export, "-o", config, status=2).stderr
    pcamon("train", export, "--config", config)
    assert "plant.area" in pcamon("check", config).stdout


def test_an_areas_monitors_share_the_false_rate_of_one(folder):
    models = [monitor.load_model(path).baseline for path in sorted((folder / "models").iterdir())]
    assert [len(model.tags) for model in models] == [15, 10, 5]
    assert sum(1 - model.settings.confidence for model in models) == pytest.approx(0.01)
    assert sum(model.settings.alarm_share for model in models) == pytest.approx(1)
    alone = monitor.train(folder / "normal.csv", include="?I2*", confidence=models[2].settings.confidence)
    assert models[2].summary.alarms_per_day < alone.baseline.summary.alarms_per_day


def test_the_backtest_tells_one_incident_and_leads_to_each_unit(folder):
    result = score(
        folder, "--labels", "fault", "--report", folder / "the plant.html", "-o", folder / "out.csv"
    )
    (incident,) = result["incidents"]
    assert [unit["unit"] for unit in incident["units"]] == ["reactor", "tower"]
    assert incident["onset"] == incident["units"][0]["onset"] < incident["units"][1]["onset"]
    assert {event["incident"] for event in result["events"] if event["alarm"] == "process"} == {
        incident["id"]
    }
    assert result["areas"]["line1"]["detection_rate"] > 0.9
    with (folder / "out.csv").open() as file:
        assert [row["tower:alarm"] for row in csv.DictReader(file)][100::30] == ["0", "1"]
    page = (folder / "the plant.html").read_text()
    links = re.findall(r'<a href="([^#"]+)"', page)
    assert "first seen in reactor, then in tower" in page
    assert [(folder / unquote(link)).is_file() for link in links] == [True] * 3


def test_the_backtest_uses_the_configs_delays_and_conditions(folder):
    write_config(folder, with_keys(reactor={"on_delay": 40}, tower={"running": "FI201 < 0"}))
    result = score(folder)
    (raised,) = [it for it in result["events"] if (it["alarm"], it["event"]) == ("process", "raised")]
    assert (raised["unit"], result["units"]["tower"]["quality"]) == ("reactor", {"stopped": 160})
    assert result["units"]["reactor"]["episodes"][0]["first_row"] >= 140


def test_a_fault_that_shows_only_between_units_is_found_offline_and_live(daemon, tmp_path):
    """Each unit sees a usual flow, but what leaves one no longer enters the other."""

    def export(name, seed, count, leak_from):
        flow, other, *noise = np.random.default_rng(seed).standard_normal((6, count))
        after = np.where(np.arange(count) < leak_from, flow, other)
        sources = {"FI101": flow, "PI102": flow, "FI201": after, "PI202": after}
        columns = {tag: it + 0.05 * own for (tag, it), own in zip(sources.items(), noise, strict=True)}
        return plant.write_export(tmp_path / name, columns)

    live = daemon(units=UNITS)
    live.write_config()
    pcamon("train", export("normal.csv", 0, 2000, 2000), "--config", live.path)
    later = export("later.csv", 1, 200, 100)
    (incident,) = pcamon_json("score", later, "--config", live.path)["incidents"]
    assert incident["message"] == "seen only in line1 as a whole"
    live.start()
    for unit in UNITS:
        pcamon("replay", later, "--config", live.path, "--unit", unit)
    live.wait_for_samples(200, "line1.area")
    assert live.http("GET", "/api/incidents").json() == [incident]


def test_a_replay_that_names_no_unit_gives_the_backtests_incident(folder, daemon):
    live = daemon(units=UNITS).start()
    pcamon("replay", folder / "later.csv", "--config", live.path)
    live.wait_for_samples(160, "line1.area")
    assert live.http("GET", "/api/incidents").json() == score(folder)["incidents"]
    live.api.acknowledge_incident(live.api.incidents()[0].id, "ann")
    assert [alarm.state for alarm in live.api.alarms() if alarm.alarm == "process"] == ["acknowledged"] * 3


def test_the_area_goes_on_without_a_unit_that_is_silent(folder, daemon):
    live = daemon(units=with_keys(tower={"no_data_after": "1s"})).start()
    eventually(lambda: live.metric("pcamon_alarm_active", unit="tower", alarm="no_data"))
    pcamon("replay", folder / "later.csv", "--config", live.path, "--unit", "reactor")
    live.wait_for_samples(160, "line1.area")
    assert {alarm.alarm for alarm in live.api.alarms() if alarm.unit == "line1.area"} == {"process"}


def test_a_unit_that_has_moved_raises_no_incident_in_its_old_area(folder):
    write_config(folder, with_keys(reactor={"area": "line2"}) | {"twin": UNITS["tower"]})
    reactor_only = plant.two_units(160, seed=2)
    reactor_only["TI104"] = reactor_only["TI104"] + 20 * (np.arange(160) >= 100)
    plant.write_export(folder / "later.csv", reactor_only)
    result = score(folder)
    assert [incident["area"] for incident in result["incidents"]] == ["line2"]
    assert any("line1.area does without" in note for note in result["notes"])


def test_one_units_failure_spoils_no_other(folder):
    shutil.rmtree(folder / "models")
    units = with_keys(reactor={"train": {"method": "classic", "to": "2026-03-14T22:00", "exclude": "AI*"}})
    write_config(
        folder, units | {"dryer": {"model": "models/dryer.model", "tags": ["TI1*", "MI9*"], "area": "line1"}}
    )
    done = pcamon("train", folder / "normal.csv", "--config", folder / "plant.yaml", status=2)
    assert "unit dryer: the data has no tag that matches MI9*" in done.stderr
    reactor, whole = (
        monitor.load_model(folder / "models" / f"{it}.model") for it in ("reactor", "line1.area")
    )
    assert (reactor.baseline.settings.method, len(reactor.tags), len(whole.tags)) == ("classic", 8, 13)
    assert reactor.baseline.summary.rows_read == whole.baseline.summary.rows_read == 1440
    result = score(folder, status=2)
    assert (list(result["failed"]), len(result["incidents"])) == (["dryer"], 1)


def test_a_unit_that_the_export_lacks_fails_alone(folder):
    plant.write_export(folder / "part.csv", {tag: it for tag, it in FOULED.items() if tag != "TI203"})
    result = score(folder, data="part.csv", status=2)
    assert list(result["failed"]) == ["tower"]
    assert [unit["unit"] for it in result["incidents"] for unit in it["units"]] == ["reactor"]


def test_a_unit_on_a_slower_clock_sets_that_of_its_area(folder):
    config = write_config(folder, with_keys(tower={"period": "2m"}))
    trained = pcamon_json("train", folder / "normal.csv", "--config", config)["units"]
    assert {name: it["period"] for name, it in trained.items()} == {
        "reactor": 60,
        "tower": 120,
        "line1.area": 120,
    }
    assert [unit["unit"] for it in score(folder)["incidents"] for unit in it["units"]] == ["reactor", "tower"]


def test_a_unit_of_batches_shares_an_area_but_not_its_monitor(folder):
    noise = np.random.default_rng(0).standard_normal((3, 2000))
    ramps = {f"K{at}": np.arange(2000) % 50 * (at + 1) + row for at, row in enumerate(noise)}
    plant.write_export(folder / "all.csv", NORMAL | ramps | {"lot": [f"L{row // 50}" for row in range(2000)]})
    kettle = {"model": "kettle.model", "tags": "K*", "area": "line1", "train": {"batch": "lot"}}
    trained = pcamon_json(
        "train", folder / "all.csv", "--config", write_config(folder, UNITS | {"kettle": kettle})
    )
    assert [len(it["tags"]) for it in trained["units"].values()] == [10, 5, 3, 15]
    assert list(score(folder, data="all.csv")["units"]) == list(trained["units"])


def test_a_large_plant_gives_the_same_models_from_several_processes(tmp_path):
    values = np.random.default_rng(0).standard_normal((50_000, 80))
    tags = [f"U{at // 20}_T{at}" for at in range(80)]
    pl.DataFrame(values, tags).write_parquet(tmp_path / "export.parquet")
    units = {f"U{n}": {"model": f"U{n}.model", "tags": f"U{n}_*"} for n in range(4)}
    config = write_config(tmp_path, units, unit_defaults={"train": {"method": "classic"}})
    trained = pcamon_json(
        "train", tmp_path / "export.parquet", "--config", config, "--report", tmp_path / "r.html"
    )
    alone = monitor.train(values, tags, method="classic", include="U3_*")
    assert trained["units"]["U3"]["limits"] == pytest.approx(alone.limits)
    assert len(list((tmp_path / "r-units").iterdir())) == 4
    assert list(score(tmp_path, data="export.parquet")["units"]) == list(units)


def test_patterns_choose_a_single_models_tags_and_labels_are_never_one(folder):
    data, model = folder / "later.csv", folder / "one.model"
    chosen = "--include", "?I2*", "--include", "fault", "--exclude", "FI*"
    assert pcamon_json("train", data, "-o", model, *chosen, "--labels", "fault")["tags"] == [
        "TI201",
        "TI202",
        "TI203",
    ]
    assert pcamon_json("train", folder / "normal.csv", "-o", model, "--like", model)["tags"] == [
        "TI201",
        "TI202",
        "TI203",
    ]
    assert "matches Z*" in pcamon("train", data, "-o", model, "--include", "Z*", status=2).stderr

    assert pcamon_json("analyze", data, "--include", "TI2*")["tags"] == ["TI201", "TI202", "TI203"]
    shown = pcamon("regress", data, "--target", "FI202", "--include", "TI2*").stdout
    assert "TI201" in shown
    assert "TI101" not in shown

    plant.write_export(folder / "labelled.csv", NORMAL | {"fault": np.zeros(2000)})
    pcamon("train", folder / "labelled.csv", "-o", model)
    events = pcamon_json("score", model, data, "--labels", "fault")["events"]
    assert events
    assert "fault" not in {suspect["tag"] for event in events for suspect in event["suspects"]}

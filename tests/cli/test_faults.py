import csv

import pytest

from monitor.demo.reactor import TAGS
from monitor.storage.fault_library import read_library
from monitor.tables import write_csv
from monitor.times import format_time
from testbed import plant
from testbed.known_faults import FLOW, HIGH, NOTES, SWINGING, rows, write_library
from testbed.support import pcamon, pcamon_json


@pytest.fixture
def model(tmp_path):
    plant.trained().save(tmp_path / "reactor.model")
    return tmp_path / "reactor.model"


def test_an_episode_is_kept_and_the_next_alarm_resembles_it(tmp_path, model):
    library, name = tmp_path / "known", '=HYPERLINK("x") <b>阀'
    past = plant.write(tmp_path / "past.csv", rows(HIGH, 150, 10, normal_rows=100))
    start, end = (format_time(it) for it in plant.times(250)[[100, 220]])
    added = pcamon("faults", "add", library, name, past, "--from", start, "--to", end, "--note", "Call Ann")
    assert "120 rows are episode 1" in added.stdout

    today = plant.write(tmp_path / "today.csv", rows(HIGH, 60, 20, normal_rows=30))
    done = pcamon(
        "score",
        model,
        today,
        "--faults",
        library,
        "-o",
        tmp_path / "out.csv",
        "--report",
        tmp_path / "out.html",
    )
    report = (tmp_path / "out.html").read_text("utf-8")
    assert "&lt;b&gt;阀 (" in report
    assert "Call Ann" in report
    assert f"resembles: {name} (" in done.stdout
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        scored = list(csv.DictReader(file))
    alarmed = [row["fault"] for row in scored if row["alarm"] == "1"]
    assert alarmed == ["unknown"] * 19 + [f"'{name}"] * (len(alarmed) - 19)
    assert {row["fault"] for row in scored if row["alarm"] == "0"} == {""}

    summary = pcamon_json("score", model, today, "--faults", library)
    for it in (summary["events"][-1], summary["episodes"][0]):
        assert (it["fault"], it["fault_note"]) == (name, "Call Ann")
    assert "fault" not in pcamon("score", model, today).stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("name", "values", "options", "words"),
    [
        ("new", rows(FLOW, 59, 3), [], "too short: it has 59 rows, and needs 60"),
        ("new", plant.shift((500, {})), [], "does not differ from normal"),
        ("new", rows(FLOW, 400, 3), ["--period", "5m"], "5m apart, but the model's are 1m"),
        (" Unknown", rows(FLOW, 100, 3), [], "choose another name"),
        ("a\x1b[2J", rows(FLOW, 100, 3), [], "printable"),
        ("new", rows(HIGH, 100, 10), [], f"has these rows as {HIGH!r}"),
    ],
)
def test_an_episode_that_cannot_serve_is_refused_with_the_reason(
    tmp_path, model, name, values, options, words
):
    library = write_library(tmp_path / "known", HIGH)
    before, data = library.read_bytes(), plant.write(tmp_path / "past.csv", values)
    assert words in pcamon("faults", "add", library, name, data, "--model", model, *options, status=2).stderr
    assert library.read_bytes() == before


def test_an_episode_that_was_not_checked_is_set_aside_by_the_model(tmp_path, model):
    library, calm = tmp_path / "known", plant.write(tmp_path / "calm.csv", plant.shift((200, {})))
    write_csv({TAGS[0]: rows(HIGH, 100, 1)[:, 0]}, tmp_path / "other.csv", None)
    pcamon("faults", "add", library, "calm", calm)
    pcamon("faults", "add", library, "other unit", tmp_path / "other.csv")
    notes = "\n".join(pcamon_json("score", model, calm, "--faults", library)["notes"])
    assert "episode 1 of 'calm' is not used: the episode does not differ from normal" in notes
    assert "values for 1 of the model's 10 tags" in notes
    assert "does not differ" in pcamon("faults", "list", library, "--model", model).stdout


@pytest.mark.parametrize("with_model", [False, True])
def test_the_list_shows_which_faults_are_easily_confused(tmp_path, model, with_model):
    library = write_library(tmp_path / "known", HIGH, SWINGING, FLOW)
    pcamon("faults", "add", library, "twin", plant.write(tmp_path / "twin.csv", rows(HIGH, 120, 11)))
    listed = pcamon_json("faults", "list", library, *["--model", model] * with_model)["faults"]
    pairs = {frozenset((it["name"], other)) for it in listed for other in it["confused_with"]}
    assert pairs == {frozenset((HIGH, "twin"))}
    assert listed[0]["note"] == NOTES[HIGH]


def test_notes_change_and_episodes_and_faults_are_removed(tmp_path):
    library = write_library(tmp_path / "known", HIGH, FLOW)
    again = plant.write(tmp_path / "again.csv", rows(HIGH, 90, 11))
    for _ in range(2):
        assert f"episode 2 of {HIGH}" in pcamon("faults", "add", library, HIGH.upper(), again).stdout
    pcamon("faults", "note", library, HIGH, "Replace it.")
    pcamon("faults", "remove", library, HIGH, "--episode", "1")
    pcamon("faults", "remove", library, FLOW)
    (fault,) = read_library(library).faults
    assert (fault.note, [len(it.values) for it in fault.episodes]) == ("Replace it.", [90])
    assert "Replace it." in pcamon("faults", "list", library).stdout
    assert f"it has {HIGH}" in pcamon("faults", "remove", library, FLOW, status=2).stderr
    assert "cannot read the fault library" in pcamon("faults", "list", tmp_path / "absent", status=2).stderr


def test_a_plants_backtest_uses_each_units_library(tmp_path, model):
    write_library(tmp_path / "known", HIGH)
    config = tmp_path / "plant.yaml"
    config.write_text(
        "units: {reactor: {model: reactor.model, faults: known}, plain: {model: reactor.model}}"
    )
    today = plant.write(tmp_path / "today.csv", rows(HIGH, 60, 20, normal_rows=30))
    events = pcamon_json("score", today, "--config", config, "-o", tmp_path / "out.csv")["events"]
    assert {it["unit"]: it.get("fault") for it in events} == {"reactor": HIGH, "plain": None}
    assert (tmp_path / "out.csv").read_text().splitlines()[-1].count(HIGH) == 1

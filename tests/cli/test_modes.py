"""Modes through the real commands and the real daemon."""

import csv
import io

import numpy as np
import pytest

import monitor
from monitor.records import to_code
from monitor.tables import write_csv
from testbed.grades import Plant
from testbed.live import LiveDaemon
from testbed.plant import times
from testbed.support import pcamon, pcamon_json
from testbed.synthetic import names, train

CAMPAIGNS = [(0, 500), (1, 400), (2, 300)] * 3
GRADES = np.repeat(*np.array(CAMPAIGNS).T)


def written(path, rows, **more):
    write_csv({**dict(zip(names(rows), rows.T, strict=True)), **more}, path, times(len(rows)))
    return path


def test_train_inspect_score_and_the_report_show_the_modes(tmp_path):
    data = written(tmp_path / "normal.csv", Plant(3).run(*CAMPAIGNS, ramp=30)[0], GRADE=310.0 + GRADES)
    model, report = tmp_path / "model", tmp_path / "report.html"
    said = pcamon("train", data, "-o", model, "--mode-tag", "GRADE", "--report", report).stdout
    for fact in ("3, told by GRADE", "between modes", "Distinguishing tags", "change of grade"):
        assert fact in said
    assert "Mean in 312" in pcamon("inspect", model).stdout
    assert "mode 311" in report.read_text(encoding="utf-8")

    modes = {mode["name"]: mode for mode in pcamon_json("inspect", model)["modes"]}
    scores = list(csv.DictReader(io.StringIO(pcamon("score", model, data).stdout)))
    assert [row["mode"] for row in scores] == [str(310 + grade) for grade in GRADES]
    for row in scores[::400]:
        assert float(row["q_limit"]) == pytest.approx(modes[row["mode"]]["limits"]["q"], rel=1e-4)

    again = pcamon_json("train", data, "-o", tmp_path / "new", "--like", model, "--modes", "auto")
    assert [mode["name"] for mode in again["modes"]] == ["1", "2", "3"]


def test_a_grade_may_be_text_in_files_in_python_and_live(tmp_path):
    grades = [("12E3", "PP-310", "HD50")[grade] for grade in GRADES]
    rows, path = Plant(3).run(*CAMPAIGNS)[0], tmp_path / "reactor.model"
    data = written(tmp_path / "normal.csv", rows, GRADE=grades)
    pcamon("train", data, "-o", path, "--mode-tag", "grade")
    assert [row["mode"] for row in csv.DictReader(io.StringIO(pcamon("score", path, data).stdout))] == grades
    model = monitor.train(data, like=path)
    assert list(model.score(data).mode) == grades

    sample = dict(zip(names(rows), rows[-1].tolist(), strict=True))
    assert model.stream().push(sample | {"GRADE": " pp-310"}).mode == "PP-310"
    assert not model.stream().push(sample | {"GRADE": "I/O Timeout"}).exceeded
    assert model.stream().push(sample | {"GRADE": "LL20"}).suspects[0].tag == "GRADE"

    live = LiveDaemon(tmp_path, units={"reactor": {"model": "reactor.model"}})
    try:
        live.start()
        # The readings are those of HD50 throughout, so only the tag can change the mode.
        file = written(tmp_path / "replayed.csv", rows[-2:], GRADE=["HD50", "PP-310"])
        pcamon("replay", file, "--to", live.input, "--unit", "reactor")
        live.wait_for_samples(2)
        assert live.metric("pcamon_mode", mode="PP-310") == 1
        live.send({"time": times(3)[-1].item(), "values": sample | {"GRADE": "12E3"}})
        live.wait_for_samples(3)
        assert live.metric("pcamon_mode", mode="12E3") == 1
    finally:
        live.stop()


def test_a_recording_of_codes_gets_its_grades_names_from_the_old_model():
    rows, grades = Plant(3).run(*CAMPAIGNS)[0], [("A", "B", "C")[grade] for grade in GRADES]
    tags = [*names(rows), "GRADE"]
    old = monitor.train(
        [[*row, grade] for row, grade in zip(rows, grades, strict=True)], tags, mode_tag="GRADE"
    )
    new = monitor.train(np.column_stack([rows, list(map(to_code, grades))]), tags, like=old)
    assert sorted(mode.name for mode in new.baseline.summary.modes) == ["A", "B", "C"]
    # Recordings and model files hold it.
    assert to_code("A") == 0xE8B7BE43


def test_a_grade_too_short_to_learn_is_named():
    codes = np.where(np.arange(len(GRADES)) < 10, 9, GRADES)
    summary = train(np.column_stack([Plant(3).run(*CAMPAIGNS)[0], codes]), mode_tag="T12").baseline.summary
    assert [mode.name for mode in summary.modes] == ["0", "1", "2"]
    assert summary.rows_left_out["in modes too short to learn"] == 10
    assert any("T12 is 9" in note for note in summary.notes)


def test_compare_sets_each_mode_against_its_own_past(tmp_path):
    plant, old, new = Plant(3), tmp_path / "old", tmp_path / "new"
    train(plant.run(*CAMPAIGNS)[0]).save(old)
    plant.levels[1, 4] += 5
    rows, _ = plant.run((1, 900), (0, 600))
    train(rows).save(new)
    data = written(tmp_path / "recent.csv", rows)
    compared = pcamon_json("compare", old, new, data)
    assert compared["modes"] == [["2", "1"], ["1", "2"], ["3", None]]
    moved, *others = compared["tags"]
    assert (moved["tag"], moved["mode"]) == ("T4", "1")
    assert moved["means"][1] - moved["means"][0] == pytest.approx(5, abs=0.5)
    assert max(abs(tag["shift"]) for tag in others) < 0.6
    assert "T4 in mode 1" in pcamon("compare", old, new, data).stdout


def test_the_daemon_follows_the_grade_and_ages_each_mode_by_itself(tmp_path):
    plant = Plant(3)
    plant.levels[0, 2] = plant.spreads[0, 2] = 0.0
    rows, _ = plant.run(*CAMPAIGNS)
    tags = names(rows)
    monitor.train(rows, tags, times(len(rows), -9000)).save(tmp_path / "reactor.model")
    unit = {"model": "reactor.model", "stale_after": "10h", "on_delay": 15}
    live, sent = LiveDaemon(tmp_path, units={"reactor": unit}), 0

    def feed(*campaigns):
        nonlocal sent
        rows, _ = plant.run(*campaigns)
        live.send({"time": times(len(rows), sent).tolist(), "tags": tags, "rows": rows.tolist()})
        sent += len(rows)
        live.wait_for_samples(sent)

    try:
        live.start()
        feed((0, 2500), (1, 1500), (2, 1500))
        assert live.story() == []
        assert live.metric("pcamon_mode", mode="3") == live.metric("pcamon_mode") == 1
        limits = monitor.load_model(tmp_path / "reactor.model").baseline.monitors[2].named_limits
        assert live.metric("pcamon_limit", statistic="q") == pytest.approx(limits["q"])

        plant.levels[2, 6] += 6
        feed((2, 1500))
        raised, *handed_over, stale = sorted(
            live.api.events(), key=lambda event: event.alarm == "model_stale"
        )
        assert [(it.alarm, it.suspects[0].tag) for it in handed_over] == [("drift", "T6"), ("process", "T6")]
        assert (raised.alarm, raised.mode, raised.suspects[0].tag) == ("process", "3", "T6")
        drifted = stale.suspects[0]
        assert (stale.alarm, drifted.tag) == ("model_stale", "T6")
        assert drifted.expected == pytest.approx(plant.levels[2, 6] - 6, abs=0.5)
    finally:
        live.stop()

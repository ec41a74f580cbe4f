"""`pcamon score` and the Python interface."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import monitor
from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.support import pcamon, pcamon_json

ROWS = plant.shift((200, {}), (60, plant.FAULT), (219, {}), (1, dict.fromkeys(TAGS, np.nan)))


@pytest.fixture
def files(tmp_path):
    plant.trained().save(tmp_path / "reactor.model")
    labels = np.repeat([0, 1, 0], [200, 60, 220])
    return tmp_path / "reactor.model", plant.write(tmp_path / "shift.csv", ROWS, fault=labels)


def test_rows_go_to_stdout_and_the_summary_to_stderr(files):
    done = pcamon("score", *files)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert list(rows[0])[:5] == ["time", "t2", "t2_limit", "q", "q_limit"]
    assert len(rows) == len(ROWS)
    fields = ("exceeded", "alarm", "quality", "suspect")
    assert [rows[100][field] for field in fields] == ["0", "0", "good", ""]
    assert [rows[230][field] for field in fields] == ["1", "1", "good", "TI104"]
    assert float(rows[230]["suspect_value"]) == pytest.approx(ROWS[230, -1])
    assert [rows[-1][field] for field in ("t2", "q", "exceeded", "quality")] == ["", "", "0", "bad"]
    assert "Process alarms: 1 (3 per day)" in done.stderr
    assert "TI104" in done.stderr


def test_labels_give_detection_rate_false_rate_and_delay(files):
    summary = pcamon_json("score", *files, "--labels", "fault")
    scores = plant.trained().score(ROWS)
    assert (summary["detection_rate"], summary["delay_rows"], summary["faults_alarmed"]) == (1, 0, 1)
    assert summary["false_rate"] == pytest.approx((scores.exceeded.sum() - 60) / 420)
    (episode,) = summary["episodes"]
    assert (episode["first_row"], episode["rows"]) == (scores.alarm.argmax() + 1, scores.alarm.sum())
    assert episode["seconds"] == episode["rows"] * plant.PERIOD


def test_the_output_never_replaces_an_input(files):
    assert "would be overwritten" in pcamon("score", *files, "-o", files[1], status=2).stderr


def test_columns_are_matched_by_name_and_an_absent_one_is_named(files):
    frame, model = pd.DataFrame(ROWS, columns=TAGS), plant.trained()
    np.testing.assert_allclose(model.score(frame[TAGS[::-1]]).q, model.score(ROWS).q)
    np.testing.assert_allclose(model.score(files[1]).q, model.score(ROWS).q)
    frame.rename(columns={"LI102": "LI-102"}).to_csv(files[1], index=False)
    assert "no tag LI102" in pcamon("score", *files, status=2).stderr


def test_the_python_interface_names_its_users_mistakes():
    with pytest.raises(monitor.InputError, match="3 columns, but the model was trained on 10"):
        plant.trained().score(ROWS[:, :3])
    with pytest.raises(monitor.InputError, match="no option componets"):
        monitor.train(ROWS, tags=TAGS, componets=3)
    for row in (ROWS[0], ROWS[0].tolist()):
        with pytest.raises(monitor.InputError, match="mapping of tags"):
            plant.trained().stream().push(row)
    for time in (1000 * plant.START, "noon", np.datetime64("NaT", "s"), pd.NaT):
        with pytest.raises(monitor.InputError, match="is not a time"):
            plant.trained().stream().push({}, time)


def test_a_pushed_time_means_the_same_in_every_form():
    seconds = plant.times(40) + np.repeat([0, 86400], 20)
    index = pd.to_datetime(seconds, unit="s")
    expected = plant.trained().score(ROWS[:40], seconds).quality.tolist()
    assert expected[19:21] == ["good", "warming"]
    for times in (seconds.astype(int), index, index.as_unit("ns").values, index.strftime("%FT%TZ")):
        stream = plant.trained().stream()
        samples = (dict(zip(TAGS, row, strict=True)) for row in ROWS)
        assert [score.quality for score in map(stream.push, samples, times)] == expected


def test_a_pushed_sample_may_lack_tags():
    stream = plant.trained("classic").stream()
    sample = dict(zip(TAGS, ROWS[0], strict=True))
    assert stream.push({**sample, "FI101": "Bad", "TI101": None}).quality == "degraded"
    empty = stream.push({})
    assert (empty.quality, empty.exceeded, np.isnan(empty.t2)) == ("bad", False, True)


def test_tep_analysers_are_not_taken_for_frozen(data, tmp_path):
    pcamon("train", data / "tep/d00.csv", "-o", tmp_path / "tep.model")
    summary = pcamon_json("score", tmp_path / "tep.model", data / "tep_more/normal.csv")
    assert [episode for episode in summary["episodes"] if episode["alarm"] != "process"] == []

"""Each report, written by the real command and opened in a browser."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml

import monitor
from monitor.engine.backtest import backtest
from monitor.records import Table
from monitor.reports.backtest import backtest_page
from monitor.reports.drawing import BLUE
from testbed import plant
from testbed.browser import open_page
from testbed.layout import layout_faults
from testbed.support import pcamon


def test_analysis(files, names, look, tmp_path):
    pcamon(
        "analyze", files / "normal.csv", "--components", 2, "--rank", "sum", "--report", tmp_path / "r.html"
    )
    headings, text = look(tmp_path / "r.html")
    assert {"Scree plot", "Biplot", "Ranking"} <= set(headings)
    assert all(name in text for name in names)
    assert f">{names[0]}</text>" in (tmp_path / "r.html").read_text()


def test_regression(files, names, look, tmp_path):
    options = ["--target", names[1], "--method", "network", "--test-share", 0.2]
    pcamon("regress", files / "normal.csv", *options, "--report", tmp_path / "r.html")
    headings, text = look(tmp_path / "r.html")
    assert {
        names[1],
        "PRESS",
        "Predicted against measured",
        "Residuals",
        "The network's errors in training",
    } <= set(headings)
    assert names[0] in text


def test_training(files, names, look, tmp_path):
    pd.read_csv(files / "normal.csv").assign(stuck=14.62).to_csv(tmp_path / "in.csv", index=False)
    pcamon(
        "train", tmp_path / "in.csv", "-o", tmp_path / "m", "--components", 2, "--report", tmp_path / "r.html"
    )
    headings, text = look(tmp_path / "r.html")
    assert {"T²", "Q", "Scree plot", "Cumulative variance", "Scores", "Loadings"} <= set(headings)
    assert all(words in text for words in [*names, "stuck\tconstant", "false alarms per day"])


def test_backtest_names_the_culprit_of_each_episode(files, names, look, tmp_path):
    monitor.train(files / "normal.csv").save(tmp_path / "m")
    pcamon("score", tmp_path / "m", files / "faulty.csv", "--report", tmp_path / "r.html")
    headings, _ = look(tmp_path / "r.html")
    episodes = [at for at, heading in enumerate(headings) if heading.startswith("Episode")]
    assert [headings[at + 1] for at in episodes] == names[:2]
    assert "2026-03-01 03:2" in headings[episodes[0]]


def test_predictions(files, look, tmp_path):
    pcamon("regress", files / "normal.csv", "--target", "lab", "--lags", 1, "-o", tmp_path / "m")
    pcamon("score", tmp_path / "m", files / "faulty.csv", "--report", tmp_path / "r.html")
    headings, text = look(tmp_path / "r.html")
    assert headings == ["lab", "Prediction", "Predicted against measured", "The bias update"]
    assert "outside the applicability domain" in text


def test_a_million_rows_with_many_alarms_make_a_small_report_that_keeps_its_peak(tmp_path):
    random = np.random.default_rng(0)
    rows = random.normal(size=(1_000_000, 1)) + 0.3 * random.normal(size=(1_000_000, 3))
    model = monitor.train(rows[:5000], tags=list("abc"), method="classic")
    rows[np.arange(len(rows)) % 1000 > 979, 0] += 5
    rows[654_321, 1] += 700
    table = Table(list("abc"), rows)
    backtest_page(backtest(model.baseline, model.id, table), table).write(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert len(page) < 1_500_000
    assert "1,000 process alarms" in page
    with open_page((tmp_path / "r.html").as_uri()) as opened:
        path = opened.locator(f"[aria-label=Q] .broad path[style*='{BLUE}']").get_attribute("d")
    across, down = np.array(re.findall(r"[\d.]+", path), float).reshape(-1, 2).T
    assert (across[down.argmin()] - across[0]) / np.ptp(across) == pytest.approx(0.654, abs=0.002)


def test_a_report_never_replaces_the_data(files):
    before = (files / "normal.csv").read_bytes()
    pcamon("analyze", files / "normal.csv", "--report", files / "normal.csv", status=2)
    assert (files / "normal.csv").read_bytes() == before


def test_matplotlib_is_loaded_only_for_a_report(files):
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "analyze", files / "normal.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imported
    assert "matplotlib" not in imported


@pytest.mark.parametrize(
    "command",
    [
        ["analyze", "--components", 11],
        ["analyze", "--method", "lda", "--groups", "kind"],
        ["regress", "--target", "lab", "--method", "mlr", "--test-share", 0.2],
    ],
    ids=["pca", "lda", "mlr"],
)
def test_many_long_and_chinese_names_stay_readable(command, look, tmp_path):
    random = np.random.default_rng(0)
    tags = [f"Site.North.Area12.REACTOR.TI{100 + at}.Jacket.Outlet.Temperature.PV" for at in range(18)]
    tags += [f"一号常减压装置常压塔第{at}层塔盘气相温度测量值" for at in range(18)]
    values = random.normal(size=(200, 3)) @ random.normal(size=(3, 37)) + random.normal(size=(200, 37))
    frame = pd.DataFrame(values * 10.0 ** random.integers(-6, 7, 37), columns=[*tags, "lab"])
    frame["kind"] = [tags[at % 4 * 9] for at in range(200)]
    frame.to_csv(tmp_path / "in.csv", index=False)
    pcamon(command[0], tmp_path / "in.csv", *command[1:], "--report", tmp_path / "r.html")
    _, text = look(tmp_path / "r.html")
    assert tags[0] in text
    assert len(set(re.findall(r"….*?(?:TI1\d\d|\d+层)", text))) >= 3


def test_a_ranking_keeps_its_names_beside_a_date_column():
    frame = pd.DataFrame({"city": list("ABCDE"), "x": [1.5, 2, 9, 4, 5], "y": [2.5, 1, 8, 3, 6]})
    frame["date"] = pd.date_range("2026-03-01", periods=5)
    ranking = monitor.analyze(frame, rank="sum").tables()["ranking"]
    assert (ranking.index[0], ranking["time"].iloc[0]) == ("C", "2026-03-03T00:00:00Z")


def test_a_lasting_change_that_a_note_asks_about_is_drawn(look, tmp_path):
    plant.write(tmp_path / "in.csv", plant.shift((2000, {}), (150, plant.FAULT)))
    options = ["--timezone", "Europe/Berlin", "--components", "kaiser", "--report", tmp_path / "r.html"]
    pcamon("train", tmp_path / "in.csv", "-o", tmp_path / "m", *options)
    headings, text = look(tmp_path / "r.html")
    since = re.search(r"From (2026-03-15 08:\d\d CET) to its end", text)[1]
    assert f"TI104, set aside from {since}" in headings
    assert "by the rule kaiser: those with more than the mean variance" in text


def test_the_checks_of_layout_find_each_kind_of_fault(tmp_path):
    (tmp_path / "r.html").write_text(
        '<figure style="overflow: auto"><table><td style="min-width: 900px">'
        '<td class="n">0.1165</table></figure>'
        '<svg viewBox="0 0 2000 100" font-size="9"><text y="50">one</text><text y="50">two</text></svg>'
    )
    with open_page((tmp_path / "r.html").as_uri()) as page:
        faults = "\n".join(layout_faults(page, tmp_path / "r.pdf"))
    for fault in ["390 px, clipped cell", "390 px, tiny", "overlap", "paper, tiny", "lost cell: 0.1165"]:
        assert fault in faults


def test_a_rule_that_would_leave_nothing_for_q_is_not_said_to_have_been_met(tmp_path):
    rows = np.random.default_rng(0).normal(size=(500, 3))
    monitor.train(rows, tags=list("abc"), method="classic").report(tmp_path / "r.html")
    assert "Kept 2, the most that this method can use here" in (tmp_path / "r.html").read_text()


def test_a_plants_overview_and_its_units(look, tmp_path):
    units = ["一号常减压装置常压塔及其塔顶回流系统", "north_area_polymerisation_reactor_train_2"]
    config = {"units": {name: {"model": f"{at}.model", "tags": ["*"]} for at, name in enumerate(units)}}
    (tmp_path / "plant.yaml").write_text(yaml.safe_dump(config))
    plant.write(tmp_path / "normal.csv", plant.shift((1000, {})))
    plant.write(tmp_path / "week.csv", plant.shift((50, {}), (50, plant.FAULT), (100, {})), 2000)
    pcamon("train", "normal.csv", "--config", "plant.yaml", "--report", "t.html", cwd=tmp_path)
    trained = list(tmp_path.glob("*/*.html"))
    assert ["normal.csv" in path.read_text() for path in trained] == [True, True]
    pcamon(
        "score",
        "week.csv",
        "--config",
        "plant.yaml",
        "--timezone",
        "Asia/Tokyo",
        "--report",
        "r.html",
        cwd=tmp_path,
    )
    headings, text = look(tmp_path / "r.html")
    assert "When each unit was in alarm" in headings
    assert all(words in text for words in [*units, "week.csv"])
    own = [path.read_text() for path in tmp_path.glob("*/*.html") if path not in trained]
    assert len(own) == 2
    assert all(
        words in page for page in own for words in ["week.csv", "--config plant.yaml", "time (Asia/Tokyo)"]
    )


def test_modes_with_long_names(look, tmp_path):
    grades = np.repeat(["高密度聚乙烯注塑级专用料", "LLDPE film grade, high slip"] * 2, 300)
    rows = plant.shift((1200, {})) + 5 * (grades == grades[0])[:, None]
    plant.write(tmp_path / "in.csv", rows, grade=grades.tolist())
    monitor.train(tmp_path / "in.csv", mode_tag="grade").report(tmp_path / "r.html")
    headings, text = look(tmp_path / "r.html")
    assert "Modes in time" in headings
    assert grades[0] in text


def test_batches_whose_rows_are_interleaved(look, tmp_path):
    random, course = np.random.default_rng(0), np.linspace(0, 1, 40)[:, None] ** [1, 2, 0.5]
    runs = [course * random.normal(10, 0.2) + 0.05 * random.normal(size=(40, 3)) for _ in range(32)]
    runs[31][20:, 1] += 3
    frame = pd.concat(
        pd.DataFrame(run, columns=list("abc")).assign(lot=f"L{at}") for at, run in enumerate(runs)
    )
    model = monitor.train(frame[:1200], batch="lot")
    scores = model.score(frame[1200:].sort_index(kind="stable"))
    assert scores.tags[scores.contributions[-1].argmax()] == "b"
    assert scores.suspects(-1)[0].expected == scores.expected[-1, scores.tags.index("b")]
    for result, heading in [(model, "Summary"), (scores, "b")]:
        result.report(tmp_path / "r.html")
        assert heading in look(tmp_path / "r.html")[0]

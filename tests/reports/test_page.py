"""Each report, written by the real command and opened in a browser."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import monitor
from monitor.engine.backtest import backtest
from monitor.records import Table
from monitor.reports.backtest import backtest_page
from monitor.reports.drawing import BLUE
from testbed.browser import open_page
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

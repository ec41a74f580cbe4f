"""What the report of a backtest says, against what happened."""

import re

import numpy as np
import pytest

import monitor
from monitor.demo.reactor import TAGS
from monitor.engine.backtest import backtest
from monitor.records import Table
from monitor.reports.backtest import backtest_page
from monitor.reports.page import Chart
from monitor.tables import read_table
from testbed import plant
from testbed.browser import open_page
from testbed.support import DATA, need, pcamon


def page_of(rows, times=None, model=None):
    model = model or plant.trained()
    table = rows if isinstance(rows, Table) else Table(list(TAGS), rows, times)
    return backtest_page(backtest(model.baseline, model.id, table), table)


def section(page, title):
    return next(it for it in page.sections if it.title.startswith(title))


def columns(page, title):
    return section(page, title).parts[0].sheet.named_columns()


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """From 06:00 in Shanghai: a fault, a sensor that dies twice, an outage, and a fault that stays."""
    folder, dead = tmp_path_factory.mktemp("week"), {"FI101": np.nan}
    spells = [(200, {}), (60, plant.FAULT), (300, {}), (40, dead), (100, {}), (40, dead), (100, {})]
    spells += [(30, dict.fromkeys(TAGS, np.nan)), (330, {}), (1800, plant.FAULT)]
    labels = np.concatenate([np.full(count, float(bias is plant.FAULT)) for count, bias in spells])
    plant.trained().save(folder / "reactor.model")
    plant.write(folder / "week.csv", plant.shift(*spells), truth=labels)
    options = [
        "--labels",
        "truth",
        "--timezone",
        "Asia/Shanghai",
        "--skip",
        "2026-03-14T13:00/2026-03-14T14:00",
    ]
    pcamon("score", "reactor.model", "week.csv", *options, "--report", "r.html", cwd=folder)
    return folder / "r.html"


def test_it_says_where_it_came_from_and_all_that_happened_by_the_local_clock(week, look):
    headings, text = look(week)
    order = ["Against the labels", "Process alarms", "Drift alarms", "Sensor and data alarms", "Not watched"]
    assert [heading for heading in headings if heading in order] == order
    for words in [
        f"reactor.model, id {plant.trained().id}",
        "week.csv",
        "--labels truth --skip 2026-03-14T13:00/2026-03-14T14:00 --timezone Asia/Shanghai",
        "rows from 2026-03-14 06:00 CST",
        "time (Asia/Shanghai)",
        "Faults alarmed\t2",
        "1\t2026-03-14 09:20 CST\t",
        "FI101\tno readings\t2",
        "2026-03-14 13:00 CST\t2026-03-14 14:00 CST\t1h\tskipped",
        "30m\tbad data",
        "was handed over to the drift alarm",
        "TI104 is 3 higher than expected",
        "The largest sudden change in one tag",
    ]:
        assert words in text
    assert re.search(r"Written\s+\d{4}-", text)
    assert not re.search(r"\dZ\b|UTC", text)


@pytest.mark.parametrize("width", [1280, 390])
def test_a_number_on_the_overview_leads_to_its_episode_and_back(week, width):
    def top(anchor):
        return page.locator(anchor).bounding_box()["y"]

    with open_page(week.as_uri(), width) as page:
        page.locator("[aria-label=Q] a:visible").get_by_text("1", exact=True).click()
        assert abs(top("#episode-1")) < 50
        page.locator("#episode-1").get_by_text("Back to the charts").click()
        assert abs(top("#overview")) < 50


def test_the_peak_counts_the_rows_that_raised_the_alarm():
    rows = plant.shift((100, {}), (1, {"TI104": 40.0}), (30, plant.FAULT), (100, {}))
    model = plant.trained("classic")
    scores = model.score(rows)
    assert not scores.alarm[100]
    peak = max(values[100] / model.limits[name] for name, values in scores.statistics.items())
    assert columns(page_of(rows, model=model), "Process")["peak ÷ limit"] == [pytest.approx(peak, rel=0.01)]


def test_the_headline_and_the_charts_count_the_same_rows():
    page = page_of(plant.shift((100, {}), (200, dict.fromkeys(TAGS, np.nan)), (100, {"TI104": 30.0})))
    headline = float(re.search(r"([\d.]+)% of the 200 rows scored", page.headline)[1])
    charts = [float(re.search(r"([\d.]+)%", it.caption)[1]) for it in section(page, "Control").parts]
    assert headline == pytest.approx(50, abs=2)
    assert max(charts) == pytest.approx(headline, abs=2)


def test_no_line_or_shade_crosses_days_with_no_data():
    times = plant.times(4000) + 5 * 86400 * (np.arange(4000) >= 2001)
    page = page_of(plant.shift((1950, {}), (100, plant.FAULT), (1950, {})), times)
    middle = (times[2000] + times[2001]) / 2 / 86400
    charts = [part for it in page.sections for part in it.parts if isinstance(part, Chart)]
    assert len(charts) > 4
    for axes in (chart.figure.axes[0] for chart in charts):
        for x, y in (line.get_xydata().T for line in axes.lines):
            assert not ((x[:-1] < middle) & (x[1:] > middle) & np.isfinite(y[:-1] + y[1:])).any()
        for band in (path.vertices[:, 0] for it in axes.collections for path in it.get_paths()):
            assert not band.min() < middle < band.max()
    assert columns(page, "Not watched")["why"] == ["no data"]


def test_the_list_and_the_episode_name_the_same_suspects_of_a_fault_that_spreads():
    need((DATA / "tep").exists(), "the Tennessee Eastman data is absent")
    page = page_of(read_table([DATA / "tep" / "d13_te.csv"]), model=monitor.train(DATA / "tep" / "d00.csv"))
    for number, listed in enumerate(columns(page, "Process")["suspects"], 1):
        *charts, contributions = section(page, f"Episode {number}:").parts
        named = re.findall(r"X\w+", listed)[:4]
        assert [chart.title for chart in charts] == contributions.sheet.columns[0][: len(named)] == named


def test_stopped_periods_are_listed():
    rows = plant.shift((2000, {}), (50, {"FI101": -90.0}), (100, {}))
    model = monitor.train(rows, tags=TAGS, running="FI101 > 50")
    listed = columns(page_of(rows, model=model), "Not watched")
    assert listed == {"from": ["row 2001"], "to": ["row 2050"], "lasted": ["50 rows"], "why": ["stopped"]}

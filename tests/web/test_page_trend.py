"""The page's trends: in Chromium behind nginx, and in Firefox."""

import csv
import re
from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect

import monitor
from monitor.demo.reactor import TAGS, Reactor
from testbed import plant
from testbed.firefox import firefox
from testbed.proxy import reverse_proxy
from testbed.shifts import Shift
from testbed.status_page import MISFITS, PHONE, UNIT, act, assert_fits, button, card, page_of, send_block
from testbed.support import eventually


def span_of(page):
    return [
        datetime.fromisoformat(page.input_value(f"#range [name={it}]")).timestamp() for it in ("from", "to")
    ]


def moved(page, change):
    """The span that is shown after a change."""
    before = span_of(page)
    change()
    eventually(lambda: span_of(page) != before)
    return span_of(page)


def download(page):
    with page.expect_download() as pending:
        button(page, "Download CSV").click()
    with pending.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_one_click_shows_why_an_alarm_rose_behind_a_proxy_and_after_a_restart(daemon, tmp_path):
    live = daemon(units={"reactor": UNIT}).start()
    first, rows = plant.samples_ago(149), plant.shift((120, {}), (30, plant.FAULT))
    live.feed(rows, first)
    onset = plant.times(1, first + 120).item()
    with (
        reverse_proxy(tmp_path, live.url) as (under_a_path, at_the_root),
        page_of(live, base=under_a_path) as page,
    ):
        act(page, "Acknowledge")
        expect(card(page)).to_contain_text("acknowledged by ann")
        live.stop()
        expect(page.locator("#lost")).to_be_visible()
        live.start()
        expect(page.locator("#lost")).to_be_hidden()

        card(page).get_by_role("link", name="Trend").click()
        tag, names = page.locator("figure", has_text="TI104"), page.locator("figcaption b")
        expect(names).to_have_text(["TI104", "T²", "Q", "shift", "step"])
        assert all(len(text) > 20 for text in page.locator("figcaption small").all_inner_texts()[1:])
        expect(tag).to_be_in_viewport()
        expect(tag.locator(".label")).to_have_text(["onset", "process raised", "acknowledged by ann"])
        value, expected = map(float, re.findall(r"[\d.]+", tag.locator(".reading").inner_text()))
        assert value == pytest.approx(rows[-1, TAGS.index("TI104")], abs=1e-3)
        assert 2 < value - expected < 4
        assert tag.locator(".value").bounding_box()["y"] < tag.locator(".expected").bounding_box()["y"] - 10
        q = page.locator("figure[data-key='statistic Q']")
        assert q.locator("path").bounding_box()["y"] < q.locator(".limit").bounding_box()["y"] - 5
        start, end = span_of(page)
        assert start < onset - 600 < plant.times(1, first + 149) < end
        dates = {f"{datetime.fromtimestamp(time):%Y-%m-%d}" for time in (start, end)}
        assert dates & set(tag.locator(".time").all_text_contents())
        plot, line = tag.locator(".plot").bounding_box(), tag.locator(".onset").first.bounding_box()
        assert start + (end - start) * (line["x"] - plot["x"]) / plot["width"] == pytest.approx(onset, abs=90)
        assert_fits(page)

        def drag():
            box = tag.locator(".plot").bounding_box()
            page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20)
            page.mouse.down()
            page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 20)
            page.mouse.up()

        quarter = (end - start) / 4
        zoomed = moved(page, drag)
        assert zoomed == pytest.approx([start + quarter, end - quarter], abs=60)
        wider = moved(page, button(page, "Zoom out").click)
        assert wider == pytest.approx([start, end], abs=120)
        assert moved(page, page.go_back) == zoomed

        for typed in ("TI999", "fi103"):
            page.fill("#add-tag input", typed)
            page.press("#add-tag input", "Enter")
            expect(page.locator("#trend-note")).to_have_text(
                "reactor has no tag named “TI999”." * (typed == "TI999")
            )
        expect(names.nth(1)).to_have_text("FI103")

        button(page, "Share link").click()
        shared = page.locator("#trend-note a").inner_text()
        assert shared.startswith(under_a_path + "#")
        other = page.context.browser.new_page()
        other.goto(shared.replace(under_a_path, at_the_root))
        expect(other.locator("figcaption b")).to_have_text(names.all_inner_texts())
        assert span_of(other) == zoomed
        act(other, "Shelve")
        expect(card(other)).to_contain_text("shelved by ann")


def test_a_long_range_keeps_its_gaps_and_downloads_whole(daemon, tmp_path):
    tags = ["=1+1" if name == "TI104" else name for name in TAGS]
    monitor.train(Reactor(1).run(2000), tags=tags, times=plant.times(2000, -5000)).save(
        tmp_path / "reactor.model"
    )
    live = daemon(units={"reactor": UNIT}).start()
    rows, times = plant.shift((2600, {})), np.r_[plant.times(2000), plant.times(600, 2500)]
    send_block(live, "reactor", rows[:2000], 0, tags)
    send_block(live, "reactor", rows[2000:], 2500, tags)
    live.wait_for_samples(len(rows))
    with page_of(live, "#unit=reactor&tag=%3D1%2B1&tag=gone", PHONE) as page:
        expect(page.locator("#charts")).to_contain_text("reactor has no tag named gone")
        for name, time in (("from", times[0]), ("to", times[-1] + 60)):
            page.fill(f"#range [name={name}]", f"{datetime.fromtimestamp(time):%Y-%m-%dT%H:%M}")
        button(page, "Show").click()
        expect(page.locator("#charts")).to_contain_text("Thinned")
        assert page.locator("path.value").first.get_attribute("d").count("M") == 2

        saved = download(page)
        assert [datetime.fromisoformat(row["time"]).timestamp() for row in saved] == times.tolist()
        assert [float(row["'=1+1"]) for row in saved] == pytest.approx(rows[:, tags.index("=1+1")], rel=1e-6)
        assert {"'=1+1 expected", "q", "q limit"} < saved[0].keys()

        start, end = moved(page, lambda: page.select_option("#range [name=last]", label="hour"))
        assert (start, end) == (times[-1] - 3600, times[-1] + 60)
        later = moved(page, lambda: send_block(live, "reactor", plant.shift((30, plant.FAULT)), 3100, tags))
        assert later == [start + 1800, end + 1800]

        # These samples are months behind the clock by which the operator acts.
        act(page, "Acknowledge")
        expect(page.locator("figure .label").last).to_have_text("acknowledged by ann, later")


def test_in_firefox_an_alarm_is_found_examined_and_acknowledged(daemon, tmp_path):
    live = daemon(units={"reactor": UNIT}).start()
    Shift(live, first=plant.samples_ago(150)).normal().fault()
    with firefox(tmp_path, PHONE) as tab:
        tab.goto(live.url)
        tab.click("#alarms a.button")
        tab.wait_for("figure .label", "onset")
        assert tab.evaluate(MISFITS) == []
        tab.click("figure svg", drag=100)
        tab.wait_for("[name=live]:not([hidden])")
        tab.click("[name=csv]")
        saved = tmp_path / "reactor.csv"
        eventually(lambda: saved.exists() and "TI104 expected" in saved.read_text(encoding="utf-8"))
        tab.click("#alarms [data-key=Acknowledge]")
        tab.enter("ann")
        tab.wait_for("#alarms article", "acknowledged by ann")
        assert tab.errors == []

"""The page, in headless Chromium."""

import signal
from contextlib import contextmanager

from playwright.sync_api import expect

import monitor
from monitor.demo.reactor import TAGS, Reactor
from testbed import plant
from testbed.browser import open_page
from testbed.shifts import Shift, with_soft_sensor

expect.set_options(timeout=60_000)

# Whether anything visible has a colour that is not a grey.
HAS_COLOUR = """() => [...document.querySelectorAll("body, body *")]
    .filter((element) => element.checkVisibility())
    .map((element) => getComputedStyle(element))
    .flatMap((style) => [style.color, style.backgroundColor, style.borderLeftColor, style.stroke, style.fill])
    .some((colour) => new Set(colour.match(/[\\d.]+/g)?.slice(0, 3)).size > 1)"""


@contextmanager
def page_of(live):
    with open_page(live.url + "/") as page:
        yield page
        assert all(url.startswith(live.url + "/") for url in page.requests)
        assert [error for error in page.errors if "Failed to load resource" not in error] == []


def act(page, action, **typed):
    page.locator("article", has_text="process").get_by_role("button", name=action, exact=True).click()
    for name, text in {"by": "ann", **typed}.items():
        page.fill(f"[name={name}]", text)
    page.get_by_role("button", name="Confirm").click()


def test_an_operators_shift(daemon, tmp_path):
    live = daemon(units={"reactor": with_soft_sensor(tmp_path) | {"running": "FI101 > 5"}}).start()
    with page_of(live) as page:
        expect(page.locator("#summary")).to_have_text("1 waiting for data")
        shift = Shift(live).normal()
        expect(page.locator("#summary")).to_have_text("1 unit, all normal")
        expect(page.locator("#unit")).to_contain_text("Estimate of AI102")
        expect(page.locator("figure")).to_have_count(len(plant.trained().limits))
        assert not page.evaluate(HAS_COLOUR)

        shift.fault()
        card = page.locator("article", has_text="process")
        expect(card.locator("tbody td").first).to_have_text("TI104")
        value, expected = (float(card.locator("td").nth(n).inner_text()) for n in (1, 2))
        assert 2 < value - expected < 4
        assert page.evaluate(HAS_COLOUR)
        q = page.locator("figure.alarm", has_text="Q ")
        assert q.locator("path").bounding_box()["y"] < q.locator(".limit").bounding_box()["y"] - 5

        act(page, "Acknowledge", reason="on my way")
        expect(card).to_contain_text("acknowledged by ann (on my way)")
        act(page, "Shelve")
        expect(page.locator("#alarms")).to_contain_text("shelved by ann until")
        act(page, "Unshelve")
        expect(page.locator("#history tbody tr").first).to_contain_text("process unshelved")
        assert [(e.event, e.by) for e in live.api.events() if e.alarm == "process"] == [
            ("raised", None),
            *((event, "ann") for event in ("acknowledged", "shelved", "unshelved")),
        ]

        shift.run(5, {"FI101": -100.0})
        expect(page.locator("#unit")).to_contain_text("its process alarm is suppressed by design")
        assert page.errors == []


def test_markup_in_names_stays_text_and_acting_takes_the_token(daemon, tmp_path):
    tag, unit = "<img src=x onerror=alert(1)>温度", "<i>R&D #1 \"a'"
    tags = [tag if name == "TI104" else name for name in TAGS]
    monitor.train(Reactor(1).run(2000), tags=tags).save(tmp_path / "odd.model")
    (tmp_path / "token").write_text("hush")
    live = daemon(units={unit: {"model": "odd.model"}}, http={"token": {"file": "token"}}).start()
    live.send({"tags": tags, "rows": plant.shift((50, {}), (30, plant.FAULT)).tolist()})
    with page_of(live) as page:
        expect(page.locator("article td").first).to_have_text(tag)
        page.locator("#units a").click()
        expect(page.locator("#history h2")).to_contain_text(f"History of {unit}")
        act(page, "Acknowledge", token="wrong")
        expect(page.locator("#refusal")).to_contain_text("needs the daemon's token")
        page.get_by_role("button", name="Cancel").click()
        act(page, "Acknowledge", by="<i>ann", token="hush")
        expect(page.locator("#history")).to_contain_text("<i>ann")
        assert page.locator("img, i").count() == 0


def test_the_page_says_when_the_daemon_is_gone_or_frozen_and_recovers(daemon):
    live = daemon().start()
    with page_of(live) as page:
        lost = page.locator("#lost")
        expect(page.locator("#units a")).to_have_text("reactor")
        for leave, come_back in [
            (live.stop, live.start),
            (
                lambda: live.process.send_signal(signal.SIGSTOP),
                lambda: live.process.send_signal(signal.SIGCONT),
            ),
        ]:
            expect(lost).to_be_hidden()
            leave()
            expect(lost).to_be_visible()
            expect(lost).to_contain_text("No contact with the daemon since")
            come_back()
        expect(lost).to_be_hidden()


def test_among_a_thousand_units_the_worst_come_first_and_any_can_be_found(daemon):
    units = {f"unit-{number:04}": {"model": "reactor.model"} for number in range(1000)}
    units["unit-0900"]["no_data_after"] = "1s"
    live = daemon(units=units).start()
    normal, faulty = (plant.shift((10, {}), (15, bias)).tolist() for bias in ({}, plant.FAULT))
    for name in units.keys() - {"unit-0900"}:
        rows = faulty if name == "unit-0777" else normal
        live.send({"unit": name, "tags": TAGS, "time": plant.times(len(rows)).tolist(), "rows": rows})
    with page_of(live) as page:
        expect(page.locator("#summary span")).to_have_text(["1 in alarm", "1 not watched", "998 normal"])
        names = page.locator("#units a")
        assert names.all_inner_texts()[:3] == ["unit-0777", "unit-0900", "unit-0000"]
        expect(names).to_have_count(25)
        page.get_by_role("button", name="Show more").click()
        expect(names).to_have_count(100)
        page.fill("#find", "T-0999")
        expect(names).to_have_text(["unit-0999"])
        expect(page.locator("#unit h2")).to_contain_text("unit-0999")
        expect(page.locator("#summary")).to_contain_text("1 in alarm")

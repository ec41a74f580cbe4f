"""The page in headless Chromium: naming a fault, and seeing it recognised."""

import numpy as np
from playwright.sync_api import expect

from testbed import plant
from testbed.known_faults import FLOW, HIGH, rows, write_library
from testbed.status_page import UNIT, act, assert_fits, button, card, page_of
from testbed.support import eventually


def test_a_fault_named_on_the_page_is_recognised_next_time_and_stays_text(daemon, tmp_path):
    name, note = "<img src=x onerror=alert(1)>阀", "<i>Call</i> Ann & Bob"
    write_library(tmp_path / "known", FLOW)
    live, first = daemon(units={"reactor": UNIT | {"faults": "known"}}).start(), plant.samples_ago(400)
    live.feed(rows(HIGH, 130, 10, normal_rows=30), first)
    with page_of(live) as page:
        expect(card(page).locator(".fault")).to_have_text("Fault: unknown.")
        button(card(page), "Acknowledge").click()
        expect(page.locator("#known-faults option")).to_have_attribute("value", FLOW)
        assert_fits(page)
        button(page, "Cancel").click()
        act(page, "Acknowledge", fault=name, fault_note=note)
        expect(card(page)).to_contain_text(f"as real, named “{name}”")
        expect(page.locator("#history")).to_contain_text(f"are episode 1 of {name}")

        eventually(lambda: "known: 2" in live.log)
        live.feed(np.vstack([plant.shift((100, {})), rows(HIGH, 40, 20, normal_rows=30)]), first + 160)
        expect(card(page).locator(".fault")).to_contain_text(f"Resembles: {name} (similarity ")
        expect(card(page).locator(".fault-note")).to_contain_text(note)
        expect(page.locator("#history")).to_contain_text(f"Resembles: {name}")
        assert page.locator("img, i").count() == 0
        assert_fits(page)

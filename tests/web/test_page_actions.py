"""The page in headless Chromium: acting on alarms, and the history of it."""

from datetime import datetime, timedelta

from playwright.sync_api import expect

import monitor
from monitor.demo.reactor import TAGS, Reactor
from testbed import plant
from testbed.shifts import Shift
from testbed.status_page import UNIT, act, assert_fits, button, card, confirm, page_of, send_block

UPSET = plant.shift((10, {}), (15, plant.FAULT))


def test_markup_in_names_stays_text_and_acting_takes_the_token(daemon, tmp_path):
    tag = "<img src=x onerror=alert(1)>温度" + "Plant.Area51.Reactor.Jacket" * 2
    unit = "<i>R&D #1 \"a'" + "_hydrodesulfurisation" * 3
    tags = [tag if name == "TI104" else name for name in TAGS]
    monitor.train(Reactor(1).run(2000), tags=tags).save(tmp_path / "odd.model")
    (tmp_path / "token").write_text("hush")
    live = daemon(units={unit: {"model": "odd.model"}}, http={"token": {"file": "token"}}).start()
    live.send({"tags": tags, "rows": plant.shift((50, {}), (30, plant.FAULT)).tolist()})
    with page_of(live) as page:
        expect(page.locator("article td").first).to_have_text(tag)
        page.locator("#units a").click()
        expect(page.locator("#history h2")).to_contain_text(f"History of {unit}")
        for token in ("wrong", "密码"):
            act(page, "Acknowledge", token=token)
            expect(page.locator("#refusal")).to_have_text("That token is wrong.")
            assert_fits(page)
            button(page, "Cancel").click()
        act(page, "Acknowledge", by="<i>ann", token="hush")
        expect(page.locator("#history")).to_contain_text("<i>ann")
        assert page.locator("img, i").count() == 0


def test_a_dialog_acts_once_for_a_named_person_and_only_on_the_alarm_it_was_opened_for(daemon):
    live = daemon(units={"reactor": UNIT}).start()
    shift = Shift(live, first=plant.samples_ago(600)).normal().fault()
    with page_of(live) as page:
        act(page, "Shelve", by="   ", **{"for": "7d"})
        expect(page.locator("dialog [name=by]:invalid")).to_be_visible()
        page.fill("[name=by]", "ann")
        button(page, "Confirm").dblclick()
        expect(card(page)).to_contain_text("shelved by ann")
        assert len([url for url in page.requests if url.endswith("/shelve")]) == 1

        shift.run(120)
        expect(page.locator("#history tbody tr").first).to_contain_text("process over while shelved")
        shift.fault()
        expect(page.locator("#history tbody tr").first).to_contain_text("process active while shelved")
        act(page, "Unshelve")

        button(card(page), "Shelve").click()
        expect(page.locator("[name=for]")).to_have_value("1h")
        shift.normal()
        confirm(page)
        expect(page.locator("#refusal")).to_contain_text("has changed since you saw it")
        expect(button(page, "Confirm")).to_be_disabled()
        words = ["raised", "shelved", "updated", "updated", "unshelved", "cleared"]
        assert live.story() == [("process", word) for word in words]


def test_unacknowledged_alarms_are_counted_come_first_and_are_acknowledged_together(daemon):
    names = [f"unit-{number:03}" for number in range(206)]
    live = daemon(units=dict.fromkeys(names, UNIT | {"off_delay": 5})).start()
    first, over = plant.samples_ago(100), plant.shift((10, {}), (15, plant.FAULT), (60, {}))
    for name in names[:204]:
        send_block(live, name, UPSET if name in names[:5] else over, first)
    live.wait_for_samples(len(over), names[203])
    for name in names[:5]:
        live.api.acknowledge(name, "process", "bob")
    with page_of(live) as page:
        expect(page.locator("#alarms h2")).to_contain_text("199 not acknowledged, 5 acknowledged")
        expect(page.locator("#summary")).to_contain_text("199 alarms not acknowledged")
        expect(page.locator("#alarms .returned-unacknowledged")).to_have_count(5)

        button(page, "Acknowledge all 199").click()
        expect(page.locator("dialog")).to_contain_text("199 alarms of unit-")
        send_block(live, names[204], UPSET, first)
        live.wait_for_samples(len(UPSET), names[204])
        confirm(page)
        expect(page.locator("dialog")).to_be_hidden()
        expect(page.locator("#alarms h2")).to_contain_text("1 not acknowledged, 5 acknowledged")
        expect(page.locator("#alarms h3").first).to_contain_text(names[204])


def test_verdicts_give_the_share_of_false_alarms_and_the_history_can_be_filtered(daemon):
    live = daemon(units={"reactor": UNIT, "idle": UNIT}).start()
    shift = Shift(live, first=plant.samples_ago(600)).normal().fault()
    with page_of(live) as page:
        act(page, "Acknowledge", verdict="real")
        expect(card(page)).to_contain_text("acknowledged by ann as real")
        shift.normal().fault()
        expect(card(page)).to_contain_text("not acknowledged")
        button(card(page), "Acknowledge").click()
        expect(page.locator("[name=verdict]")).to_have_value("")
        confirm(page)
        expect(card(page)).to_contain_text("acknowledged by ann")
        shift.normal()
        button(page.locator("#history"), "Verdict").click()
        confirm(page, verdict="false")
        expect(page.locator("#units tr", has_text="reactor")).to_contain_text("2 (50% false)")

        live.stop()
        live.start()
        events = page.locator("#history td:nth-child(3)")
        expect(events.first).to_have_text("pcamon started")
        assert_fits(page)
        page.select_option("#filters [name=kind]", "daemon")
        expect(events).to_have_text(["pcamon started", "pcamon stopped", "pcamon started"])
        page.select_option("#filters [name=kind]", "process")
        raised = [event.time for event in live.api.events() if event.event == "raised"][1]
        for name, minutes in (("from", -5), ("to", 5)):
            local = datetime.fromtimestamp((raised + timedelta(minutes=minutes)).timestamp())
            page.fill(f"#filters [name={name}]", f"{local:%Y-%m-%dT%H:%M}")
        expect(events).to_have_text(["process raised"])
        page.fill("#filters [name=unit]", "idle")
        expect(page.locator("#events")).to_have_text("No event matches.")
        button(page, "Clear").click()
        events.get_by_text("process raised").first.click()
        expect(page.locator("#unit dl")).to_contain_text(
            "2 alarms in the last day, 2 in 30 days; 50% false, of 2"
        )


def test_an_incident_lists_its_units_by_onset_and_takes_one_acknowledgement(daemon):
    live = daemon(units=dict.fromkeys(["a-column", "feed", "reactor"], UNIT | {"area": "line1"})).start()
    first = plant.samples_ago(80)
    for unit, onset in (("reactor", 45), ("a-column", 50), ("feed", 40)):
        send_block(live, unit, plant.shift((onset, {}), (80 - onset, plant.FAULT)), first)
    with page_of(live) as page:
        incident = page.locator("#incidents article")
        expect(incident.locator("td:first-child")).to_have_text(["1. feed", "2. reactor", "3. a-column"])
        expect(incident.locator("td:nth-child(2)")).to_have_text(["first", "5 min later", "10 min later"])
        expect(incident).to_contain_text("First seen in feed")
        for names in ("#alarms h3 a", "#units a"):
            expect(page.locator(names)).to_have_text(["feed", "reactor", "a-column"])

        incident.get_by_role("link", name="Trend").click()
        expect(page.locator("#charts h3")).to_have_text(["1. feed", "2. reactor", "3. a-column"])

        button(incident, "Acknowledge").click()
        confirm(page, verdict="real")
        expect(button(incident, "Acknowledge")).to_have_count(0)
        assert [(it.state, it.verdict) for it in live.api.alarms()] == [("acknowledged", "real")] * 3

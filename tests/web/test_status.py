"""The page in headless Chromium: what it says of the present."""

import signal
import time

import numpy as np
import pytest
import zmq
from playwright.sync_api import expect

import monitor
from monitor.daemon.loop import TICK
from monitor.demo import batch_reactor
from monitor.demo.reactor import TAGS
from monitor.inputs.zeromq import BRIEF_CALL
from testbed import plant
from testbed.fleet import Fleet
from testbed.input_servers import Broker, Plc
from testbed.shifts import Shift, with_soft_sensor
from testbed.status_page import PHONE, UNIT, act, assert_fits, button, card, confirm, page_of, send_block
from testbed.support import eventually

# Whether anything visible has a colour that is not a grey.
HAS_COLOUR = """() => [...document.querySelectorAll("body, body *")]
    .filter((element) => element.checkVisibility())
    .map((element) => getComputedStyle(element))
    .flatMap((style) => [style.color, style.backgroundColor, style.borderLeftColor, style.stroke, style.fill])
    .some((colour) => new Set(colour.match(/[\\d.]+/g)?.slice(0, 3)).size > 1)"""


def test_an_operators_shift(daemon, tmp_path):
    live = daemon(units={"reactor": with_soft_sensor(tmp_path) | UNIT | {"running": "FI101 > 5"}}).start()
    with page_of(live) as page:
        expect(page.locator("#summary")).to_have_text("1 waiting for data")
        shift = Shift(live, first=plant.samples_ago(300)).normal()
        expect(page.locator("#summary")).to_have_text("1 unit, all normal")
        expect(page.locator("#units tbody")).to_contain_text("3 h ago")
        expect(page.locator("#unit")).to_contain_text("Estimate of AI102")
        assert not page.evaluate(HAS_COLOUR)

        shift.fault()
        expect(card(page).locator("th").first).to_have_text("Suspect now")
        expect(card(page).locator("tbody td").first).to_have_text("TI104")
        value, expected = (float(card(page).locator("td").nth(n).inner_text()) for n in (1, 2))
        assert 2 < value - expected < 4
        expect(card(page).locator(".headline")).to_contain_text("TI104 was")
        expect(card(page)).to_contain_text("Share: how much")
        assert page.evaluate(HAS_COLOUR)
        assert_fits(page)

        act(page, "Acknowledge", reason="on my way")
        expect(card(page)).to_contain_text("acknowledged by ann (on my way)")
        act(page, "Shelve")
        expect(card(page)).to_contain_text("shelved by ann until")
        act(page, "Unshelve")
        expect(page.locator("#history tbody tr").first).to_contain_text("by ann; the alarm is still active")
        assert [(e.event, e.by) for e in live.api.events() if e.alarm == "process"] == [
            ("raised", None),
            *((event, "ann") for event in ("acknowledged", "shelved", "unshelved")),
        ]

        shift.run(5, {"FI101": -100.0})
        expect(page.locator("#unit")).to_contain_text("its process alarm is suppressed by design")
        assert page.errors == []

        # All that patching has left nothing behind.
        expect(card(page)).to_contain_text("Ended")
        patched = page.locator("#summary, #alarms, #units, #unit-head").all_text_contents()
        page.reload()
        expect(page.locator("#summary, #alarms, #units, #unit-head")).to_have_text(patched)


def test_a_repaired_sensor_is_no_longer_suspect_while_its_alarm_waits_to_clear(daemon):
    live = daemon(units={"reactor": UNIT | {"off_delay": 200}}).start()
    shift = Shift(live, first=plant.samples_ago(300)).normal().fault()
    with page_of(live) as page:
        expect(card(page)).to_contain_text("Suspect now")
        shift.run(40)
        expect(card(page)).to_contain_text("The last sample has no suspect")
        expect(card(page).locator("table")).to_have_count(0)


def test_old_samples_and_silent_units_are_never_shown_as_current(daemon, tmp_path):
    silent = with_soft_sensor(tmp_path) | {"no_data_after": "2s"}
    live = daemon(units={"ahead": UNIT, "old": UNIT, "silent": silent, "sound": UNIT}).start()
    normal, faulty = (plant.shift((20, {}), (15, bias)) for bias in ({}, plant.FAULT))
    for unit, rows, minutes in [
        ("ahead", normal, -3 * 1440),
        ("old", normal, 335 * 1440),
        ("silent", faulty, 35),
        ("sound", normal, 35),
    ]:
        send_block(live, unit, rows, plant.samples_ago(minutes))
    with page_of(live, "#unit=silent") as page:
        expect(card(page, "no data")).to_contain_text("a fault would be missed")
        expect(page.locator("#summary span")).to_have_text(["1 in alarm", "2 out of date", "1 normal"])
        row = page.locator("#units tr").filter
        expect(row(has_text="old")).to_contain_text("out of date11 months ago")
        expect(row(has_text="ahead")).to_contain_text("out of date3 days ahead")
        expect(page.locator("#units tbody tr", has_text="×").locator("a")).to_have_text(["sound"])
        expect(card(page)).to_contain_text("The present state is not known")
        expect(card(page).locator("th").first).to_have_text("At the alarm")
        expect(page.locator("#unit")).to_contain_text("These values are not current")
        expect(page.locator("#unit dd", has_text="95%")).to_contain_text("as of")


def test_silence_is_old_data_within_a_batch_and_only_a_wait_after_it(daemon, tmp_path):
    random = np.random.default_rng(1)
    *good, run = (batch_reactor.run_batch(random) for _ in range(21))
    monitor.train(batch_reactor.stack(good), batch="batch", phase="phase").save(tmp_path / "batch.model")
    live = daemon(units={"kettle": UNIT | {"model": "batch.model"}}).start()
    tags, times = ["phase", *batch_reactor.TAGS], plant.times(len(run.values))
    samples = [
        {"time": at, "batch": "B1", "values": dict(zip(tags, [phase, *row], strict=True))}
        for at, phase, row in zip(times.tolist(), run.phases, run.values.tolist(), strict=True)
    ]

    def condition():
        (unit,) = live.http("GET", "/api/status").json()["units"]
        return unit["stale"] and unit["condition"]

    live.send(*samples)
    live.wait_for_samples(len(samples), "kettle")
    assert condition() == "stale"
    live.send(samples[-1] | {"time": samples[-1]["time"] + 60, "batch": None})
    eventually(lambda: condition() == "waiting")


@pytest.fixture
def zeromq(daemon):
    """Each of these gives a daemon that has just had a sample, and a function that cuts its input off."""
    live = daemon(units={"reactor": UNIT}).start()
    Shift(live, first=plant.samples_ago(5)).run(5)

    def lose_a_lasting_sender():
        time.sleep(BRIEF_CALL + 1)
        live.disconnect()

    return live, lose_a_lasting_sender


@pytest.fixture
def mqtt(daemon, tmp_path):
    broker = Broker(tmp_path).start()
    try:
        live = daemon(
            inputs=[{"kind": "mqtt", "url": broker.url, "topics": [{"topic": "plant"}]}],
            units={"reactor": UNIT},
        )
        live.start()
        eventually(lambda: live.metric("pcamon_input_connected") == 1)
        broker.publish([("plant", plant.sample(plant.shift((1, {}))[0], plant.samples_ago(1)))])
        yield live, broker.stop
    finally:
        broker.stop()


@pytest.fixture
def opcua(daemon, tmp_path):
    plc = Plc()
    try:
        plc.start(plant.shift((1, {}))[0])
        # Its tags held still for long in training, as this server's do.
        monitor.train(plant.shift((40, {})).repeat(100, axis=0), tags=TAGS, method="classic").save(
            tmp_path / "reactor.model"
        )
        source = {
            "kind": "opcua",
            "url": plc.url,
            "nodes": {"reactor": {tag: f"ns=2;s=Line1.{tag}" for tag in TAGS}},
        }
        unit = UNIT | {"period": "1s", "late_after": "200ms"}
        yield daemon(inputs=[source], units={"reactor": unit}).start(), plc.stop
    finally:
        plc.stop()


@pytest.fixture
def nats(tmp_path):
    with Fleet(tmp_path) as fleet:
        worker = fleet.start()
        fleet.send(plant.shift((5, {})), plant.samples_ago(5))
        yield worker, fleet.servers.close


@pytest.mark.parametrize("kind", ["zeromq", "mqtt", "opcua", "nats"])
def test_a_lost_input_is_at_the_top_long_before_any_alarm(kind, request):
    live, lose_input = request.getfixturevalue(kind)
    with page_of(live, width=PHONE) as page:
        expect(page.locator("#summary")).to_have_text("1 unit, all normal")
        expect(page.locator("#problems")).to_be_hidden()
        lose_input()
        top = page.locator("main > :visible").first
        expect(top).to_contain_text("No unit is getting samples")
        expect(top).to_contain_text("127.0.0.1")
        expect(top).to_be_in_viewport()
        expect(page.locator("#summary")).not_to_contain_text("normal")
        expect(page.locator("#unit")).to_contain_text("These values are not current")
        assert "No input" in page.title()


def test_a_sender_that_connects_for_each_message_is_no_lost_input(daemon):
    live = daemon(units={"reactor": UNIT}).start()
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.connect(live.input)
        sender.send_json(plant.sample(plant.shift((1, {}))[0], plant.samples_ago(1)))
    live.wait_for_samples(1)
    # Until the daemon has seen it hang up.
    time.sleep(2 * TICK)
    status = live.http("GET", "/api/status").json()
    assert (status["service"]["blind"], status["units"][0]["stale"]) == (False, False)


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
    units = {f"unit-{number:04}": dict(UNIT) for number in range(1000)}
    units["unit-0900"]["no_data_after"] = "1s"
    live = daemon(units=units).start()
    normal, faulty = (plant.shift((10, {}), (15, bias)) for bias in ({}, plant.FAULT))
    first = plant.samples_ago(100)
    for name in units.keys() - {"unit-0900"}:
        send_block(live, name, faulty if name == "unit-0777" else normal, first)
    with page_of(live, "#unit=unit-0500", PHONE) as page:
        title = page.locator("#unit h2")
        expect(title).to_contain_text("unit-0500")
        expect(title).to_be_in_viewport()
        expect(page.locator("#summary span")).to_have_text(["1 in alarm", "1 not watched", "998 normal"])
        names = page.locator("#units a")
        assert names.all_inner_texts()[:3] == ["unit-0777", "unit-0900", "unit-0000"]
        expect(names).to_have_count(25)

        # One row moves up past the focus, and then the row with the focus moves.
        names.get_by_text("unit-0003").focus()
        for name in ("unit-0010", "unit-0003"):
            send_block(live, name, faulty, first + len(normal))
            expect(page.locator("#units tr", has_text=name)).to_contain_text("in alarm")
            expect(page.locator(":focus")).to_have_text("unit-0003")

        page.locator("#units").get_by_role("button", name="Show more").click()
        expect(names).to_have_count(100)
        page.fill("#find", "T-0999")
        page.press("#find", "Enter")
        expect(names).to_have_text(["unit-0999"])
        expect(title).to_contain_text("unit-0999")
        expect(title).to_be_in_viewport()
        expect(page.locator("#summary")).to_contain_text("3 in alarm")

        page.goto(f"{live.url}/#unit=unit-1000")
        expect(title).to_have_text("No such unit")
        expect(page.locator("#unit figure:visible, #unit dd")).to_have_count(0)


def test_a_drift_is_explained_and_can_be_accepted_and_that_undone(daemon):
    live = daemon(units={"reactor": UNIT | {"hand_over_after": "100m"}}).start()
    shift = Shift(live, first=plant.samples_ago(400)).normal().run(150, plant.FAULT)
    with page_of(live) as page:
        drift = card(page, "drift")
        expect(drift).to_contain_text("TI104 was 3 higher than expected")
        expect(drift).to_contain_text("stayed at a new level")
        expect(drift).to_contain_text("Began")
        assert_fits(page)
        act(page, "Acknowledge")
        act(page, "Accept", "drift", reason="new thermowell")
        expect(page.locator("#summary")).to_have_text("1 unit, all normal")
        expect(page.locator("#accepted")).to_contain_text("Accepted as normal: TI104 at 5")
        expect(page.locator("#history")).to_contain_text("drift acceptedby ann: new thermowell")

        shift.run(30, plant.FAULT | {"FI102": 10.0})
        expect(card(page).locator("th").first).to_have_text("Suspect now")
        expect(card(page).locator("td:first-child")).to_have_text(["FI102"])

        button(page.locator("#accepted"), "Undo").click()
        confirm(page, by="bob")
        expect(drift).to_contain_text("not acknowledged")
        expect(page.locator("#accepted")).to_have_count(0)
        expect(page.locator("#history")).to_contain_text("acceptance undone by bob")


def test_dead_tags_and_lost_samples_are_put_in_plain_words(daemon):
    live = daemon(units={"reactor": UNIT, "lossy": UNIT}).start()
    first = plant.samples_ago(400)
    Shift(live, first=first).run(60, {"TI103": float("nan")})
    rows = plant.shift((300, {}))
    live.send(*(plant.sample(row, first + at, "lossy") | {"seq": 10 * at} for at, row in enumerate(rows)))
    with page_of(live, "#unit=reactor") as page:
        expect(card(page, "data loss")).to_contain_text("most cannot be scored")
        expect(card(page, "sensor").locator("tbody")).to_contain_text("TI103no reading")
        expect(page.locator("#unit dl")).to_contain_text("Dead tagsTI103")

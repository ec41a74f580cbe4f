"""Batches in the real daemon: on the wire, across a restart, in metrics, and on the page in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect

from monitor.client import Publisher
from monitor.demo.batch_reactor import TAGS
from testbed import plant
from testbed.batch_plant import biased, runs, timed, trained, write
from testbed.status_page import page_of
from testbed.support import eventually, pcamon

GOOD = runs(3, seed=7)
NAME = "<b>lot 7</b>"


@pytest.fixture
def live(daemon, tmp_path):
    trained().save(tmp_path / "reactor.model")
    return daemon(units={"reactor": {"model": "reactor.model", "no_data_after": "1h"}}).start()


def verdicts(live):
    return [(it.batch, it.outcome.verdict) for it in live.api.events() if it.outcome]


def test_a_restart_in_mid_batch_goes_on_in_the_right_place_and_the_page_draws_it(live):
    run, times = biased(GOOD[1], start=60), plant.times(300, plant.samples_ago(300))
    with Publisher(live.input, "reactor", bind=False) as publisher:
        rows = [[phase, *row] for phase, row in zip(GOOD[0].phases, GOOD[0].values.tolist(), strict=True)]
        publisher.send_block(["phase", *TAGS], rows, times[: len(rows)], batch=6)
    live.wait_for_samples(len(rows))
    samples = [
        {"time": time, "batch": NAME, "values": {"phase": phase, **dict(zip(TAGS, row, strict=True))}}
        for time, phase, row in zip(times[150:].tolist(), run.phases, run.values.tolist(), strict=False)
    ]
    live.send(*samples[:45])
    live.wait_for_samples(len(rows) + 45)
    assert live.metric("pcamon_batches_total", verdict="good") == 1
    live.stop()
    live.start().send(*samples[45:80])
    live.wait_for_samples(35)
    offline = trained().score(timed([run]))
    assert live.metric("pcamon_statistic", statistic="q") == pytest.approx(offline.q[79])
    assert live.metric("pcamon_batch_info", batch=NAME) == 1
    trend = live.http(
        "GET", "/api/trend", fields={"unit": "reactor", "tag": "TI203", "from": times[170], "to": times[200]}
    )
    np.testing.assert_allclose(
        trend.json()["tags"]["TI203"]["expected"], offline.expected[20:50, -1], rtol=1e-4
    )

    latest = live.http("GET", "/api/batches?unit=reactor").json()["latest"]
    first = latest["tags"][0]
    outside = np.greater(first["value"], first["high"])
    assert (first["tag"], outside[:60].sum()) == ("TI203", 0)
    assert outside[60:].any()
    with page_of(live, "#unit=reactor") as page:
        expect(page.locator("#batches h3")).to_contain_text(f"Batch {NAME} is running")
        expect(page.locator("#batches figcaption").first).to_contain_text("TI203")
        expect(page.locator("#batches polygon.band")).to_have_count(4)
        expect(page.locator("#batches circle.good")).to_have_count(1)
        live.send(*samples[80:], {"time": times[-1], "batch": None, "values": {}})
        expect(page.locator("#batches circle.alarm")).to_have_count(1, timeout=20_000)
        expect(page.locator("#batches li").first).to_contain_text(f"batch {NAME} was abnormal")
    assert verdicts(live) == [("6", "good"), (NAME, "abnormal")]
    assert live.http("GET", "/api/batches?unit=other").status == 404


def test_a_replay_names_its_batches(live, tmp_path):
    data = write(tmp_path / "data.csv", timed([biased(GOOD[0]), *GOOD[1:]]))
    data.write_text(data.read_text().replace("batch", "lot", 1))
    pcamon("replay", data, "--to", live.input, "--unit", "reactor", "--batch", "lot", "--phase", "phase")
    eventually(lambda: len(verdicts(live)) == 2)
    assert verdicts(live) == [("B001", "abnormal"), ("B002", "good")]
    live.send({"tags": ["TI201"], "rows": [[1], [2]], "batch": ["B004"]})
    eventually(lambda: live.metric("pcamon_messages_rejected_total", reason="malformed") == 1)

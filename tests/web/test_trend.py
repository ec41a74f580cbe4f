"""A unit's history, through the real daemon."""

import signal
from contextlib import closing

import numpy as np
import pytest

import monitor
from monitor.client.nats import NatsPublisher
from monitor.config.nats import NatsServers
from monitor.demo import batch_reactor
from monitor.demo.reactor import TAGS
from monitor.errors import InputError
from monitor.tables import read_table
from monitor.times import format_time
from testbed import plant
from testbed.nats_servers import Servers
from testbed.support import eventually

ROWS = plant.shift((100, {}), (40, plant.FAULT), (10, {"FI103": np.nan}))
TIMES = plant.times(len(ROWS))


def floats(values):
    return np.array(values, float)


def test_a_trend_has_the_newest_samples_as_each_model_scored_them_and_outlasts_a_crash(daemon):
    live = daemon(history={"write_every": "1h"}).start()
    assert live.api.trend("reactor", ["TI104"])["tags"] == {"TI104": {"value": [], "expected": []}}
    live.feed(ROWS)
    trend, scores = live.api.trend("reactor", ["TI104", "FI103"]), plant.trained().score(ROWS)
    assert (trend["time"], trend["alarm"]) == (TIMES.tolist(), scores.alarm.tolist())
    np.testing.assert_allclose(trend["statistics"]["q"]["value"], scores.q)
    np.testing.assert_allclose(trend["statistics"]["q"]["limit"], scores.limits["q"])
    np.testing.assert_array_equal(floats(trend["tags"]["FI103"]["value"]), ROWS[:, TAGS.index("FI103")])
    np.testing.assert_allclose(trend["tags"]["TI104"]["expected"], scores.expected[:, TAGS.index("TI104")])
    suspect = scores.suspects(130)[0]
    named = live.api.trend("reactor", [suspect.tag], format_time(TIMES[130]), TIMES[131])
    assert named["tags"][suspect.tag] == {
        "value": [suspect.value],
        "expected": [pytest.approx(suspect.expected)],
    }

    plant.trained("classic").save(live.folder / "reactor.model")
    live.config["history"]["write_every"] = "50ms"
    assert live.reload()
    live.feed(ROWS, 200)
    folder = live.folder / "state/history/reactor"
    eventually(lambda: len(read_table([folder]).values) == 2 * len(ROWS))
    live.stop(signal.SIGKILL)
    both = live.start().api.trend("reactor", ["TI104"])
    np.testing.assert_allclose(both["tags"]["TI104"]["expected"][:150], trend["tags"]["TI104"]["expected"])
    np.testing.assert_allclose(both["statistics"]["q"]["value"][150:], plant.trained("classic").score(ROWS).q)
    assert set(both["statistics"]["shift"]["value"][150:]) == {None}
    assert both["gaps"] == [[TIMES[-1], plant.times(1, 200)[0]]]


def test_a_long_span_is_thinned_and_keeps_its_peaks(daemon):
    rows, column = plant.shift((2500, {})), TAGS.index("TI104")
    rows[[777, 1234], column] += [5, -7]
    live = daemon().start()
    live.feed(rows)
    assert len(live.api.trend("reactor", end=plant.times(1, 2000)[0])["time"]) == 2000
    trend = live.api.trend("reactor", ["TI104"])
    values, expected = map(floats, trend["tags"]["TI104"].values())
    assert (trend["samples"], len(values) <= 2000, trend["time"][-1]) == (2500, True, plant.times(2500)[-1])
    assert (values.min(), values.max()) == (rows[1234, column], rows[777, column])
    assert (values - expected).max() == pytest.approx(5, abs=1)
    assert max(trend["statistics"]["q"]["value"]) == pytest.approx(plant.trained().score(rows).q.max())


def test_a_recording_output_is_its_units_history_and_bad_questions_are_refused(daemon):
    live = daemon(units={name: {"model": "reactor.model"} for name in ("reactor", "other")})
    live.config["outputs"].append({"kind": "recording", "folder": "recordings", "units": ["reactor"]})
    live.start().feed(ROWS)
    live.feed(ROWS[:5], unit="other")
    assert [live.api.trend(unit)["samples"] for unit in ("reactor", "other")] == [150, 5]
    for words, asked in {
        "no unit": ["../x"],
        "TI999": ["other", ["TI999"]],
        "later": ["other", [], 9, 1],
    }.items():
        with pytest.raises(InputError, match=words):
            live.api.trend(*asked)
    live.config["history"] = {"enabled": False}
    assert live.reload()
    with pytest.raises(InputError, match="no history is kept"):
        live.api.trend("other")
    assert [path.name for path in (live.folder / "state/history").iterdir()] == ["other"]


def test_a_span_that_begins_in_mid_batch_has_the_batchs_expected_values(daemon):
    random, live = np.random.default_rng(1), daemon()
    good = batch_reactor.stack(batch_reactor.run_batch(random) for _ in range(25))
    model = monitor.train(good.values, good.tags, batch="batch", phase="phase")
    model.save(live.folder / "reactor.model")
    run = batch_reactor.stack([batch_reactor.run_batch(random)], 99)
    times = plant.times(len(run.values))
    live.start()
    for time, row, phase in zip(
        times.tolist(), run.values[:, 2:].tolist(), run.values[:, 1].tolist(), strict=True
    ):
        values = dict(zip(batch_reactor.TAGS, row, strict=True), phase=run.texts["phase"][phase])
        live.send({"unit": "reactor", "time": time, "batch": "B099", "values": values})
    live.wait_for_samples(len(times))
    trend = live.api.trend("reactor", ["TI201"], times[30])["tags"]["TI201"]
    np.testing.assert_allclose(trend["expected"], model.score(run.values).expected[30:, 1])


def test_a_worker_keeps_the_history_of_its_own_units(daemon, tmp_path):
    with closing(Servers(tmp_path / "nats")) as servers:
        live = daemon(inputs=[{"kind": "nats", "url": servers.url}]).start()
        with NatsPublisher(NatsServers(url=servers.url), "reactor") as publisher:
            for time, row in zip(TIMES[:20].tolist(), ROWS.tolist(), strict=False):
                publisher.send(dict(zip(TAGS, row, strict=True)), time)
        live.wait_for_samples(20)
        assert live.api.trend("reactor")["time"] == TIMES[:20].tolist()
        live.stop()

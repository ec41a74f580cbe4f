"""Soft sensors in the running daemon."""

import json

import numpy as np
import pytest
import zmq

import monitor
from monitor.demo.reactor import TAGS, Reactor
from monitor.records import Table
from monitor.soft_sensors.fitting import fit_soft_sensor
from testbed import plant
from testbed.driver import Driver
from testbed.support import pcamon

TARGET = TAGS.index("AI102")


def with_lab_values(rows):
    """The lab reports every fifth sample, and the gateway repeats its last word."""
    rows[:, TARGET] = np.repeat(rows[::5, TARGET], 5)
    return rows


def test_a_soft_sensor_publishes_estimates_and_alarms_on_a_lasting_disagreement(daemon, tmp_path):
    history = plant.write(tmp_path / "history.csv", Reactor(1).run(1500))
    pcamon("regress", history, "--target", "AI102", "--lags", 2, "-o", tmp_path / "outlet.model")
    pcamon("train", history, "--exclude", "AI102", "-o", tmp_path / "reactor.model")
    live = daemon(units={"reactor": {"model": "reactor.model", "soft_sensors": ["outlet.model"]}}).start()
    rows = plant.shift(
        (100, {}), (15, {"AI102": 0.02}), (50, {}), (50, {"AI102": 0.02}), (5, {"FI101": 40.0})
    )
    truth = rows[:, TARGET].copy()
    with zmq.Context.instance().socket(zmq.SUB) as socket:
        socket.subscribe(b"")
        socket.connect(live.output)
        socket.recv_multipart()
        live.feed(with_lab_values(rows)[:165])
        assert live.story() == []
        live.feed(rows[165:], 165)
        estimates = []
        while len(estimates) < len(rows):
            topic, body = socket.recv_multipart()
            estimates += [json.loads(body)] if topic == b"estimate/reactor/" else []
    assert live.story()[0] == ("soft_sensor:AI102", "raised")
    assert estimates[0]["value"] is None
    covered = [e["low"] < true < e["high"] for e, true in zip(estimates[2:100], truth[2:100], strict=True)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.06)
    assert [estimates[50]["outside"], estimates[-1]["outside"]] == [False, True]


@pytest.mark.parametrize("period", [plant.PERIOD, None])
def test_a_lagged_soft_sensor_keeps_its_history_beside_a_faster_monitor(period):
    rows = Reactor(1).run(1000)
    fast = monitor.train(rows, TAGS, plant.START + 10.0 * np.arange(1000), method="classic")
    fitted = fit_soft_sensor(Table(TAGS, rows, plant.times(1000)), ["AI102"], lags=2)
    driver = Driver(fast, soft_sensors={"outlet": fitted.sensor}, period=period)
    driver.feed(plant.shift((200, {})))
    estimates = np.concatenate([block.predictions[0][1].values for block in driver.blocks])
    assert np.isfinite(estimates[2:]).all()
    assert len(estimates) >= 199

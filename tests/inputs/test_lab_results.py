"""Late lab results reach the real daemon by every input."""

from datetime import UTC, datetime

import pandas as pd
import pytest

import monitor
from monitor.demo.reactor import TAGS, Reactor
from monitor.times import to_datetime
from testbed import plant
from testbed.fleet import Fleet
from testbed.input_servers import Plc
from testbed.support import eventually, pcamon, pcamon_json

ROWS = pd.DataFrame(plant.shift((400, {})), columns=TAGS)
SAMPLED, LATE, OFFSET = range(10, 310, 30), 45, 0.15


@pytest.fixture
def sensor(tmp_path):
    history = Reactor(1).run(1500), TAGS, plant.times(1500, -5000)
    monitor.train(*history, method="classic", exclude=["AI102"]).save(tmp_path / "reactor.model")
    fitted = monitor.regress(history[0], "AI102", *history[1:])
    fitted.save(tmp_path / "lab.model")
    return fitted


def unit(**keys):
    return {"reactor": {"model": "reactor.model", "soft_sensors": ["lab.model"], **keys}}


def readings(sensor, first=0, last=400):
    """Times and values in the order of their arrival."""
    results, times = sensor.predict(ROWS) + OFFSET, plant.times(400).tolist()
    for row in range(first, last):
        yield times[row], ROWS.iloc[row].drop("AI102").to_dict()
        if row - LATE in SAMPLED:
            yield times[row - LATE], {"AI102": results[row - LATE]}


def await_correction(live):
    eventually(lambda: live.metric("pcamon_soft_sensor_results_total", outcome="matched") == len(SAMPLED))
    assert live.metric("pcamon_soft_sensor_bias", tag="AI102") == pytest.approx(OFFSET * (1 - 0.7**9))
    assert live.metric("pcamon_samples_skipped_total") == 0
    assert ("soft_sensor:AI102", "raised") in live.story()


@pytest.mark.parametrize("keys", [{}, {"period": "1m"}])
def test_by_zeromq_with_a_restart_between_a_sample_and_its_result(daemon, sensor, keys):
    live = daemon(units=unit(**keys)).start()
    live.send(*({"time": time, "values": values} for time, values in readings(sensor, 0, 200)))
    eventually(lambda: live.metric("pcamon_samples_total") >= 199)
    assert live.stop() == 0
    live.start().send(*({"time": time, "values": values} for time, values in readings(sensor, 200)))
    await_correction(live)
    eventually(lambda: live.metric("pcamon_last_sample_timestamp_seconds") >= plant.times(400)[-2])
    assert live.metric("pcamon_soft_sensor_estimate") == pytest.approx(
        ROWS["AI102"].iloc[-1] + OFFSET, abs=0.03
    )


@pytest.mark.parametrize("form", ["sample", "kepware", "telegraf"])
def test_by_mqtt(daemon, broker, sensor, form):
    def body(time, values):
        if form == "kepware":
            return {"values": [{"id": tag, "v": value, "t": 1000 * time} for tag, value in values.items()]}
        if form == "telegraf":
            return {"name": "plant", "tags": {}, "fields": values, "timestamp": int(time)}
        return {"time": time, "values": values}

    inputs = [{"kind": "mqtt", "url": broker.start().url, "topics": [{"topic": "plant", "format": form}]}]
    live = daemon(inputs=inputs, units=unit()).start()
    eventually(lambda: live.metric("pcamon_input_connected"))
    broker.publish([("plant", body(*reading)) for reading in readings(sensor)])
    await_correction(live)


def test_by_nats_with_another_worker_taking_over(sensor, tmp_path):
    units = unit(model=str(tmp_path / "reactor.model"), soft_sensors=[str(tmp_path / "lab.model")])
    with Fleet(tmp_path / "fleet", units=()) as fleet:
        for first, last in ((0, 200), (200, 400)):
            worker = fleet.start(units=units)
            sent = readings(sensor, first, last)
            fleet.client.publish(("reactor", {"time": time, "values": values}) for time, values in sent)
            end = plant.times(last)[-1]
            eventually(lambda: worker.metric("pcamon_last_sample_timestamp_seconds") == end)  # noqa: B023
            matched = worker.metric("pcamon_soft_sensor_results_total", outcome="matched")
            bias = worker.metric("pcamon_soft_sensor_bias")
            assert worker.stop() == 0
    assert (matched, bias) == (len(SAMPLED), pytest.approx(OFFSET * (1 - 0.7**9)))


def test_by_opc_ua_with_the_sample_time_as_the_source_timestamp(daemon, sensor):
    plc, estimates = Plc(), sensor.predict(ROWS)
    inputs = [
        {"kind": "opcua", "url": plc.url, "nodes": {"reactor": {tag: f"ns=2;s=Line1.{tag}" for tag in TAGS}}}
    ]
    live = daemon(inputs=inputs, units=unit(period="200ms", late_after="200ms", max_age="5s", bias_gain=1))

    def after(seconds):
        until = datetime.now(UTC).timestamp() + seconds
        eventually(lambda: (live.metric("pcamon_last_sample_timestamp_seconds") or 0) > until)
        return until

    def results():
        return live.metric("pcamon_soft_sensor_results_total")

    try:
        plc.start(ROWS.to_numpy()[0])
        live.start()
        eventually(lambda: live.metric("pcamon_soft_sensor_estimate"))
        sampled = after(1)
        after(1)
        for tag, value in ROWS.iloc[200].drop("AI102").items():
            plc.write(tag, value)
        after(1.5)
        before = results()
        for number in (1, 2):
            plc.write("AI102", estimates[0] + OFFSET + number * 1e-9, sampled=to_datetime(sampled))
            eventually(lambda: results() >= before + number)  # noqa: B023
        after(0.5)
        assert results() == before + 2
        assert abs(estimates[200] - estimates[0]) > 1e-4
        assert live.metric("pcamon_soft_sensor_bias") == pytest.approx(OFFSET, abs=1e-6)
    finally:
        plc.stop()


def test_the_backtest_tries_the_bias_update(sensor, tmp_path):
    rows = ROWS.assign(AI102=(sensor.predict(ROWS) + OFFSET)[SAMPLED])
    options = [
        tmp_path / "lab.model",
        plant.write(tmp_path / "week.csv", rows.to_numpy()),
        "--lab-turnaround",
        "45m",
    ]
    figures = pcamon_json("score", *options, "-o", tmp_path / "out.csv", "--report", tmp_path / "r.html")
    figures, written = figures["lab"]["AI102"], pd.read_csv(tmp_path / "out.csv")
    assert (figures["matched"], figures["alarms"]) == (10, 1)
    assert [figures["rmse"], figures["bias"]] == pytest.approx([OFFSET, OFFSET * (1 - 0.7**9)])
    assert written["AI102_bias"].gt(0).idxmax() == SAMPLED[1] + LATE + 1
    assert (written["AI102_corrected"] - written["AI102_predicted"]).iloc[-1] == pytest.approx(
        figures["bias"]
    )
    assert "with the bias update" in (tmp_path / "r.html").read_text()
    assert "10 of 10 results" in pcamon("score", *options).stderr

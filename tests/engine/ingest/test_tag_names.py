"""A tag's name may come in any letter case, by whichever way it comes."""

import msgspec
import numpy as np
import pytest

import monitor
from monitor.demo.reactor import TAGS
from testbed import plant
from testbed.support import pcamon

ROWS = plant.shift((40, {}))
LOWER = [f" {tag.lower()}" for tag in TAGS]


def test_a_pushed_sample_scores_the_same_in_any_case():
    stream, expected = plant.trained().stream(), plant.trained().score(ROWS)
    samples = [dict(zip([TAGS, LOWER][at // 3 % 2], row, strict=True)) for at, row in enumerate(ROWS)]
    assert [stream.push(sample).q for sample in samples] == pytest.approx(expected.q)


def test_a_tag_does_not_stand_in_for_one_that_differs_only_in_case(tmp_path):
    tags = ["t", "T", *TAGS[2:]]
    model = monitor.train(plant.shift((300, {})), tags, method="classic")
    assert model.stream().push(dict(zip(tags[1:], ROWS[0, 1:], strict=True))).quality == "degraded"
    np.savetxt(tmp_path / "rows.csv", ROWS[:, 1:], delimiter=",", header=",".join(tags[1:]), comments="")
    with pytest.raises(monitor.InputError, match="no tag t;"):
        model.score(tmp_path / "rows.csv")


@pytest.mark.parametrize("encode", [msgspec.json.encode, msgspec.msgpack.encode])
def test_the_daemon_takes_another_case_from_senders_soft_sensors_and_its_config(daemon, tmp_path, encode):
    data, titled = tmp_path / "normal.csv", ",".join(tag.title() for tag in TAGS)
    np.savetxt(data, plant.shift((400, {}), seed=1), delimiter=",", header=titled, comments="")
    pcamon("regress", data, "--target", "Ai102", "-o", tmp_path / "outlet.model")
    unit = {"model": "reactor.model", "running": "fi101 > 5", "soft_sensors": ["outlet.model"]}
    live = daemon(units={"reactor": unit}).start()

    def send(row, number):
        values = dict(zip(LOWER, row.tolist(), strict=True))
        live.send(encode({**plant.sample(row, number, "reactor"), "values": values}))
        live.wait_for_samples(number + 1)

    for number, row in enumerate(ROWS):
        send(row, number)
    expected = plant.trained().score(ROWS).q[-1]
    assert live.metric("pcamon_statistic", statistic="q") == pytest.approx(expected)
    assert live.metric("pcamon_soft_sensor_estimate") == pytest.approx(ROWS[-1, TAGS.index("AI102")], rel=0.1)
    assert live.metric("pcamon_unit_stopped") == 0
    send(ROWS[-1] * (np.array(TAGS) != "FI101"), len(ROWS))
    assert live.metric("pcamon_unit_stopped") == 1

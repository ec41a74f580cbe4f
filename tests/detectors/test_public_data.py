import numpy as np
import pytest

import monitor
from testbed import detection

# Targets that docs/detection.md gives as missed. Each must get no worse than this.
MISSED = {
    "Plants, time in alarm, median %": 3.4,
    "TEP samples to alarm, median": 9,
    "More TEP runs, median false %": 1.1,
}


@pytest.mark.parametrize("protocol", [it for it in detection.PROTOCOLS if it is not detection.curved])
def test_the_default_meets_its_targets(data, protocol):
    figures = protocol({})
    assert figures
    missed = {name: value for name, value in figures.items() if not detection.meets_target(name, value)}
    assert {name: value for name, value in missed.items() if name not in MISSED or value > MISSED[name]} == {}


def test_textbook_pca_reproduces_russell_chiang_and_braatz(data):
    model = monitor.train(data / "tep" / "d00.csv", method="classic", components=11, limits="textbook")
    assert model.limits == pytest.approx({"t2": 25.690, "q": 41.688}, abs=0.001)

    def statistics(fault):
        scores = model.score(detection.tep_run(fault))
        return np.column_stack([scores.t2, scores.q])

    limits = np.sort(statistics(0), axis=0)[-10]
    missed = [(statistics(fault)[160:] <= limits).mean(axis=0) for fault in range(1, 22)]
    published = np.loadtxt(data / "tep" / "russell2000_missed_detection.csv", delimiter=",", skiprows=1)
    apart = np.abs(missed - published[:, 1:])
    assert apart.mean() < 0.005
    assert apart.max() < 0.03

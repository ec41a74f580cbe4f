"""The factor detector on sensors of unlike quality."""

import numpy as np
import pytest

from testbed.synthetic import biased, train

RANDOM = np.random.default_rng(0)
NOISE = np.repeat([0.1, 1.0], 5)
DIRECTIONS = np.array([np.cos(np.arange(10)), np.sin(np.arange(10))])
TRAINING, LIVE = np.split(
    RANDOM.standard_normal((8000, 2)) @ DIRECTIONS + NOISE * RANDOM.standard_normal((8000, 10)), [4000]
)


def test_it_learns_the_noise_of_each_sensor():
    detector = train(TRAINING, method="factor", components=2).baseline.detector
    assert np.sqrt(detector.sensor_noise) * detector.stds == pytest.approx(NOISE, rel=0.1)


@pytest.mark.parametrize("components", [2, None])
def test_a_small_bias_on_a_good_sensor_is_not_lost_among_noisy_ones(components):
    model, faulty = train(TRAINING, method="factor", components=components), biased(LIVE, 1, 0.8)
    assert model.score(LIVE).exceeded.mean() < 0.015
    assert np.mean(model.score(faulty).suspect == "T1") > 0.9
    assert train(TRAINING, method="classic", components=components).score(faulty).exceeded.mean() < 0.2


def test_textbook_limits_hold_where_their_assumptions_do():
    model = train(TRAINING, method="factor", components=2, limits="textbook", confidence=0.95)
    scores = model.score(LIVE)
    for name, limit in model.limits.items():
        assert np.mean(getattr(scores, name) > limit) == pytest.approx(0.05, abs=0.015)

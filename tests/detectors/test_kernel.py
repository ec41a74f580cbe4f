"""The kernel detector on curved processes."""

from functools import cache

import numpy as np
import pytest

from testbed.detection import pump
from testbed.synthetic import autoregressive, biased, process, train


def noisy(*columns):
    values = np.column_stack(columns)
    return values + 0.03 * values.std(axis=0) * np.random.default_rng(1).standard_normal(values.shape)


ANGLE = np.random.default_rng(0).uniform(0, 2 * np.pi, 6000)
# Gaussian, so that live rows go beyond the loads that training saw.
LOAD = autoregressive(np.random.default_rng(0), 6000, 1, 0.8)[:, 0]
CURVES = {
    "pump": pump(6000, 2),
    "ring": noisy(np.cos(ANGLE), np.sin(ANGLE), np.sin(2 * ANGLE)),
    "parabola": noisy(LOAD, LOAD**2),
}


@cache
def model_of(name, method="kernel"):
    return train(CURVES[name][:2000], method=method)


@pytest.mark.parametrize(("name", "deviations"), [("pump", 0.4), ("ring", 0.4), ("parabola", 0.7)])
def test_it_catches_a_step_off_a_curve_that_classic_misses(name, deviations):
    live = CURVES[name][2000:]
    faulty = biased(live, -1, deviations)
    assert model_of(name).score(live).exceeded.mean() < 0.015
    assert model_of(name).score(faulty).exceeded.mean() > 0.9
    assert model_of(name, "classic").score(faulty).exceeded.mean() < 0.2


def test_the_expected_value_lies_on_the_curve():
    live = CURVES["pump"][2000:2300]
    scores = model_of("pump").score(biased(live, 2, 1))
    named = np.flatnonzero(scores.suspect == "T2")
    assert len(named) > 0.9 * len(live)
    expected = np.array([scores.suspects(row)[0].expected for row in named])
    assert np.median(np.abs(expected - live[named, 2])) < 0.1 * live[:, 2].std()


@pytest.mark.parametrize("name", CURVES)
def test_a_dead_tag_is_estimated_along_the_curve(name):
    live = CURVES[name][2000:]
    for dead in np.eye(live.shape[1], dtype=bool):
        assert model_of(name).score(np.where(dead, np.nan, live)).exceeded.mean() < 0.03


@pytest.mark.parametrize("rows", [CURVES["ring"][:500], process(500), process(30, 5), process(60, 80)])
def test_a_far_sample_exceeds_in_any_direction(rows):
    model = train(rows, method="kernel")
    along = rows - rows.mean(axis=0)
    across = np.random.default_rng(0).standard_normal(rows.shape) * rows.std(axis=0)
    directions = np.vstack([along, across])
    directions /= np.abs(directions / rows.std(axis=0)).max(axis=1, keepdims=True)
    for deviations in (20, 50, 200, 1e3, 1e6, 1e40):
        assert model.score(rows.mean(axis=0) + deviations * directions).exceeded.all()


def test_live_values_with_fewer_digits_do_not_flood():
    pair = process(6000, 2)
    training, live = np.split(np.column_stack([pair, pair.sum(axis=1)]) + 1000, [2000])
    assert train(training, method="kernel").score(live.round()).exceeded.mean() < 0.03


def test_the_model_does_not_grow_with_the_rows():
    assert train(process(50_000), method="kernel").baseline.detector.landmarks.shape == (200, 10)

"""The default detector on processes that it was not developed on."""

import numpy as np
import pytest

from testbed.synthetic import autoregressive, biased, process, train, with_gaps


def held(rows, seed):
    values = process(rows, seed=seed)
    for tag, samples in enumerate((5, 30)):
        values[:, tag] = np.repeat(values[::samples, tag], samples)[:rows]
    return values


def switched(rows, seed):
    random = np.random.default_rng(seed)
    on = autoregressive(random, rows, 2, 0.95) > [0, 1]
    return np.column_stack([on, on[:, 1] * random.normal(30, 1, rows), process(rows, seed=seed)])


PROCESSES = {
    "no time order": (500, lambda rows, seed: process(rows, memory=0, seed=seed)),
    "thirty rows": (30, lambda rows, seed: process(rows, 5, memory=0, seed=seed)),
    "two tags": (500, lambda rows, seed: process(rows, 2, seed=seed)),
    "more tags than rows": (60, lambda rows, seed: process(rows, 80, memory=0.3, seed=seed)),
    "slow": (7200, lambda rows, seed: process(rows, memory=0.99, seed=seed)),
    "quantised": (2000, lambda rows, seed: process(rows, seed=seed).round()),
    "skewed": (3000, lambda rows, seed: np.exp(0.2 * process(rows, seed=seed))),
    "held": (3000, held),
    "on and off": (3000, switched),
}


@pytest.mark.parametrize("name", PROCESSES)
def test_it_neither_floods_nor_goes_blind(name):
    length, make = PROCESSES[name]
    false, seen = [], []
    for seed in range(4):
        training, live = np.split(make(length + 5000, seed), [length])
        model = train(training)
        false.append(model.score(live).exceeded.mean())
        seen.append(model.score(biased(live, -1, 6)).exceeded.mean())
    assert np.mean(false) < 0.015
    assert min(seen) > 0.95


def test_it_uses_the_past_only_where_the_past_helps():
    assert train(process(1000, memory=0.9)).baseline.detector.lags == 2
    assert train(process(1000, memory=0)).baseline.detector.lags == 0


@pytest.mark.parametrize("tags", [3, 6, 30])
def test_a_small_jump_in_a_slow_tag_is_seen_and_named(tags):
    training, live = np.split(autoregressive(np.random.default_rng(0), 10_300, tags, 0.998), [10_000])
    # Start from the middle of the range, so that the jump is all there is to see.
    live -= live[199].copy()
    live[200:, 2] += 1
    scores = train(training).score(live)
    assert scores.suspect[200] == "T2"


def test_a_tag_that_drifts_earns_room_but_cannot_hide_a_step():
    rows = process(3000)
    rows[:, 0] = np.linspace(0, 9, 3000) + np.random.default_rng(1).normal(0, 0.1, 3000)
    training, live = np.split(rows, [2000])
    model = train(training)
    assert model.score(live).exceeded.mean() < 0.03
    # Well inside the room that it has earned, which the model states.
    size = 2 * training[:, 0].std()
    assert size < model.baseline.detector.detectable_shifts()[0]
    live[500:, 0] += size
    assert model.score(live).alarm[505:530].all()


@pytest.mark.parametrize("share", [0.02, 0.25])
def test_limits_learned_with_gaps_hold_on_complete_rows(share):
    training, live = np.split(process(8000, 20, memory=0.95), [2000])
    model = train(with_gaps(training, share))
    assert model.score(live).exceeded.mean() < 0.02
    assert model.score(biased(live, 3, 3)).exceeded.mean() > 0.95


@pytest.mark.parametrize("memory", [0, 0.95])
def test_at_one_hertz_a_normal_day_is_quiet_and_a_fault_alarms_within_a_minute(memory):
    training, live = np.split(process(20_000 + 86_400, memory=memory), [20_000])
    model = train(training, period=1)
    assert np.count_nonzero(np.diff(model.score(live).alarm.astype(int)) > 0) <= 1
    assert model.baseline.summary.alarms_per_day < 1
    assert model.score(biased(live[:200], 0, 5, 100)).alarm[160]


@pytest.mark.parametrize("name", ["no time order", "two tags", "slow", "skewed", "held"])
def test_lone_spikes_raise_no_alarm_but_a_step_does_as_soon_as_the_delay_allows(name):
    length, make = PROCESSES[name]
    training, live = np.split(make(length + 2000, 0), [length])
    model, spiky = train(training), live.copy()
    spiky[50::50, -1] += np.resize([8, -20, 1000], 39) * training[:, -1].std()
    scores = model.score(spiky)
    assert scores.exceeded[50::50].all()
    assert not (scores.alarm & ~model.score(live).alarm).any()
    assert model.score(biased(live, -1, 8, 50)).alarm[49 + model.baseline.rule.on_delay]


@pytest.mark.parametrize("every", [2, 3, 4])
def test_spikes_that_keep_coming_raise_the_alarm(every):
    training, live = np.split(process(2200), [2000])
    live[100::every, 2] += 10 * training[:, 2].std()
    assert train(training).score(live).alarm[120:].all()


def test_a_spike_does_not_wipe_out_the_evidence_of_a_small_shift():
    training, live = np.split(process(2200), [2000])
    model, shifted = train(training), biased(live, 2, 0.5, 50)
    scores, plain = model.score(biased(shifted, 5, 50, 100, 101)), model.score(shifted)
    assert set(scores.suspect[101:110]) == {"T2"}
    np.testing.assert_allclose(scores.shift[101:110], plain.shift[101:110], rtol=0.3)


@pytest.mark.parametrize(("memory", "warned"), [(0.9999, True), (0.99, False)])
def test_training_says_when_the_data_spans_too_few_swings(memory, warned):
    summary = train(process(10_000, memory=memory), modes=1).baseline.summary
    assert summary.too_short == any("too few swings of T" in note for note in summary.notes) == warned


def test_a_tag_that_comes_back_at_another_level_has_made_no_step():
    rows = process(3000)
    rows[:, 0] = np.linspace(0, 9, 3000) + np.random.default_rng(1).normal(0, 0.1, 3000)
    model, live = train(rows[:2000]), rows[2000:]
    live[100:700, 0] = live[800:900] = np.nan
    assert not model.score(live).alarm.any()


def test_live_values_with_fewer_digits_neither_flood_nor_blind():
    pair = 0.01 * process(6000, 2)
    training, live = np.split(np.column_stack([pair, pair.sum(axis=1)]) + 3, [2000])
    model = train(training)
    assert model.score(live.round(2)).exceeded.mean() < 0.02
    assert model.score((live + np.array([0, 0, 0.03])).round(2)).exceeded[10:].mean() > 0.95

"""What holds for every method. A method added to METHODS is tested here."""

import subprocess
import sys
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import monitor
from monitor import codec
from monitor.detectors import METHODS
from monitor.errors import InputError, ModelError
from monitor.storage.model_file import write_model
from testbed.synthetic import biased, names, process, train, with_gaps

pytestmark = pytest.mark.parametrize("method", METHODS)
TRAINING, LIVE = np.split(process(8000), [2000])


@cache
def model_of(method):
    return train(TRAINING, method=method)


def statistics(model, rows):
    scores = model.score(rows)
    return np.column_stack([getattr(scores, name) for name in model.limits])


@given(
    cuts=st.sets(st.integers(1, 119), max_size=40) | st.just(range(1, 120)),
    gaps=st.sampled_from([0, 0.01, 0.2]),
    spikes=st.dictionaries(st.integers(0, 119), st.sampled_from([2, -5, 100]), max_size=12),
)
def test_any_split_into_blocks_gives_the_same_statistics_and_diagnosis(method, cuts, gaps, spikes):
    detector = model_of(method).baseline.detector
    rows = with_gaps(biased(LIVE[:120], 3, 5, 60), gaps, seed=len(cuts))
    rows[list(spikes), 5] += list(spikes.values())
    rows[30:50, 1] = rows[90] = np.nan

    def run(blocks):
        memory, readings = detector.start(), []
        for block in blocks:
            block.flags.writeable = False
            readings.append(detector.score(memory, block, not np.isnan(block).any()))
            memory = codec.decode(codec.encode(memory), dict[str, np.ndarray])
        found = [(it.statistics, *it.diagnose(np.arange(len(it.statistics)))) for it in readings]
        return np.vstack([np.column_stack(parts) for parts in found]), sum(it.warming for it in readings)

    (whole, warming), (split, split_warming) = run([rows]), run(np.split(rows, sorted(cuts)))
    np.testing.assert_allclose(split, whole, rtol=1e-7, atol=1e-9)
    assert split_warming == warming


@pytest.mark.parametrize("confidence", [0.95, 0.99])
def test_the_stated_confidence_holds_on_unseen_rows(method, confidence):
    flagged = train(TRAINING, method=method, confidence=confidence).score(LIVE).exceeded.mean()
    assert 0.15 < flagged / (1 - confidence) < 1.5


@pytest.mark.parametrize("tag", [0, 4, 9])
def test_a_biased_sensor_is_named_with_its_true_value(method, tag):
    model = model_of(method)
    scores = model.score(biased(LIVE[:300], tag, 6, 100))
    assert scores.exceeded[110:].all()
    assert np.mean(scores.suspect[110:] == f"T{tag}") > 0.97
    expected = np.array([scores.suspects(row)[0].expected for row in range(110, 300)])
    assert np.median(np.abs(expected - LIVE[110:300, tag])) < 0.5 * LIVE[:, tag].std()


def test_dead_tags_neither_flood_nor_blind_nor_take_the_blame(method):
    model, rows = model_of(method), biased(LIVE, 4, 6, 5000)
    rows[:, [0, 7]] = np.nan
    scores = model.score(rows)
    assert scores.exceeded[:5000].mean() < 0.02
    assert scores.exceeded[5010:].mean() > 0.95
    assert not {"T0", "T7"} & set(scores.suspect)
    assert np.median(scores.q[:5000]) == pytest.approx(np.median(model.score(LIVE).q), rel=0.15)


def test_scattered_gaps_do_not_flood(method):
    assert model_of(method).score(with_gaps(LIVE, 0.15)).exceeded.mean() < 0.02


def test_a_row_with_no_values_has_no_statistics(method):
    detector, rows = model_of(method).baseline.detector, LIVE[:20].copy()
    rows[10] = np.nan
    unknown = np.isnan(detector.score(detector.start(), rows, False).statistics)
    assert unknown[10].all()
    assert not np.delete(unknown, 10, axis=0).any()


@pytest.mark.parametrize("size", [6, -30, 1e30])
@pytest.mark.parametrize("row", [0, 1, 2, 100])
@pytest.mark.parametrize("dead", [[], [0, 7]])
def test_a_lone_spike_is_flagged_and_named_but_raises_no_alarm(method, size, row, dead):
    rows = biased(LIVE[:200], 2, size, row, row + 1)
    rows[:, dead] = np.nan
    scores = model_of(method).score(rows)
    assert scores.suspect[row] == "T2"
    assert not scores.exceeded[row + 1 : row + 15].any()
    assert not scores.alarm.any()


def test_a_huge_burst_is_flagged_and_soon_forgotten(method):
    scores = model_of(method).score(biased(LIVE[:200], 2, 1e30, 98, 101))
    assert scores.exceeded[98:101].all()
    assert not scores.exceeded[115:130].any()


def test_units_do_not_matter(method):
    units = np.array([1e-10, 1e5, -3, *[1] * 7])
    model, scaled = model_of(method), train(TRAINING * units, method=method)
    assert scaled.limits == pytest.approx(model.limits)
    rows = biased(LIVE[:500], 0, 4, 250)
    np.testing.assert_allclose(statistics(scaled, rows * units), statistics(model, rows), rtol=1e-5)


def test_the_order_of_the_tags_does_not_matter(method):
    turned = monitor.train(TRAINING[:, ::-1], names(TRAINING)[::-1], method=method)
    np.testing.assert_allclose(
        statistics(turned, LIVE[:, ::-1]), statistics(model_of(method), LIVE), rtol=1e-5
    )


def test_shuffled_rows_give_the_same_loadings(method):
    shuffled = train(np.random.default_rng(0).permutation(TRAINING), method=method)
    assert shuffled.baseline.summary.loadings == pytest.approx(model_of(method).baseline.summary.loadings)


def test_a_constant_tag_is_named_though_its_computed_std_is_not_0(method):
    rows = np.column_stack([TRAINING[:1000], np.full(1000, 14.62)])
    baseline = train(rows, method=method).baseline
    assert baseline.constants == {"T10": 14.62}
    assert baseline.summary.set_aside == {"T10": "constant at 14.62"}


@pytest.mark.parametrize("limits", ["calibrated", "textbook"])
def test_an_exact_relation_is_watched_without_flooding(method, limits):
    # Independent rows, as textbook limits assume.
    pair = process(8000, 2, memory=0)
    training, live = np.split(np.column_stack([pair, pair.sum(axis=1)]), [2000])
    scores = train(training, method=method, limits=limits, components=2).score(biased(live, 2, 1, 5000))
    assert scores.exceeded[:5000].mean() < 0.05
    assert scores.exceeded[5010:].all()


@pytest.mark.parametrize("shape", [(5, 100), (20, 100), (21, 1), (30, 2), (46, 8)])
@pytest.mark.parametrize("components", [None, 1, 4, 19, "cv", "parallel", "scree", "kaiser"])
def test_scant_data_gives_a_finite_model_or_names_the_cause(method, shape, components):
    rows = process(*shape)
    rows[2, 0] = np.nan
    too_few = len(rows) - (shape[1] == 1) < METHODS[method].min_rows
    too_many = isinstance(components, int) and components > min(len(rows) - 1, shape[1])
    if too_few or too_many:
        with pytest.raises(InputError, match="needs at least" if too_few else "cannot keep"):
            train(rows, method=method, components=components)
    else:
        model = train(rows, method=method, components=components)
        assert np.isfinite(statistics(model, rows[3:])).all()
        assert model.baseline.summary.too_short


def test_a_saved_model_scores_the_same_in_another_process(method, tmp_path):
    model, rows = model_of(method), with_gaps(LIVE[:50], 0.1)
    model.save(tmp_path / "model")
    np.save(tmp_path / "rows", rows)
    script = (
        "import numpy, monitor; scores = monitor.load_model('model').score(numpy.load('rows.npy'));"
        "numpy.save('q', scores.q)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "q.npy"), model.score(rows).q)


def test_a_file_with_a_good_checksum_and_bad_numbers_is_refused(method, tmp_path):
    baseline = model_of(method).baseline
    fields = msgspec.structs.asdict(baseline.detector)
    damage = [("limits", -fields["limits"]), ("stds", 0 * fields["stds"])]
    for name, value in fields.items():
        if isinstance(value, np.ndarray | float):
            damage.append((name, value * np.nan))
        if isinstance(value, np.ndarray):
            damage += [(name, value[1:]), (name, value[None])]
    for name, value in damage:
        broken = codec.decode(codec.encode(baseline), type(baseline))
        setattr(broken.detector, name, value)
        write_model(tmp_path / "model", broken)
        with pytest.raises(ModelError, match="damaged"):
            monitor.load_model(tmp_path / "model")


@given(
    seed=st.integers(0, 20),
    tags=st.sampled_from([2, 5, 16]),
    shape=st.sampled_from(["plain", "heavy tails", "on and off"]),
)
@settings(max_examples=12)
def test_every_statistic_can_exceed_its_limit(method, seed, tags, shape):
    random, rows = np.random.default_rng(seed), process(700, tags, seed=seed)
    if shape == "heavy tails":
        rows += random.standard_t(1.5, rows.shape) * 0.3
    if shape == "on and off":
        rows[:, 0] = np.arange(700) % 90 < 30
        rows[:, 1:] += 5 * rows[:, :1]
    model = train(rows, method=method, modes=1)
    exceeded = np.zeros(len(model.limits), bool)
    for size in np.geomspace(1, 1e4, 13):
        faulty = rows[:120] + size * rows.std(axis=0) * np.repeat(
            random.standard_normal((6, tags)), 20, axis=0
        )
        scores = statistics(model, np.vstack([rows[-40:], faulty]))
        exceeded |= (scores > list(model.limits.values())).any(axis=0)
    assert dict(zip(model.limits, exceeded, strict=True)) == dict.fromkeys(model.limits, True)


def test_the_zero_of_a_scale_does_not_matter(method):
    for digits in (2, 12):
        rows, live = TRAINING.round(digits), biased(LIVE[:500], 0, 1, 250).round(digits)
        celsius, kelvin = (statistics(train(rows + zero, method=method), live + zero) for zero in (0, 273.15))
        np.testing.assert_allclose(kelvin, celsius, rtol=1e-3)


@pytest.mark.parametrize("tag", [0, 4, 9])
def test_the_smallest_detectable_shift_is_flagged_about_half_the_time(method, tag):
    model = model_of(method)
    shift = np.eye(10)[tag] * model.baseline.detector.detectable_shifts()
    half, whole, twice = (
        np.mean([model.score(LIVE[:1500] + sign * size * shift).exceeded for sign in (1, -1)])
        for size in (0.5, 1, 2)
    )
    assert half < 0.3 < whole < 0.8
    assert twice > 0.93


def test_suspects_are_the_fewest_tags_that_explain_a_sample(method):
    model, one = model_of(method), biased(LIVE[:300], 3, 8, 100)
    two = biased(one, 6, -8, 100)
    for rows, tags in ((one, {"T3"}), (two, {"T3", "T6"})):
        scores = model.score(rows)
        named = [scores.suspects(row) for row in range(110, 300)]
        assert np.mean([{suspect.tag for suspect in suspects} == tags for suspects in named]) > 0.9
        errors = [
            it.expected - LIVE[row, int(it.tag[1:])] for row, its in enumerate(named, 110) for it in its
        ]
        assert np.median(np.abs(errors)) < 0.5 * LIVE[:, 3].std()

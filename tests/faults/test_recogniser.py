import numpy as np
import pytest
from scipy.stats import multivariate_t

import monitor
from monitor.alarms.events import UNKNOWN
from monitor.demo.reactor import TAGS
from monitor.detectors import METHODS
from monitor.engine.backtest import backtest
from monitor.errors import InputError
from monitor.faults.examples import checked
from monitor.faults.library import Library
from monitor.faults.normal import LAGS, Normal
from monitor.faults.pattern import WINDOW, Pattern, Windows
from monitor.faults.recogniser import Recogniser
from monitor.records import Table
from testbed import plant
from testbed.known_faults import FLOW, HIGH, SWINGING, episode, fill, recogniser, rows


def said(known, values, model=None, tags=TAGS):
    model = model or plant.trained()
    table = Table(list(tags), values, plant.times(len(values)))
    result = backtest(model.baseline, model.id, table, faults=known)
    assert result.scores.alarm[-1]
    return result.faults[-1]


def fresh(name):
    return rows(name, 40, seed=20, normal_rows=30)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", [HIGH, SWINGING, FLOW])
def test_a_known_fault_is_named_and_one_left_out_is_unknown(name, method):
    model, others = plant.trained(method), [it for it in (HIGH, SWINGING, FLOW) if it != name]
    assert said(recogniser(HIGH, SWINGING, FLOW, method=method), fresh(name), model) == name
    assert said(recogniser(*others, method=method), fresh(name), model) == UNKNOWN


@pytest.mark.parametrize(
    ("first", "count", "name"), [(HIGH, 200, HIGH), (FLOW, 200, UNKNOWN), (HIGH, 20, SWINGING)]
)
def test_a_backtest_gives_an_alarm_the_name_that_it_bore_for_longest(first, count, name):
    values = np.vstack([rows(first, count, 20, normal_rows=30), rows(SWINGING, 100, 21)])
    model, table = plant.trained(), Table(list(TAGS), values, plant.times(len(values)))
    result = backtest(model.baseline, model.id, table, faults=recogniser(HIGH, SWINGING))
    assert result.faults[-1] == SWINGING
    assert [it.fault for it in result.process_episodes] == [name]


def test_the_same_tag_the_other_way_is_unknown():
    assert said(recogniser(HIGH), plant.shift((30, {}), (40, {"TI104": -3.0}))) == UNKNOWN


@pytest.mark.parametrize("before", [8, 9, 10, 11, 12])
def test_a_step_within_a_window_is_not_taken_for_a_swing(before):
    detector, random = plant.trained().baseline.detector, np.random.default_rng(0)
    noisy, library = plant.shift((120, {}), seed=10), Library()
    noisy[:, TAGS.index("TI104")] += random.normal(0, 6, 120)
    library.add("noisy", episode(noisy))
    window = plant.shift((before, {}), (WINDOW - before, {"TI104": 6.0}), seed=20)
    known = Recogniser.of(library, plant.trained().baseline)
    assert known.judge((window - detector.means) / detector.stds).fault == UNKNOWN


def test_a_steady_offset_is_not_taken_for_a_quiet_moment_of_noise():
    noisy, library = plant.shift((1000, {}), seed=10), Library()
    noisy[:, TAGS.index("TI104")] += np.random.default_rng(0).normal(0, 2, 1000)
    library.add("noisy", episode(noisy))
    assert said(Recogniser.of(library, plant.trained().baseline), fresh(HIGH)) == UNKNOWN


def test_two_names_for_what_looks_the_same_leave_doubt():
    library = fill(Library(), HIGH)
    library.add("its twin", episode(rows(HIGH, 120, seed=10) + 1e-6))
    assert said(Recogniser.of(library, plant.trained().baseline), fresh(HIGH)) == UNKNOWN


def test_a_long_normal_span_is_refused_for_all_its_brief_upsets():
    values = np.vstack([rows(FLOW, 20, seed, normal_rows=500) for seed in range(4)])
    with pytest.raises(InputError, match=r"does not differ from normal.*little but the fault"):
        checked(episode(values), plant.trained().baseline)


def test_a_brief_upset_long_before_the_fault_does_not_take_its_name():
    library = Library()
    library.add(HIGH, episode(np.vstack([rows(FLOW, 40, 9), rows(HIGH, 300, 10, normal_rows=1200)])))
    known = Recogniser.of(library, plant.trained().baseline)
    assert [said(known, fresh(name)) for name in (HIGH, FLOW)] == [HIGH, UNKNOWN]


def test_a_name_can_have_episodes_that_differ():
    library = Library()
    for name in (HIGH, SWINGING):
        library.add("thermowell", episode(rows(name, 120, seed=10)))
    known = Recogniser.of(library, plant.trained().baseline)
    assert [said(known, fresh(name)) for name in (HIGH, SWINGING, FLOW)] == ["thermowell"] * 2 + [UNKNOWN]


def test_a_library_outlasts_tags_being_added_removed_and_reordered():
    library = Library()
    for name in (HIGH, SWINGING):
        library.add(name, episode(rows(name, 120, seed=10)[:, 2:], [tag.lower() for tag in TAGS[2:]]))
    columns = [9, 8, 7, 6, 5, 4, 1, 0]
    tags = [TAGS[at] for at in columns]
    model = monitor.train(plant.shift((2000, {}), seed=5)[:, columns], tags=tags, times=plant.times(2000))
    known = Recogniser.of(library, model.baseline)
    assert [said(known, fresh(name), model) for name in (HIGH, SWINGING, FLOW)] == [HIGH, SWINGING, UNKNOWN]


def test_a_checked_episode_outlasts_training_at_other_levels():
    library, moved = Library(), 20 * plant.trained().baseline.detector.stds
    library.add(HIGH, checked(episode(rows(HIGH, 120, seed=10)), plant.trained().baseline))
    model = monitor.train(plant.shift((2000, {}), seed=5) + moved, tags=TAGS, times=plant.times(2000))
    assert said(Recogniser.of(library, model.baseline), fresh(HIGH) + moved, model) == HIGH


def test_a_fault_of_one_mode_is_recognised_in_another():
    moved = 30 * plant.trained().baseline.detector.stds
    training = plant.shift((3000, {}), seed=5) + np.outer(np.arange(3000) // 500 % 2, moved)
    model = monitor.train(training, tags=TAGS, times=plant.times(3000), modes=2)
    known = Recogniser.of(fill(Library(), HIGH, SWINGING), model.baseline)
    assert len(known.normals) == 2
    assert [said(known, fresh(name) + moved, model) for name in (HIGH, FLOW)] == [HIGH, UNKNOWN]


def test_a_dead_tag_and_lost_values_do_not_hide_a_fault():
    values = fresh(HIGH)
    values[np.random.default_rng(0).random(values.shape) < 0.05] = np.nan
    values[:, TAGS.index("AI101")] = np.nan
    assert said(recogniser(HIGH, SWINGING, FLOW), values) == HIGH


def test_faults_that_differ_only_in_a_dead_tag_are_not_told_apart():
    library, values, both = fill(Library(), HIGH), fresh(HIGH), rows(HIGH, 120, seed=10)
    both[:, TAGS.index("FI102")] += 30
    library.add("both", episode(both))
    known = Recogniser.of(library, plant.trained().baseline)
    assert said(known, values) == HIGH
    values[:, TAGS.index("FI102")] = np.nan
    assert said(known, values) == UNKNOWN


@pytest.mark.parametrize("value", [np.nan, 0.0, 1e50, -1e50])
def test_a_window_of_nonsense_is_unknown(value):
    assert recogniser(HIGH, SWINGING).judge(np.full((WINDOW, len(TAGS)), value)).fault == UNKNOWN


@pytest.mark.parametrize("kept", [np.ones(10, bool), np.arange(10) != 3])
def test_normal_rows_have_channels_and_features_of_unit_variance(kept):
    detector = plant.trained().baseline.detector
    standard = (plant.shift((3000, {}), seed=7) - detector.means) / detector.stds
    for view in Normal.of(detector).among(kept).measure(standard[:, kept]):
        assert view.std(axis=0) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("count", [25, 300])
def test_evidence_is_the_likelihood_ratio_of_two_student_distributions(count):
    random = np.random.default_rng(0)
    normal = Normal.static(np.eye(20))
    taught, window = (Windows.of(random.normal(1, 2, (it, 20)), normal) for it in (count, WINDOW))
    centred = taught.features - taught.features.mean(axis=0)
    shape = (centred.T @ centred + 100 * np.eye(40)) / (count - LAGS + 100)
    fault = multivariate_t(taught.features.mean(axis=0), shape, df=30)
    ratios = fault.logpdf(window.features) - multivariate_t(np.zeros(40), df=30).logpdf(window.features)
    pattern = Pattern.fit(taught, np.ones(len(taught.signatures), bool))
    assert pattern.compare(window).evidence == pytest.approx([ratios.mean() / 40])


def test_a_model_of_batches_refuses_a_library():
    values = np.column_stack([plant.shift((800, {})), np.arange(800) // 40])
    baseline = monitor.train(values, tags=[*TAGS, "batch"], batch="batch").baseline
    with pytest.raises(InputError, match="this model is of batches"):
        Recogniser.of(Library(), baseline)


def test_a_fault_in_a_few_tags_of_a_wide_unit_is_named():
    random = np.random.default_rng(0)
    loadings, tags = random.normal(size=(10, 300)), [f"T{at}" for at in range(300)]

    def run(count, faulty=()):
        noise = random.normal(size=(count, 300)) + 12 * np.isin(np.arange(300), faulty)
        return random.normal(size=(count, 10)) @ loadings + noise

    model, library = monitor.train(run(2000), tags=tags), Library()
    library.add("first", episode(run(120, [0, 1, 2]), tags))
    known = Recogniser.of(library, model.baseline)
    names = [said(known, run(40, faulty), model, tags) for faulty in ([0, 1, 2], [2, 3, 4])]
    assert names == ["first", UNKNOWN]

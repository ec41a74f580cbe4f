"""Which modes training finds, and which rows it gives them."""

import numpy as np
import pytest

import monitor
from monitor.errors import InputError
from testbed import detection
from testbed.grades import Plant
from testbed.synthetic import autoregressive, biased, process, train, with_gaps

TWO = [(0, 500), (1, 400)] * 3


def found(rows, **options):
    return [mode.rows for mode in train(rows, **options).baseline.summary.modes]


def notes(model):
    return " ".join(model.baseline.summary.notes)


@pytest.mark.parametrize("grades", [2, 3, 4, 6])
@pytest.mark.parametrize(("ramp", "gaps"), [(0, 0), (40, 0.02)])
def test_plain_modes_of_unequal_size_are_found_by_default(grades, ramp, gaps):
    plant = Plant(grades, seed=grades)
    campaigns = [(grade, 800 - 100 * grade) for grade in range(grades)] * 3
    rows, truth = plant.run(*campaigns, ramp=ramp)
    model = train(with_gaps(rows, gaps))
    modes = model.baseline.summary.modes
    assert [mode.rows for mode in modes] == pytest.approx(np.bincount(truth[truth >= 0]), rel=0.03)
    assert {mode.visits for mode in modes} == {3}
    assert ("change of grade" in notes(model)) == bool(ramp)
    for grade in range(grades):
        live = plant.run((grade, 1200))[0]
        live[1000:, 5] += 5 * plant.spreads[grade, 5]
        scores = model.score(live)
        assert set(scores.mode) == {str(grade + 1)}
        assert scores.exceeded[:1000].mean() < 0.03
        assert np.mean(scores.suspect[1010:] == "T5") > 0.95


def held_results(seed):
    results = np.random.default_rng(seed).standard_normal((8, 4))
    return np.column_stack([process(2000, seed=seed), np.repeat(results, 250, axis=0)])


def quick_pump(seed):
    on = autoregressive(np.random.default_rng(seed), 3000, 1, 0.8) > 0
    return process(3000, seed=seed) + 30 * on


ONE_MODE = {
    "slow": lambda seed: process(2000, 30, 0.998, seed),
    "random walks": lambda seed: np.random.default_rng(seed).standard_normal((400, 50)).cumsum(axis=0),
    "lab results": held_results,
    "a pump that cycles": quick_pump,
    "a step in one sensor": lambda seed: biased(process(2000, seed=seed), 3, 20, 1000),
}


@pytest.mark.parametrize("name", ONE_MODE)
@pytest.mark.parametrize("modes", [None, "auto"])
def test_what_only_looks_like_modes_is_left_whole(name, modes):
    assert [found(ONE_MODE[name](seed), modes=modes) for seed in range(2)] == [[], []]


def test_loads_that_never_come_back_are_left_to_one_model():
    loads = np.repeat([0, 30, 10, 50, 20, 40], 500)[:, None]
    assert found(process(3000) + 2 * loads * np.linspace(1, 2, 10)) == []


def test_auto_finds_one_mode_in_tennessee_eastman(data):
    path = data / "tep" / "d00.csv"
    assert monitor.train(path, modes="auto").limits == monitor.train(path, modes=1).limits
    assert detection.four_modes({"modes": "auto"}) == detection.four_modes({"modes": 4})


def test_a_rare_state_is_an_upset_unless_modes_are_asked_for():
    rows, _ = Plant(2).run((0, 1500), (1, 250), (0, 1500))
    summary = train(rows).baseline.summary
    assert (summary.modes, summary.rows_left_out) == ([], {"in upsets": 250})
    assert found(rows, modes="auto") == pytest.approx([3000, 250], abs=10)


def test_a_rare_state_that_recurs_is_a_mode():
    assert found(Plant(2).run(*[(0, 2000), (1, 150)] * 3)[0]) == pytest.approx([6000, 450], abs=15)


@pytest.mark.filterwarnings("error")
def test_a_tag_may_be_dead_throughout_one_mode():
    plant = Plant(2)
    (training, truth), (live, _) = plant.run(*TWO), plant.run(*TWO)
    training[truth == 1, 3] = live[truth == 1, 3] = np.nan
    scores = train(training).score(live)
    assert np.mean(scores.mode == (truth + 1).astype(str)) > 0.99
    assert scores.exceeded.mean() < 0.02


@pytest.mark.parametrize("modes", [None, "auto", 2])
def test_an_upset_among_modes_is_not_learned(modes):
    plant = Plant(3)
    model = train(plant.run((0, 1000), (2, 120), (0, 1000), (1, 1500))[0], modes=modes)
    assert [mode.rows for mode in model.baseline.summary.modes] == pytest.approx([2000, 1500], abs=15)
    assert model.score(plant.run((2, 200))[0]).exceeded.all()


def test_rows_with_no_time_order_have_modes_too():
    plant, random = Plant(3), np.random.default_rng(0)
    training, live = (random.permutation(plant.run((0, 900), (1, 600), (2, 400))[0]) for _ in range(2))
    model = train(training)
    assert sorted(mode.rows for mode in model.baseline.summary.modes) == [400, 600, 900]
    assert model.score(live).exceeded.mean() < 0.02


def test_one_mode_can_be_asked_for_and_textbook_limits_keep_to_it():
    rows, _ = Plant(2).run(*TWO)
    assert found(rows, modes=1) == []
    assert "--modes auto" in notes(train(rows, limits="textbook"))
    assert len(found(rows, limits="textbook", modes="auto")) == 2


def test_more_modes_than_the_data_holds_are_given_with_a_warning():
    training, live = np.split(process(6000), [3000])
    model = train(training, modes=3)
    assert len(model.baseline.summary.modes) == 3
    assert "may pass as another" in notes(model)
    assert model.score(live).exceeded.mean() < 0.03


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"modes": 0}, "auto or a number from 1 to 20"),
        ({"modes": "many"}, "auto or a number"),
        ({"modes": 20}, "20 modes need at least 400 rows"),
        ({"modes": 2, "mode_tag": "T0"}, "not both"),
        ({"mode_tag": "GRADE"}, "no tag GRADE"),
        ({"mode_tag": "T0"}, "300 different values"),
        ({"mode_tag": "T0", "exclude": "T0"}, "do not exclude it"),
    ],
)
def test_a_bad_option_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        train(process(300), **options)

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from monitor.stats.discriminant import fit_discriminant, ledoit_wolf
from monitor.stats.moments import Moments


def fit(x, y, **options):
    return fit_discriminant([Moments.of(x[y == group]) for group in np.unique(y)], **options)


def wilks(x, y):
    within = sum(Moments.of(x[y == group]).scatter for group in np.unique(y))
    return np.linalg.det(within) / np.linalg.det(Moments.of(x).scatter)


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_it_agrees_with_scikit_learn(load):
    x, y = load(return_X_y=True)
    ours, theirs = fit(x, y), LinearDiscriminantAnalysis().fit(x, y)
    assert ours.eigenvalues / ours.eigenvalues.sum() == pytest.approx(theirs.explained_variance_ratio_)
    ratios = np.abs(ours.transform(x) / theirs.transform(x))
    # Its releases differ on whether the spread within groups is divided by n or by n - groups.
    assert ratios == pytest.approx(np.median(ratios), rel=1e-4)
    assert min(abs(np.median(ratios) - it) for it in (1, (1 - 3 / len(x)) ** 0.5)) < 1e-6
    assert softmax(ours.scores(x), axis=1) == pytest.approx(theirs.predict_proba(x), abs=0.01)
    assert (ours.classify(x) == theirs.predict(x)).all()


def test_eigenvalues_and_partial_lambdas_are_those_of_the_determinants():
    x, y = load_wine(return_X_y=True)
    model = fit(x, y)
    assert np.prod(1 / (1 + model.eigenvalues)) == pytest.approx(wilks(x, y))
    without = np.array([wilks(np.delete(x, tag, 1), y) for tag in range(x.shape[1])])
    assert model.partial_lambdas == pytest.approx(wilks(x, y) / without)


def test_units_copies_and_constants_change_nothing():
    x, y = load_iris(return_X_y=True)
    other = np.column_stack([x * [1e-9, 1, 1e9, 1] + [0, 1e6, 0, 0], x[:, 0], np.full(len(x), 0.1), 0 * y])
    assert np.abs(fit(other, y).transform(other)) == pytest.approx(np.abs(fit(x, y).transform(x)), abs=1e-4)


def test_a_tag_that_holds_still_within_each_group_separates_them():
    y = np.arange(60) % 3
    x = np.column_stack([np.random.default_rng(0).normal(size=(60, 2)), y])
    assert (fit(x, y).classify(x) == y).all()


@pytest.mark.parametrize("shape", [(200, 6), (15, 40)])
def test_the_shrinkage_is_scikit_learns(shape):
    random = np.random.default_rng(0)
    x = random.normal(size=shape) @ random.normal(size=(shape[1], shape[1]))
    x -= x.mean(axis=0)
    assert ledoit_wolf(x) == pytest.approx(ledoit_wolf_shrinkage(x / x.std(axis=0)))

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA

from monitor.analysis import analyze
from monitor.errors import InputError
from monitor.records import Table
from monitor.stats.factor import fit_factors, varimax


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    values = random.normal(size=(46, 2)) @ random.normal(size=(2, 8)) + 0.2 * random.normal(size=(46, 8))
    return Table(list("abcdefgh"), (values + 20) * np.arange(1, 9))


@pytest.mark.parametrize(
    ("scale", "divisor"),
    [
        ("auto", lambda x: x.std(0, ddof=1)),
        ("center", lambda x: 1),
        ("minmax", lambda x: np.ptp(x, 0)),
        ("sum", lambda x: x.sum(0)),
    ],
)
def test_each_scale_after_a_log(table, scale, divisor):
    logged = np.column_stack([np.log(table.values[:, 0]), table.values[:, 1:]])
    peer = PCA().fit(logged / divisor(logged))
    assert analyze(table, scale=scale, log=["A"]).eigenvalues == pytest.approx(peer.explained_variance_)


@pytest.mark.parametrize("method", ["pca", "factor"])
def test_neither_row_order_nor_units_change_the_loadings(table, method):
    changed = replace(table, values=table.values[::-1] * [1e-10, 1e5, 1, 1, 1, 1, 1, 1])
    assert analyze(changed, method=method).loadings == pytest.approx(
        analyze(table, method=method).loadings, abs=1e-4
    )


def test_a_blank_cell_is_estimated_and_an_empty_row_is_not_ranked(table):
    whole = analyze(table, rank="eigenvalue")
    values = np.vstack([table.values, np.full(8, np.nan)])
    values[3, 2] = np.nan
    holed = analyze(replace(table, values=values), rank="eigenvalue")
    assert holed.scores[:-1] == pytest.approx(whole.scores, abs=0.1)
    assert holed.rules == whole.rules
    assert np.isnan(holed.scores[-1]).all()
    assert holed.rank[-1] is None


def test_wide_data_has_the_axes_of_its_correlation_matrix(table):
    result = analyze(replace(table, values=table.values[:5]), components=4)
    assert result.loadings @ result.loadings.T == pytest.approx(np.corrcoef(table.values[:5].T))
    assert (result.eigenvectors.sum(axis=0) > 0).all()


def test_an_absurd_value_counts_as_missing(table):
    whole = analyze(table)
    table.values[0, 0] = 1e300
    assert analyze(table).eigenvalues == pytest.approx(whole.eigenvalues, abs=0.01)


def test_equal_rows_share_a_rank():
    values = np.array([[1.0, 2], [5, 7], [5, 7], [3, 3]])
    assert analyze(Table(["a", "b"], values), rank="sum").rank == [4, 1, 1, 3]


@pytest.mark.parametrize("method", ["pca", "factor"])
def test_few_rows_a_constant_and_an_exact_sum(method):
    values = np.random.default_rng(0).normal(size=(5, 100))
    values[:, 0], values[:, 1] = 14.62, values[:, 2] + values[:, 3]
    result = analyze(Table(list(map(str, range(100))), values), method=method)
    assert result.set_aside == {"0": "constant at 14.62"}
    assert np.count_nonzero(result.eigenvalues) == 4
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"log": ["b"]}, "'b' is -1 in row 3"),
        ({"scale": "sum"}, "b can be negative"),
        ({"method": "factor", "components": 8}, "fewer than the 8"),
    ],
)
def test_a_refusal_names_its_cause(table, options, complaint):
    table.values[2, 1] = -1
    with pytest.raises(InputError, match=complaint):
        analyze(table, **options)


def test_em_and_varimax_recover_a_simple_structure():
    loadings = np.zeros((7, 2))
    loadings[:4, 0], loadings[4:, 1] = [0.9, 0.8, 0.7, 0.9], [0.8, 0.6, 0.7]
    noise = np.linspace(0.1, 0.7, 7)
    factors = fit_factors(loadings @ loadings.T + np.diag(noise), 2)
    assert factors.converged
    assert factors.noise == pytest.approx(noise, abs=1e-3)
    turn = np.array([[0.8, -0.6], [0.6, 0.8]])
    assert varimax(factors.loadings @ turn) == pytest.approx(loadings, abs=1e-3)


def test_no_other_rotation_beats_varimax():
    def merit(loadings):
        return ((loadings / np.linalg.norm(loadings, axis=1, keepdims=True)) ** 2).var(axis=0).sum()

    loadings = np.random.default_rng(0).normal(size=(9, 2))
    turns = [
        [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]] for angle in np.linspace(0, 2, 999)
    ]
    assert merit(varimax(loadings)) == pytest.approx(max(merit(loadings @ turn) for turn in turns), abs=1e-5)

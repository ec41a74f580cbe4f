import numpy as np
import pytest

from monitor.errors import InputError
from monitor.stats.components import choose_components, folds_of, parse_rule, press
from monitor.stats.decomposition import decompose
from testbed.synthetic import process


def test_a_size_factor_points_upward_and_a_tie_goes_to_the_first_tag():
    values, vectors = decompose(np.array([[1, 0.6], [0.6, 1]]))
    assert values == pytest.approx([1.6, 0.4])
    assert vectors * np.sqrt(2) == pytest.approx(np.array([[1, 1], [1, -1]]))


def test_equal_eigenvalues_give_the_same_axes_under_rounding_error():
    matrix = 0.5 + 0.5 * np.eye(5)
    error = 1e-16 * np.random.default_rng(0).standard_normal((5, 5))
    assert decompose(matrix + error + error.T).eigenvectors == pytest.approx(decompose(matrix).eigenvectors)


def test_an_exact_relation_lowers_the_rank():
    rows = process(100, 3)
    assert decompose(np.corrcoef(np.column_stack([rows, rows.sum(axis=1)]).T)).rank == 3


@pytest.mark.parametrize("rule", [3, "3", "cpv:0.85", "kaiser", "scree", "parallel", "cv"])
def test_every_rule_finds_three_plain_drivers(rule):
    random = np.random.default_rng(0)
    rows = np.repeat(random.standard_normal((400, 3)), 4, axis=1) + 0.3 * random.standard_normal((400, 12))
    values = decompose(np.corrcoef(rows.T)).eigenvalues
    assert choose_components(rule, values, np.ones(12), 400, lambda: folds_of(rows / rows.std(axis=0))) == 3


def test_press_is_the_error_of_predicting_each_value_from_the_others():
    rows = process(60, 6)
    rows -= rows.mean(axis=0)
    kept, held = rows[:40], rows[40:]
    vectors = decompose(kept.T @ kept).eigenvectors
    expected = np.zeros(5)
    for count in range(1, 6):
        for tag in range(6):
            others = np.arange(6) != tag
            scores = np.linalg.lstsq(vectors[others, :count], held[:, others].T)[0]
            expected[count - 1] += ((held[:, tag] - vectors[tag, :count] @ scores) ** 2).sum()
    assert press([(kept.T @ kept, held.T @ held)]) == pytest.approx(expected)


@pytest.mark.parametrize("rule", [0, -1, 2.5, "cpv:85", "cpv:0", "elbow", ""])
def test_a_rule_that_makes_no_sense_is_refused(rule):
    with pytest.raises(InputError, match="components cannot be"):
        parse_rule(rule)

"""Fits against independent arithmetic, and on awkward data."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from monitor.errors import InputError
from monitor.records import Table
from monitor.soft_sensors.fitting import fit_soft_sensor

LINEAR = ["pls", "pcr", "mlr"]


def table_of(**columns):
    return Table(list(columns), np.column_stack(list(columns.values())))


def fit(table, **options):
    return fit_soft_sensor(table, "y", **options).targets["y"]


@pytest.mark.parametrize("shape", [(60, 8), (30, 50), (3000, 30)], ids=["small", "wide", "long"])
@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({"method": "pls"}, PLSRegression(2)),
        ({"method": "pls", "scale": "center"}, PLSRegression(2, scale=False)),
        ({"method": "pcr"}, make_pipeline(StandardScaler(), PCA(2, svd_solver="full"), LinearRegression())),
        (
            {"method": "pcr", "scale": "minmax"},
            make_pipeline(MinMaxScaler(), PCA(2, svd_solver="full"), LinearRegression()),
        ),
    ],
)
def test_each_fold_is_scaled_and_fitted_on_its_own_rows(plant, shape, options, peer):
    table = plant(*shape)
    expected = cross_val_predict(peer, table.values[:, :-1], table.values[:, -1], cv=KFold(10))
    assert fit(table, components=2, cv="blocked", **options).held_out.predicted == pytest.approx(
        expected, rel=1e-9
    )


def test_t_tests_of_least_squares(plant):
    table = plant(rows=25, inputs=1)
    line, target = stats.linregress(*table.values.T), fit(table, method="mlr")
    assert [target.standard_errors[0], target.p[0]] == pytest.approx([line.stderr, line.pvalue])


def test_the_jackknife_finds_the_input_that_matters():
    a, b, noise = np.random.default_rng(1).normal(size=(3, 80))
    table = table_of(a=a, b=b, y=2 * a + noise)
    target = fit(table, components=2)
    assert target.p[0] < 1e-6 < 0.05 < target.p[1]
    assert target.standard_errors == pytest.approx(fit(table, method="mlr").standard_errors, rel=0.3)


@pytest.mark.parametrize("method", LINEAR)
@pytest.mark.parametrize("scale", ["auto", "center", "minmax", "sum"])
def test_coefficients_are_in_original_units(method, scale):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 40)) * [[1], [1000]]
    target = fit(table_of(a=a, b=b, y=2 * a + 0.001 * b + 5), method=method, scale=scale)
    assert [target.intercept, *target.coefficients] == pytest.approx([5, 2, 0.001])
    assert np.isfinite(target.figures["f"])


@pytest.mark.parametrize("method", [*LINEAR, "cls", "network"])
def test_noise_predicts_nothing(method):
    values = np.random.default_rng(0).normal(size=(60, 31))
    result = fit_soft_sensor(Table([*map(str, range(30)), "y"], values), "y", method=method)
    assert result.targets["y"].figures["r2_cv"] < 0.05
    assert any("no better than its mean" in warning for warning in result.warnings)


@pytest.mark.parametrize("method", LINEAR)
def test_one_blank_cell_costs_its_row_at_every_stage(plant, method):
    table = plant(rows=46, inputs=7)
    without = fit(replace(table, values=np.delete(table.values, 5, axis=0)), method=method)
    table.values[5, 2] = np.nan
    blank = fit(table, method=method)
    assert blank.coefficients == pytest.approx(without.coefficients)
    assert blank.rmsecv_curve == pytest.approx(without.rmsecv_curve)


def test_the_units_of_an_input_change_nothing(plant):
    table = plant()
    rescaled = replace(table, values=table.values * [1e-10, 1e5, *[1] * 7])
    assert fit(rescaled).held_out.predicted == pytest.approx(fit(table).held_out.predicted)


def test_a_historians_code_for_a_failed_reading_is_not_learned(plant):
    table = plant()
    without = fit(replace(table, values=table.values[3:]))
    table.values[[0, 1, 2], [0, 4, -1]] = -9999, 1e300, -9999
    result = fit_soft_sensor(table, "y")
    assert result.targets["y"].coefficients == pytest.approx(without.coefficients)
    assert "x0 (-9999), x4 (1e+300), y (-9999)" in result.notes[0]


def test_a_constant_input_is_named(plant):
    table = plant(rows=1000)
    table.values[:, 0] = 14.62
    assert fit_soft_sensor(table, "y").set_aside == {"x0": "constant at 14.62"}


@pytest.mark.parametrize("rows", [50, 9000])
def test_an_input_that_moves_in_one_fold_only_is_harmless(plant, rows):
    table = plant(rows=rows)
    table.values[:, 0] = np.arange(rows) == 3
    assert fit(table).figures["r2_cv"] > 0.95


@pytest.mark.parametrize("method", LINEAR)
def test_an_input_that_is_the_sum_of_two_others(method):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 50))
    options = {} if method == "mlr" else {"components": 3}
    result = fit_soft_sensor(table_of(a=a, b=b, c=a + b, y=a + noise / 10), "y", method=method, **options)
    assert np.abs(result.targets["y"].coefficients).max() < 1
    assert ("collinear exactly" if method == "mlr" else "support only 2 components") in result.warnings[0]


@pytest.mark.parametrize("method", ["pls", "pcr"])
def test_more_components_than_a_fold_allows(plant, method):
    assert np.isfinite(fit(plant(rows=5, inputs=100), method=method).rmsecv_curve).all()
    assert np.isfinite(fit(plant(rows=12, inputs=100), method=method, components=9, cv=2).rmsecv_curve).all()


def test_cls_unmixes_spectra_whose_fractions_sum_to_one():
    random = np.random.default_rng(0)
    pure, fractions = random.uniform(size=(3, 40)), random.dirichlet([1, 1, 1], 20)
    table = Table([*"abc", *map(str, range(40))], np.hstack([fractions, fractions @ pure + 0.2]))
    sensor = fit_soft_sensor(table, ["a", "b", "c"], method="cls").sensor
    assert sensor.predict({}, [[0.7, 0.1, 0.2]] @ pure + 0.2).values[0] == pytest.approx([0.7, 0.1, 0.2])


@pytest.mark.parametrize("method", ["pls", "network"])
def test_targets_measured_on_different_rows_each_keep_their_own(plant, method):
    table = plant(rows=400)
    table.values[np.arange(400) % 8 != 0, 0] = np.nan
    table.values[np.arange(400) % 5 != 1, -1] = np.nan
    result = fit_soft_sensor(table, ["y", "x0"], method=method)
    predicted = result.sensor.predict({}, table.values[:, 1:-1]).values
    assert [target.figures["rows"] for target in result.targets.values()] == [80, 50]
    for column, target in enumerate(result.targets.values()):
        assert predicted[target.fitted.rows, column] == pytest.approx(target.fitted.predicted)


def test_lags_find_a_delay_and_do_not_reach_across_a_gap():
    a = np.random.default_rng(0).normal(size=200)
    y = 3 * np.roll(a, 2)
    y[100:102] = 99
    times = 60.0 * np.arange(200) + 86400 * (np.arange(200) >= 100)
    result = fit_soft_sensor(replace(table_of(a=a, y=y), times=times), "y", lags=2, method="mlr").as_dict()
    assert result["targets"]["y"]["coefficients"] == pytest.approx({"a": 0, "a[-1]": 0, "a[-2]": 3})
    assert result["cv"] == "10 contiguous blocks"


def test_the_network_learns_a_curve_and_is_seeded():
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 150))
    table = table_of(a=a, b=b, y=a**2 + a * b)
    first, again, other = (fit(table, method="network", seed=seed) for seed in (1, 1, 2))
    assert fit(table).figures["r2_cv"] < 0.1 < 0.95 < first.figures["r2_cv"]
    assert (first.fitted.predicted == again.fitted.predicted).all()
    assert (first.fitted.predicted != other.fitted.predicted).any()


def test_the_network_drops_small_components(plant):
    assert fit(plant(), method="network", min_share=0.02).fit.components == 3


def test_test_rows_take_no_part_in_the_fit(plant):
    table = plant()
    alone = fit(replace(table, values=table.values[:240]))
    table.values[240:, -1] += 10
    tested = fit(table, test_share=0.2)
    assert tested.coefficients == pytest.approx(alone.coefficients)
    assert tested.agreement["test"]["intercept"] == pytest.approx(-10, abs=2)
    assert tested.figures["margin"] > 10


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"cv": "1"}, "--cv takes"),
        ({"cv": 50}, "only 20 are usable"),
        ({"lags": 10**9}, "use fewer lags"),
        ({"lags": 3, "method": "mlr"}, "use --method pls"),
        ({"components": 0}, "components cannot be"),
        ({"components": 2, "method": "mlr"}, "no components"),
        ({"exclude": ["nothing"]}, "no tag nothing"),
        ({"exclude": [f"x{number}" for number in range(8)]}, "no tag is left"),
        ({"test_share": 0.95}, "needs 4 values"),
        ({"test_share": 0.001}, "no test row"),
    ],
)
def test_a_refusal_names_its_cause(plant, options, complaint):
    with pytest.raises(InputError, match=complaint):
        fit(plant(rows=20), **options)


def test_a_pump_that_seldom_runs_is_no_error(plant):
    table = plant(rows=1000)
    flow = np.random.default_rng(1).normal(0, 0.01, 1000)
    flow[500:510] += 50
    # A historian's averages ramp out of a code.
    flow[700:703] = -9999, -9999, -7000
    table.values[:, 0] = flow
    result = fit_soft_sensor(table, "y")
    assert result.notes[0] == "outliers taken as missing: 3, in x0 (-9999)"
    assert result.targets["y"].figures["rows"] == 997


def test_an_outlier_is_found_in_a_sparse_target_of_a_long_table(plant):
    table = plant(rows=20_000)
    table.values[np.arange(20_000) % 100 != 1, -1] = np.nan
    table.values[501, -1] = -9999
    assert fit(table).figures["r2_cv"] > 0.95


def test_an_outlier_in_a_test_row_does_not_widen_the_interval(plant):
    table, test = plant(), plant(seed=1)
    table.values[-5, -1] = test.values[5, -1] = -9999
    assert fit_soft_sensor(table, "y", test_share=0.2).sensor.margins[0] < 1.5
    result = fit_soft_sensor(plant(), "y", test)
    assert result.sensor.margins[0] < 1.5
    assert "y (-9999)" in result.notes[-1]


def test_a_lab_value_held_until_the_next_counts_once(plant):
    held, sparse = plant(rows=1000, timed=True), plant(rows=1000, timed=True)
    held.values[:, -1] = held.values[::20, -1].repeat(20)
    sparse.values[np.arange(1000) % 20 != 0, -1] = np.nan
    result = fit_soft_sensor(held, "y")
    assert result.targets["y"].coefficients == pytest.approx(fit(sparse).coefficients)
    assert "only its 50 new values" in result.notes[0]
    # Without times, these are replicates.
    assert fit(replace(held, times=None)).figures["rows"] == 1000

"""Published results, and the targets on public data, through the real command."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

from testbed.support import pcamon, pcamon_json

LDPE_TARGETS = ["Conv", "Mn", "Mw", "LCB", "SCB"]


def equation(target):
    return [target["intercept"], *target["coefficients"].values()]


def malinvaud(data, *options):
    return pcamon_json(
        "regress",
        data / "reference/malinvaud_1949_59.csv",
        "--target",
        "IMPORT",
        "--exclude",
        "YEAR",
        *options,
    )


def test_least_squares_on_malinvaud(data):
    result = malinvaud(data, "--method", "mlr")
    target = result["targets"]["IMPORT"]
    assert equation(target) == approx([-10.128, -0.0514, 0.587, 0.2869], abs=1e-4)
    assert [target["r2"], target["f"], target["f_critical"]] == approx([0.9919, 285.61, 8.4513], rel=1e-5)
    assert result["condition_number"] == approx((1.9992 / 0.0027) ** 0.5, rel=0.01)
    assert "collinear" in result["warnings"][0]


@pytest.mark.parametrize("components", [2, "cpv:0.85"])
def test_pcr_on_malinvaud(data, components):
    result = malinvaud(data, "--method", "pcr", "--components", components)
    target = result["targets"]["IMPORT"]
    assert equation(target) == approx([-9.130, 0.0728, 0.6092, 0.1063], abs=2e-4)
    assert target["score_coefficients"] == approx([3.135, 0.869], abs=5e-4)
    assert [target["r2"], target["f"]] == approx([0.98828, 337.23], rel=1e-5)
    assert 3 * np.array(result["x_variance"]) == approx([1.9992, 0.9982], abs=5e-5)


def test_the_printed_tables_give_the_equation_on_the_scores(data):
    path = data / "reference/malinvaud_1949_59.csv"
    printed = pcamon("regress", path, "--target", "import", "--exclude", "YEAR", "--method", "pcr").stdout
    assert "21.891 +3.135 t1 +0.86922 t2" in printed
    assert "337.23" in printed


def test_least_squares_on_hald_cement(data):
    result = pcamon_json("regress", data / "reference/hald_cement.csv", "--target", "y", "--method", "mlr")
    assert equation(result["targets"]["y"]) == approx([62.405, 1.5511, 0.5102, 0.1019, -0.1441], rel=4e-4)


def test_leave_one_out_pls_on_gasoline_matches_r(data, tmp_path):
    lines = (data / "reference/gasoline_nir.csv").read_text().splitlines()
    (tmp_path / "fit.csv").write_text("\n".join(lines[:51]))
    (tmp_path / "test.csv").write_text("\n".join([lines[0], *lines[51:]]))
    options = ["--target", "octane", "--scale", "center", "--cv", "loo", "--test", tmp_path / "test.csv"]
    result = pcamon_json("regress", tmp_path / "fit.csv", *options)
    assert result["rmsecv"][:6] == approx([1.357, 0.2966, 0.2524, 0.2476, 0.2398, 0.2319], abs=6e-5)
    assert result["components"] == 6
    assert result["targets"]["octane"]["test"]["rows"] == 10


def test_pls_on_ldpe_matches_simca(data, tmp_path):
    targets = [word for name in LDPE_TARGETS for word in ("--target", name)]
    pcamon("regress", data / "ldpe/LDPE.csv", *targets, "--components", 6, "--export", tmp_path)

    def ours(name):
        return pd.read_csv(tmp_path / f"{name}.csv").iloc[:, 1:]

    def simca(name):
        return np.loadtxt(data / f"ldpe/{name}.csv", delimiter=",")

    signs = np.sign((ours("weights_1").to_numpy() * simca("W")).sum(axis=0))
    assert ours("weights_1").to_numpy() * signs == approx(simca("W"), abs=1e-4)
    assert ours("loadings_1").to_numpy() * signs == approx(simca("P"), abs=1e-4)
    assert ours("scores_1").to_numpy()[:, :6] * signs == approx(simca("T"), abs=1e-3)
    assert ours("scores_1")["T2"].to_numpy() == approx(simca("Hotellings_T2_A6"), abs=1e-3)
    fitted = np.column_stack([ours(f"predictions_{number}")["fitted"] for number in range(1, 6)])
    assert fitted == approx(simca("Yhat_A6"), rel=1e-4)


@pytest.mark.parametrize(
    ("options", "lowest", "highest"),
    [
        ([], 1.75, 2.6),
        (["--method", "network"], 0, 0.8),
        (["--method", "network", "--components", 10], 0, 0.8),
    ],
)
def test_fat_in_tecator(data, options, lowest, highest):
    others = ["--exclude", "water", "--exclude", "protein"]
    result = pcamon_json(
        "regress", data / "reference/tecator.csv", "--target", "fat", *others, "--test-share", 0.2, *options
    )
    test = result["targets"]["fat"]["test"]
    assert test["rows"] == 43
    assert lowest < test["rmse"] < highest


def test_the_debutanizer_needs_lags(data):
    def r2(*options):
        path = data / "reference/debutanizer.txt"
        return pcamon_json("regress", path, "--target", "y", "--test-share", 0.5, *options)["targets"]["y"][
            "test"
        ]["r2"]

    assert r2() < 0
    assert r2("--lags", 20, "--components", 2) == approx(0.53, abs=0.005)
    assert r2("--lags", 40) > 0.5


def test_the_kamyr_digester_keeps_its_rows_despite_empty_cells(data):
    result = pcamon_json("regress", data / "reference/kamyr_digester.csv", "--target", "Y-Kappa")
    target = result["targets"]["Y-Kappa"]
    assert target["rows"] > 290
    assert target["r2_cv"] > 0.3
    assert any("estimated" in note for note in result["notes"])


def test_automatic_lags_on_the_debutanizer(data):
    path = data / "reference/debutanizer.txt"
    result = pcamon_json("regress", path, "--target", "y", "--test-share", 0.5, "--lags", "auto")
    assert result["targets"]["y"]["test"]["r2"] >= 0.55


def test_sulfur_lab_values_by_their_sample_times_or_by_a_fixed_delay(data):
    def r2(column, *options):
        files = [data / "hard/sulfur_process.csv", data / "hard/sulfur_lab.csv"]
        fixed = ["--target", "SO2", "--lags", 10, "--period", "1m", "--test-share", 0.3]
        result = pcamon_json("regress", *files, *fixed, "--time-column", f"sulfur_lab.csv={column}", *options)
        return result["targets"]["SO2"]["test"]["r2"]

    assert r2("Reported") < 0.1
    assert r2("Sampled") == approx(0.78, abs=0.01)
    assert r2("Reported", "--lab-delay", "45m") == approx(0.78, abs=0.02)

"""Known answers, exports and refusals, through the real command."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import FactorAnalysis

from testbed.support import pcamon, pcamon_json


def test_benzene_and_xylene_centred(data):
    result = pcamon_json("analyze", data / "reference/benzene_xylene.csv", "--scale", "center")
    assert result["eigenvalues"][0] == pytest.approx(155.59, abs=0.005)
    expected = [17.67, 10.58, 10.64, 4.96, -5.67, -10.61, -12.73, -14.84]
    assert [row[0] for row in result["scores"]] == pytest.approx(expected, abs=0.01)


def test_malinvaud_eigenvalues(data):
    path = data / "reference/malinvaud_1949_59.csv"
    result = pcamon_json("analyze", path, "--exclude", "YEAR", "--exclude", "IMPORT")
    assert result["eigenvalues"] == pytest.approx([1.9992, 0.9982, 0.0027], abs=5e-5)


def test_usarrests_matches_prcomp(data):
    result = pcamon_json("analyze", data / "reference/usarrests.csv")
    assert np.sqrt(result["eigenvalues"]) == pytest.approx(
        [1.5748783, 0.9948694, 0.5971291, 0.4164494], abs=1e-7
    )


@pytest.mark.parametrize("method", ["pca", "factor"])
@pytest.mark.parametrize("rank", ["eigenvalue", "sum"])
def test_shanghai_and_beijing_lead_the_cities(data, method, rank):
    result = pcamon_json("analyze", data / "reference/cities.csv", "--rank", rank, "--method", method)
    assert result["eigenvalues"][:3] == pytest.approx([6.6164, 1.6112, 0.8982], abs=5e-5)
    assert result["components"] == 3
    assert sorted(result["rank"]) == list(range(1, 25))
    assert {result["labels"][result["rank"].index(place)] for place in (1, 2)} == {"上海", "北京"}


@pytest.mark.filterwarnings("ignore:FactorAnalysis did not converge")
@pytest.mark.parametrize(
    ("name", "count"), [("reference/usarrests", 1), ("reference/cities", 3), ("tep/d00", 8)]
)
def test_factors_are_as_likely_as_scikit_learns(data, name, count):
    result = pcamon_json("analyze", data / f"{name}.csv", "--method", "factor", "--components", count)
    values = pd.read_csv(data / f"{name}.csv")[result["tags"]].to_numpy()
    scaled = values / values.std(axis=0)
    peer = FactorAnalysis(count, svd_method="lapack", tol=1e-5).fit(scaled).score(scaled)
    assert -1e-5 < result["log_likelihood"] - (peer - np.log(values.std(axis=0)).sum()) < 0.01


def test_the_tables_are_printed_and_exported(data, tmp_path):
    printed = pcamon(
        "analyze", data / "reference/cities.csv", "--rank", "eigenvalue", "--export", tmp_path / "out"
    ).stdout
    assert "3 components hold 91.3% of the variance" in printed
    assert printed.split("Ranking")[1].splitlines()[2].split()[:2] == ["上海", "1"]
    tables = {path.stem: pd.read_csv(path, index_col=0) for path in (tmp_path / "out").iterdir()}
    assert set(tables) == {"matrix", "eigenvalues", "rules", "eigenvectors", "loadings", "scores", "ranking"}
    source = pd.read_csv(data / "reference/cities.csv", index_col=0)
    np.testing.assert_allclose(tables["matrix"], source.corr())
    np.testing.assert_allclose(tables["loadings"]["PC2"], source.corrwith(tables["scores"]["PC2"]))
    assert tables["rules"]["components"]["kaiser"] == 2


def test_a_formula_in_a_name_is_exported_as_text(tmp_path):
    (tmp_path / "in.csv").write_text("name,=1+1,b\n=2+2,1,2\nq,2,1\nr,4,7\ns,3,3\n")
    pcamon("analyze", tmp_path / "in.csv", "--export", tmp_path / "out")
    cells = [
        cell
        for path in (tmp_path / "out").iterdir()
        for cell in pd.read_csv(path, header=None).to_numpy().flat
    ]
    assert any("1+1" in str(cell) for cell in cells)
    assert not any(str(cell).startswith("=") for cell in cells)


def test_too_many_components_is_bad_input(data):
    refused = pcamon("analyze", data / "reference/usarrests.csv", "--components", 9, status=2)
    assert "only 4 independent directions" in refused.stderr


def test_the_marks_of_a_recording_are_not_variables(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
    frame["pcamon_alarm"], frame["pcamon_stopped"] = (frame.a > 1).astype(int), (frame.b > 1).astype(int)
    frame.to_csv(path := tmp_path / "recorded.csv", index=False)
    assert pcamon_json("analyze", path)["tags"] == ["a", "b", "c"]
    assert pcamon_json("regress", path, "--target", "c")["inputs"] == ["a", "b"]

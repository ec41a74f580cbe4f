import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import monitor
from monitor.tables import read_table
from testbed.support import pcamon, pcamon_json


@pytest.fixture
def wine():
    """Four tags, so that some rows are misjudged."""
    frame = load_wine(as_frame=True).frame
    return frame.iloc[:, :4].assign(kind=frame["target"].map({0: "bad", 1: "fault", 2: "OK"}))


def lda(data, **options):
    return monitor.analyze(data, **{"method": "lda", "groups": "KIND", **options})


def test_the_command_agrees_with_scikit_learn(wine, tmp_path):
    wine.to_csv(path := tmp_path / "wine.csv", index=False)
    options = [path, "--method", "lda", "--groups", "kind"]
    found = pcamon_json("analyze", *options, "--export", tmp_path / "out", "--report", tmp_path / "r.html")
    x, y = wine.iloc[:, :4], wine["kind"]
    folds = PredefinedSplit(y.groupby(y).cumcount() * 10 // y.groupby(y).transform("size"))
    expected = cross_val_predict(LinearDiscriminantAnalysis(), x, y, cv=folds)
    assert found["groups"] == ["bad", "fault", "OK"]
    assert found["predicted"] == expected.tolist()
    assert found["confusion"] == confusion_matrix(y, expected, labels=found["groups"]).tolist()
    assert 0.7 < found["accuracy"] < 0.95
    assert found["f"] == pytest.approx(f_classif(x, y)[0])
    assert pd.read_csv(tmp_path / "out/separation.csv")["tag"][0] == "alcohol"
    assert pd.read_csv(tmp_path / "out/scores.csv")["predicted"].tolist() == found["predicted"]
    # A wide chart is drawn a second time, for phones.
    assert (tmp_path / "r.html").read_text().count("<svg") == 3
    assert f"puts {found['accuracy']:.1%} in their own group" in pcamon("analyze", *options).stdout


@pytest.mark.parametrize(
    "names", [(2, 7, 10), (0.5, 1.5, 2.5), ("1", "2a", "3"), ("off", "on", "Shutdown"), ("1 h", "2 h", "4 h")]
)
def test_any_labels_in_any_kind_of_data_give_the_same_groups(wine, names, tmp_path):
    renamed = wine.assign(kind=wine["kind"].map(dict(zip(["bad", "fault", "OK"], names, strict=True))))
    renamed.to_csv(path := tmp_path / "wine.csv", index=False)
    for result in [
        lda(renamed.iloc[:, ::-1]),
        lda(renamed.astype({"kind": "category"})),
        lda(pl.read_csv(path, infer_schema_length=None)),
        lda(renamed.to_numpy(), tags=list(renamed)),
        lda(path),
    ]:
        assert sorted(result.groups) == sorted(map(str, names))
        assert result.actual.tolist() == renamed["kind"].astype(str).tolist()
        assert result.eigenvalues == pytest.approx(lda(wine).eigenvalues)


def test_a_table_that_was_read_beforehand_has_its_groups_as_labels(wine, tmp_path):
    wine.assign(kind=wine["kind"] + " wine").replace("bad wine", "sour").to_csv(
        tmp_path / "w.csv", index=False
    )
    assert lda(read_table([tmp_path / "w.csv"])).accuracy == lda(wine).accuracy


def test_entries_follow_the_callers_rows(wine):
    wine.index = pd.date_range("2026-03-01", periods=len(wine), freq="h")
    shuffled = wine.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(lda(shuffled).to_frame(), lda(wine).to_frame().loc[shuffled.index])


def test_rows_with_no_group_or_a_lone_one_are_classified_and_named(wine):
    wine.loc[[0, 170], "kind"] = [None, "odd"]
    wine.iloc[5, :4] = np.nan
    result = lda(wine)
    assert result.rows_used == len(wine) - 3
    learned = wine.drop([0, 5, 170])
    theirs = LinearDiscriminantAnalysis().fit(learned.iloc[:, :4], learned["kind"])
    assert result.predicted[[0, 170]].tolist() == theirs.predict(wine.iloc[[0, 170], :4]).tolist()
    assert result.predicted[5] is None
    assert "odd" in result.notes[-1]


def test_with_more_tags_than_rows_noise_separates_nothing_and_a_difference_is_found():
    random, kinds = np.random.default_rng(0), np.arange(60) % 2
    noise = pd.DataFrame(random.normal(size=(60, 200)) + random.normal(size=(60, 1))).assign(kind=kinds)
    assert lda(noise).accuracy < 0.7
    noise.iloc[:, :10] += 2 * kinds[:, None]
    result = lda(noise)
    assert result.accuracy > 0.9
    assert set(result.tag_order[:10]) == set(range(10))
    assert "shrunk" in result.notes[-1]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"groups": None}, "needs --groups"),
        ({"groups": "colour"}, "no tag colour"),
        ({"groups": "id"}, "needs 2 to 200 groups"),
        ({"groups": "site"}, "has 1 such"),
        ({"method": "pca"}, "go with --method lda"),
        ({"rank": "sum"}, "do not go with"),
        ({"shrinkage": 2}, "from 0 to 1"),
    ],
)
def test_a_slip_is_named(wine, options, complaint):
    with pytest.raises(monitor.InputError, match=complaint):
        lda(wine.assign(id=np.arange(len(wine)), site="north"), **options)

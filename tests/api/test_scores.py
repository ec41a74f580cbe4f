"""`model.score` and `model.transform`, on a caller's rows."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import monitor
from monitor.demo.reactor import TAGS
from monitor.detectors import METHODS
from testbed import plant
from testbed.support import DATA, need, pcamon


@pytest.fixture
def faulty():
    rows = plant.shift((100, {}), (40, plant.FAULT), (60, {}))
    return pd.DataFrame(rows, pd.to_datetime(plant.times(200), unit="s"), TAGS)


def test_the_sewage_works_give_the_same_dates_as_they_are_and_sorted():
    need((path := DATA / "hard" / "sewage_works.csv").exists(), f"{path} is absent")
    frame = pd.read_csv(path, index_col="date", na_values="?")
    frame.index = pd.to_datetime(frame.index, format="%d/%m/%y")
    assert not frame.index.is_monotonic_increasing
    model, ordered = monitor.train(frame), frame.sort_index()
    dates = frame.index[model.score(frame).exceeded]
    assert len(dates) > 3
    assert sorted(dates) == list(ordered.index[model.score(ordered).exceeded])


@pytest.mark.parametrize("method", METHODS)
def test_everything_follows_the_callers_rows_whatever_the_columns_order_and_case(method, faulty):
    model, order = plant.trained(method), np.random.default_rng(0).permutation(200)
    mixed = faulty.iloc[order, ::-1].rename(columns=str.lower)
    plain, scores = model.score(faulty), model.score(mixed)
    pd.testing.assert_frame_equal(scores.to_frame(), plain.to_frame().iloc[order])
    assert scores.to_frame().index.equals(mixed.index)
    for name in ("q", "exceeded", "alarm", "quality", "suspect"):
        assert getattr(scores, name) == pytest.approx(getattr(plain, name)[order])
    assert scores.contributions == pytest.approx(plain.contributions[order])
    assert scores.expected == pytest.approx(plain.expected[order])
    assert model.transform(mixed) == pytest.approx(model.transform(faulty)[order])

    row = int(np.flatnonzero(order == 130)[0])
    suspect, column = scores.suspects(row)[0], model.tags.index("TI104")
    assert (suspect.tag, suspect.value) == ("TI104", mixed["ti104"].iloc[row])
    assert scores.suspects(row - 200) == scores.suspects(row)
    assert scores.contributions[row].argmax() == column
    assert scores.contributions[row].sum() == pytest.approx(1)
    assert scores.to_frame("expected")["TI104"].iloc[row] == suspect.expected


def test_polars_gets_polars_with_the_columns_of_the_command(faulty, tmp_path):
    model = plant.trained()
    model.save(tmp_path / "m")
    faulty.to_csv(tmp_path / "in.csv", index_label="time")
    written = pl.read_csv(io.StringIO(pcamon("score", tmp_path / "m", tmp_path / "in.csv").stdout))
    scores = model.score(pl.read_csv(tmp_path / "in.csv").reverse())
    frame = scores.to_frame().reverse()
    assert frame.columns == written.columns[1:]
    assert frame["q"].to_numpy() == pytest.approx(written["q"].to_numpy(), rel=1e-4)
    assert frame["suspect"].to_list() == written["suspect"].to_list()
    assert scores.to_frame("contributions").columns == model.tags
    assert model.score(faulty.to_numpy()[:3]).to_frame().schema["suspect"] == pl.String


def test_repeated_and_skipped_rows_keep_their_places(faulty):
    twice = faulty.iloc[[*range(200), 120, 5]]
    scores = plant.trained().score(twice, end=faulty.index[150].isoformat())
    assert list(scores.quality[[120, 150, 199, 200]]) == ["good", "skipped", "skipped", "thinned"]
    assert scores.to_frame().index.equals(twice.index)
    assert scores.suspects(150) == []
    assert scores.suspects(120)[0].tag == "TI104"
    assert np.isnan(scores.contributions[150:]).all()
    assert np.isfinite(scores.expected[:150]).all()


@pytest.mark.parametrize("time", [None, "soon"])
def test_a_row_with_no_readable_time_is_named_and_never_dropped(faulty, time):
    frame = faulty.reset_index(drop=True).assign(time=faulty.index.astype(str))
    frame.loc[7, "time"] = time
    with pytest.raises(monitor.InputError, match="row 8 is not a time"):
        plant.trained().score(frame)


def test_an_array_that_is_used_again_never_gives_the_contributions_of_other_rows(faulty, monkeypatch):
    model, rows = plant.trained(), faulty.to_numpy(copy=True)
    right, small = model.score(rows).contributions, model.score(rows)
    monkeypatch.setattr("monitor.api.scores._MAX_COPIED", 0)
    large = model.score(rows)
    rows[:, 0] += 5
    assert small.contributions == pytest.approx(right)
    with pytest.raises(monitor.InputError, match="changed since"):
        _ = large.contributions


@pytest.mark.parametrize("method", METHODS)
def test_loadings_eigenvalues_and_scores_are_those_of_the_correlation_matrix(method, frame):
    model = monitor.train(frame, method=method, components=2, keep_upsets=True)
    values, vectors = np.linalg.eigh(frame.corr())
    assert model.eigenvalues == pytest.approx(values[::-1], abs=1e-3)
    assert abs(model.loadings) == pytest.approx(abs(vectors[:, :-3:-1]), abs=1e-3)
    assert np.cov(model.transform(frame).T) == pytest.approx(np.diag(model.eigenvalues[:2]), abs=0.02)


def test_a_missing_value_is_projected_at_what_is_expected_of_it(faulty):
    model, holed = plant.trained(), faulty.copy()
    holed.iloc[50, 0] = holed.iloc[60] = np.nan
    scores = model.transform(holed)
    assert scores[50] == pytest.approx(model.transform(faulty)[50], abs=0.3)
    assert np.isnan(scores[60]).all()


def test_a_model_from_a_file_draws_what_the_file_holds(tmp_path):
    plant.trained().save(tmp_path / "m")
    assert set(monitor.load_model(tmp_path / "m").figures()) == {"Scree plot", "Cumulative variance"}

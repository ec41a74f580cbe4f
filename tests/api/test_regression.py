import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import monitor
from monitor.soft_sensors.fitting import fit_soft_sensor
from testbed.support import pcamon


@pytest.fixture
def result(frame):
    return monitor.regress(frame, target="kappa", lags=3)


def test_lags_go_by_time_and_predictions_by_the_callers_rows(result, frame, shuffled):
    predicted = result.predict(shuffled)
    assert_series_equal(predicted, result.predict(frame).loc[shuffled.index])
    assert set(shuffled.index[predicted.isna()]) == set(frame.index[:3])
    assert (predicted - shuffled["Kappa"]).std() < 0.1


def test_the_fits_own_rows_are_the_callers(frame, shuffled):
    ordered, result = (fit_soft_sensor(data, "Kappa", lags=3, test_share=0.25) for data in (frame, shuffled))
    assert_frame_equal(result.to_frame(), ordered.to_frame().loc[shuffled.index])
    target = result.targets["Kappa"]
    for pairs in (target.fitted, target.held_out, target.tested):
        assert shuffled["Kappa"].to_numpy()[pairs.rows] == pytest.approx(pairs.measured)
    assert set(result.to_frame()["Kappa_tested"].dropna().index) == set(frame.index[300:])


def test_a_test_frame_has_rows_of_its_own(frame):
    test = frame[300:][::-1]
    tested = monitor.regress(frame[:300], "Kappa", test=test, lags=3).targets["Kappa"].tested
    assert len(tested.rows) == 97
    assert test["Kappa"].to_numpy()[tested.rows] == pytest.approx(tested.measured)


def test_every_kind_of_data_is_predicted_as_the_command_predicts(result, frame, tmp_path):
    frame.to_csv(path := tmp_path / "data.csv")
    result.save(tmp_path / "kappa.model")
    pcamon("score", tmp_path / "kappa.model", path, "-o", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")
    for data, kind in [
        (frame.drop(columns="Kappa").iloc[:, ::-1].rename(columns=str.lower), pd.Series),
        (pl.read_csv(path), pl.Series),
        (frame.to_numpy(), np.ndarray),
        (frame.to_numpy()[:, :4].tolist(), np.ndarray),
        (path, np.ndarray),
    ]:
        assert isinstance(predicted := result.predict(data), kind)
        assert np.asarray(predicted) == pytest.approx(written["Kappa_predicted"].to_numpy(), nan_ok=True)
    for name, column in result.predict(frame, intervals=True).items():
        assert column.to_numpy(float) == pytest.approx(written[name].to_numpy(), nan_ok=True)


def test_several_targets_give_a_frame_and_columns_may_be_numbers(frame):
    numbered = pd.DataFrame(frame.to_numpy(), columns=[900, 902, 904, 906, 908])
    predicted = monitor.regress(numbered, [900, 902], exclude=908).predict(numbered)
    assert list(predicted) == ["900_predicted", "902_predicted"]
    assert predicted["902_predicted"].corr(numbered[902]) > 0.5


def test_an_array_of_the_wrong_width_is_refused(result):
    with pytest.raises(monitor.InputError, match="the rows have 3 columns"):
        result.predict(np.ones((5, 3)))


def test_a_target_is_found_as_it_was_asked_for(result):
    assert result.targets["kappa"] is result.targets["Kappa"]
    with pytest.raises(KeyError, match="A"):
        result.targets["A"]


def test_records_are_refused_as_what_they_are(result, frame):
    for rows in (frame.to_dict("records"), frame.to_records(index=False), [frame, frame]):
        with pytest.raises(monitor.InputError, match="one DataFrame"):
            result.predict(rows)


def test_a_saved_soft_sensor_loads_and_predicts_as_it_did(result, frame, shuffled, tmp_path):
    result.save(path := tmp_path / "kappa.model")
    loaded = monitor.load_model(path)
    assert_frame_equal(loaded.predict(shuffled, intervals=True), result.predict(shuffled, intervals=True))
    inputs = frame[loaded.tags].to_numpy()
    assert loaded.predict(inputs) == pytest.approx(result.predict(frame).to_numpy(), nan_ok=True)
    with pytest.raises(monitor.PcamonError, match="wrong kind"):
        monitor.train(frame, like=path)

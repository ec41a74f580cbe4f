import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import monitor
from monitor.analysis import Analysis, analyze
from monitor.tables import read_table
from testbed.support import pcamon_json


@pytest.mark.parametrize("call", [analyze, monitor.analyze])
def test_entries_follow_the_callers_rows_whatever_their_order_in_time(call, frame, shuffled):
    ordered, result = call(frame, rank="sum"), call(shuffled, rank="sum")
    assert isinstance(result, Analysis)
    assert_frame_equal(result.to_frame(), ordered.to_frame().loc[shuffled.index])
    assert result.scores[:, 0].tolist() == result.to_frame()["PC1"].tolist()
    assert shuffled.index[result.rank.index(1)] == frame.index[ordered.rank.index(1)]
    assert np.array_equal(result.table.values, shuffled.to_numpy())


def test_every_kind_of_data_gives_the_commands_answer(frame, tmp_path):
    frame.to_csv(path := tmp_path / "data.csv")
    expected = np.array(pcamon_json("analyze", path, "--components", 2, "--log", "B")["scores"])
    for data, named in [
        (frame, {}),
        (pl.read_csv(path), {}),
        (pl.scan_csv(path), {}),
        (frame.to_numpy(), {"tags": list(frame)}),
        (path, {}),
        (read_table([path]), {}),
    ]:
        result = monitor.analyze(data, components=2, log="b", **named)
        assert result.scores == pytest.approx(expected, abs=1e-9)
        assert isinstance(result.to_frame(), pd.DataFrame if data is frame else pl.DataFrame)


@pytest.mark.parametrize("method", ["pca", "factor"])
def test_column_order_and_letter_case_do_not_matter(frame, method):
    other = frame.iloc[:, ::-1].rename(columns=str.lower)
    one, two = (
        monitor.analyze(data, method=method, components=1, exclude="KAPPA") for data in (frame, other)
    )
    assert two.scores == pytest.approx(one.scores, abs=1e-3)
    assert two.tables()["loadings"].loc["c"].tolist() == pytest.approx(
        one.tables()["loadings"].loc["C"].tolist(), abs=1e-3
    )


def test_an_unknown_option_is_named(frame):
    with pytest.raises(monitor.InputError, match=r"no option compnents.*components"):
        monitor.analyze(frame, compnents=2)

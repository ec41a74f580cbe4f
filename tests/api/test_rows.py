import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.api.rows import read_rows
from monitor.tables import ReadOptions


def there_and_back(data, tags=None, times=None, **options):
    table, rows = read_rows(data, tags, times, ReadOptions(**options))
    assert (np.diff(table.times) >= 0).all()
    return rows.frame({"x": rows.restore(table.arranged(["x"])[:, 0])})


@given(st.lists(st.integers(0, 20), min_size=1, max_size=30))
def test_any_order_of_times_with_repeats_comes_back_as_it_was(minutes):
    x, seconds = np.arange(len(minutes)) + 0.5, 1.7e9 + 60.0 * np.array(minutes)
    frame = pd.DataFrame({"x": x, "time": pd.to_datetime(seconds, unit="s")}, index=minutes)
    assert there_and_back(frame).equals(frame[["x"]])
    assert there_and_back(pl.from_dict(frame.to_dict("list")))["x"].to_list() == x.tolist()
    assert there_and_back(x[:, None], ["x"], seconds)["x"].to_list() == x.tolist()


def test_rows_that_are_not_chosen_keep_their_places(shuffled):
    table, rows = read_rows(shuffled, None, None, ReadOptions(start="2026-03-01T01:00"))
    chosen = shuffled.index >= "2026-03-01T01:00"
    assert rows.restore(np.ones(len(table.values), bool)).tolist() == chosen.tolist()
    assert rows.restore(table.values[:, 0]) == pytest.approx(shuffled["A"].where(chosen), nan_ok=True)
    assert set(rows.restore(np.full(len(table.values), "good", object))[~chosen]) == {None}


def test_rows_that_reading_made_carry_their_times(shuffled, frame, tmp_path):
    data = shuffled.rename(columns={"A": "x"})
    coarse = there_and_back(data, period="10m")
    assert coarse.index.tolist() == frame.index[::10].tz_localize("UTC").tolist()
    assert coarse["x"].tolist() == frame["A"][::10].tolist()
    data.to_csv(tmp_path / "data.csv")
    from_file = there_and_back(tmp_path / "data.csv")
    assert from_file["time"].to_list() == frame.index.tz_localize("UTC").tolist()

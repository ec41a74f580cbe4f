import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from monitor.tables import read_table
from testbed.support import pcamon


@pytest.mark.parametrize(
    "name",
    [
        "datalink.xlsx",
        "dcs_chinese.csv",
        "excel_german.csv",
        "grafana_excel.csv",
        "historian_long.csv",
        "newest_first.csv",
        "pi_wide.csv",
    ],
)
def test_every_export_is_the_clean_table(data, name):
    clean = pd.read_csv(data / "exports/clean.csv", index_col="time", parse_dates=True)
    table = read_table([data / "exports" / name])
    assert table.tags == list(clean.columns)
    assert_array_equal(table.values, clean.to_numpy())
    assert table.times.tolist() == [moment.timestamp() for moment in clean.index]


def test_a_numeric_quality_is_asked_for_and_never_guessed(data):
    wincc = data / "exports/wincc_long.csv"
    assert "--good-quality" in pcamon("convert", wincc, status=2).stderr
    clean = pcamon("convert", data / "exports/clean.csv").stdout
    assert pcamon("convert", wincc, "--good-quality", 1).stdout == clean


def test_units_come_from_the_unit_row(data):
    units = read_table([data / "exports/excel_german.csv"]).units
    assert units == {"FI101": "kscmh", "PI107": "kPa", "LI108": "%", "TI109": "°C", "TI121": "°C"}


@pytest.mark.parametrize(
    ("name", "shape", "start", "missing", "set_aside", "label"),
    [
        ("skab/other/1.csv", (745, 10), "2020-03-01 15:44:06", 0, [], None),
        ("batadal/BATADAL_dataset03.csv", (8761, 44), "2014-01-06", 0, [], None),
        ("batadal/BATADAL_dataset04.csv", (4177, 44), "2016-07-04", 0, [], None),
        ("petrobras/real_process_data.csv", (3169, 108), "2017-12-24", 498, [], None),
        ("reference/debutanizer.txt", (2394, 8), None, 0, [], None),
        ("reference/hald_cement.csv", (13, 5), None, 0, [], None),
        ("reference/kamyr_digester.csv", (301, 22), None, 352, ["Observation"], "31-00:00"),
        ("reference/cities.csv", (24, 10), None, 0, ["城市"], "北京"),
        ("reference/malinvaud_1949_59.csv", (11, 4), None, 0, ["YEAR"], "1949"),
        ("ldpe/LDPE.csv", (54, 19), None, 0, ["column1"], "1"),
    ],
)
def test_real_files_read_as_they_are(data, name, shape, start, missing, set_aside, label):
    table = read_table([data / name])
    assert table.values.shape == shape
    assert (table.times is None) if start is None else table.times[0] == pd.Timestamp(start).timestamp()
    assert np.isnan(table.values).sum() == missing
    assert list(table.set_aside) == set_aside
    assert (table.labels and table.labels[0]) == label


def test_a_file_without_a_header_keeps_its_first_row(data):
    table = read_table([data / "tep/d00_te.dat"])
    assert_array_equal(table.values, np.loadtxt(data / "tep/d00_te.dat"))
    assert table.tags == [f"column{number}" for number in range(1, 53)]

"""Workbooks, Parquet, DataFrames and arrays."""

import subprocess
import sys
from datetime import datetime, time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from monitor.errors import TableError
from monitor.tables import ReadOptions, as_table, read_table

NAN = np.nan
MOMENTS = [datetime(2026, 3, 13, 22), datetime(2026, 3, 14)]
SECONDS = [1773439200, 1773446400]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                for column, cell in enumerate(row):
                    if cell == "#N/A":
                        sheet.write_formula(number + 1, column + 1, "=NA()", None, cell)
                    else:
                        sheet.write(number + 1, column + 1, cell)
    return path


def test_a_workbook_loses_no_digit_and_counts_its_errors(tmp_path):
    rows = [
        ["time", "a", 101, "c"],
        [MOMENTS[0], 1.2345678901e-10, "#N/A", 1.234],
        [MOMENTS[1], 2, 3, "12,5"],
    ]
    table = read_table([workbook(tmp_path / "a.xlsx", Notes=[["From the historian"]], Empty=[], Data=rows)])
    assert (table.tags, table.times.tolist()) == (["a", "101", "c"], SECONDS)
    assert_array_equal(table.values, [[1.2345678901e-10, NAN, 1.234], [2, 3, 12.5]])
    assert "'#N/A' 1" in table.notes[0]


def test_a_workbook_with_date_and_time_apart(tmp_path):
    rows = [["Date", "Time", "a"], [datetime(2026, 3, 13), time(22), 1], [datetime(2026, 3, 14), time(0), 2]]
    assert read_table([workbook(tmp_path / "a.xlsx", Data=rows)]).times.tolist() == SECONDS


def test_two_sheets_of_data_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", March=[["a", "b"], [1, 5]], April=[["a", "b"], [3, 4]])
    with pytest.raises(TableError, match=r"March, April.*--sheet"):
        read_table([path])
    assert read_table([path], ReadOptions(sheet="april")).values.tolist() == [[3, 4]]


def test_an_old_workbook_and_its_rows_as_the_user_counts_them():
    path = Path(__file__).with_name("excel97.xls")
    for table in (read_table([path]), read_table([path], ReadOptions(header_row=3))):
        assert (table.tags, table.times.tolist()) == (["a", "pump"], SECONDS)
        assert table.values.tolist() == [[1.2345678901, 1], [-2, 0]]


HTML = """<html><body><table><tr><td>Report</table><table>
<tr><th rowspan=2>time<th colspan="2">A &amp; B<th>C<tr><th>x<th>y<th>x
<tr><td>2026-03-13 22:00<td><b>1.5</b><td>&nbsp;<td>3
<tr><td>2026-03-14 00:00</td><td>(2)</td><td>5</td></table>"""
XML = """<?xml version="1.0"?><Workbook><Worksheet ss:Name="Data"><Table>
<Row><Cell><Data>time</Data></Cell>
<Cell ss:MergeAcross="1"><Data>A &amp; B</Data></Cell><Cell><Data>C</Data></Cell>
</Row><Row><Cell/><Cell><Data>x</Data></Cell><Cell><Data>y</Data></Cell><Cell><Data>x</Data></Cell></Row>
<Row><Cell><Data>2026-03-13T22:00:00.000</Data></Cell>
<Cell><Data>1.5</Data><Comment><Data>7</Data></Comment></Cell>
<Cell ss:Index="4"><Data>3</Data></Cell></Row>
<Row><Cell><Data>2026-03-14T00:00:00.000</Data></Cell>
<Cell><Data>-2</Data></Cell><Cell><Data>5</Data></Cell></Row>
</Table></Worksheet></Workbook>"""


@pytest.mark.parametrize("content", [HTML, HTML.encode("utf-16"), XML])
def test_html_and_xml_that_are_saved_as_a_workbook(read, content):
    table = read(content)
    assert (table.tags, table.times.tolist()) == (["A & B x", "A & B y", "C x"], SECONDS)
    assert_array_equal(table.values, [[1.5, NAN, 3], [-2, 5, NAN]])


def test_parquet(tmp_path):
    frame = pl.DataFrame(
        {"a": [1, None], "on": [True, False], "b": ["Bad", "2.5"], "at": MOMENTS, "more": [[1], [2]]}
    )
    frame.write_parquet(tmp_path / "[a].parquet")
    table = as_table(tmp_path / "[a].parquet")
    assert (table.tags, table.times.tolist()) == (["a", "on", "b"], SECONDS)
    assert_array_equal(table.values, [[1, 1, NAN], [NAN, 0, 2.5]])


COLUMNS = {"a": [1.0, np.inf], "b": ["Bad", "2.5"]}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS, index=pd.DatetimeIndex(MOMENTS)),
        pd.DataFrame(COLUMNS, index=pd.DatetimeIndex(MOMENTS, tz="UTC").tz_convert("Asia/Tokyo")),
        pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [None, 2.5], "time": MOMENTS}),
        pd.DataFrame({"time": [str(moment) for moment in MOMENTS], "a": [1, "I/O Timeout"], "b": [NAN, 2.5]}),
        pl.DataFrame({"time": MOMENTS, **COLUMNS}),
        pl.LazyFrame({"time": SECONDS, **COLUMNS}),
    ],
)
def test_a_dataframe_reads_as_a_file_does(frame):
    table = as_table(frame)
    assert (table.tags, table.times.tolist()) == (["a", "b"], SECONDS)
    assert_array_equal(table.values, [[1, NAN], [NAN, 2.5]])


def test_a_dataframe_keeps_every_row():
    frame = pd.DataFrame({"a": [1, 1, NAN], "b": [2, 2, NAN]})
    assert len(as_table(frame).values) == len(as_table(frame, times=[5, 5, 6]).values) == 3


def test_tags_pick_named_columns_and_name_numbered_ones():
    assert as_table(pd.DataFrame({"a": [1], "b": [2]}), tags=["B"]).values.tolist() == [[2]]
    assert as_table(pd.DataFrame([[1, 2]]), tags=["x", "y"]).tags == ["x", "y"]


def test_an_array_of_floats_is_neither_copied_nor_waits_for_polars():
    code = (
        "import sys, numpy; from monitor.tables import as_table; rows = numpy.ones((3, 2));"
        "assert as_table(rows, ['a', 'b'], [1, 2, 3]).values is rows and 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_callers_array_is_left_as_it_was():
    rows = np.array([[1, 2], [np.inf, NAN]])
    table = as_table(rows, ["a", "b"], MOMENTS, ReadOptions(hold="1d"))
    assert (table.values.tolist(), table.times.tolist()) == ([[1, 2], [1, 2]], SECONDS)
    assert_array_equal(rows, [[1, 2], [np.inf, NAN]])


def test_rows_may_hold_status_words():
    assert_array_equal(as_table([[1, "Bad"], [None, 2.5]], ["a", "b"]).values, [[1, NAN], [NAN, 2.5]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2]], ["a"]), "2 columns"),
        (([[1, 2], [3]],), "one length"),
        (([1, 2],), "1-dimensional"),
        (([[1, 2]], ["a", "a"]), "named a"),
        (([[1, 2]], None, [1, 2]), "2 times"),
        (([[1, 2]], None, [NAN]), "not a time"),
        (("absent.csv",), "cannot read absent.csv"),
    ],
)
def test_wrong_data_is_named(arguments, cause):
    with pytest.raises(TableError, match=cause):
        as_table(*arguments)


def test_progress_rises_to_the_end(tmp_path, small_blocks):
    (tmp_path / "a.csv").write_text("a,b\n" + "1,2\n" * 2000)
    shares = []
    read_table([tmp_path / "a.csv"] * 2, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < 0.1
    assert shares[-1] == 1

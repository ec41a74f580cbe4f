"""A lab's `<` and `>` in a column of their own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from monitor.errors import TableError
from monitor.tables import as_table

RESULTS = [("", 1.5), ("<", 0.5), ("", 2.5), (">", 9.5), ("", 3.5), ("", 1.25)] * 5


def lab(header, row):
    rows = (
        f"2026-03-13 10:{at:02},{row.format(q=sign, v=value, n=at + 0.5)}\n"
        for at, (sign, value) in enumerate(RESULTS)
    )
    return f"Sampled,{header}\n{''.join(rows)}"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Analyte,Qualifier,Result", "SO2,{q},{v}"),
        ("Analyte,Result,Unit,Flag", "SO2,{v},ppm,{q}"),
        ("Analyte,Value,Qualifier,Detection limit", "SO2,{v},{q},0.5"),
        ("pH,SO2,H2S,SO2 flag", "{n},{v},{n},{q}"),
        (",SO2,pH", "{q},{v},{n}"),
        ("pH,SO2,Qualifier", "{n},{v},{q}"),
    ],
)
def test_a_bound_reads_as_it_does_in_one_cell(read, small_blocks, header, row):
    table, joined = read(lab(header, row)), read(lab("SO2", "{q}{v}"))
    assert np.isnan(joined.values).sum() == 10
    assert_array_equal(table.arranged(["SO2"]), joined.values)
    assert set(joined.notes) <= set(table.notes)
    assert "the qualifier of" in str(table.set_aside)
    assert np.isnan(table.values).sum() == 10


def test_a_frame_may_have_one():
    frame = pd.DataFrame(RESULTS, columns=["Qualifier", "SO2"])
    assert_array_equal(as_table(frame).values[:4, 0], [1.5, np.nan, 2.5, np.nan])


def test_the_sign_of_a_specification_is_no_qualifier(read):
    table = read(lab("Analyte,Value,Operator,Limit", "SO2,{v},<,10"))
    assert_array_equal(table.values[:, 0], [value for _, value in RESULTS])


def test_one_between_two_tags_must_name_its_own(read):
    with pytest.raises(TableError, match=r"'Qualifier' holds < or >.*name it after"):
        read(lab("pH,Qualifier,SO2", "{n},{q},{v}"))

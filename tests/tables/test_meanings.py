"""Signs, units, states and grades among a tag's values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor.errors import TableError
from monitor.records import to_code
from monitor.tables import ReadOptions, read_table

NAN = np.nan


def wide(*cells, name="x"):
    return f"time;{name};b\n" + "".join(f"2026-03-13 22:{at:02};{cell};1\n" for at, cell in enumerate(cells))


def long(*cells):
    rows = (
        f"2026-03-13 22:{at:02};x;{cell}\n2026-03-13 22:{at:02};b;7{at}\n" for at, cell in enumerate(cells)
    )
    return "time;tag;value\n" + "".join(rows)


@pytest.mark.parametrize("layout", [wide, long])
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (
            ["2.5", "(3.25)", "3.25-", "- 3.25", "–3.25", "3.25+", "(1,234.5)"],
            [2.5, *[-3.25] * 4, 3.25, -1234.5],
        ),
        (["2,5", "(3,25)", "1.234,5-"], [2.5, -3.25, -1234.5]),
        (["1.5D+02", "(12%)"], [150, -12]),
        (["ON", "off", "Bad", " On "], [1, 0, NAN, 1]),
        (["Open", "CLOSED", "Travel", "1", "Closed"], [1, 0, NAN, 1, 0]),
        (["Running.", "Ｓｔｏｐｐｅｄ\0"], [1, 0]),
        (["412.5", "OPEN", "413", "OFF"], [412.5, NAN, 413, NAN]),
        (["20 °C", "-1,5 °C", "Bad", "(3) °C"], [20, -1.5, NAN, -3]),
        (["3 pcs", "4 pcs"], [3, 4]),
        (["40.5 %RH", "41.5 %RH"], [40.5, 41.5]),
        (["1.5 in H2O", "2.5 in H2O"], [1.5, 2.5]),
        (["12bar", "6.5bar", "7"], [12, 6.5, 7]),
        (["1 200 m3/h", "950 m3/h"], [1200, 950]),
        (["$1,200.50", "($3.25)"], [1200.5, -3.25]),
        (["6.5", "6.75", "6.25 E", "7", "<0.05"], [6.5, 6.75, NAN, 7, NAN]),
    ],
)
def test_what_cells_are_worth(read, layout, cells, values):
    assert_array_equal(read(layout(*cells)).arranged(["x"])[:, 0], values)


@pytest.mark.parametrize("layout", [wide, long])
def test_a_unit_in_the_cells_is_the_tags_and_must_not_change(read, layout):
    assert read(layout("950 W", "990 W")).units == {"x": "W"}
    with pytest.raises(TableError, match="in W and in kW"):
        read(layout("950 W", "990 W", "1.2 kW"))


def test_a_file_without_times_may_hold_only_worded_values(read):
    assert read("a,b\n1.5 bar,ON\n2.5 bar,OFF\n").values.tolist() == [[1.5, 1], [2.5, 0]]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["5502"] * 8 + ["6200B"] * 2),
        ("x", ["310", "310", "PP-320", "PP-320", "330", "330"]),
        ("Grade", ["5502", "12E3"]),
        ("x", ["1 red", "2 blue", "3 green"]),
        ("x", ["10A", "10A", "12A"]),
        ("Product", ["310", "320", "330", "Offspec"]),
    ],
)
def test_grades_are_text_though_some_look_like_numbers(read, name, cells):
    assert read(wide(*cells, name=name)).set_aside == {name: "text"}


def test_an_error_code_does_not_make_readings_text(read):
    assert read(wide(1.5, 1.5, "E01", "E01", 2.5, 2.5)).tags == ["x", "b"]


@pytest.mark.parametrize("layout", [wide, long])
def test_a_tag_read_as_text_has_the_codes_of_live_samples(read, layout):
    cells = ["5502", "HD50", "hd50", "Bad", "1.5 mm"]
    table = read(layout(*cells), text_tags=["X"])
    assert_array_equal(table.arranged(["x"])[:, 0], list(map(to_code, cells)))
    assert sorted(table.texts["x"].values()) == ["1.5 mm", "HD50"]


def test_words_keep_their_rows_across_blocks_and_dropped_rows(read, small_blocks):
    content = wide(*["ON", "OFF", "OFF"] * 20).replace("2026-03-13 22:07", "")
    assert read(content).values[:, 0].tolist() == [at % 3 == 0 for at in range(60) if at != 7]


@pytest.mark.parametrize("long", [False, True])
def test_status_words_are_counted_only_in_the_chosen_period(long, tmp_path):
    words = {2: "Bad", 12: "Bad", 15: "I/O Timeout", 17: "Shutdown"}
    lines = ["time,tag,value" if long else "time,A,B"]
    for minute in range(20):
        time, a, b = (
            f"2026-03-01T00:{minute:02}",
            words.get(minute, minute / 7),
            "Bad" if minute == 1 else minute / 3,
        )
        lines += [f"{time},A,{a}", f"{time},B,{b}"] if long else [f"{time},{a},{b}"]
    (tmp_path / "in.csv").write_text("\n".join(lines))
    options = ReadOptions(start="2026-03-01T00:10", skip=["2026-03-01T00:17/2026-03-01T00:18"])
    notes = read_table([tmp_path / "in.csv"], options).notes
    assert "Read 2 status words as missing ('Bad' 1, 'I/O Timeout' 1), in A." in notes

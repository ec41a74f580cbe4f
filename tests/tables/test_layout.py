"""Finding the header: preambles, axes, headers in two rows, and headers that change."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor.errors import InputError, TableError

NAN = np.nan
VALUES = np.random.default_rng(0).uniform(0.3, 0.9, (8, 12)).round(3)


def lines(values, label=None):
    return "".join(
        ",".join([*([label.format(at)] if label else []), *map(str, row)]) + "\n"
        for at, row in enumerate(values)
    )


TIMED = "2026-03-13 22:0{}"


@pytest.mark.parametrize("label", [None, TIMED, "lot-{}"])
@pytest.mark.parametrize(
    "preamble",
    [
        "Rate,10\nChannels,3\n",
        "Gain,1,1,1\nOffset,0,0,0\n",
        "3,8,0.5\n",
        "Channels,Samples,Rate\n3,8,0.5\n\n",
        "Started,2026-03-13 21:00\n2026-03-13 21:00,4,2,1\n\n",
        "".join(f"Setting {number},{number}\n" for number in range(60)),
        "".join(f"Setting {number} = {number}\n" for number in range(20)),
    ],
)
def test_numbers_above_the_header_are_left_out_and_named(read, preamble, label):
    table = read(preamble + "x," * bool(label) + "a,b,c\n" + lines(VALUES[:, :3], label))
    assert (table.tags, table.values.tolist()) == (["a", "b", "c"], VALUES[:, :3].tolist())
    assert "above the data" in table.notes[0]


UNEVEN = [f"{4200.4 - 3.857 * step:.2f}" for step in range(12)]


@pytest.mark.parametrize(
    ("corner", "label"), [("", None), ("Sample,", "s{}"), (",", "s{}"), ("Time,", TIMED)]
)
@pytest.mark.parametrize("axis", [UNEVEN, UNEVEN[:5], [f"{number}" for number in range(900, 1020, 10)]])
@pytest.mark.parametrize("title", ["", "Scans,32\nOperator,Ann\n"])
def test_an_axis_is_the_header_and_no_sample(read, title, axis, corner, label):
    values = VALUES[:, : len(axis)]
    table = read(title + corner + ",".join(axis) + "\n" + lines(values, label))
    assert (table.tags, table.values.tolist()) == (axis, values.tolist())


def test_an_axis_may_lie_among_the_readings(read):
    values = (VALUES * 8000).round()
    assert read("id," + ",".join(UNEVEN) + "\n" + lines(values, "s{}")).values.tolist() == values.tolist()


@pytest.mark.parametrize("label", ["s{}", TIMED])
@pytest.mark.parametrize("names", [UNEVEN, [f"V{number}" for number in range(12)]])
def test_a_second_axis_is_left_out_and_named(read, names, label):
    table = read(
        f"x,{','.join(names)}\nnm,{','.join(map(str, range(2380, 2404, 2)))}\n" + lines(VALUES, label)
    )
    assert (table.tags, table.values.tolist()) == (names, VALUES.tolist())
    assert "'nm 2380" in table.notes[0]


def test_an_axis_is_found_despite_a_blank_and_a_total(read):
    axis = ",".join(UNEVEN)
    assert len(read(f"x,{axis}\n" + lines(VALUES, "s{}") + f"Total,{axis}\n").values) == 8
    assert len(read(f"x,{axis.replace(UNEVEN[3], '')}\n" + lines(VALUES, "s{}")).values) == 8


def test_a_short_second_axis_needs_no_label(read):
    assert len(read(",".join(UNEVEN[:5]) + "\n2380,2382,2385,2387,2389\n" + lines(VALUES[:, :5])).values) == 8


def test_rows_that_all_rise_are_samples(read):
    values = np.sort(VALUES)
    assert read(lines(values, "s{}")).values.tolist() == values.tolist()


def test_wavelengths_with_their_unit_are_names(read):
    assert read("900 nm,902 nm,Open\n" + lines(VALUES[:, :3])).tags == ["900 nm", "902 nm", "Open"]


@pytest.mark.parametrize(
    "header",
    [
        ",A,,B,\nTime,flow,head,flow,head\n",
        "Time,A,,B,\n,flow,head,flow,head\n",
        "Time,A,A,B,B\nTime,flow,head,flow,head\n",
        "Pumps\n,A,,B,\nTime,flow,head,flow,head\n,t/h,m,t/h,m\n",
    ],
)
def test_a_header_in_two_rows_is_joined(read, header):
    table = read(header + lines(VALUES[:, :4], TIMED))
    assert (table.tags, table.values.tolist()) == (
        ["A flow", "A head", "B flow", "B head"],
        VALUES[:, :4].tolist(),
    )
    assert table.units.get("B head") == ("m" if "t/h" in header else None)


def test_the_header_can_be_named(read):
    content = 'A 6" line\n,,x\n7,3,5\nup,down,up\n' + lines(VALUES[:, :3])
    assert read(content, header_row="3-4").tags == ["7 up", "3 down", "5 up"]
    assert read("junk\n" * 400 + "7,3,5\n" + lines(VALUES[:, :3]), header_row=401).tags == ["7", "3", "5"]
    assert len(read(",".join(UNEVEN) + "\n" + lines(VALUES), header_row="none").values) == 9
    with pytest.raises(TableError, match="no rows of numbers"):
        read(content, header_row=50)
    with pytest.raises(InputError, match="--header-row"):
        read(content, header_row="4-3")


@pytest.mark.parametrize("first", [2, 150])
@pytest.mark.parametrize("lead", ["time", "name", "c"])
def test_each_part_is_read_by_its_own_header(read, small_blocks, lead, first):
    def part(names, rows):
        cells = {
            "time": "2026-03-13 22:00:00.{:03}",
            "name": "s{}",
            "c": "{}.75",
            "FT1": "{}.5",
            "b": "{}.25",
        }
        return (
            ",".join(names)
            + "\n"
            + "".join(",".join(cells[name].format(row) for name in names) + "\n" for row in rows)
        )

    table = read(
        part([lead, "FT1", "b"], range(first))
        + part([lead, "b", "FT1"], range(first, 200))
        + part(["FT1", lead], range(200, 220))
        + part([lead, "FT1", "b"], range(220, 240))
    )
    expected = [[row + 0.5, NAN if 200 <= row < 220 else row + 0.25] for row in range(240)]
    assert_array_equal(table.arranged(["FT1", "b"]), expected)


@pytest.mark.parametrize("label", [None, TIMED])
@pytest.mark.parametrize(
    ("header", "width"), [("{}a,c\n", 2), ("{}c,d\n", 2), ("{}a,b,c\n", 3), ("{}a,b\n{}kPa,K\n", 2)]
)
def test_a_header_that_cannot_be_followed_is_refused(read, header, width, label):
    lead = ("Time,", ",") if label else ("", "")
    start = "{}a,b\n{}bar,K\n".format(*lead) + lines(VALUES[:5, :2], label)
    with pytest.raises(TableError, match="header changes"):
        read(start + header.format(*lead) + lines(VALUES[:, :width], label))


def test_a_header_over_the_totals_is_no_change(read):
    footer = "\nStatistic,a,b\nMin,0.3,0.3\nMax,0.9,0.9\n"
    assert len(read("Time,a,b\n" + lines(VALUES[:, :2], TIMED) + footer).values) == 8

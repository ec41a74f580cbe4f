"""The tag, value and quality columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor.errors import TableError

NAN = np.nan


def file(header, *patterns, rows=6):
    """A row for each pattern at each minute, which also fills its braces."""
    lines = (f"2026-03-13 22:{at:02},{row.format(at)}\n" for row in patterns for at in range(rows))
    return f"time,{header}\n" + "".join(lines)


def one_bad(header, good, bad):
    return f"time,{header}\n" + "".join(
        f"2026-03-13 22:0{at},{row}\n" for at, row in enumerate([good, bad, good])
    )


@pytest.mark.parametrize(
    ("content", "tags"),
    [
        (file("machine,tag,value", "P1,flow,1{}", "P2,flow,2{}"), ["P1.flow", "P2.flow"]),
        (file("tag,value,Ofen", "flow,1{},P1", "flow,2{},P2"), ["P1.flow", "P2.flow"]),
        (file("unit,tag,value", "R1,flow,1{}", "R2,flow,2{}"), ["R1.flow", "R2.flow"]),
        (file("device_id,field,value", "1,flow,1{}", "2,flow,2{}"), ["1.flow", "2.flow"]),
        (file("site,line,tag,value", "N,A,flow,1{}", "N,B,flow,2{}"), ["A.flow", "B.flow"]),
        (file("area,tag,text,value", "N,a,Feed,1{}", "S,b,Level,2{}"), ["a", "b"]),
        (file("_value,_field,_measurement,host", "1{},value,a,pc", "2{},value,b,pc"), ["a", "b"]),
        (file("Name,Tag,Value", "Plant,a,1{}", "Plant,b,2{}"), ["a", "b"]),
        (file("id,measurement,value", "1,a,1{}", "2,b,2{}"), ["a", "b"]),
    ],
)
def test_a_tag_is_named_by_the_columns_that_tell_it_from_others(read, small_blocks, content, tags):
    table = read(content)
    assert (table.tags, table.values.tolist()) == (tags, [[10 + at, 20 + at] for at in range(6)])


def test_each_file_may_hold_one_machine(read):
    table = read(file("machine,tag,value", "P1,flow,1{}"), file("machine,tag,value", "P2,flow,2{}"))
    assert table.tags == ["P1.flow", "P2.flow"]


def test_series_that_take_turns_are_asked_about(read):
    content = "time,side,tag,value\n" + "".join(
        f"2026-03-13 22:{at:02},{'LR'[at % 2]},a,{at}\n" for at in range(12)
    )
    with pytest.raises(TableError, match="--tag-column 'side' --tag-column 'tag'"):
        read(content)
    assert read(content, tag_column=["side", "tag"]).tags == ["L.a", "R.a"]
    assert list(read(content, tag_column="tag").set_aside) == ["side"]
    assert read(content.replace("side", "analyst")).tags == ["a"]


def test_a_row_for_each_machine_gives_each_its_tags(read):
    content = file("pump,flow,head", "A,1{},5", "B,2{},6")
    assert read(content).tags == ["A.flow", "B.flow", "A.head", "B.head"]
    assert read(content).values[1].tolist() == [11, 21, 5, 6]
    content = content.replace("pump", "Ofen")
    with pytest.raises(TableError, match="--tag-column 'Ofen'"):
        read(content)
    assert read(content, tag_column="Ofen", value_column="flow").tags == ["A", "B"]
    assert len(read(content, tag_column="none").values) == 12


def test_a_long_files_other_columns_are_named(read):
    table = read(file("tag,value,limit,note", "a,1{},99,fine"))
    assert list(table.set_aside) == ["limit", "note"]


def test_a_tag_whose_unit_changes_is_refused(read):
    with pytest.raises(TableError, match="in bar and in kPa"):
        read(one_bad("tag,value,unit", "a,1,bar", "a,100,kPa"))


@pytest.mark.parametrize(
    ("header", "good", "bad", "options"),
    [
        ("tag,value,IsGood", "a,1,1", "a,9,0", {}),
        ("tag,value,Questionable", "a,1,False", "a,9,True", {}),
        ("tag,value,Good,Questionable,Annotated", "a,1,True,False,False", "a,9,True,True,False", {}),
        ("tag,value,Zustand", "a,1,Good", "a,9,Bad", {}),
        ("tag,value,code", "a,1,192", "a,9,0", {"good_quality": 192}),
        ("tag,value,flag", "a,1,A", "a,9,R", {"good_quality": "A"}),
        ("tag,value,trusted", "a,1,true", "a,9,false", {"quality_column": "trusted"}),
        ("a,b,a_valid", "1,2,True", "9,2,False", {}),
        ("a,b,Quality a", "1,2,Good", "9,2,Bad", {}),
        ("a,a.StatusText,b", "1,Good,2", "9,BadSensorFailure,2", {}),
        ("a,a status,b", "1,OK,2", "9,Fault,2", {}),
        ("a,a_QC,b", "1,0,2", "9,2,2", {"good_quality": 0}),
        ("a,Status,b,Status", "1,Good,2,Good", "9,Bad,2,Good", {}),
        ("a,b,Quality", "1,2,Good", "9,2,Bad", {"quality_column": "quality"}),
    ],
)
def test_a_value_of_bad_quality_is_missing_and_no_doubt_is_guessed(read, header, good, bad, options):
    table = read(one_bad(header, good, bad), **options)
    assert set(table.tags) <= {"a", "b"}
    assert_array_equal(table.values[:, 0], [1, NAN, 1])
    if options:
        with pytest.raises(TableError, match="--quality-column none"):
            read(one_bad(header, good, bad))
        assert read(one_bad(header, good, bad), quality_column="none").values[:, 0].tolist() == [1, 9, 1]


def test_states_and_readings_are_not_taken_for_qualities(read):
    table = read(one_bad("P1,P1 status,P1 q,Speed,Valid", "1,ON,5,192,7", "2,OFF,6,192,8"))
    assert table.tags == ["P1", "P1 status", "P1 q", "Speed", "Valid"]
    assert read(one_bad("tag,Speed", "a,192", "a,192")).tags == ["a"]


def test_a_labs_sample_number_is_no_reading_and_its_status_counts(read):
    content = "Sample ID,Sampled,Analysis,Result,Units,Status\n" + "".join(
        f"{1000 + row},2026-03-13 0{row}:00,{name},{row}.5,ppm,{'Rejected' if row == 1 else 'Authorised'}\n"
        for row in range(4)
        for name in ("Sulfur", "Water")
    )
    with pytest.raises(TableError, match="--good-quality"):
        read(content, tag_column="Analysis")
    table = read(content, tag_column="Analysis", good_quality="Authorised")
    assert (table.tags, table.units["Water"]) == (["Sulfur", "Water"], "ppm")
    assert_array_equal(table.values[:, 0], [0.5, np.nan, 2.5, 3.5])
    assert "Sample ID" in table.set_aside


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,A,A.Quality", "{t},{v},{q}"),
        ("time,tag,value,quality", "{t},A,{v},{q}"),
        ("A time,A,A.Quality,B time,B", "{t},{v},{q},{t}:30,{v}"),
    ],
)
def test_values_of_bad_quality_are_counted_in_the_chosen_period(read, small_blocks, header, row):
    rows = [
        row.format(t=f"2026-03-13 22:{at:02}", v=at + 0.5, q="Good" if at % 5 else "Bad") for at in range(40)
    ]
    text = "\n".join([header, *reversed(rows)])
    assert "Read 8 values of bad quality as missing." in read(text).notes
    period = {"timezone": "Europe/Berlin", "start": "2026-03-13T22:08", "end": "2026-03-13T22:22"}
    assert "Read 3 values of bad quality as missing." in read(text, **period).notes
    assert "Read 6 values of bad quality as missing." in read(text, text, **period).notes
    assert "bad quality" not in str(read(text, start="2026-03-13T22:36").notes)

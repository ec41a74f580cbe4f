"""Separators, encodings, decoration and numbers."""

import contextlib
import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from monitor.errors import TableError
from monitor.tables import read_table

NAN = np.nan
HEADER = "time,flow,level\n"
BODY = "2026-03-13 22:00,1.5,2704.25\n2026-03-13 22:01,-2,2705\n2026-03-13 22:02,0.25,2706.5\n"
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
VALUES = [[1.5, 2704.25], [-2, 2705], [0.25, 2706.5]]

SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace(";27", ";2.7"),
    "thousands spaces": GERMAN.replace(";27", ";2\u00a07"),
    "thousands commas": CLEAN.replace(",", "\t").replace("\t27", "\t2,7"),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "padded quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "padding": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data alone": HEADER + BODY.replace("\n", ",\n"),
    "title": "sep=,\nReactor 1, night shift\n2026-03-14\nInterval,60\n\n" + CLEAN,
    "group row": ",Feed,Feed\n" + CLEAN,
    "description row": HEADER + ",Feed flow,Drum level\n,t/h,%\n" + BODY,
    "comment header": "# " + CLEAN,
    "totals and footer": CLEAN + "Total,-0.25,8115.75\nExported 2026-03-14 by J. Doe\n",
    "header again": CLEAN.replace("2026-03-13 22:01", HEADER + "2026-03-13 22:01"),
    "inch sign": "time,flow,level,note\n" + BODY.replace("\n", ',6" line\n'),
    "line break in a cell": "time,flow,level,note\n" + BODY.replace("\n", ',"a\nb"\n'),
    "minus sign": CLEAN.replace(",-2", ",−２"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "gzip": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(read, name):
    table = read(SAME[name])
    assert table.tags == ["flow", "level"]
    assert table.values.tolist() == VALUES
    assert table.times.tolist() == [1773439200, 1773439260, 1773439320]


@pytest.mark.parametrize(
    ("tag", "encoding"), [("T °C", "cp1252"), ("Débit", "cp1252"), ("温度", "gbk"), ("Давление", "utf-8")]
)
def test_names_in_any_script(read, tag, encoding):
    assert read(CLEAN.replace("flow", tag).encode(encoding)).tags == [tag, "level"]


def test_another_code_page_can_be_named(read):
    content = CLEAN.replace("flow", "Давление").encode("cp1251")
    assert "--encoding" in read(content).notes[0]
    assert read(content, encoding="cp1251").tags[0] == "Давление"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, small_blocks, encoding):
    table = read(("a,b\n" + "1.5,2\n" * 200 + "Störung,2\n").encode(encoding))
    assert "'Störung' 1" in table.notes[-1]


def test_status_words_are_missing_and_counted(read):
    table = read(
        "a,b,dead,empty\n1,Bad,#N/A,\nI/O Timeout,2,Bad,\n3,inf,Kaputt,\n"
        "Kaputt,5,Kaputt,\n6,7,Kaputt,\n8,9,,\n"
    )
    assert table.tags == ["a", "b", "dead", "empty"]
    assert_array_equal(table.values[:, :2].T, [[1, NAN, 3, NAN, 6, 8], [NAN, 2, NAN, 5, 7, 9]])
    assert np.isnan(table.values[:, 2:]).all()
    assert table.notes[0].startswith("Read 8 status words")


def test_blocks_do_not_change_the_result(read, small_blocks):
    rows = [f'{i % 7},{"Bad" if i % 90 == 89 else i / 4},"line\n{i}"\n' for i in range(400)]
    table = read("a,b,note\n" + "".join(rows))
    assert_array_equal(table.values, [[i % 7, NAN if i % 90 == 89 else i / 4] for i in range(400)])
    assert table.labels == [f"line\n{i}" for i in range(400)]


def test_a_decimal_comma_may_come_late(read, small_blocks):
    assert read("a;b\n" + "1;2\n" * 300 + "1,5;2,125\n").values[-1].tolist() == [1.5, 2.125]


def test_a_comma_that_could_be_either_is_asked_about(read):
    content = "a\tb\n1,234\t5\n2,345\t6\n"
    with pytest.raises(TableError, match=r"'[12],\d+' in column 'a'.*--decimal"):
        read(content)
    assert read(content, decimal=",").values[0, 0] == 1.234
    assert read(content, decimal=".").values[0, 0] == 1234


@pytest.mark.parametrize(
    ("content", "tags", "labels"),
    [
        ("x,y\n1,5\n2,3\n3,4\n4,4\n", ["x", "y"], None),
        ("NO,time\n3,30\n7,10\n9,20\n", ["NO", "time"], None),
        ("Row,y\n1,5\n2,3\n3,4\n", ["y"], ["1", "2", "3"]),
        ("time,y\n10,5\n20,3\n30,4\n", ["time", "y"], None),
        ("Time (s),y\n" + "".join(f"{5 * i},1\n" for i in range(40)), ["y"], [str(5 * i) for i in range(40)]),
        ("1773439200,5\n1773439260,3\n1773439320,4\n", ["column2"], None),
        ("x,y\nOhio,1,2\nUtah,3,1\n", ["x", "y"], ["Ohio", "Utah"]),
        ("state,y\n,-\nOhio,1\nUtah,3\nTotal,4\n```\n", ["y"], ["Ohio", "Utah"]),
        ("batch,y\nA1,1\nA2,3\n17,2\nB1,2\nB2,3\n", ["y"], ["A1", "A2", "17", "B1", "B2"]),
        ("octane,900,902\n85.3,0.1,0.2\n86.1,0.2,0.3\n", ["octane", "900", "902"], None),
        (",0,1\n0,0.5,0.2\n1,0.2,0.3\n", ["0", "1"], ["0", "1"]),
        ("1,0,1\n0,1,1\n", ["column1", "column2", "column3"], None),
        ("1.5,Bad\n2.5,3\n", ["column1", "column2"], None),
    ],
)
def test_sensors_are_told_from_labels_and_counters(read, content, tags, labels):
    table = read(content)
    assert (table.tags, table.labels) == (tags, labels)


def test_a_tags_quality_column_makes_its_bad_values_missing(read):
    table = read("a,a.Quality,Steam,Steam quality\n1,Good,5,0.97\n0,Bad,6,0.98\n")
    assert table.tags == ["a", "Steam", "Steam quality"]
    assert_array_equal(table.values[:, 0], [1, NAN])


def test_a_number_cut_short_is_not_believed(read):
    assert_array_equal(read("a,b,c\n1,2704,3\n4,27").values, [[1, 2704, 3], [4, NAN, NAN]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows of numbers"),
        (CLEAN + "2026-03-13 22:03,1,5,2706\n", "line 5 has more than the 3 columns"),
        ("a b c\n1 2 3\n4 6\n7 8 9\n", "line 3 has fewer than 3 values"),
        ('a,b,c\n1,2,x\n3,4,"y\n5,6,z\n7,8,z\n', "quote in line 3 is not closed"),
        ("a,a\n1,2\n3,5\n", "more than one column is named a"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot read"),
        (b"PAR1 and no more", "cannot read"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (bytes(range(256)) * 9, "is not text"),
    ],
)
def test_a_refusal_names_the_cause(read, content, cause):
    with pytest.raises(TableError, match=cause):
        read(content)


CELLS = ["", "1", "2.5", "1,234", "Bad", "time", "tag", "value", "quality", "x", '"', "-", "Total", "10:00"]
CELLS += ["2026-03-13", "2026-03-13 22:00", "13/03/26 1:00 PM", "01/02/2026", "1773439200", "1e999", " "]
CELLS += ["ON", "5 bar", "(3)", "PM", "24:00", "Year", "DOY", "Hour", "Good", "host", "2026-03-13 22:00 CET"]


@settings(max_examples=400)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6), st.sampled_from(",;\t "))
def test_any_jumble_gives_a_table_or_a_message(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "jumble.csv"
    path.write_text("\n".join(separator.join(row) for row in rows))
    with contextlib.suppress(TableError):
        table = read_table([path])
        assert table.values.shape[1] == len(table.tags)
        assert not np.isinf(table.values).any()
        assert table.times is None or (np.diff(table.times) >= 0).all()


def test_summary_rows_are_not_samples_but_a_person_may_be_called_max(read):
    people = "name,a,b\nAnn,1,20\nMax,2,23\nEve,3,21\n"
    assert read(people).labels == ["Ann", "Max", "Eve"]
    footer = "Min,1,20\nMax,3,23\nStd Dev,1,1.5\n"
    assert read(people.replace("Max", "Bob") + footer).labels == ["Ann", "Bob", "Eve"]


def test_truth_in_the_language_of_the_spreadsheet(read):
    assert read("a;on\n1,5;WAHR\n2,5;FALSCH\n").values.tolist() == [[1.5, 1], [2.5, 0]]


@pytest.mark.parametrize("separator", [";", ","])
def test_a_late_point_among_decimal_commas_groups_thousands(read, small_blocks, separator):
    rows = [["13.03.2026 22:00", f"{row},5", "1.234" if row == 150 else "999"] for row in range(200)]
    text = "".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in [["time", "a", "b"], *rows])
    assert read(text).values.tolist() == [[row + 0.5, 1234 if row == 150 else 999] for row in range(200)]


def test_a_file_with_too_many_columns_is_refused_before_its_rows_are_parsed(read, monkeypatch):
    monkeypatch.delattr("polars.read_csv")
    names = ",".join(f"T{number}" for number in range(200_000))
    with pytest.raises(TableError, match="has 200,000 columns, and a table may have 50,000"):
        read(names + "\n" + (",".join(["1.5"] * 200_000) + "\n") * 3)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("", "Fri Mar 13 22:{:02}:00 2026"),
        ("", "Fri Mar 13 23:{:02}:00 CET 2026"),
        ("", "13 Mar 2026 22:{:02}:00"),
        ("", "Fri 13. März 2026 22:{:02}"),
        ("time a b\n", "Fri Mar 13 22:{:02}:00 2026"),
        ("time a b\n", "13 Mar 2026 22:{:02}"),
        ("Date Time a b\n", "Mar 13 2026 22:{:02}"),
        ("Day Month Year Time a b\n", "13 Mar 2026 22:{:02}"),
    ],
)
def test_spaces_do_not_cut_a_date_into_tags(read, small_blocks, header, form):
    table = read(header + "".join(f"{form.format(row)}  {row}.5 2026\n" for row in range(30)))
    assert_array_equal(table.values, [[row + 0.5, 2026] for row in range(30)])
    assert_array_equal(table.times, 1773439200 + 60 * np.arange(30))
    assert not header or table.tags == ["a", "b"]


def test_a_point_that_may_group_thousands_is_asked_about(read):
    content = "time;speed\n13.03.2026 22:00;987\n13.03.2026 22:01;1.013\n13.03.2026 22:02;995\n"
    with pytest.raises(TableError, match=r"'1\.013' in column 'speed' could be 1013 or 1\.013"):
        read(content)
    assert read(content, decimal=",").values[:, 0].tolist() == [987, 1013, 995]
    assert read(content.replace("987", "1.009").replace("995", "999")).values[1, 0] == 1.013


def test_a_row_for_each_tag_is_not_taken_for_a_sample(read):
    content = "Tag,2026-03-13 22:00,2026-03-13 22:01,2026-03-13 22:02\nflow,1,2,1.5\nlevel,7,5,6\n"
    with pytest.raises(TableError, match="swap its rows and columns"):
        read(content)
    assert read(content, header_row=1).labels == ["flow", "level"]


def test_a_labs_limits_and_spread_are_not_samples(read):
    table = read(
        "Sample,a,b\nLSL,0,1\nUSL,20,9\nS1,10.1,4.2\nS2,9.8,4.5\nS3,9.9,4.1\nMean,9.9,4.3\nRSD %,2,5\n"
    )
    assert table.labels == ["S1", "S2", "S3"]


def in_quotes(line):
    return '"' + line.replace('"', '""') + '"'


@pytest.mark.parametrize(
    ("row", "saved"),
    [
        ("{},{}.5,{}", in_quotes),
        ('"{}",{}.5,"{}"', in_quotes),
        ("{};{},5;{}", in_quotes),
        ("{},{}.5,{}", lambda line: line + ";;"),
        ('{},{}.5,"{}"', lambda line: in_quotes(line) + ";;"),
        ("{};{},5;{}", lambda line: in_quotes(line) + ",,"),
    ],
)
@pytest.mark.parametrize("end", ["\r\n", ""])
def test_a_file_that_excel_saved_again_reads_as_it_did(read, small_blocks, row, saved, end):
    lines = [row.replace(".5", "").replace(",5", "").format("time", "FI101", "TI104")]
    lines += [row.format(f"2026-03-13 22:{at:02}", at, 2 * at if at % 7 else "") for at in range(40)]
    clean, table = read("\n".join(lines)), read("\r\n".join(map(saved, lines)) + end)
    assert table.tags == clean.tags == ["FI101", "TI104"]
    assert_array_equal(table.values, clean.values)
    assert_array_equal(table.times, clean.times)
    assert "saved as one cell" in table.notes[0]


@pytest.mark.parametrize("row", ['"{},5"', "{},5;;"])
def test_one_column_of_decimal_commas_is_no_wrapped_row(read, row):
    table = read("\n".join(row.format(at) for at in range(9)))
    assert_array_equal(table.values[:, 0], np.arange(9) + 0.5)

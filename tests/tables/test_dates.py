"""Dates, zones, order, several files and the choice of periods."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor.errors import InputError, TableError
from monitor.tables import ReadOptions

NAN = np.nan
START = datetime(2026, 3, 13, 22, tzinfo=UTC).timestamp()


def timed(*times):
    return "time;a\n" + "".join(f"{time};{row}\n" for row, time in enumerate(times))


def minutes(header, *rows):
    return f"time,{header}\n" + "".join(f"2026-03-13 22:{row}\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-13T22:00:00Z",
        "2026-03-13 22:00:00.000",
        "2026-03-13 22:00:00,0",
        "2026-03-13T22:00:00.0000000Z",
        "2026-03-14T03:30:00+05:30",
        "2026-03-13 23:00:00 +0100",
        "2026-03-13 23:00:00+01",
        "2026-03-13 22:00:00 UTC",
        "2026/3/13 22:00",
        "2026年3月13日 22:00",
        "13.03.2026 22:00",
        "13.03.26 22.00.00",
        "13/03/26 22",
        "3/13/2026 10:00:00 PM",
        "3/13/2026 10:00pm",
        "13-Mar-26 22:00:00.0",
        "13-MAR-2026 22:00",
        "13 March 2026 22:00",
        "13Mar2026:22:00:00",
        "Mar 13, 2026 10:00 PM",
        "Fri Mar 13 22:00:00 2026",
        "Fri Mar 13 23:00:00 CET 2026",
        "Friday, March 13th, 2026 at 10:00 PM",
        "Fri, 13 Mar 2026 23:00:00 +0100",
        "Fri Mar 13 2026 23:00:00 GMT+0100 (Central European Standard Time)",
        "Fr. 13.03.2026 22:00 Uhr",
        "vendredi 13 mars 2026 22h00",
        "13 de marzo de 2026 22:00",
        "2026/03/13(金) 22:00",
        "2026-03-13 Fri 22:00",
        "2026年3月13日 22时00分00秒",
        "22:00:00 13/03/2026",
        "2026-03-13  22:00:00:000",
        "2026-03-13 18:00 EDT",
        "13.03.2026 23:00 MEZ",
        "2026-03-13 23:00 GMT+1",
        "2026-03-14 03:30 UTC+05:30",
        "2026-03-13 23:00:00 Europe/Berlin",
        "2026-03-13T23:00+01:00[Europe/Berlin]",
        "2026-03-13 23:00:00 +0100 CET",
        "2026-03-13T24:00:00+02:00",
        "2026031322",
        "202603132200.0",
        "20260313T220000Z",
        "20260313220000",
        "1773439200",
        "1773439200000",
        "1773439200000000000",
        "46094,916667",
    ],
)
def test_ways_to_write_a_time(read, text):
    assert read(timed(text)).times.tolist() == [START]


def test_the_clock_may_vary_within_a_column(read):
    table = read(timed("3/13/2026 11:59:59.5 PM", "3/14/2026", "3/14/2026 12:00:01 AM"))
    assert (table.times - START).tolist() == [7199.5, 7200, 7201]


def test_date_and_time_in_two_columns(read):
    table = read("Date,Time,a\n13/03/2026,22:00:00,1\n13/03/2026,22:01:00,2\n")
    assert (table.tags, (table.times - START).tolist()) == (["a"], [0, 60])


def test_day_and_month_are_never_guessed(read):
    doubtful = timed("01/02/2026 10:00", "01/02/2026 11:00")
    with pytest.raises(TableError, match=r"'01/02/2026 10:00'.*--day-first or --month-first"):
        read(doubtful)
    assert read(doubtful, day_first=True).times[0] == datetime(2026, 2, 1, 10, tzinfo=UTC).timestamp()
    assert read(doubtful, day_first=False).times[0] == datetime(2026, 1, 2, 10, tzinfo=UTC).timestamp()
    beside_a_clear_file = read(doubtful, timed("13/02/2026 10:00"))
    assert beside_a_clear_file.times[0] == read(doubtful, day_first=True).times[0]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["13/03/2026", "14/03/2026", "03/15/2026"], "'03/15/2026' in data row 3"),
        (["2026-03-13 22:00", "2026-03-13 22:01", "13/03/2026 22:02"], "'13/03/2026 22:02' in data row 3"),
        (["2026-02-28", "2026-02-30", "2026-03-01"], "'2026-02-30'"),
        (["26-03-13 23:00", "26-03-14 00:00"], "may start with the year"),
        (["Fri 13 of 03 2026"], "--time-format"),
    ],
)
def test_a_time_that_does_not_fit_is_named(read, times, cause):
    with pytest.raises(TableError, match=cause):
        read(timed(*times))


@pytest.mark.parametrize("row", [0, 2])
def test_a_row_without_a_time_is_never_lost_in_silence(read, row):
    times = ["2026-03-13 22:00", "2026-03-13 22:01", "2026-03-13 22:02"]
    table = read(timed(*times[:row], "", *times[row:]))
    assert len(table.times) == 3
    assert table.notes == ["Left out 1 row without a time: ''."]
    with pytest.raises(TableError, match=f"'2026-03-13 2x:00' in data row {row + 1}"):
        read(timed(*times[:row], "2026-03-13 2x:00", *times[row:]))


def test_the_column_and_format_can_be_named(read):
    content = "printed,taken,a\n2026-04-01,260313 2200,1\n"
    assert read(content, time_column="Taken", time_format="%y%m%d %H%M").times.tolist() == [START]


@pytest.mark.parametrize("step", [10, 60])
@pytest.mark.parametrize("arrange", [list, reversed, lambda rows: sorted(rows, key=lambda row: row[:16])])
def test_the_repeated_autumn_hour_loses_no_row(read, step, arrange):
    moments = [datetime(2026, 10, 24, 22, tzinfo=UTC) + timedelta(minutes=m) for m in range(0, 360, step)]
    local = [moment.astimezone(ZoneInfo("Europe/Berlin")) for moment in moments]
    rows = [f"{moment:%Y-%m-%d %H:%M},a,{row}\n" for row, moment in enumerate(local)]
    long = "time,tag,value\n" + "".join(arrange(rows))
    wide = long.replace(",tag,value", ",x").replace(",a,", ",")
    for content in (wide, long):
        table = read(content, timezone="Europe/Berlin")
        assert table.times.tolist() == [moment.timestamp() for moment in moments]
        assert table.values[:, 0].tolist() == list(range(len(rows)))
    unzoned = read(wide)
    assert len(unzoned.times) == len(rows)
    assert "--timezone" in unzoned.notes[-1]


def test_a_zone_applies_only_to_times_without_one(read):
    assert read(timed("2026-03-13T22:00Z"), timezone="Asia/Shanghai").times[0] == START
    assert read(timed("2026-03-14 06:00"), timezone="Asia/Shanghai").times[0] == START
    with pytest.raises(TableError, match="never was in Europe/Berlin"):
        read(timed("2026-03-29 02:30"), timezone="Europe/Berlin")


def test_rows_are_sorted_and_only_true_repeats_dropped(read):
    table = read(minutes("a,b", "02,3,", "00,1,1", "02,4,", "02,3,", "01,1,1"))
    assert_array_equal(table.values, [[1, 1], [1, 1], [3, NAN], [4, NAN]])
    assert "Dropped 1 repeated row." in table.notes


def test_files_are_matched_by_tag_name(read):
    table = read(minutes("a,b", "01,3,4", "02,5,6"), minutes(" B,A", "00,2,1", "01,4,3"))
    assert (table.tags, table.values.tolist()) == (["a", "b"], [[1, 2], [3, 4], [5, 6]])


def test_files_of_other_tags_are_joined_by_time(read):
    table = read(minutes("a", "00,1", "01,2"), minutes("b", "01,3", "02,4"))
    assert_array_equal(table.values, [[1, NAN], [2, 3], [NAN, 4]])


def test_files_in_different_units_are_refused(read):
    with pytest.raises(TableError, match="in bar in one file and in kPa in another"):
        read("p,t\nbar,K\n1,2\n", "p,t\nkPa,K\n100,2\n")


def test_periods_are_chosen_from_and_before(read):
    content = minutes("a", *(f"{minute:02},{minute}" for minute in range(10)))
    choice = {
        "start": "2026-03-13 22:01",
        "end": "2026-03-13T22:08",
        "skip": ["2026-03-13T22:03/2026-03-13T22:05"],
    }
    assert read(content, **choice).values[:, 0].tolist() == [1, 2, 5, 6, 7]
    assert read(content, **choice, timezone="Asia/Tokyo").values[:, 0].tolist() == [1, 2, 5, 6, 7]
    with pytest.raises(TableError, match="runs from 2026-03-13T22:00:00Z"):
        read(content, start="2027-01-01")
    with pytest.raises(TableError, match="need times"):
        read("a,b\n1,2\n", start="2027-01-01")


def test_a_gap_is_held_for_a_bounded_time(read):
    table = read(minutes("a", "00,", "01,1", "02,Bad", "03,", "04,", "05,2"), hold="2m")
    assert_array_equal(table.values[:, 0], [NAN, 1, 1, 1, NAN, 2])


def test_a_period_takes_last_values_and_invents_none(read):
    rows = ["00,0,0", "01,1,1", "02,2,", "03,3,3", "04,4,Bad", "05,5,", "06,6,", "40,7,7"]
    table = read(minutes("a,b", *rows), period="2m")
    assert ((table.times - START) / 60).tolist() == [0, 2, 4, 6, 40]
    assert_array_equal(table.values.T, [[0, 2, 4, 6, 7], [0, 1, NAN, NAN, 7]])


@pytest.mark.parametrize(
    "options",
    [
        {"timezone": "Mars/Base"},
        {"start": "yesterday"},
        {"skip": ["2026-01-01"]},
        {"period": "0s"},
        {"encoding": "hex"},
    ],
)
def test_a_wrong_option_is_refused_before_reading(options):
    with pytest.raises(InputError, match="--"):
        ReadOptions(**options)


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-13 오후 10:00:00",
        "2026. 3. 13. 22:00",
        "2026.03.13. 22:00",
        "13. 3. 2026 22:00",
        "2026/3/13 下午 10:00:00",
        "13/03/2026 10:00:00 p.\xa0m.",
        "13/03/2026 10:00 p.m.",
    ],
)
def test_times_as_spreadsheets_in_other_languages_save_them(read, written):
    morning = (
        written.replace("22:", "10:").replace("오후", "오전").replace("下午", "上午").replace("p.", "a.")
    )
    assert read(timed(morning, written).replace("time", "when")).times.tolist() == [START - 12 * 3600, START]


def test_a_log_sheet_gives_the_date_once_a_day(read):
    sheet = "Date,Time,a\n2026-03-13,22:00,1\n,23:00,2\n2026-03-14,00:00,3\n,01:00,4\n,Daily avg,3.5\n"
    assert read(sheet).times.tolist() == [START + 3600 * hour for hour in range(4)]
    with pytest.raises(TableError, match="data row 3 has no date"):
        read(sheet.replace("2026-03-14", ""))


def test_the_date_of_the_export_is_not_the_time_of_the_rows(read):
    table = read(
        "Exported,Tijd,a\n2026-04-01 00:00,2026-03-13 22:00,1\n2026-04-01 00:00,2026-03-13 22:01,2\n"
    )
    assert table.times.tolist() == [START, START + 60]


@pytest.mark.parametrize(
    "names",
    [
        "Jan February Mar March May Sept OCT December",
        "Jan Februar Mrz März Mai Sep Okt Dez",
        "janv févr mars mars mai sept oct déc",
        "ene feb mar marzo may set oct dic",
        "janeiro fev mar março maio set out dez",
    ],
)
def test_month_names_in_western_languages(read, names):
    table = read(timed(*(f"{day}-{name}-26 22:00" for day, name in enumerate(names.split(), 1))))
    assert [datetime.fromtimestamp(time, UTC).month for time in table.times] == [1, 2, 3, 3, 5, 9, 10, 12]


@pytest.mark.parametrize(
    ("interval", "start"),
    [
        ("13.03.2026 22:0{0} - 13.03.2026 22:0{1}", "13.03.2026 22:0{0}"),
        ("13.03.2026 22:0{0} - 13.03.2026 22:0{1} (CET)", "13.03.2026 21:0{0}"),
        ("13.03.2026 22:0{0}:30 – 22:0{1}:30", "13.03.2026 22:0{0}:30"),
        ("2026-03-13T22:0{0}+01:00/2026-03-13T22:0{1}+01:00", "13.03.2026 21:0{0}"),
        ("3/13/2026 10:0{0} PM to 3/13/2026 10:0{1} PM", "13.03.2026 22:0{0}"),
        ("13.03.2026 10:0{0}-10:0{1}", "13.03.2026 10:0{0}"),
        ("13.03.2026 22:0{0}-22:0{1}", "13.03.2026 22:0{0}"),
        ("1{0}.03.2026 - 1{1}.03.2026", "1{0}.03.2026"),
    ],
)
def test_an_interval_gives_its_start(read, interval, start):
    table, plain = (
        read("MTU,A\n" + "".join(f"{form.format(at, at + 1)},{at}.5\n" for at in range(5)))
        for form in (interval, start)
    )
    assert len(table.times) == 5
    assert_array_equal(table.times, plain.times)
    assert any("intervals" in note for note in table.notes)


@pytest.mark.parametrize(
    "form", ["13.03. 22:0{}", "03/13 22:0{}:00", "Mar 13 22:0{}:00", "1{}-Mar", "1{}.03."]
)
def test_dates_without_a_year_are_named_as_such(read, form):
    rows = "".join(f"{form.format(at)},{at}.5\n" for at in range(5))
    table = read("Logged,A\n" + rows)
    assert table.times is None
    assert any("Logged" in note and "no year" in note for note in table.notes)
    if ":" in form:
        with pytest.raises(TableError, match="has no year"):
            read("Time,A\n" + rows)
        assert read("Time,A\n" + rows, time_column="none").tags == ["A"]


def test_an_offset_is_not_the_end_of_an_interval(read):
    table = read("time,A\n" + "".join(f"2026-03-13 0{at}:00-05:00,{at}.5\n" for at in range(5)))
    assert table.times[0] == datetime(2026, 3, 13, 5, tzinfo=UTC).timestamp()

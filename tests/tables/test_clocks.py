"""Times in several columns, in stated zones and from other epochs, and tags with times of their own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from monitor.errors import TableError
from monitor.tables import as_table

NAN = np.nan
# 2026-03-13 23:00, 23:30 and 24:00.
TIMES = [1773442800, 1773444600, 1773446400]


def file(header, *times):
    return f"{header},a,b\n" + "".join(f"{time},{row}.5,7.{row}\n" for row, time in enumerate(times))


LOCAL = "2026-03-14 00:00", "2026-03-14 00:30", "2026-03-14 01:00"
SAME = {
    "calendar": file("Year,Month,Day,Hour,Minute", "2026,3,13,23,0", "2026,3,13,23,30", "2026,3,14,0,0"),
    "buoy": file("#YY,MM,DD,hh,mm", "26,03,13,23,00", "26,03,13,23,30", "26,03,14,00,00"),
    "day first": file("Tag,Monat,Jahr,Zeit", "13,3,2026,23:00", "13,3,2026,23:30", "14,3,2026,00:00"),
    "month name": file("Day,Month,Year,Time", "13,Mar,2026,23:00", "13,Mar,2026,23:30", "14,Mar,2026,0:00"),
    "decimal hour": file("Year,DoY,Hour", "2026,72,23", "2026,72,23.5", "2026,72,24"),
    "hour and minute": file("Date,Hr,Min", "2026-03-13,23,0", "2026-03-13,23,30", "2026-03-14,0,0"),
    "seconds of the day": file("YYYYMMDD,Seconds", "20260313,82800", "20260313,84600", "20260314,0"),
    "zone at the end": file("Time", *LOCAL)
    .replace("\n", ",Europe/Berlin\n")
    .replace("b,Europe/Berlin", "b,TZ"),
    "bare offset in the header": file("Time (+0100)", *LOCAL),
    "hhmm": file("Date,Time", "20260313,2300", "20260313,2330", "20260313,2400"),
    "hhmmss": file("Date,Time", "13/03/2026,230000", "13/03/2026,233000", "14/03/2026,0"),
    "dotted": file("Date,Time", "13.03.2026,23.00", "13.03.2026,23.30", "14.03.2026,0.00"),
    "day fraction": file("Date,Time", "46094,0.958333", "46094,0.979167", "46095,0"),
    "clock first": file("Time,Date", "23:00,2026-03-13", "23:30,2026-03-13", "24:00,2026-03-13"),
    "span": file("Date,Period", "2026-03-13,23:00-23:30", "2026-03-13,23:30-24:00", "2026-03-14,00:00-00:30"),
    "midnight on the date": file(
        "Date,Time",
        "3/13/2026 12:00:00 AM,23:00",
        "3/13/2026 12:00:00 AM,23:30",
        "3/14/2026 12:00:00 AM,0:00",
    ),
    "no day on the clock": file(
        "Date,Time",
        "2026-03-13,1899-12-30 23:00",
        "2026-03-13,1899-12-30 23:30",
        "2026-03-14,1899-12-30 00:00",
    ),
    "half apart": file("Time,", "3/13/2026 11:00,PM", "3/13/2026 11:30,PM", "3/14/2026 12:00,AM"),
    "twelve hours": file("Date,Hour,Min,M", "3/13/26,11,0,pm", "3/13/26,11,30,pm", "3/14/26,12,0,am"),
    "day beside the time": file(
        "Date,Stamp",
        "2026-03-13,2026-03-13 23:00",
        "2026-03-13,2026-03-13 23:30",
        "2026-03-14,2026-03-14 00:00",
    ),
    "compact": file("obs", "20260313230000", "20260313233000", "20260313240000"),
    "epoch by a vague name": file("logged_time_ms", *(1000 * time for time in TIMES)),
    "epoch in the header": file("Time (seconds since 1904)", *(time + 2082844800 for time in TIMES)),
    "zone column": file("Time,TZ", *(f"{time},CET" for time in LOCAL)),
    "offset column": file("Time,UTC offset", *(f"{time},1" for time in LOCAL)),
    "offset in the header": file("Time (UTC+1)", *LOCAL),
    "region in the header": file("Timestamp [Europe/Berlin]", *LOCAL),
    "abbreviation in the header": file("time_CET", *LOCAL),
    "zone among the units": file("Time", *LOCAL).replace("b\n", "b\nUTC+01:00,bar,°C\n"),
    "zone in the title": "Site 4\nTime zone:,GMT+01:00\n\n" + file("Time", *LOCAL),
}


@pytest.mark.parametrize("name", SAME)
def test_ways_to_lay_out_the_time(read, name):
    table = read(SAME[name])
    assert (table.tags, table.times.tolist()) == (["a", "b"], TIMES)


def test_milliseconds_in_a_column_of_their_own(read):
    table = read(file("Date,Time,Millitm", "2026-03-13,23:00:00,0", "2026-03-13,23:00:00,250"))
    assert (table.times - TIMES[0]).tolist() == [0, 0.25]


def test_readings_named_like_parts_of_a_time_stay_readings(read):
    table = read("Date,Hour,Min,Max\n2026-03-13,20,1,2\n2026-03-14,18,1,3\n")
    assert table.tags == ["Hour", "Min", "Max"]


def test_a_shift_is_no_half_of_the_day(read):
    table = read(file("Time,Shift", "2026-03-13 23:00,PM", "2026-03-13 23:30,AM"))
    assert (table.times.tolist(), table.labels) == (TIMES[:2], ["PM", "AM"])


def test_a_dataframe_may_have_its_time_in_parts():
    frame = pd.DataFrame({"year": 2026, "month": 3, "day": 13, "hour": 23, "minute": [0, 30], "a": 1.5})
    assert as_table(frame).times.tolist() == TIMES[:2]


@pytest.mark.parametrize(
    ("content", "cause", "answer"),
    [
        (file("Time", *(time + 2208988800 for time in TIMES)), "year 2096", "seconds since 1900-01-01"),
        (file("Time", 2603132300, 2603132330, 2603140000), "year 2052", "%y%m%d%H%M"),
        (file("Time", 260313230000, 260313233000, 260314000000), "future", "%y%m%d%H%M%S"),
        (file("Date", 61112.958333, 61112.979167, 61113), "year 2067", "days since 1858-11-17"),
        (file("Time", *((time + 62135596800) * 10**7 for time in TIMES)), "year 1990", "ticks since 0001"),
        (file("Time", *((time + 11644473600) * 10**7 for time in TIMES)), "future", "ticks since 1601"),
    ],
)
def test_a_count_from_another_epoch_is_asked_about(read, content, cause, answer):
    with pytest.raises(TableError, match=f"{cause}.*--time-format"):
        read(content)
    assert read(content, time_format=answer).times == pytest.approx(TIMES, abs=1e-4, rel=0)


@pytest.mark.parametrize(
    "content",
    [
        file("Time", "2026-07-01 12:00 CST"),
        file("Time (CET)", "2026-07-01 12:00"),
        "Time zone: (UTC-06:00) Central Time (US & Canada)\n" + file("Time", "2026-07-01 12:00"),
    ],
)
def test_a_zone_that_could_mean_two_offsets_is_asked_about(read, content):
    with pytest.raises(TableError, match="--timezone"):
        read(content)
    assert read(content, timezone="Asia/Shanghai").times[0] == pd.Timestamp("2026-07-01 04:00").timestamp()


def test_a_stated_offset_holds_against_the_option(read):
    table = read(SAME["offset in the header"], timezone="Asia/Tokyo")
    assert table.times.tolist() == TIMES
    assert "not as Asia/Tokyo" in table.notes[-1]


def test_abbreviations_tell_the_passes_of_the_autumn_hour_apart(read):
    table = read(file("Time", "2026-10-25 01:30 GMT", "2026-10-25 01:30 BST"))
    assert (np.diff(table.times).tolist(), table.values[:, 0].tolist()) == ([3600], [1.5, 0.5])


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M %Z", "%Y-%m-%d %H:%M CET"])
def test_a_format_does_not_hide_the_zone(read, form):
    assert read(file("Time", *(f"{time} CET" for time in LOCAL)), time_format=form).times.tolist() == TIMES


def test_any_columns_can_make_the_time(read):
    content = file("d,t", "260313,2300", "260313,2330", "260314,0000")
    assert read(content, time_column=["d", "t"], time_format="%y%m%d %H%M").times.tolist() == TIMES
    assert read(SAME["calendar"], time_column="none").times is None


@pytest.mark.parametrize(
    "header",
    [
        "Time,a,Time,b",
        "a Time,a,b Time,b",
        "Time1,a,Time2,b",
        "Timestamp (flow),a,Timestamp (level),b",
        "a,,b,",
        "a Timestamp,Value,b Timestamp,Value",
        "a,,b,\nTime,Value,Time,Value",
    ],
)
def test_each_tag_keeps_its_own_times(read, header):
    table = read(f"{header}\n2026-03-13 23:00,1,2026-03-13 23:30,3\n2026-03-13 23:30,2,2026-03-14 00:00,4\n")
    assert (table.tags, table.times.tolist()) == (["a", "b"], TIMES)
    assert_array_equal(table.values, [[1, NAN], [2, 3], [NAN, 4]])


def test_a_tag_with_its_own_times_may_end_early_and_have_a_quality(read):
    table = read(
        "Date,Time,a,Quality,Date,Time,b,Quality\n"
        "2026-03-13,23:00,1,Good,2026-03-13,23:00,ON,Good\n"
        ",,,,2026-03-13,23:30,OFF,Bad\n,,,,2026-03-14,00:00,OFF,Good\n"
    )
    assert table.times.tolist() == TIMES
    assert_array_equal(table.values, [[1, 1], [NAN, NAN], [NAN, 0]])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Reported,a,Sampled,b", "2026-03-14 0{0}:10,1,2026-03-13 2{0}:00,2"),
        ("Time reported,a,Sampled,b", "2026-03-14 0{0}:10,1,2026-03-13 2{0}:00,2"),
        ("Timestamp,Sampled,a", "2026-03-14 0{0}:10,2026-03-13 2{0}:00,2"),
        ("Reported,At,Sampled,At,a", "2026-03-14,0{0}:10,2026-03-13,2{0}:00,2"),
        ("Reported,Sampled,Test,Value", "2026-03-14 0{0}:10,2026-03-13 2{0}:00,a,2"),
    ],
)
def test_two_times_of_one_row_need_a_choice(read, header, row):
    content = "\n".join([header, row.format(2), row.format(3)])
    with pytest.raises(TableError, match="Sampled hold different times"):
        read(content)
    assert read(content, time_column="Sampled").times.tolist() == [TIMES[0] - 3600, TIMES[0]]

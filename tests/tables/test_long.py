import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor.engine.ingest.assembler import Assembler
from monitor.errors import TableError
from monitor.times import format_time

NAN = np.nan
START = 1773439200


def long(changes, header="time,tag,value"):
    lines = (",".join([format_time(START + second), *map(str, rest)]) for second, *rest in changes)
    return "\n".join([header, *lines]) + "\n"


@pytest.mark.parametrize("header", ["time,tag,value", "when,what,much", ""])
def test_a_long_file_becomes_wide(read, header):
    table = read(long([(0, "a", 1), (0, "b", 2), (60, "A ", 3), (60, "b", "Bad")], header))
    assert table.tags == ["a", "b"]
    assert_array_equal(table.values, [[1, 2], [3, NAN]])


def test_a_set_point_is_kept_for_days_and_across_files(read):
    first = long([(0, "set", 50), *((hour * 3600, "flow", hour) for hour in range(100))])
    second = long([(hour * 3600, "flow", hour) for hour in range(100, 200)])
    assert read(first, second).values.tolist() == [[50, hour] for hour in range(200)]
    assert_array_equal(read(first, max_age="2h").values[:4, 0], [50, 50, 50, NAN])


def test_a_polled_tag_that_stops_goes_missing(read):
    table = read(long([(60 * i, "a", i) for i in range(20)] + [(60 * i, "b", 7) for i in range(5)]))
    assert_array_equal(table.values[:, 1], [7] * 8 + [NAN] * 12)


def test_an_outage_is_not_filled(read):
    seconds = [*range(0, 1200, 60), *range(1800, 3000, 60)]
    table = read(long([(second, tag, second) for second in seconds for tag in "ab"]))
    assert (table.times - START).tolist() == seconds


def test_rows_agree_with_the_live_assembler(read):
    random = np.random.default_rng(1)
    seconds = np.cumsum(random.integers(1, 9, 300))
    columns, values = np.arange(300) % 3, random.normal(size=300)
    changes = [(int(s), "abc"[c], v) for s, c, v in zip(seconds, columns, values, strict=True)]
    table = read(long(changes), period="10s", max_age="15s")
    live = Assembler(3, 10, 15)
    blocks = [live.push([START + s], [c], [v]) for s, c, v in zip(seconds, columns, values, strict=True)]
    blocks.append(live.advance(START + seconds[-1]))
    assert_array_equal(table.values, np.concatenate([block.values for block in blocks]))


def test_jittered_readings_get_a_round_period(read):
    jitter = np.random.default_rng(0).uniform(1, 3, (50, 2))
    table = read(long([(60 * i + jitter[i, j], "ab"[j], i) for i in range(50) for j in range(2)]))
    assert set(np.diff(table.times)) == {60}
    assert table.values.tolist() == [[i, i] for i in range(50)]


@pytest.mark.parametrize(
    ("good", "bad", "option"), [("Good", "Suspect", ()), ("true", "false", ()), (192, 0, "0xC0"), (0, 1, 0)]
)
def test_a_bad_reading_is_missing_and_not_zero(read, good, bad, option):
    changes = [(0, "a", 1, good, "bar"), (60, "a", 0, bad, "bar"), (120, "a", 3, good, "bar")]
    table = read(long(changes, "time,tag,value,quality,unit"), good_quality=option)
    assert_array_equal(table.values[:, 0], [1, NAN, 3])
    assert table.units == {"a": "bar"}


def test_one_numeric_code_is_not_guessed_either(read):
    with pytest.raises(TableError, match=r"codes 0; .*--good-quality"):
        read(long([(0, "a", 1, 0), (60, "a", 2, 0)], "time,tag,value,quality"))


def test_a_wide_file_with_a_text_column_stays_wide(read):
    table = read(long([(0, "auto", 1), (60, "manual", 2)], "time,mode,flow"))
    assert (table.tags, table.set_aside) == (["flow"], {"mode": "text"})


def test_a_period_too_short_for_memory_is_refused(read):
    with pytest.raises(TableError, match="longer --period"):
        read(long([(day * 86400, "a", day) for day in range(400)]), period="1ms")


def test_two_series_under_one_name_are_not_merged(read):
    rows = [(60 * row, pump, "flow", row + 100 * pump) for row in range(8) for pump in (1, 2)]
    with pytest.raises(TableError, match=r"two values for one time in 8 places.*--tag-column"):
        read(long(rows, "time,which,tag,value"))
    assert read(long(rows, "time,which,tag,value"), tag_column=["which", "tag"]).tags == ["1.flow", "2.flow"]


def test_russian_column_names(read):
    rows = [(0, "a", 1, 192), (0, "b", 2, 192), (60, "a", 3, 192), (60, "b", 4, 0)]
    table = read(long(rows, "Время,Тег,Значение,Качество"), good_quality=192)
    assert_array_equal(table.values, [[1, 2], [3, NAN]])

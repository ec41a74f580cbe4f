from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitor.plant.area_rows import AreaRows


def area_rows():
    def spec(name, tags):
        return SimpleNamespace(
            name=name, tags=tags, sampling_period=60.0, baseline=SimpleNamespace(batch_tags=[])
        )

    return AreaRows(spec("whole", ["a", "b"]), {tag: spec(tag, [tag]) for tag in "ab"})


def send(rows, unit, numbers, offset=0.0, silent=()):
    numbers = np.array(numbers, float)
    rows.add(unit, 60 * numbers + offset, numbers[:, None])
    block = rows.take(silent)
    return [] if block is None else np.nan_to_num(block.values, nan=-1).tolist()


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 5))), st.sampled_from([0, 7, -25]))
def test_rows_are_joined_whole_however_the_units_take_turns(turns, offset):
    rows, sent, joined = area_rows(), {"a": 0, "b": 0}, []
    for unit, count in turns:
        joined += send(rows, unit, range(sent[unit], sent[unit] + count), offset * (unit == "b"))
        sent[unit] += count
    assert joined == [[number, number] for number in range(min(sent.values()))]


def test_a_unit_is_missing_where_it_has_no_row_or_is_silent():
    rows = area_rows()
    assert send(rows, "a", [0, 1, 2]) + send(rows, "b", [0, 2]) == [[0, 0], [1, -1], [2, 2]]
    assert send(rows, "b", [3], silent="a") == [[-1, 3]]
    assert send(rows, "a", [3, 4]) + send(rows, "b", [4]) == [[4, 4]]


def test_a_second_replay_starts_over():
    rows = area_rows()
    for _ in range(2):
        assert send(rows, "b", [0, 1, 2]) + send(rows, "a", [0, 1, 2]) == [[0, 0], [1, 1], [2, 2]]

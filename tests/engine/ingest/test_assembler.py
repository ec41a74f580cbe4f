import itertools
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from monitor import codec
from monitor.engine.ingest.assembler import Assembler, AssemblerState

NAN = np.nan


def push(assembler, *changes):
    times, columns, values = zip(*changes, strict=True)
    return assembler.push(np.array(times, float), np.array(columns), np.array(values, float))


def by_definition(changes, period, max_age, silence, until):
    times, rows = [], []
    for tick in range(0, until + 1, period):
        seen = [change for change in changes if change[0] <= tick]
        if seen and tick - seen[-1][0] <= min(silence, max_age):
            last = {column: value if tick - time <= max_age else NAN for time, column, value in seen}
            times.append(tick)
            rows.append([last.get(column, NAN) for column in range(3)])
    return times, np.reshape(rows, (-1, 3))


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.5, 1, 3, 40]), st.integers(0, 2), st.booleans(), st.booleans()),
        min_size=1,
    ),
    st.integers(1, 5),
    st.sampled_from([0, 2, 7, math.inf]),
    st.sampled_from([1, 12]),
)
def test_any_split_into_pushes_and_checkpoints_gives_the_defined_rows(steps, period, max_age, silence):
    times = np.cumsum([step[0] for step in steps])
    changes = [(times[i], column, NAN if bad else i) for i, (_, column, bad, _) in enumerate(steps)]
    cuts = [0, *(i for i, step in enumerate(steps) if i and step[3]), len(steps)]
    assembler, blocks = Assembler(3, period, max_age, silence), []
    for start, end in itertools.pairwise(cuts):
        if start % 2:
            blocks.append(assembler.advance(times[start] - 0.25))
        blocks.append(push(assembler, *changes[start:end]))
        saved = codec.encode(assembler.state)
        assembler = Assembler(3, period, max_age, silence)
        assembler.state = codec.decode(saved, AssemblerState)
    until = int(times[-1]) + 30
    blocks.append(assembler.advance(until))
    expected_times, expected_rows = by_definition(changes, period, max_age, silence, until)
    assert np.concatenate([block.times for block in blocks]).tolist() == expected_times
    assert_array_equal(np.concatenate([block.values for block in blocks]), expected_rows)


def test_readings_on_a_fast_clock_fall_on_their_own_rows():
    times = np.round(1773439200 + np.arange(1000) / 10, 1)
    block = Assembler(1, 0.1, 1).push(times, np.zeros(1000, int), times)
    assert_array_equal(block.times, times[:-1])
    assert_array_equal(block.values[:, 0], times[:-1])


def test_a_late_value_is_counted_and_serves_later_rows():
    assembler = Assembler(2, 10, 100)
    assert_array_equal(push(assembler, (10, 0, 1), (21, 0, 2)).values, [[1, NAN], [1, NAN]])
    assert assembler.take_late(15, np.array([0, 1]), np.array([9.0, 7.0])) == 2
    assert assembler.take_late(15, np.array([1]), np.array([7.0])) == 0
    assert assembler.advance(30).values.tolist() == [[2, 7]]


def test_starting_again_at_an_earlier_time_keeps_the_set_point():
    assembler = Assembler(2, 1)
    push(assembler, (1000, 1, 50), (1010, 0, 1))
    assembler.start_after(989.5)
    rows = push(assembler, (990, 0, 2), (992, 0, 3))
    assert (rows.times.tolist(), rows.values.tolist()) == ([990, 991], [[2, 50], [2, 50]])

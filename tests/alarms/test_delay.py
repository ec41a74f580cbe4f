"""On-delay and off-delay."""

from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.alarms.delay import OVER, UNDER, UNSURE, DelayTimer

BLOCKS = st.lists(st.lists(st.sampled_from([OVER, OVER, UNDER, UNDER, UNSURE]), max_size=12), max_size=12)


@settings(max_examples=300)
@given(BLOCKS, st.integers(1, 4), st.integers(1, 4))
def test_the_latch_flips_where_counting_sample_by_sample_does(blocks, on_delay, off_delay):
    latch, active, run = DelayTimer(), False, 0
    for block in blocks:
        expected = []
        for row, verdict in enumerate(block):
            run = run + 1 if verdict == (UNDER if active else OVER) else 0
            if run == (off_delay if active else on_delay):
                active, run = not active, 0
                expected.append((row, active))
        assert latch.changes(b"".join(block), on_delay, off_delay) == expected

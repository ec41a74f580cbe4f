import select
from concurrent.futures import ThreadPoolExecutor

from monitor.inputs.handoff import Handoff


def is_readable(handoff, seconds=0):
    return bool(select.select([handoff.pollable], [], [], seconds)[0])


def test_a_fast_thread_is_held_back_and_loses_nothing():
    handoff, taken = Handoff(max_items=10), []
    with ThreadPoolExecutor(1) as thread:
        thread.submit(lambda: [handoff.put(number) for number in range(5000)])
        while len(taken) < 5000 and is_readable(handoff, 60):
            assert len(handoff) <= 10
            taken += handoff.take(7)
            handoff.settle()
        assert not is_readable(handoff)
        handoff.close()
    assert taken == list(range(5000))


def test_sizes_bound_it_too_and_closing_frees_a_waiting_thread():
    handoff = Handoff(max_bytes=100)
    assert [handoff.put(number, 60, wait=0) for number in range(3)] == [True, True, False]
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(handoff.put, 3)
        handoff.close()
        assert not waiting.result()

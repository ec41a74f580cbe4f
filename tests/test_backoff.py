from monitor.backoff import Backoff


def test_waits_double_up_to_the_longest_and_start_again_after_a_success():
    backoff = Backoff(0.25, 1.5)
    assert [backoff.next_wait() for _ in range(5)] == [0.25, 0.5, 1, 1.5, 1.5]
    backoff.reset()
    assert backoff.next_wait() == 0.25

from testbed import trials


def test_kills_at_random_moments_lose_and_repeat_no_event(daemon):
    assert trials.kills(daemon(), 4) >= 4


def test_every_good_sample_among_malformed_messages_is_scored(daemon):
    assert trials.malformed_messages(daemon(), 5000) == 1001


def test_reloads_under_load_lose_no_sample(daemon):
    assert trials.reloads(daemon(), 10) > 0


def test_memory_does_not_grow_with_the_samples(daemon):
    warm, end = trials.memory_growth(daemon(history={"enabled": False}), 3_000_000)
    assert end < 1.05 * warm


def test_the_history_takes_no_more_memory_than_its_buffer(daemon):
    warm, end = trials.memory_growth(daemon(), 3_000_000)
    assert end - warm < 128e6

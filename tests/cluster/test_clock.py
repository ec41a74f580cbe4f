import pytest

from monitor.cluster.clock import StreamClock


def test_time_passes_as_the_stream_says_and_never_goes_back():
    clock = StreamClock()
    start = clock().steady

    def elapsed():
        return pytest.approx(clock().steady - start, abs=1e-6)

    clock.on_messages(1000, received=50, replaying=False)
    clock.on_messages(1001, received=90, replaying=False)
    assert elapsed() == 1
    clock.on_idle(received=90.5)
    assert elapsed() == 1.5
    clock.on_messages(1002, received=91, replaying=True)
    clock.on_messages(400, received=92, replaying=False)
    assert elapsed() == 1.5
    clock.on_idle(received=5000)
    assert elapsed() == 3.5

import shutil

from monitor.client import Subscriber
from testbed import plant

UPSET = plant.shift((50, {}), (30, plant.FAULT))
CALM = plant.shift((150, {}))


def test_a_subscriber_follows_a_daemon_whose_journal_was_wiped(daemon):
    live = daemon().start()
    with Subscriber(live.output, live.url) as events:
        live.feed(UPSET)
        live.feed(CALM, 80)
        assert [events.receive(60).id, events.receive(60).id, events.receive(2.5)] == [1, 2, None]
        live.stop()
        shutil.rmtree(live.folder / "state")
        live.start().feed(UPSET)
        assert events.receive(60).id == 1


def test_an_id_stored_from_another_journal_does_not_hide_events(daemon):
    live = daemon().start()
    live.feed(UPSET)
    for endpoint in (live.output, None):
        with Subscriber(endpoint, live.url, after=500) as events:
            assert [events.receive(60).id, events.receive(1.2)] == [1, None]

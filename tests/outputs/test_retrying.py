"""Delivery from a store that several workers share: ids skip, and some events are another worker's."""

import json

import msgspec

from monitor.alarms.board import Board
from monitor.config.receivers import WebhookOutput
from monitor.outputs.webhook import Webhook
from monitor.times import Now
from testbed.support import eventually


class SharedStore:
    name = "shared"
    shared = True
    first_id = 1

    def __init__(self, units_by_id):
        common = json.loads(msgspec.json.encode(Board("", "", {}, {}).notice("model", "changed", "", 0)))
        self._events = [common | {"id": i, "unit": unit} for i, unit in units_by_id.items()]
        self.last_id = max(units_by_id)
        self.cursors = {"webhook": 0}
        self.cursor, self.move_cursor = self.cursors.get, self.cursors.__setitem__
        self._outages = [ConnectionError()]

    def undelivered(self, reader, after, limit):
        if self._outages:
            raise self._outages.pop()
        return [json.dumps(event).encode() for event in self._events if event["id"] > after][:limit]

    def events(self, after, limit):
        """Ids skip only because other workers have delivered those, and so the stream still has them."""
        return [json.dumps(self._events[0] | {"id": max(after + 1, self.first_id)}).encode()]


def test_a_worker_delivers_its_own_units_events_however_far_apart(receiver):
    store = SharedStore({3 * i: "ours" if i in (1, 2500) else "theirs" for i in range(1, 2600)})
    output = Webhook(WebhookOutput(url=receiver.url), store)
    output.on_tick({"ours": None}, Now(0, 0))
    eventually(lambda: store.cursors["webhook"] == store.last_id)
    output.close()
    assert [event["id"] for event in receiver.events] == [3, 7500]
    assert output.progress(Now(0, 0)).lost["expired"] == 0


def test_a_worker_reports_the_events_that_left_the_stream_before_it_read_them(receiver):
    store = SharedStore({9: "ours"})
    store.first_id = 6
    output = Webhook(WebhookOutput(url=receiver.url), store)
    output.on_tick({"ours": None}, Now(0, 0))
    eventually(lambda: store.cursors["webhook"] == 9)
    output.close()
    assert output.progress(Now(0, 0)).lost["expired"] == 5

"""Delivery from a store that several workers share: ids skip, and some events are another worker's."""

import json

from monitor.config.receivers import WebhookOutput
from monitor.outputs.webhook import Webhook
from monitor.times import Now
from testbed.support import eventually


class SharedStore:
    name = "shared"
    shared = True

    def __init__(self, units_by_id):
        common = {
            "alarm": "process",
            "event": "raised",
            "state": "unacknowledged",
            "priority": "low",
            "message": "",
        }
        self._events = [{"id": i, "unit": unit, **common} for i, unit in units_by_id.items()]
        self.last_id = max(units_by_id)
        self.cursors = {"webhook": 0}
        self.cursor, self.move_cursor = self.cursors.get, self.cursors.__setitem__
        self._outages = [ConnectionError()]

    def undelivered(self, reader, after, limit):
        if self._outages:
            raise self._outages.pop()
        return [json.dumps(event).encode() for event in self._events if event["id"] > after][:limit]


def test_a_worker_delivers_its_own_units_events_however_far_apart(receiver):
    store = SharedStore({3 * i: "ours" if i in (1, 2500) else "theirs" for i in range(1, 2600)})
    output = Webhook(WebhookOutput(url=receiver.url), store)
    output.on_tick({"ours": None}, Now(0, 0))
    eventually(lambda: store.cursors["webhook"] == store.last_id)
    output.close()
    assert [event["id"] for event in receiver.events] == [3, 7500]

"""Every event reaches each receiver, or the loss is reported: under a seeded mix of faults."""

import random
import re
import signal
from contextlib import ExitStack

import pytest

from testbed import trials
from testbed.output_servers import Receiver
from testbed.support import eventually

FAULTS = [500, 429, 404, 400, "trickle", "drop"]


class Unreliable:
    """A receiver's answer to an event: always 422 to a few, and a fault to the first try of some others."""

    def __init__(self, seed):
        self._seed = seed
        self.tried, self.refused = set(), set()

    def __call__(self, event):
        chance, status = random.Random(f"{self._seed} {event['id']}"), 200
        if chance.random() < 0.1 and event.get("reason") != "the last":
            status = 422
        elif chance.random() < 0.25 and event["id"] not in self.tried:
            status = chance.choice(FAULTS)
        self.tried.add(event["id"])
        if status in (400, 422):
            self.refused.add(event["id"])
        return status


def reported(log, name):
    spans = re.findall(rf"output {name} has lost events? (\d+)(?: to (\d+))?", log)
    return {i for first, last in spans for i in range(int(first), int(last or first) + 1)}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_each_event_is_delivered_in_order_or_reported_as_lost(daemon, seed):
    chance, published = random.Random(seed), {}
    with ExitStack() as stack:
        receivers = {name: Receiver() for name in ("first", "second")}
        for name, receiver in receivers.items():
            stack.callback(receiver.stop)
            receiver.status = Unreliable(f"{seed} {name}")
        outputs = [
            {"kind": "webhook", "name": n, "url": r.url, "timeout": "300ms"} for n, r in receivers.items()
        ]
        live = daemon(outputs=outputs, journal={"most_events": 12}).start()

        def read_journal():
            published.update((event["id"], event) for event in live.http("GET", "/api/events").json())

        for number in range(16):
            before = live.metric("pcamon_samples_total")
            live.send(trials.round_message(number))
            live.wait_for_samples(before + len(trials.ROUND))
            live.api.shelve("reactor", "sensor", "ann", "1h", f"step {number}")
            read_journal()
            match chance.choice(["kill", "stop", "reload", "wait", "wait", "go on"]):
                case "kill" | "stop" as how:
                    live.stop(signal.SIGKILL if how == "kill" else signal.SIGTERM)
                    live.start()
                case "reload":
                    chance.choice(outputs)["timeout"] = f"{301 + number}ms"
                    assert live.reload()
                case "wait":
                    tried = chance.choice(list(receivers.values())).status.tried
                    eventually(lambda tried=tried: max(published) in tried)
        last = live.api.shelve("reactor", "sensor", "ann", "1h", "the last").id
        read_journal()
        eventually(lambda: all(r.events and r.events[-1]["id"] == last for r in receivers.values()))

    assert sorted(published) == list(range(1, last + 1))
    for name, receiver in receivers.items():
        assert all(event == published[event["id"]] for event in receiver.events)
        taken = list(dict.fromkeys(event["id"] for event in receiver.events))
        assert {*taken} | reported(live.log, name) == published.keys()
        given_up = re.findall(rf"output {name} has lost event (\d+)", live.log)
        assert set(map(int, given_up)) <= receiver.status.refused
        # A crash just as a refused event is given up gives it one more try.
        unrefused = [event_id for event_id in taken if event_id not in receiver.status.refused]
        assert unrefused == sorted(unrefused)
    assert reported(live.log, r"\w+")

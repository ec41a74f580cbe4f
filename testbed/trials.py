"""Trials of endurance. The tests run them briefly, and `benchmarks.endurance` at full length."""

import json
import random
import signal
import threading
import time
from contextlib import contextmanager
from itertools import count, pairwise

import msgspec
import zmq

from monitor.client import Subscriber
from monitor.demo.reactor import TAGS
from monitor.engine.ingest.wire import REASONS
from testbed import plant
from testbed.damage import damaged
from testbed.support import eventually

# Each round of these rows raises and clears one alarm.
ROUND = plant.shift((170, {}), (30, plant.FAULT))


def round_message(number):
    first = number * len(ROUND)
    times = plant.times(len(ROUND), first).tolist()
    return msgspec.msgpack.encode({"time": times, "seq": first, "tags": TAGS, "rows": ROUND.tobytes()})


@contextmanager
def beside(work):
    """Run `work(stopping)` on a thread."""
    stopping = threading.Event()
    thread = threading.Thread(target=work, args=(stopping,))
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@contextmanager
def under_load(live):
    """Gives a list that grows by one for each round sent."""
    sent = []

    def push(stopping):
        with zmq.Context.instance().socket(zmq.PUSH) as socket:
            socket.sndhwm, socket.linger, socket.reconnect_ivl = 20, 5000, 20
            socket.connect(live.input)
            while not stopping.wait(0.002):
                if socket.poll(50, zmq.POLLOUT):
                    socket.send(round_message(len(sent)))
                    sent.append(None)

    with beside(push):
        yield sent


def kills(live, times, seed=1):
    """Gives the number of events published."""
    chance, published, followed = random.Random(seed), [], []

    def listen(stopping):
        with zmq.Context.instance().socket(zmq.SUB) as socket:
            socket.subscribe(b"alarm/")
            socket.reconnect_ivl = 20
            socket.connect(live.output)
            while not stopping.is_set():
                if socket.poll(50):
                    published.append(json.loads(socket.recv_multipart()[1]))

    def follow(stopping):
        with Subscriber(live.output, live.url) as events:
            while not stopping.is_set():
                if event := events.receive(0.05):
                    followed.append(event.id)

    with beside(listen), beside(follow):
        with under_load(live):
            for _ in range(times):
                live.start()
                before = len(published)
                eventually(lambda before=before: len(published) > before)
                # Long enough for many commits, so that the kill falls anywhere in one.
                time.sleep(chance.uniform(0, 0.1))
                live.stop(signal.SIGKILL)
            live.start()
        live.stop()
        live.start()
        journal = []
        while page := live.http("GET", f"/api/events?after={len(journal)}").json():
            journal += page
        eventually(lambda: len(followed) >= len(journal))

    assert "lacks events" not in live.log
    assert "damaged" not in live.log
    assert [event["id"] for event in journal] == followed == list(range(1, len(journal) + 1))
    assert all(event == journal[event["id"] - 1] for event in published)
    assert all(earlier["id"] < later["id"] for earlier, later in pairwise(published))
    process = [event for event in journal if event["alarm"] == "process"]
    assert all(a["event"] != b["event"] and a["time"] < b["time"] for a, b in pairwise(process))
    return len(published)


def malformed_messages(live, bad):
    """Gives the number of good samples, all of which were scored."""
    chance, numbers = random.Random(1), count()
    # A damaged copy could still be a good message, so these are for a unit and tags that are not there.
    unknown_tags = {f"stray{number}": value for number, value in enumerate(ROUND[0].tolist())}
    stray = {**plant.sample(ROUND[0], 0), "unit": "no such unit", "values": unknown_tags}
    whole = [json.dumps(stray).encode(), msgspec.msgpack.encode(stray)]
    live.config["units"]["second"] = {"model": "reactor.model"}
    live.start()
    began = time.monotonic()
    for sent in range(bad):
        live.send(
            damaged(chance.choice(whole), chance) if sent % 4 else chance.randbytes(chance.randrange(300))
        )
        if sent % 5 == 0:
            live.send(plant.sample(ROUND[sent // 5 % 170], next(numbers)))
    live.send(plant.sample(ROUND[0], next(numbers)))
    good = next(numbers)
    live.wait_for_samples(good)
    assert live.metric("pcamon_messages_rejected_total") == bad
    assert live.metric("pcamon_samples_missed_total") == 0
    # One line for each reason in ten seconds.
    assert live.log.count("rejected a message") <= len(REASONS) * (1 + (time.monotonic() - began) // 10)
    return good


def reloads(live, times):
    """Gives the number of samples sent, all of which were scored."""
    live.start()
    with under_load(live) as sent:
        for number in range(times):
            plant.trained(seed=3 if number % 2 == 0 else 1).save(live.folder / "reactor.model")
            assert live.reload()
    live.wait_for_samples(len(sent) * len(ROUND))
    assert live.metric("pcamon_samples_missed_total") == 0
    assert live.log.count("model changed") == times
    return len(sent) * len(ROUND)


def memory_growth(live, samples):
    """Gives resident memory in bytes after a warm-up of a million samples, and at the end."""
    live.config["inputs"][0]["queue"] = 50
    live.start()
    warm, rounds, resident = 1_000_000 // len(ROUND), samples // len(ROUND), []
    for span in (range(warm), range(warm, rounds)):
        for number in span:
            live.send(round_message(number))
        live.wait_for_samples(span.stop * len(ROUND))
        resident.append(live.metric("process_resident_memory_bytes"))
    return resident

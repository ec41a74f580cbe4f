"""The daemon and the plain loop as processes, under the same load."""

import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import urllib3
import zmq
from msgspec.structs import replace

from benchmarks import synthetic
from monitor.storage.model_file import write_model
from testbed.live import LiveDaemon
from testbed.support import eventually

_SCRAPER = """
import sys, time, urllib.request
while True:
    urllib.request.urlopen(sys.argv[1]).read()
    time.sleep(1)
"""


@contextmanager
def daemon(folder, model, units=1, unit=None, scores=False, own_tags=False, **config):
    """Each unit loads its own copy of the model. With `own_tags`, no two have a tag in common."""
    folder.mkdir()
    model.save(folder / "reactor.model")
    units = {f"u{n}": {"model": "reactor.model", **(unit or {})} for n in range(units)}
    for name, settings in units.items() if own_tags else ():
        tags, settings["model"] = _tags_of(name, len(model.tags)), f"{name}.model"
        write_model(folder / settings["model"], replace(model.baseline, tags=tags, columns=tags))
    live = LiveDaemon(folder, units=units, **config)
    if scores:
        live.config["outputs"][0]["scores"] = True
    try:
        yield live.start()
    finally:
        live.stop(signal.SIGKILL)


@contextmanager
def plain_loop(folder, model, units=1, scores=False):
    """`model` is a classic one. It has the addresses of a `LiveDaemon`, which is never started."""
    live, detector = LiveDaemon(folder), model.baseline.detector
    arrays = {key: getattr(detector, key) for key in ("means", "stds", "loadings", "variances")}
    np.savez(folder / "model.npz", tags=model.tags, **arrays)
    script = Path(__file__).parent / "peers/plain_loop.py"
    arguments = [folder / "model.npz", str(units), live.input, live.url.rpartition(":")[2]]
    live.process = subprocess.Popen([sys.executable, script, *arguments, *[live.output] * scores])
    try:
        eventually(lambda: scored(live) == 0)
        yield live
    finally:
        live.stop(signal.SIGKILL)


def scored(live):
    try:
        page = live.http("GET", "/metrics").data
    except urllib3.exceptions.HTTPError:
        return None
    return sum(map(float, re.findall(rb"^pcamon_samples_total\S* (\S+)", page, re.MULTILINE)))


def cpu_seconds(live):
    """By Linux's CPU clock for that process, which /proc rounds to 10 ms."""
    return time.clock_gettime(~live.process.pid << 3 | 2)


def json_samples(rows, units=1):
    """The units take turns, and each has an unbroken run of the rows."""
    rows = rows.reshape(units, -1, rows.shape[1]).swapaxes(0, 1).reshape(rows.shape)
    tags = synthetic.tags(rows.shape[1])
    return [
        msgspec.json.encode(
            {
                "unit": f"u{number % units}",
                "time": synthetic.START + number // units,
                "seq": number // units,
                "values": dict(zip(tags, row.tolist(), strict=True)),
            }
        )
        for number, row in enumerate(rows)
    ]


def plant_wide_samples(rows, units):
    """One message a second, which names no unit and has every unit's `own_tags`."""
    width = rows.shape[1]
    tags = [tag for number in range(units) for tag in _tags_of(f"u{number}", width)]
    rows = rows.reshape(units, -1, width).swapaxes(0, 1).reshape(-1, units * width)
    return [
        msgspec.json.encode({"time": synthetic.START + second, "values": dict(zip(tags, row, strict=True))})
        for second, row in enumerate(rows.tolist())
    ]


def _tags_of(unit, width):
    return [f"{unit}.{tag}" for tag in synthetic.tags(width)]


def msgpack_blocks(rows, size=500):
    tags = synthetic.tags(rows.shape[1])
    return [
        msgspec.msgpack.encode(
            {
                "unit": "u0",
                "time": synthetic.times(size, first).tolist(),
                "seq": first,
                "tags": tags,
                "rows": rows[first : first + size].tobytes(),
            }
        )
        for first in range(0, len(rows), size)
    ]


def seconds_per_sample(live, messages, samples_each=1):
    """CPU time of all the process's threads, after the first tenth of the messages as a warm-up."""
    warm = len(messages) // 10
    with zmq.Context.instance().socket(zmq.PUSH) as socket:
        socket.connect(live.input)
        for start, end in ((0, warm), (warm, len(messages))):
            began = cpu_seconds(live)
            for message in messages[start:end]:
                socket.send(message)
            spent = until_idle(live) - began
            assert scored(live) == end * samples_each
    return spent / ((len(messages) - warm) * samples_each)


def paced(live, messages, per_second, bursts=False, samples_each=1, send=None):
    """CPU seconds a sample when messages come at a plant's pace, after the first quarter as a warm-up."""
    with zmq.Context.instance().socket(zmq.PUSH) as socket:
        socket.connect(live.input)
        warm, start = len(messages) // 4, time.monotonic()
        for number, message in enumerate(messages):
            due = number // per_second if bursts else number / per_second
            time.sleep(max(start + due - time.monotonic(), 0))
            if number == warm:
                began = cpu_seconds(live)
            (send or socket.send)(message)
        time.sleep(max(start + len(messages) / per_second - time.monotonic(), 0))
        spent = cpu_seconds(live) - began
        eventually(lambda: scored(live) == len(messages) * samples_each)
    return spent / ((len(messages) - warm) * samples_each)


def until_idle(live):
    """Asking for the count would cost the process time, so watch its clock stop."""
    before = cpu_seconds(live)
    while True:
        time.sleep(0.2)
        if (now := cpu_seconds(live)) - before < 0.015:
            return now
        before = now


def latencies(live, messages, rate=1000):
    """Seconds from sending each sample to receiving its score, while metrics are scraped each second."""
    context, taken = zmq.Context.instance(), []
    scraper = subprocess.Popen([sys.executable, "-c", _SCRAPER, f"{live.url}/metrics"])
    with context.socket(zmq.PUSH) as samples, context.socket(zmq.SUB) as scores:
        scores.subscribe(b"score/")
        scores.connect(live.output)
        samples.connect(live.input)
        time.sleep(1)
        began, sent = time.perf_counter(), []
        while len(taken) < len(messages):
            wait = began + len(sent) / rate - time.perf_counter()
            if wait <= 0 and len(sent) < len(messages):
                sent.append(time.perf_counter())
                samples.send(messages[len(sent) - 1])
            elif len(sent) == len(taken):
                time.sleep(max(wait, 0))
            elif scores.poll(1):
                scores.recv_multipart()
                taken.append(time.perf_counter() - sent[len(taken)])
    scraper.kill()
    scraper.wait()
    return np.array(taken[len(taken) // 10 :])

"""The demo of batches: train on good ones, start the real daemon, and run a good, a faulty and a slow one."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from monitor.client import Publisher, Subscriber
from monitor.demo.batch_reactor import PHASES, SENSORS, TAGS, Run, run_batch, stack
from monitor.demo.show import serving
from monitor.errors import PcamonError
from monitor.model import train

_TRAINING_BATCHES = 40
_FAULTY_TAG, _BIAS, _FAULT_AT = "TI203", 2.0, 50
_WEAK_CATALYST = 0.65
# Seconds to wait for the last verdict.
_PATIENCE = 30.0


def run_batch_demo(folder: Path, seconds: float, say: Callable[[str], None]) -> None:
    random = np.random.default_rng(1)
    say(f"Simulating a batch reactor with {len(TAGS)} sensors, and the phases {', '.join(PHASES)}.")
    model = train(stack(run_batch(random) for _ in range(_TRAINING_BATCHES)), batch="batch", phase="phase")
    model.save(folder / "reactor.model")
    say(f"Trained on {_TRAINING_BATCHES} good batches.")
    good, biased, slow = run_batch(random), run_batch(random), run_batch(random, _WEAK_CATALYST)
    biased.values[_FAULT_AT:, TAGS.index(_FAULTY_TAG)] += _BIAS
    fault = (
        f"{_FAULTY_TAG}, the {SENSORS[_FAULTY_TAG][0]}, reads {_BIAS:g} °C high from sample {_FAULT_AT + 1}"
    )
    plan = [("it is made as usual", good), (fault, biased), ("its catalyst is weak", slow)]
    pause = seconds / sum(len(run.phases) for _, run in plan)
    with serving(folder, {"reactor": {"model": "reactor.model"}}, say) as (publisher, subscriber, _):
        for number, (story, run) in enumerate(plan, _TRAINING_BATCHES + 1):
            say(f"Batch B{number:03} starts: {story}.")
            _make(f"B{number:03}", run, pause, publisher, subscriber, say)


def _make(
    name: str,
    run: Run,
    pause: float,
    publisher: Publisher,
    subscriber: Subscriber,
    say: Callable[[str], None],
) -> None:
    for phase, row in zip(run.phases, run.values.tolist(), strict=True):
        due = time.time() + pause
        publisher.send({"phase": phase, **dict(zip(TAGS, row, strict=True))}, batch=name)
        while event := subscriber.receive(due - time.time()):
            say("ALARM " * (event.event == "raised") + event.summary())
    publisher.send({}, batch=None)
    while event := subscriber.receive(_PATIENCE):
        say("ALARM " * (event.event == "raised") + event.summary())
        if event.outcome:
            return
    raise PcamonError(f"the daemon gave no verdict on batch {name}")

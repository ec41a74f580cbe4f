"""A single daemon's `Source`: the inputs of its config."""

import time
from collections.abc import Callable, Container
from contextlib import ExitStack
from pathlib import Path

from monitor.config import Config, InputConfig
from monitor.daemon.opened import Opened
from monitor.inputs.base import Input
from monitor.inputs.source import Sink
from monitor.sockets import Socket
from monitor.times import Now

_LAST_DRAIN_SECONDS = 2.0


class Inputs:
    _sink: Sink

    def __init__(self, open_input: Callable[[InputConfig, Path], Input], state_dir: Path) -> None:
        self._opened: Opened[InputConfig, Input] = Opened(lambda config: open_input(config, state_dir))

    @property
    def inputs(self) -> list[Input]:
        return self._opened.items

    def configure(self, config: Config, sink: Sink) -> None:
        with ExitStack() as on_failure:
            opened = self._opened.successor(config.inputs, on_failure)
            on_failure.pop_all()
        self._drain_fully(self._opened.not_in(opened))
        self._opened.close(keep=opened)
        self._opened, self._sink = opened, sink
        for each in self.inputs:
            each.overdue_after = sink.overdue_after

    def read(self, ready: Container[Socket | int]) -> bool:
        return self._drain([each for each in self.inputs if each.pollable in ready])

    def on_tick(self, now: Now) -> None:
        for each in self.inputs:
            each.on_tick(self._sink.intake, now)

    def finish(self) -> None:
        self._drain_fully(self.inputs)

    def close(self) -> None:
        self._opened.close()

    def _drain(self, inputs: list[Input]) -> bool:
        emptied = True
        for each in inputs:
            intake, batch_size, score, _ = self._sink
            emptied &= each.drain(intake, batch_size)
            if news := intake.take():
                heard = [unit for unit, _ in news]
                for other in self.inputs:
                    other.on_heard(heard, intake)
                news = intake.take() + news
            score([(unit, arrivals, None) for unit, arrivals in news])
        return emptied

    def _drain_fully(self, inputs: list[Input]) -> None:
        """The backlog goes first, so that little is on its way when the senders are stopped."""
        self._catch_up(inputs)
        for each in inputs:
            each.stop()
        self._catch_up(inputs)

    def _catch_up(self, inputs: list[Input]) -> None:
        deadline = time.monotonic() + _LAST_DRAIN_SECONDS
        while not self._drain(inputs) and time.monotonic() < deadline:
            pass

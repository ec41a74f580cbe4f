"""A table through the daemon's engine, and what came of it."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from monitor.alarms.events import Event, Severity, Suspect
from monitor.baseline import Baseline
from monitor.engine.results import Places, ScoredBlock, Scores
from monitor.engine.spec import NOMINAL_PERIOD, UnitSpec
from monitor.engine.state import UnitState
from monitor.engine.unit import Unit
from monitor.preprocess.gaps import after_gaps
from monitor.records import Array, Arrivals, Mask, Table
from monitor.stats.series import runs
from monitor.times import Now, sampling_period

_ROWS_AT_ONCE = 16_384


class Episode(msgspec.Struct):
    """One alarm, from raised to cleared. Rows count from 1; times are None where the table has none."""

    alarm: str
    first_row: int
    rows: int
    start: float | None
    seconds: float | None
    # False where it was still active on the last row.
    cleared: bool
    severity: Severity | None
    suspects: list[Suspect]
    message: str
    # The row on which the change began.
    onset_row: int

    @property
    def span(self) -> slice:
        """Its rows, counted from 0."""
        return slice(self.first_row - 1, self.first_row - 1 + self.rows)


class Detection(msgspec.Struct):
    """Against labels. A fault is a run of labelled rows; rows with no label count for nothing."""

    # The shares of faulty and of normal rows that exceeded.
    detection_rate: float | None
    false_rate: float | None
    faults: int
    faults_detected: int
    faults_alarmed: int
    # Process alarms that rose on a normal row and met no fault.
    false_alarms: int
    # From a fault's first row to its first exceeded row: the mean over the faults detected.
    delay_rows: float | None
    delay_seconds: float | None


@dataclass
class Backtest:
    spec: UnitSpec
    # A column for each of `spec.tags`.
    values: Array
    times: Array | None
    scores: Scores
    events: list[Event]
    episodes: list[Episode]

    @property
    def process_episodes(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.alarm == "process"]

    @property
    def share_exceeded(self) -> float | None:
        """Of the rows that could be scored."""
        scored = np.count_nonzero(~np.isnan(np.fmax.reduce(list(self.scores.statistics.values()))))
        return len(self.scores.exceeded_rows) / scored if scored else None

    @property
    def alarms_per_day(self) -> float | None:
        """Process alarms per day of data; a gap counts as one step."""
        if self.times is None or len(self.times) < 2:
            return None
        steps = np.diff(self.times)
        if period := sampling_period(self.times):
            steps[after_gaps(self.times, period) - 1] = period
            steps = np.append(steps, period)
        days = float(steps.sum()) / 86400
        return len(self.process_episodes) / days if days else None

    def detection(self, labels: Array) -> Detection:
        """A label above 0 marks a faulty row and 0 a normal one."""
        faulty, exceeded, alarm = labels > 0, self.scores.exceeded, self.scores.alarm
        faults, alarms = _runs(faulty), [episode.span for episode in self.process_episodes]
        seen = [(run.start, run.start + exceeded[run].argmax()) for run in faults if exceeded[run].any()]
        times = self.times
        return Detection(
            detection_rate=_mean(exceeded[faulty]),
            false_rate=_mean(exceeded[labels == 0]),
            faults=len(faults),
            faults_detected=len(seen),
            faults_alarmed=sum(bool(alarm[run].any()) for run in faults),
            false_alarms=sum(bool(labels[run.start] == 0 and not faulty[run].any()) for run in alarms),
            delay_rows=_mean(np.array([found - start for start, found in seen])),
            delay_seconds=None if times is None else _mean(np.array([times[b] - times[a] for a, b in seen])),
        )


def backtest(baseline: Baseline, model_id: str, table: Table, unit_name: str = "backtest") -> Backtest:
    spec = UnitSpec.of(baseline, unit_name, model_id)
    values = table.arranged(spec.tags, optional=baseline.constants)
    # Rows without times are taken to be a period apart.
    times = table.times
    if times is None:
        times = np.arange(len(values), dtype=np.float64) * (baseline.period or NOMINAL_PERIOD)
    unit = Unit(spec, UnitState(), Now(0, 0))
    events: list[Event] = []

    def blocks() -> Iterator[tuple[Places, ScoredBlock]]:
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            sent = times[rows]
            seqs = np.arange(start, start + len(sent), dtype=np.float64)
            outcome = unit.on_arrivals(Arrivals(sent, seqs, values[rows]), Now(0, 0))
            events.extend(outcome.events)
            thinned = sum(len(block.values) for block in outcome.blocks) < len(sent)
            for block in outcome.blocks:
                assert block.times is not None
                whole = slice(start, start := start + len(block.times))
                yield times.searchsorted(block.times) if thinned else whole, block

    scores = Scores(baseline, len(values), blocks())
    for number, event in enumerate(events, 1):
        event.id = number
    episodes = _episodes(events, times, timed=table.times is not None)
    return Backtest(spec, values, table.times, scores, events, episodes)


def _episodes(events: list[Event], times: Array, timed: bool) -> list[Episode]:
    episodes = []
    running: dict[str, Episode] = {}
    for event in events:
        time = event.time.timestamp()
        # An event's time is rounded to the microsecond.
        row = int(times.searchsorted(time - 1e-6))
        if event.event == "raised":
            start, seconds = (time, times.item(-1) - time) if timed else (None, None)
            running[event.alarm] = Episode(
                event.alarm,
                row + 1,
                len(times) - row,
                start,
                seconds,
                False,
                event.severity,
                event.suspects,
                event.message,
                int(times.searchsorted((event.onset or event.time).timestamp() - 1e-6)) + 1,
            )
            episodes.append(running[event.alarm])
        elif (
            event.event == "updated"
            and event.alarm != "process"
            and len(event.suspects) > len(running[event.alarm].suspects)
        ):
            running[event.alarm].suspects, running[event.alarm].message = event.suspects, event.message
        elif event.event == "cleared":
            episode = running.pop(event.alarm)
            episode.cleared, episode.rows = True, row + 1 - episode.first_row
            episode.seconds = None if episode.start is None else time - episode.start
    return episodes


def _runs(flags: Mask) -> list[slice]:
    return [slice(int(start), int(end)) for start, end in zip(*runs(flags), strict=True)]


def _mean(values: Array | Mask) -> float | None:
    return float(values.mean()) if len(values) else None

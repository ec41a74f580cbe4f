"""A table through the daemon's engine, and what came of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.alarms.events import Event, Severity, Suspect
from monitor.baseline import Baseline
from monitor.engine.results import Places, ScoredBlock, Scores
from monitor.engine.spec import NOMINAL_PERIOD, UnitSpec
from monitor.engine.state import UnitState
from monitor.engine.unit import Unit
from monitor.engine.watchers.process import HANDED_OVER
from monitor.engine.watchers.sensor import fault_of
from monitor.faults.pattern import WINDOW
from monitor.faults.recogniser import Recogniser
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
    # Of a process alarm: the worst statistic over its limit, from the onset on.
    peak: float | None = None
    # Tags that went wrong while it stood.
    later_suspects: list[Suspect] = []
    # Whether it ended as a drift alarm took over.
    handed_over: bool = False
    # The known fault that it resembled for longest, or `unknown`. None with no library.
    fault: str | None = None
    fault_similarity: float | None = None
    fault_note: str | None = None

    @property
    def resemblance(self) -> str | None:
        """The fault with its similarity."""
        return self.fault if self.fault_similarity is None else f"{self.fault} ({self.fault_similarity:.2f})"

    @property
    def span(self) -> slice:
        """Its rows, counted from 0."""
        return slice(self.first_row - 1, self.first_row - 1 + self.rows)

    @property
    def from_onset(self) -> slice:
        """With the rows that raised it."""
        return slice(min(self.onset_row, self.first_row) - 1, self.span.stop)

    def is_false(self, labels: Array) -> bool:
        """Whether it rose on a normal row and met no fault."""
        return bool(labels[self.span.start] == 0 and not (labels[self.span] > 0).any())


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
    # By tag and fault, the rows on which the sensor alarm named it.
    sensor_spells: dict[tuple[str, str], list[slice]]

    @property
    def process_episodes(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.alarm == "process"]

    @property
    def faults(self) -> NDArray[np.object_]:
        """For each row, what the process alarm was then said to resemble. None while there is no alarm."""
        events = [event for event in self.events if event.alarm == "process"]
        names = np.array([None, *(event.fault if event.active else None for event in events)], object)
        clock = _clock(self.spec.baseline, self.times, len(self.values))
        return names[np.searchsorted([event.time.timestamp() - 1e-6 for event in events], clock)]

    @property
    def share_exceeded(self) -> float | None:
        """Of the rows that could be scored."""
        scored = np.count_nonzero(self.scores.scored)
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
        faults = _runs(faulty)
        seen = [(run.start, run.start + exceeded[run].argmax()) for run in faults if exceeded[run].any()]
        times = self.times
        return Detection(
            detection_rate=_mean(exceeded[faulty]),
            false_rate=_mean(exceeded[labels == 0]),
            faults=len(faults),
            faults_detected=len(seen),
            faults_alarmed=sum(bool(alarm[run].any()) for run in faults),
            false_alarms=sum(episode.is_false(labels) for episode in self.process_episodes),
            delay_rows=_mean(np.array([found - start for start, found in seen])),
            delay_seconds=None if times is None else _mean(np.array([times[b] - times[a] for a, b in seen])),
        )


def backtest(
    baseline: Baseline,
    model_id: str,
    table: Table,
    unit_name: str = "backtest",
    faults: Recogniser | None = None,
) -> Backtest:
    return backtest_unit(replace(UnitSpec.of(baseline, unit_name, model_id), faults=faults), table)


def backtest_unit(spec: UnitSpec, table: Table) -> Backtest:
    baseline = spec.baseline
    needed = {*baseline.tags, *baseline.batch_tags, *(spec.tags[column] for column in spec.running_columns)}
    # As live, an area goes on without the tags of a unit that fails.
    values = table.arranged(spec.tags, optional=set(spec.tags) - (set() if spec.whole_area else needed))
    times = _clock(baseline, table.times, len(values))
    unit = Unit(spec, UnitState(), Now(0, 0))
    events: list[Event] = []

    def blocks() -> Iterator[tuple[Places, ScoredBlock]]:
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            sent = times[rows]
            seqs = np.arange(start, start + len(sent), dtype=np.float64)
            outcome = unit.on_arrivals(Arrivals(sent, seqs, values[rows], names=table.names), Now(0, 0))
            events.extend(outcome.events)
            thinned = sum(len(block.values) for block in outcome.blocks) < len(sent)
            for block in outcome.blocks:
                assert block.times is not None
                whole = slice(start, start := start + len(block.times))
                yield times.searchsorted(block.times) if thinned else whole, block

    scores = Scores(baseline, len(values), blocks())
    events += unit.finish().events
    for number, event in enumerate(events, 1):
        event.id = number
    episodes = _episodes(events, times, timed=table.times is not None)
    process = [episode for episode in episodes if episode.alarm == "process"]
    _add_peaks(process, scores, spec.rule.on_delay)
    _add_faults(process, events, times)
    return Backtest(spec, values, table.times, scores, events, episodes, _sensor_spells(events, times))


def _clock(baseline: Baseline, times: Array | None, rows: int) -> Array:
    """Rows without times are taken to be a period apart."""
    return np.arange(rows, dtype=np.float64) * (baseline.period or NOMINAL_PERIOD) if times is None else times


def _episodes(events: list[Event], times: Array, timed: bool) -> list[Episode]:
    episodes = []
    running: dict[str, Episode] = {}
    for event in events:
        time = event.time.timestamp()
        row = _row(event.time, times)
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
                _row(event.onset or event.time, times) + 1,
            )
            episodes.append(running[event.alarm])
        elif event.event == "updated" and event.alarm == "process":
            episode = running[event.alarm]
            named = {suspect.tag for suspect in episode.suspects + episode.later_suspects}
            episode.later_suspects += [suspect for suspect in event.suspects if suspect.tag not in named]
        elif event.event == "updated" and len(event.suspects) > len(running[event.alarm].suspects):
            running[event.alarm].suspects, running[event.alarm].message = event.suspects, event.message
        elif event.event == "cleared":
            episode = running.pop(event.alarm)
            episode.cleared, episode.rows = True, row + 1 - episode.first_row
            episode.seconds = None if episode.start is None else time - episode.start
            episode.handed_over = event.message == HANDED_OVER
    return episodes


def _add_faults(episodes: list[Episode], events: list[Event], times: Array) -> None:
    """Not the last name, which is often that of the recovery. The wait for a judgement counts for none."""
    told = [event for event in events if event.alarm == "process" and event.fault]
    rows = [*(_row(event.time, times) for event in told), len(times)]
    alarms: list[list[tuple[Event, int]]] = []
    for event, (start, end) in zip(told, pairwise(rows), strict=True):
        if event.event == "raised":
            alarms.append([(event, max(end - start - WINDOW, 0))])
        elif event.active:
            alarms[-1].append((event, end - start))
    for episode, spells in zip(episodes, alarms, strict=False):
        lasted: Counter[str | None] = Counter()
        for event, count in spells:
            lasted[event.fault] += count
        event = max(reversed(spells), key=lambda spell: lasted[spell[0].fault])[0]
        episode.fault, episode.fault_note = event.fault, event.fault_note
        episode.fault_similarity = event.fault_similarity


def _add_peaks(episodes: list[Episode], scores: Scores, on_delay: int) -> None:
    """The rows that raise an alarm come before it, and are often its worst."""
    previous_end = 0
    for episode in episodes:
        start = min(episode.from_onset.start, episode.span.start - on_delay + 1)
        span = slice(max(start, previous_end), previous_end := episode.span.stop)
        ratios = [values[span] / scores.limits[name][span] for name, values in scores.statistics.items()]
        episode.peak = float(np.fmax.reduce(ratios, axis=None, initial=0))


def _sensor_spells(events: list[Event], times: Array) -> dict[tuple[str, str], list[slice]]:
    spells: dict[tuple[str, str], list[slice]] = {}
    named: dict[tuple[str, str], None] = {}
    for event in events:
        if event.alarm == "sensor":
            row, before = _row(event.time, times), named
            named = dict.fromkeys((it.tag, fault_of(it)) for it in event.suspects if event.active)
            for key in before.keys() - named.keys():
                spells[key][-1] = slice(spells[key][-1].start, row)
            for key in (key for key in named if key not in before):
                spells.setdefault(key, []).append(slice(row, len(times)))
    return spells


def _row(moment: datetime, times: Array) -> int:
    # An event's time is rounded to the microsecond.
    return int(times.searchsorted(moment.timestamp() - 1e-6))


def _runs(flags: Mask) -> list[slice]:
    return [slice(int(start), int(end)) for start, end in zip(*runs(flags), strict=True)]


def _mean(values: Array | Mask) -> float | None:
    return float(values.mean()) if len(values) else None

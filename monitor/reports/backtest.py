"""The report of `pcamon score` on a monitor: the overview, and the lists of alarms."""

from collections.abc import Sequence

import numpy as np

from monitor.engine.backtest import Backtest, Episode
from monitor.engine.watchers.sensor import FAULTS
from monitor.records import Array, Mask, Table, name_some
from monitor.reports.batches import backtest_sections
from monitor.reports.control_charts import Mark, Shade, control_charts
from monitor.reports.drawing import GREEN, GREY, ORANGE, PURPLE, RED
from monitor.reports.episode_sections import OVERVIEW, Numbered, episode_sections, suspects_text
from monitor.reports.grid import Link
from monitor.reports.model_summary import model_source
from monitor.reports.page import Listing, Page, Section
from monitor.reports.periods import periods_listing
from monitor.reports.scores_summary import scores_headline
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import Timeline
from monitor.times import format_duration

# How many of the longest have a section of their own.
_MAX_STUDIED = {"process": 12, "drift": 4}
_MAX_LISTED = 500
_DRIFT = (
    "A drift is a change that stayed. The process alarm handed it over, and went on watching for new faults "
    "about the new levels. The control charts keep the trained limits. Repair the cause, or if the new "
    "levels are normal, train again."
)


def backtest_page(result: Backtest, table: Table, labels: Array | None = None) -> Page:
    """`table` is the one that was scored."""
    scores, timeline = result.scores, Timeline(table)
    process, drifts = (_numbered(result, alarm) for alarm in _MAX_STUDIED)
    unwatched = [
        Shade("stopped", scores.quality == "stopped", GREY),
        Shade("bad data", scores.quality == "bad", ORANGE),
    ]
    alarms = [Shade("alarm", scores.alarm, RED), Shade("drift", _rows_of(drifts, len(scores)), PURPLE)]
    labelled = [] if labels is None else [Shade("labelled faulty", labels > 0, GREEN, strip=True)]
    marks = [
        Mark(it.episode.span.start, it.label, it.anchor or it.episode.alarm)
        for it in sorted(process + drifts, key=lambda it: not it.anchor)[:_MAX_LISTED]
    ]
    charts = control_charts(timeline, scores.statistics, scores.limits, alarms + labelled + unwatched, marks)
    overview = "Every peak is drawn, and short alarms are widened to show."
    overview += " The numbers lead to the episodes; some are left out where they crowd." * bool(marks)
    sections = [
        *backtest_sections(result),
        Section("Control charts", charts, overview, OVERVIEW),
        Section("Against the labels", [] if labels is None else [_detection(result, labels)]),
        _process_alarms(process, timeline),
        _drift_alarms(drifts, timeline),
        Section("Sensor and data alarms", [*_sensors(result, timeline), *_other_alarms(result, timeline)]),
        Section("Not watched", periods_listing(timeline, unwatched)),
        *episode_sections(result, [it for it in process + drifts if it.anchor], timeline, alarms),
    ]
    span = f" from {timeline.place(0)} to {timeline.place(len(scores) - 1)}" * timeline.timed
    headline = scores_headline(scores, span)
    headline += f"; {len(drifts)} drift alarm{'s' * (len(drifts) > 1)}" * bool(drifts)
    warnings = [
        f"{it.rows.mean():.1%} of rows were not scored: {it.label}" for it in unwatched if it.rows.any()
    ]
    sources = {"Model": model_source(result.spec.baseline, table.zone)}
    return Page("Backtest", headline, sections, table.notes, warnings, table.zone, sources)


def _numbered(result: Backtest, alarm: str) -> list[Numbered]:
    episodes = [episode for episode in result.episodes if episode.alarm == alarm]
    longest = set(sorted(range(len(episodes)), key=lambda at: -episodes[at].rows)[: _MAX_STUDIED[alarm]])
    return [Numbered(episode, at + 1, at in longest) for at, episode in enumerate(episodes)]


def _rows_of(episodes: list[Numbered], count: int) -> Mask:
    rows = np.zeros(count, bool)
    for it in episodes:
        rows[it.episode.span] = True
    return rows


def _when(episode: Episode, timeline: Timeline) -> list[str]:
    span = episode.span
    lasted = timeline.length(span.start, span.stop) + ", to the end" * (not episode.cleared)
    return [timeline.place(episode.onset_row - 1), timeline.place(span.start), lasted]


def _listing(header: list[str], rows: Sequence[Sequence[object]], caption: str = "") -> list[Listing]:
    sheet = Sheet.of_rows("In order of time", header, rows)
    return [Listing(sheet, caption, wide=True, max_rows=_MAX_LISTED)] if rows else []


def _number(it: Numbered) -> str:
    return Link(it.label, it.anchor) if it.anchor else it.label


def _process_alarms(episodes: list[Numbered], timeline: Timeline) -> Section:
    rows = []
    for it in episodes:
        peak = float(f"{it.episode.peak or np.nan:.3g}")
        rows.append([_number(it), *_when(it.episode, timeline), peak, suspects_text(it.episode)])
        if it.episode.fault:
            rows[-1].append(": ".join(filter(None, [it.episode.resemblance, it.episode.fault_note])))
    most = _MAX_STUDIED["process"]
    text = f"The {most} longest are drawn below." if len(rows) > most else "" if rows else "There were none."
    caption = (
        "The onset is when the change began. The peak is of the worst statistic, from the onset on. "
        "A suspect's share is its part of what was unusual when the alarm rose."
    )
    header = ["episode", "onset", "raised", "lasted", "peak ÷ limit", "suspects"]
    header += ["resembles"] * any(it.episode.fault for it in episodes)
    return Section("Process alarms", _listing(header, rows, caption), text, "process")


def _drift_alarms(episodes: list[Numbered], timeline: Timeline) -> Section:
    rows = [[_number(it), *_when(it.episode, timeline), suspects_text(it.episode)] for it in episodes]
    header = ["drift", "onset", "raised", "lasted", "new levels"]
    return Section("Drift alarms", _listing(header, rows), _DRIFT if rows else "", "drift")


def _sensors(result: Backtest, timeline: Timeline) -> list[Listing]:
    rows = []
    for (tag, fault), spells in sorted(result.sensor_spells.items(), key=lambda it: -_rows_in(it[1])):
        if (times := timeline.times) is None:
            total = timeline.length(0, _rows_in(spells))
        else:
            total = format_duration(
                sum(times[min(it.stop, len(times) - 1)] - times[it.start] for it in spells)
            )
        last = "not cleared" if spells[-1].stop == len(timeline.x) else timeline.place(spells[-1].stop)
        rows.append([tag, FAULTS[fault], len(spells), total, timeline.place(spells[0].start), last])
    header = ["tag", "fault", "times", "in all", "first raised", "last cleared"]
    return [Listing(Sheet.of_rows("Sensors, the longest first", header, rows), wide=True)] if rows else []


def _rows_in(spells: list[slice]) -> int:
    return sum(spell.stop - spell.start for spell in spells)


def _other_alarms(result: Backtest, timeline: Timeline) -> list[Listing]:
    rows = [
        [episode.alarm, *_when(episode, timeline)[1:], episode.message]
        for episode in result.episodes
        if episode.alarm not in (*_MAX_STUDIED, "sensor")
    ]
    sheet = Sheet.of_rows("Data and model", ["alarm", "raised", "lasted", "message"], rows)
    return [Listing(sheet, wide=True)] if rows else []


def _detection(result: Backtest, labels: Array) -> Listing:
    found = result.detection(labels)
    rates = [
        "no such rows" if rate is None else f"{rate:.2%}" for rate in (found.detection_rate, found.false_rate)
    ]
    delay = "none" if found.delay_rows is None else f"{found.delay_rows:.3g} rows"
    delay += f" ({format_duration(found.delay_seconds)})" if found.delay_seconds else ""
    false = [str(at) for at, it in enumerate(result.process_episodes, 1) if it.is_false(labels)]
    rows = [
        ["Detection rate", rates[0], "Faulty rows that were over a limit"],
        ["False rate", rates[1], "Normal rows that were over a limit"],
        ["Faults labelled", str(found.faults), "Runs of faulty rows"],
        ["Faults detected", str(found.faults_detected), "With a row over a limit"],
        ["Faults alarmed", str(found.faults_alarmed), "With a process alarm"],
        ["Mean delay", delay, "From a fault's first row to its first over a limit"],
        ["False alarms", str(found.false_alarms), f"Episodes that met no fault: {name_some(false, 20)}"],
    ]
    return Listing(Sheet.of_rows("Detection", ["figure", "value", "what it counts"], rows), wide=True)

"""The overview of a plant's training or backtest, which leads to each unit's own report."""

from collections.abc import Mapping, Sequence

from monitor.records import Mask, Table
from monitor.reports.control_charts import stretches
from monitor.reports.drawing import LANE, RED, drawing
from monitor.reports.grid import Link
from monitor.reports.page import Chart, Listing, Page, Section
from monitor.reports.sheet import Sheet
from monitor.reports.timeline import Timeline

_MAX_INCIDENTS, _MAX_LANES = 500, 40


def training_overview(units: Sheet, links: Mapping[str, str], notes: Sequence[str]) -> Page:
    headline = f"{len(links)} of {len(units)} monitors were trained"
    return Page("Plant training", headline, [_units(units, links)], notes)


def backtest_overview(
    table: Table, units: Sheet, incidents: Sheet, alarms: Mapping[str, Mask], links: Mapping[str, str]
) -> Page:
    sections = [_units(units, links)]
    if alarmed := {name: rows for name, rows in alarms.items() if rows.any()}:
        sections.append(Section("Process alarms", [_lanes(Timeline(table), alarmed)]))
    if len(incidents):
        text = "Units are in order of onset. A cause that has no sensor of its own is first seen downstream."
        sections.append(Section("Incidents", [Listing(incidents, wide=True, max_rows=_MAX_INCIDENTS)], text))
    headline = (
        f"{len(table.values):,} rows; {len(incidents):,} incident{'s' * (len(incidents) != 1)}; "
        f"{len(alarmed)} of {len(units)} monitors had a process alarm"
    )
    return Page("Plant backtest", headline, sections, table.notes, zone=table.zone)


def _units(units: Sheet, links: Mapping[str, str]) -> Section:
    rows = [
        [Link(name, links[name]) if name in links else name, *rest]
        for name, *rest in zip(*units.columns, strict=True)
    ]
    sheet = Sheet.of_rows("Each name leads to its own report", units.header, rows)
    return Section("Units", [Listing(sheet, wide=True, max_rows=len(rows))])


def _lanes(timeline: Timeline, alarms: Mapping[str, Mask]) -> Chart:
    longest = set(sorted(alarms, key=lambda name: -alarms[name].sum())[:_MAX_LANES])
    names = [name for name in alarms if name in longest]
    caption = f"The {_MAX_LANES} units that were longest in alarm." if len(alarms) > _MAX_LANES else ""
    with drawing("When each unit was in alarm", caption, wide=True, height=1 + LANE * len(names)) as drawn:
        for lane, name in enumerate(names):
            drawn.axes.broken_barh(stretches(timeline.x, alarms[name]), (lane - 0.15, 0.3), facecolor=RED)
        drawn.name_lanes(names)
        drawn.axes.set_xlim(timeline.x[0], timeline.x[-1])
        drawn.along(timeline)
    return drawn.chart

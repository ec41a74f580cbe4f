"""`pcamon score --config`: every unit's backtest from one reading of the export, and their incidents."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from monitor.alarms.events import Event
from monitor.batch.splitting import in_sequence
from monitor.cli.backtest_summary import summarise
from monitor.cli.labels import take_labels
from monitor.cli.printing import print_json, print_table, printable
from monitor.cli.reading import read
from monitor.cli.sheets import protect
from monitor.cli.sources import sources
from monitor.cli.unit_jobs import explain, raise_failures, report_link, run_jobs, unit_report
from monitor.config import Config, load_config
from monitor.config.training import export_reading
from monitor.engine.backtest import backtest_unit
from monitor.engine.spec import UnitSpec
from monitor.errors import InputError
from monitor.plant.backtest import join_events
from monitor.plant.incidents import Incident
from monitor.records import Array, Table, name_some, tag_key
from monitor.reports.sheet import Sheet
from monitor.tables import ReadOptions, write_csv
from monitor.tables.selection import select
from monitor.times import format_duration, format_time

_INCIDENTS_SHOWN = 30


class _Result(NamedTuple):
    summary: dict[str, Any]
    events: list[Event]
    # With an entry for each row of the export.
    columns: dict[str, Any]


def score_plant(
    data: Sequence[Path],
    path: Path,
    reading: ReadOptions,
    labels: str | None,
    output: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    config = load_config(path, live=False)
    protect(
        [*data, path, *(it for unit in config.units.values() for it in (unit.model, unit.faults))],
        [output, report],
    )
    failures: dict[str, Exception] = {}
    specs: dict[str, UnitSpec] = {}
    for name in (names := config.trained_units()):
        try:
            specs[name] = config.load_spec(name, specs)
        except InputError as error:
            failures[name] = error.__cause__ if isinstance(error.__cause__, InputError) else error
    texts = [tag for spec in specs.values() for tag in spec.baseline.texts]
    table = read(data, export_reading(config, path, reading).with_text(*texts))
    table, known = take_labels(table, labels, [tag for spec in specs.values() for tag in spec.baseline.tags])

    given = {"Data": name_some(data, 20), "Options": sources()["Options"]}
    jobs: dict[str, Callable[[], _Result]] = {
        name: partial(_score, spec, _fed(spec, specs, table), known, unit_report(report, name), given)
        for name, spec in sorted(specs.items(), key=lambda each: -len(each[1].tags))
    }
    done = run_jobs("Scoring", jobs, len(table.values) * sum(len(it.tags) for it in specs.values()), failures)
    results = {name: done[name] for name in specs if name in done}
    events, incidents = join_events(specs, {name: result.events for name, result in results.items()})
    areas = {
        area: _area_summary([it for name, it in results.items() if specs[name].area == area], known)
        | {"incidents": sum(incident.area == area for incident in incidents)}
        for area in dict.fromkeys(specs[name].area for name in results)
        if area
    }
    for name, spec in specs.items():
        table.notes.extend(f"unit {name}: {it}" for it in (spec.faults.set_aside if spec.faults else ()))
    sheets = _units_sheet(config, names, results, failures), _incidents_sheet(incidents, table)
    if output and results:
        write_csv(_columns(results), output, table.times)
    if report:
        from monitor.reports.plant import backtest_overview

        alarms = {name: result.columns["alarm"] for name, result in results.items()}
        page = backtest_overview(
            table, *sheets, alarms, {name: report_link(report, name) for name in results}
        )
        page.write(report, given)
    if as_json:
        print_json(
            {
                "rows": len(table.values),
                "notes": table.notes,
                "units": {name: result.summary for name, result in results.items()},
                "failed": {name: explain(error) for name, error in failures.items()},
                "areas": areas,
                "incidents": incidents,
                "events": events,
            }
        )
    else:
        _print(table.notes, *sheets, areas)
    raise_failures(failures, len(names))


def _fed(spec: UnitSpec, specs: Mapping[str, UnitSpec], table: Table) -> Table:
    """As in the daemon, the monitor of a whole area gets only the tags that its units have now."""
    if not spec.whole_area:
        return table.narrowed(spec.tags)
    members = (it for it in specs.values() if it.area == spec.area and not it.whole_area)
    theirs = {tag_key(tag) for member in members for tag in member.tags}
    if strays := [tag for tag in spec.tags if tag_key(tag) not in theirs]:
        table.notes.append(f"unit {spec.name} does without {name_some(strays)}, which none of its units has")
    return table.narrowed([tag for tag in spec.tags if tag_key(tag) in theirs])


def _score(
    spec: UnitSpec, export: Table, known: Array | None, report: Path | None, given: dict[str, str]
) -> _Result:
    table, rows = export, np.arange(len(export.values))
    if spec.period and export.times is not None:
        table = select(export, ReadOptions(period=spec.period, max_age=spec.max_age))
        assert table.times is not None
        rows = _latest(table.times, export.times)
        known = None if known is None else known[_latest(export.times, table.times)]
    elif spec.baseline.batch_tags:
        table = in_sequence(replace(export, source_rows=rows), spec.baseline.settings.batch)
        assert table.source_rows is not None
        rows, known = np.argsort(table.source_rows), None if known is None else known[table.source_rows]
    result = backtest_unit(replace(spec, period=None), table)
    if report:
        from monitor.reports.backtest import backtest_page

        backtest_page(result, table, known).write(report, {"Unit": spec.name, **given})
    summary = {
        "model": spec.model_id,
        **summarise(result, None if known is None else result.detection(known)),
    }
    del summary["events"]
    columns = {
        name: getattr(result.scores, name)[rows]
        for name in ("exceeded", "alarm", "drift", "quality", "suspect")
    }
    if spec.faults:
        columns["fault"] = result.faults[rows]
    return _Result(summary, result.events, columns)


def _latest(times: Array, at: Array) -> Any:
    return np.maximum(times.searchsorted(at, "right") - 1, 0)


def _any(results: Sequence[_Result], column: str) -> Any:
    return np.logical_or.reduce([result.columns[column] for result in results])


def _area_summary(results: list[_Result], known: Array | None) -> dict[str, Any]:
    """A row of an area exceeds where that of any of its monitors does."""
    exceeded = _any(results, "exceeded")
    parts = {"exceeded": exceeded, "in_alarm": _any(results, "alarm")}
    if known is not None:
        parts |= {"detection_rate": exceeded[known > 0], "false_rate": exceeded[known == 0]}
    return {name: float(rows.mean()) if len(rows) else None for name, rows in parts.items()}


def _columns(results: dict[str, _Result]) -> dict[str, Any]:
    columns = {name: _any(list(results.values()), name) for name in ("exceeded", "alarm", "drift")}
    return columns | {f"{unit}:{name}": it for unit in results for name, it in results[unit].columns.items()}


def _share(share: float | None) -> str:
    return "none" if share is None else f"{share:.2%}"


def _units_sheet(
    config: Config, names: list[str], results: dict[str, _Result], failures: dict[str, Exception]
) -> Sheet:
    rows: list[list[object]] = []
    for name in names:
        if name in failures:
            rows.append(
                [name, config.units[name].area, None, None, None, f"failed: {explain(failures[name])}"]
            )
            continue
        summary, _, columns = results[name]
        kinds = [episode["alarm"] for episode in summary["episodes"]]
        remarks = [
            f"{kind} alarms: {kinds.count(kind)}" for kind in dict.fromkeys(kinds) if kind != "process"
        ]
        if "faults" in summary:
            remarks.append(
                f"detected {_share(summary['detection_rate'])}, false {_share(summary['false_rate'])}"
            )
        shares = _share(summary["exceeded"]), _share(columns["alarm"].mean())
        rows.append([name, config.units[name].area, *shares, kinds.count("process"), "; ".join(remarks)])
    return Sheet.of_rows("Units", ["unit", "area", "exceeded", "in alarm", "process alarms", "remarks"], rows)


def _incidents_sheet(incidents: list[Incident], table: Table) -> Sheet:
    rows = [
        [
            it.id,
            # Rows without times are taken to start at 0, a period apart.
            f"{format_duration(it.onset.timestamp())} in"
            if table.times is None
            else format_time(it.onset.timestamp()),
            format_duration((it.ended - it.onset).total_seconds()) if it.ended else "to the end",
            it.message,
            ", ".join(suspect.tag for suspect in it.units[0].suspects),
        ]
        for it in incidents
    ]
    return Sheet.of_rows("Incidents", ["incident", "onset", "lasted", "units", "first suspects"], rows)


def _print(notes: list[str], units: Sheet, incidents: Sheet, areas: dict[str, dict[str, Any]]) -> None:
    for note in notes:
        click.echo(printable(note))
    print_table(units.header, zip(*units.columns, strict=True))
    click.echo()
    for area, summary in areas.items():
        line = f"Area {area}: exceeded {_share(summary['exceeded'])}; incidents: {summary['incidents']}"
        if "false_rate" in summary:
            line += f"; detected {_share(summary['detection_rate'])}, false {_share(summary['false_rate'])}"
        click.echo(printable(line))
    if rows := list(zip(*incidents.columns, strict=True)):
        click.echo()
        print_table(incidents.header, rows[:_INCIDENTS_SHOWN])
    if len(rows) > _INCIDENTS_SHOWN:
        click.echo(f"and {len(rows) - _INCIDENTS_SHOWN} more; --json lists them all")

"""`pcamon train --config`: every unit of a plant from one reading of its export."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from monitor.baseline import Baseline
from monitor.cli.model_summary import describe
from monitor.cli.printing import print_json, print_table, printable
from monitor.cli.reading import read
from monitor.cli.sheets import protect
from monitor.cli.sources import sources
from monitor.cli.unit_jobs import explain, raise_failures, report_link, run_jobs, unit_report
from monitor.config import Config, load_config
from monitor.config import training as recipes
from monitor.config.areas import members_by_area
from monitor.config.training import Options, Recipe
from monitor.errors import InputError
from monitor.model import for_training, prepare_training
from monitor.records import Table, name_some
from monitor.reports.sheet import Sheet
from monitor.storage.model_file import model_id, write_model
from monitor.tables import ReadOptions
from monitor.tables.selection import select
from monitor.training import fit


def train_plant(
    data: Sequence[Path], path: Path, reading: ReadOptions, typed: Options, report: Path | None, as_json: bool
) -> None:
    """`typed` has the options on the command line, which hold for every unit."""
    config = load_config(path, live=False)
    protect([*data, path], [report])
    users = Counter(unit.model.resolve() for unit in config.units.values())
    failures: dict[str, Exception] = {}
    options = {}
    for name, unit in config.units.items():
        try:
            protect([*data, path], [unit.model])
            if users[unit.model.resolve()] > 1:
                raise InputError(f"another unit has the model {unit.model} too; give each its own file")
            own = _with_typed(recipes.written_options(unit, path.parent), typed)
            reading = for_training(reading, own.get("like"), own)
            options[name] = own
        except InputError as error:
            failures[name] = error
    reading = recipes.shared_reading(reading, options.values(), training=True)
    table = read(data, reading)

    planned = _plan(config, options, table, reading, failures)
    jobs: dict[str, Callable[[], Baseline]] = {
        name: partial(
            _train,
            table.narrowed([*recipe.tags, *recipe.others]),
            recipe,
            reading,
            config.units[name].model,
            unit_report(report, name),
            {"Unit": name, **sources()},
        )
        for name, recipe in sorted(planned.items(), key=lambda each: -len(each[1].tags))
    }
    values = len(table.values) * sum(len(recipe.tags) for recipe in planned.values())
    unused = sorted(set(table.tags).difference(*([*it.tags, *it.others] for it in planned.values())))
    notes = [*table.notes, *([f"In no unit: {name_some(unused, 30)}."] if unused else [])]
    del table
    trained = run_jobs("Training", jobs, values, failures)

    sheet = _sheet(config, trained, failures)
    if report:
        from monitor.reports.plant import training_overview

        training_overview(sheet, {name: report_link(report, name) for name in trained}, notes).write(
            report, sources()
        )
    if as_json:
        units = {
            name: describe(trained[name], model_id(trained[name])) for name in config.units if name in trained
        }
        errors = {name: explain(error) for name, error in failures.items()}
        print_json({"units": units, "failed": errors, "unused": unused})
    else:
        for note in notes:
            click.echo(printable(note))
        print_table(sheet.header, zip(*sheet.columns, strict=True))
    raise_failures(failures, len(config.units))


def _with_typed(written: Options, typed: Options) -> Options:
    """An `--exclude` adds to the unit's own. Any other option replaces the unit's."""
    options = written | typed
    if "exclude" in written and "exclude" in typed:
        own = written["exclude"]
        options["exclude"] = [*(own if isinstance(own, list) else [own]), *typed["exclude"]]
    return options


def _plan(
    config: Config,
    options: dict[str, Options],
    table: Table,
    reading: ReadOptions,
    failures: dict[str, Exception],
) -> dict[str, Recipe]:
    members = members_by_area(config.units)
    shared = recipes.shared_limits(config, members)
    planned: dict[str, Recipe] = {}
    for name, own in options.items():
        unit = config.units[name]
        # The false rate of a unit of batches is a share of its batches, and is not shared out.
        if name in shared and "batch" not in own and ("like" not in own or config.is_whole_area(name)):
            own = shared[name] | own
        try:
            recipes.own_reading(own, reading)
            if not config.is_whole_area(name):
                planned[name] = recipes.unit_recipe(unit, own, table, alone=len(config.units) == 1)
            elif len(parts := [planned[it] for it in members[unit.area or ""] if it in planned]) > 1:
                planned[name] = recipes.whole_area_recipe(parts, own, table, reading)
            else:
                raise InputError("it needs two units of its area, and those failed")
        except InputError as error:
            failures[name] = error
    return planned


def _train(
    table: Table,
    recipe: Recipe,
    reading: ReadOptions,
    model: Path,
    report: Path | None,
    given: dict[str, str],
) -> Baseline:
    table = select(table, recipes.own_reading(recipe.options, reading))
    options = recipes.fit_options(recipe.options)
    table, settings = prepare_training(table, recipe.options.get("like"), options)
    training = fit(table, replace(settings, exclude=(*settings.exclude, *recipe.others)), time.time())
    model.parent.mkdir(parents=True, exist_ok=True)
    write_model(model, training.baseline)
    if report:
        from monitor.reports.training import training_page
        from monitor.reports.training_view import view_of

        training_page(training.baseline, view_of(training, table)).write(report, given)
    return training.baseline


def _sheet(config: Config, trained: dict[str, Baseline], failures: dict[str, Exception]) -> Sheet:
    rows: list[list[object]] = []
    for name, unit in config.units.items():
        if name in failures:
            rows.append([name, unit.area, None, None, None, None, f"failed: {explain(failures[name])}"])
            continue
        baseline = trained[name]
        summary = baseline.summary
        remarks = {
            f"set aside {name_some(list(summary.set_aside), 3)}": summary.set_aside,
            f"upsets left out: {len(summary.upsets)}": summary.upsets,
            f"{len(summary.modes)} modes": summary.modes,
            "too short to confirm its false alarms": summary.too_short,
        }
        per_day = None if summary.alarms_per_day is None else float(f"{summary.alarms_per_day:.2g}")
        figures = [len(baseline.tags), summary.rows_used, per_day, model_id(baseline)]
        rows.append([name, unit.area, *figures, "; ".join(text for text, holds in remarks.items() if holds)])
    return Sheet.of_rows(
        "Units", ["unit", "area", "tags", "rows used", "false alarms a day", "model", "remarks"], rows
    )

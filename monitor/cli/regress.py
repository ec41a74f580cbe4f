"""`pcamon regress`: fit a soft sensor."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from monitor.cli.batch_quality import give_results, regress_batches
from monitor.cli.printing import (
    FILE,
    data_argument,
    json_option,
    print_json,
    printable,
    report_option,
    tag_options,
)
from monitor.cli.reading import read, read_options
from monitor.cli.sheets import export_option, export_sheets, print_remarks, print_sheet, protect
from monitor.cli.sources import sources
from monitor.preprocess.scaling import SCALES
from monitor.reports import regression_sheets as sheets
from monitor.soft_sensors.lab import BIAS_GAIN
from monitor.soft_sensors.options import METHODS, Options
from monitor.soft_sensors.regression import fit_regression
from monitor.soft_sensors.results import Regression
from monitor.storage.model_file import write_model
from monitor.tables import ReadOptions

_MAX_ROWS = 30


@click.command()
@data_argument
@click.option(
    "--target", "targets", multiple=True, required=True, metavar="TAG", help="What to predict; repeatable."
)
@click.option("-o", "--output", type=FILE, metavar="MODEL", help="Save the soft sensor, for `pcamon score`.")
@click.option("--method", type=click.Choice(METHODS), default="pls")
@click.option(
    "--components", default="cv", metavar="N|RULE", help="A number, cv, cpv:0.85, kaiser, scree or parallel."
)
@click.option("--max-components", default=20, help="The most that cross-validation tries.")
@click.option("--scale", type=click.Choice(SCALES), default="auto")
@tag_options
@click.option("--lags", default="0", metavar="N|auto", help="Also use this many past samples of each input.")
@click.option(
    "--lab-delay",
    default="0s",
    metavar="DURATION",
    help="From taking a sample to the stamp on its result.",
)
@click.option("--bias-gain", default=BIAS_GAIN, help="How fast lab results correct the estimate; 0 is never.")
@click.option(
    "--cv",
    metavar="loo|blocked|N",
    help="Leave one out, contiguous blocks, or N shuffled folds.  "
    "[default: blocked; loo for up to 100 rows without times]",
)
@click.option("--test", type=FILE, help="Test the fit on this file.")
@click.option("--test-share", default=0.0, help="Keep this share of the rows, at the end, to test the fit.")
@click.option("--hidden", default=5, help="The network's tanh units.")
@click.option(
    "--min-share", type=float, help="The network drops components under this share of the variance."
)
@click.option("--decay", default=0.001, help="The network's weight decay.")
@click.option("--seed", default=0, help="For the network, and for shuffled folds.")
@click.option("--batch", metavar="COLUMN", help="Predict end quality; one of DATA has a row for each batch.")
@click.option("--phase", metavar="COLUMN", help="With --batch: the column that names each row's phase.")
@read_options
@export_option
@report_option
@json_option
def command(
    data: tuple[Path, ...],
    targets: tuple[str, ...],
    output: Path | None,
    test: Path | None,
    batch: str | None,
    phase: str | None,
    reading: ReadOptions,
    export: Path | None,
    report: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    protect([*data, test], [output, report])
    if batch:
        fit = regress_batches(data, targets, batch, phase, reading, choices | {"test": test})
        give_results(fit, data, output, export, report, as_json)
        return
    if phase:
        raise click.UsageError("--phase goes with --batch")
    options = Options(**choices)
    table = read(data, reading)
    # --from and --to choose the rows to learn from.
    test_table = read([test], replace(reading, start=None, end=None)) if test else None
    result = fit_regression(table, targets, test_table, options)
    if output:
        write_model(output, result.sensor)
    if export:
        export_sheets(export, sheets.regression_sheets(result), [*data, test])
    if report:
        from monitor.reports.regression import regression_page

        regression_page(result).write(report, sources())
    if as_json:
        print_json(result.as_dict())
    else:
        _print(result)
    for warning in result.warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


def _print(result: Regression) -> None:
    click.echo(sheets.regression_headline(result))
    print_remarks(result.set_aside, result.notes)
    if result.lag_search:
        print_sheet(sheets.lags_sheet(result.lag_search))
    for name, target in result.targets.items():
        if target.fit.x_shares is not None:
            print_sheet(sheets.components_sheet(name, target))
        print_sheet(sheets.coefficients_sheet(result, name, len(result.features) >= _MAX_ROWS), _MAX_ROWS)
        if target.on_scores is not None and result.options.method == "pcr":
            terms = "".join(f" {value:+.5g} t{number}" for number, value in enumerate(target.on_scores, 1))
            click.echo(f"On the scores: {target.fitted.measured.mean():.5g}{terms}")
    for sheet in sheets.summary_sheets(result).values():
        print_sheet(sheet, len(sheet), len(sheet.header))

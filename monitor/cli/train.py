"""`pcamon train`: fit a monitor on normal operation and set its limits."""

import time
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from monitor.cli.model_summary import describe, print_summary
from monitor.cli.printing import (
    FILE,
    config_option,
    data_argument,
    json_option,
    print_json,
    report_option,
    tag_options,
)
from monitor.cli.reading import read, read_options
from monitor.cli.sheets import protect
from monitor.cli.sources import sources
from monitor.detectors import METHODS
from monitor.model import for_training, prepare_training
from monitor.storage.model_file import model_id, write_model
from monitor.tables import ReadOptions
from monitor.training import fit


@click.command()
@data_argument
@click.option("-o", "--output", type=FILE, metavar="MODEL", help="The model file to write.")
@config_option
@click.option("--method", type=click.Choice(METHODS), default="dynamic", help="The detector.")
@click.option(
    "--components",
    metavar="RULE",
    help="A number, cpv:SHARE, kaiser, scree, parallel or cv.  [default: cpv:0.85]",
)
@click.option(
    "--limits",
    type=click.Choice(["calibrated", "textbook"]),
    default="calibrated",
    help="From held-out time blocks, or from theory.",
)
@click.option(
    "--confidence",
    default=0.99,
    help="The share of normal samples that stay within the limits; with --batch, of batches, and 0.95.",
)
@tag_options
@click.option("--labels", metavar="COLUMN", help="A column that marks faulty rows, and so is no tag.")
@click.option(
    "--gaps",
    type=click.Choice(["fill", "drop"]),
    default="fill",
    help="Fill missing values from the other tags, or drop their rows.",
)
@click.option("--keep-upsets", is_flag=True, help="Learn from every row, however unusual.")
@click.option(
    "--running",
    multiple=True,
    metavar="CONDITION",
    help="When the unit runs, e.g. 'FEED > 5'. Repeatable; all must hold.",
)
@click.option("--settle", metavar="DURATION", help="How long after a start the unit counts as stopped.")
@click.option(
    "--modes",
    metavar="N|auto",
    help="Fit a monitor for each operating mode.  [default: where the data plainly holds several]",
)
@click.option(
    "--mode-tag", metavar="TAG", help="The tag whose number or text tells the mode, such as a grade."
)
@click.option("--batch", metavar="COLUMN", help="Learn from good batches, which this column names.")
@click.option("--phase", metavar="COLUMN", help="With --batch: the column that names each row's phase.")
@click.option("--like", type=FILE, metavar="MODEL", help="Take the options not given here from an old model.")
@click.option(
    "--new-normal",
    is_flag=True,
    help="Also learn a change that lasts to the end, and a recording's periods in alarm.",
)
@read_options
@report_option
@json_option
def command(
    data: tuple[Path, ...],
    output: Path | None,
    config: Path | None,
    labels: str | None,
    reading: ReadOptions,
    like: Path | None,
    report: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in options.items() if source(name) != ParameterSource.DEFAULT}
    if labels:
        given["exclude"] = (*given.get("exclude", ()), labels)
    if config and not (output or like):
        from monitor.cli.plant_train import train_plant

        train_plant(data, config, reading, given, report, as_json)
        return
    if config or output is None:
        raise click.UsageError("give -o MODEL for one unit, or --config for a plant, with no -o or --like")
    protect(data, [output, report])
    table = read(data, for_training(reading, like, given))
    training = fit(*prepare_training(table, like, given), time.time())
    baseline = training.baseline
    write_model(output, baseline)
    if report:
        from monitor.reports.training import training_page
        from monitor.reports.training_view import view_of

        training_page(baseline, view_of(training, table)).write(report, sources())
    if as_json:
        print_json(describe(baseline, model_id(baseline)))
    else:
        print_summary(baseline, model_id(baseline))
        click.echo(f"\nWrote {output}")

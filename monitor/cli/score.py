"""`pcamon score`."""

from pathlib import Path
from typing import Any

import click

from monitor.baseline import Baseline
from monitor.batch.quality import QualityModel
from monitor.cli.backtest_summary import print_summary, summarise
from monitor.cli.batch_quality import estimates
from monitor.cli.labels import take_labels
from monitor.cli.predictions import predictions, print_labs, turnaround_option
from monitor.cli.printing import (
    FILE,
    config_option,
    json_option,
    print_json,
    printable,
    report_option,
)
from monitor.cli.reading import read, read_batches, read_options
from monitor.cli.sheets import protect
from monitor.cli.sources import sources
from monitor.engine.backtest import Backtest, backtest
from monitor.errors import InputError
from monitor.faults.recogniser import Recogniser
from monitor.soft_sensors import SoftSensor
from monitor.storage.fault_library import read_library
from monitor.storage.model_file import read_model
from monitor.tables import ReadOptions, write_csv


@click.command(
    epilog="MODEL is a monitor or a soft sensor; --config takes its place. "
    "With --json, stdout has the summary and the events, "
    "and the rows are written only with -o."
)
@click.argument("model", type=click.Path(path_type=Path), metavar="[MODEL]")
@click.argument("data", nargs=-1, type=click.Path(path_type=Path), metavar="DATA...")
@config_option
@click.option("-o", "--output", type=FILE, metavar="OUT.csv", help="Where the rows go.  [default: stdout]")
@click.option("--labels", metavar="COLUMN", help="A column with 0 on normal rows and 1 on faulty ones.")
@click.option("--faults", type=FILE, metavar="LIBRARY", help="Say which known fault each alarm resembles.")
@click.option("--batch", metavar="COLUMN", help="The column that names the batch.  [default: as in training]")
@click.option("--phase", metavar="COLUMN", help="The column that names the phase.  [default: as in training]")
@turnaround_option
@report_option
@json_option
@read_options
def command(
    model: Path,
    data: tuple[Path, ...],
    config: Path | None,
    output: Path | None,
    labels: str | None,
    faults: Path | None,
    batch: str | None,
    phase: str | None,
    lab_turnaround: str | None,
    report: Path | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    if config:
        from monitor.cli.plant_score import score_plant

        if lab_turnaround or faults or batch or phase:
            raise click.UsageError(
                "--lab-turnaround, --faults, --batch and --phase go with a MODEL; a config's units have keys"
            )
        score_plant([model, *data], config, reading, labels, output, report, as_json)
        return
    if not data:
        raise click.UsageError("give MODEL and then DATA, or DATA with --config")
    protect([model, faults, *data], [output, report])
    content, model_id = read_model(model, Baseline | SoftSensor | QualityModel)
    if batch_tags := [] if isinstance(content, SoftSensor) else content.batch_tags:
        table = read_batches(data, reading, batch_tags, [batch, phase])
    elif batch or phase:
        raise InputError("--batch and --phase go with a model that was trained with --batch")
    else:
        table = read(data, reading.with_text(*content.texts) if isinstance(content, Baseline) else reading)
    summary: dict[str, Any] = {"model": model_id, "rows": len(table.values), "notes": table.notes}
    result = None
    if isinstance(content, QualityModel):
        if labels or faults or lab_turnaround or report:
            raise InputError(
                "a model of end quality takes no --labels, --faults, --lab-turnaround or --report"
            )
        columns, summary["batches"] = estimates(content, table)
    elif isinstance(content, SoftSensor):
        if labels or faults:
            option = "--labels" if labels else "--faults"
            raise InputError(f"{option} goes with a monitor, and this model is a soft sensor")
        columns, summary["lab"] = predictions(content, table, lab_turnaround, report)
    else:
        if lab_turnaround:
            raise InputError("--lab-turnaround goes with a soft sensor, and this model is a monitor")
        table, known = take_labels(table, labels, content.tags)
        summary["notes"] = table.notes
        recogniser = Recogniser.of(read_library(faults), content) if faults else None
        table.notes.extend(recogniser.set_aside if recogniser else ())
        result = backtest(content, model_id, table, faults=recogniser)
        columns = _columns(result)
        summary |= summarise(result, None if known is None else result.detection(known))
        if report:
            from monitor.reports.backtest import backtest_page

            backtest_page(result, table, known).write(report, sources())
    if output or not as_json:
        write_csv(columns, output, table.times)
    if as_json:
        print_json(summary)
        return
    for note in table.notes:
        click.echo(printable(note), err=not output)
    print_labs(summary.get("lab", {}), err=not output)
    if result:
        print_summary(summary, err=not output)


def _columns(result: Backtest) -> dict[str, Any]:
    columns = result.scores.columns() | ({"fault": result.faults} if result.spec.faults else {})
    return {name: values.view("u1") if values.dtype == bool else values for name, values in columns.items()}

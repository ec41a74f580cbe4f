"""`pcamon regress --batch`, and `pcamon score` with its model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from monitor.batch.quality import QualityFit, QualityModel, fit_quality
from monitor.batch.splitting import batch_names, batch_rows
from monitor.cli.model_summary import print_fields
from monitor.cli.printing import print_json, print_table
from monitor.cli.reading import read
from monitor.cli.sheets import export_sheets, print_remarks, print_sheet
from monitor.cli.sources import sources
from monitor.errors import InputError
from monitor.records import Table
from monitor.reports.batch_sheets import quality_headline, quality_sheets
from monitor.storage.model_file import write_model
from monitor.tables import ReadOptions

# The options of a continuous soft sensor that a model of batches has too.
_SHARED = ("exclude",)


def regress_batches(
    data: Sequence[Path],
    targets: Sequence[str],
    batch: str,
    phase: str | None,
    reading: ReadOptions,
    choices: dict[str, Any],
) -> QualityFit:
    source = click.get_current_context().get_parameter_source
    for name in choices:
        if name not in _SHARED and source(name) != ParameterSource.DEFAULT:
            raise InputError(
                f"--{name.replace('_', '-')} is for a continuous unit; leave it out with --batch"
            )
    reading = reading.with_text(batch, phase)
    per_batch = [
        path for path in data if len(data) > 1 and _has_a_row_per_batch(read([path], reading), batch)
    ]
    if len(per_batch) == len(data):
        raise InputError(f"each file has one row for each {batch}; also give the batches' samples")
    table = read([path for path in data if path not in per_batch], reading)
    if not per_batch and None in table.find(targets):
        raise InputError(
            f"no file has {targets[table.find(targets).index(None)]}; "
            f"also give a table with a row for each batch, and the column {batch}"
        )
    qualities = read(per_batch, reading) if per_batch else table
    return fit_quality(table, qualities, targets, batch, phase, choices["exclude"])


def give_results(
    fit: QualityFit,
    data: Sequence[Path],
    output: Path | None,
    export: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    model, sheets = fit.model, quality_sheets(fit)
    if output:
        write_model(output, model)
    if export:
        export_sheets(export, sheets, data)
    if report:
        from monitor.reports.batches import quality_page

        quality_page(fit).write(report, sources())
    if as_json:
        targets = {
            target: {
                "components": fit.components[at],
                "q2": model.q2[-1, at],
                "rmsecv": model.errors[-1, at],
                "progress": [
                    {"share": share, "q2": q2, "rmsecv": error}
                    for share, q2, error in zip(
                        model.shares, model.q2[:, at], model.errors[:, at], strict=True
                    )
                ],
            }
            for at, target in enumerate(model.targets)
        }
        print_json(
            {
                "batches": len(fit.names),
                "tags": model.tags,
                "targets": targets,
                "set_aside": fit.set_aside,
                "notes": fit.notes,
            }
        )
    else:
        click.echo(quality_headline(fit))
        print_remarks(fit.set_aside, fit.notes)
        print_sheet(sheets["progress"])


def estimates(model: QualityModel, table: Table) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The columns that `pcamon score` writes, and each batch's latest estimates. Intervals are 95%."""
    values, errors = model.predict(table)
    columns: dict[str, Any] = {}
    for target, value, error in zip(model.targets, values.T, errors.T, strict=True):
        columns |= {target: value, f"{target}_low": value - 2 * error, f"{target}_high": value + 2 * error}
    names = batch_names(table, model.batch)
    columns["batch"] = np.array(names, object)
    lasts = [rows[-1] for rows in batch_rows(table.arranged([model.batch])[:, 0])]
    return columns, [{name: column[row] for name, column in columns.items()} for row in lasts]


def show_model(model: QualityModel, model_id: str, as_json: bool) -> None:
    figures = {
        target: {"q2": q2, "rmsecv": error}
        for target, q2, error in zip(model.targets, model.q2[-1], model.errors[-1], strict=True)
    }
    if as_json:
        print_json(
            {
                "kind": "batch_quality",
                "id": model_id,
                "batch": model.batch,
                "phase": model.phase,
                "tags": model.tags,
                "figures": figures,
            }
        )
        return
    print_fields([("Model", f"{model_id}, of batches' end quality"), ("Inputs", ", ".join(model.tags))])
    print_table(["Target", "Q²", "RMSECV"], [[target, *own.values()] for target, own in figures.items()])


def _has_a_row_per_batch(table: Table, batch: str) -> bool:
    return 2 * len(batch_rows(table.arranged([batch])[:, 0])) > len(table.values)

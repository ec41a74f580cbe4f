"""`pcamon analyze`: PCA tables, factor and discriminant analysis, and ranking."""

from pathlib import Path
from typing import Any

import click

from monitor.analysis.analyzing import METHODS, RANKINGS, analyze_table
from monitor.cli.printing import data_argument, json_option, print_json, report_option, tag_options
from monitor.cli.reading import read, read_options
from monitor.cli.sheets import export_option, export_sheets, print_remarks, print_sheet, protect
from monitor.cli.sources import sources
from monitor.preprocess.scaling import SCALES
from monitor.reports.analysis_sheets import analysis_headline, analysis_sheets
from monitor.tables import ReadOptions


@click.command()
@data_argument
@click.option("--method", type=click.Choice(METHODS), default="pca")
@click.option("--scale", type=click.Choice(SCALES), default="auto")
@click.option(
    "--log", multiple=True, metavar="TAG", help="Take the natural log of this tag first; repeatable."
)
@click.option(
    "--components",
    default="cpv:0.85",
    metavar="N|RULE",
    help="A number, cpv:0.85, kaiser, scree, parallel or cv.",
)
@tag_options
@click.option(
    "--rank",
    type=click.Choice(RANKINGS),
    help="Rank the rows: by scores weighted by eigenvalue, or by the sum of scores on the loadings.",
)
@click.option("--rotate/--no-rotate", default=True, help="Rotate factors by varimax.")
@click.option("--groups", metavar="COLUMN", help="For lda: the column that labels each row.")
@click.option(
    "--shrinkage",
    type=float,
    help="For lda: the share taken off correlations.  [default: none, unless the rows are few]",
)
@read_options
@export_option
@report_option
@json_option
def command(
    data: tuple[Path, ...],
    reading: ReadOptions,
    export: Path | None,
    report: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    protect(data, [report])
    result = analyze_table(read(data, reading.with_labels(choices["groups"])), **choices)
    if export:
        export_sheets(export, analysis_sheets(result), data)
    if report:
        from monitor.reports.analysis import analysis_page

        analysis_page(result).write(report, sources())
    if as_json:
        print_json(result.as_dict())
        return
    click.echo(analysis_headline(result))
    print_remarks(result.set_aside, result.notes)
    for sheet in analysis_sheets(result).values():
        print_sheet(sheet)

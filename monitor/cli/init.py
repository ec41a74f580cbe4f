"""`pcamon init`."""

from pathlib import Path

import click
import numpy as np

from monitor.cli.printing import FILE, data_argument, print_table, printable, tag_options
from monitor.cli.reading import read, read_options
from monitor.cli.sheets import protect
from monitor.config.draft import draft_config
from monitor.errors import InputError
from monitor.plant.grouping import group_tags
from monitor.preprocess.patterns import matching_columns
from monitor.preprocess.screening import screen
from monitor.records import name_some
from monitor.storage.atomic import atomic_write
from monitor.tables import ReadOptions
from monitor.tables.options import DEFAULTS, FILE_OPTIONS

# Enough rows to tell which tags have values.
_ROWS_SCREENED = 5000


@click.command()
@data_argument
@click.option("-o", "--output", required=True, type=FILE, metavar="CONFIG", help="The config file to write.")
@tag_options
@click.option("--labels", metavar="COLUMN", help="A column that marks faulty rows, and so is no tag.")
@click.option("--force", is_flag=True, help="Write over a config that is already there.")
@read_options
def command(
    data: tuple[Path, ...],
    output: Path,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    labels: str | None,
    force: bool,
    reading: ReadOptions,
) -> None:
    protect(data, [output])
    if output.is_file() and output.stat().st_size and not force:
        raise InputError(f"{output} is already there; write somewhere else, or pass --force")
    table = read(data, reading)
    rows = np.unique(np.linspace(0, len(table.values) - 1, _ROWS_SCREENED).astype(np.intp))
    usable, constants, set_aside = screen(
        table, [*exclude, *filter(None, [labels])], rows=rows, include=include
    )
    # A constant tag stays, since its moving is an alarm.
    tags = [tag for at, tag in enumerate(table.tags) if at in usable or tag in constants]
    units, ungrouped = group_tags(tags)
    left_out = {tag: why for tag, why in set_aside.items() if tag not in constants}
    left_out |= dict.fromkeys(ungrouped, "its name fits no unit")
    for unit in [unit for unit in units if constants.keys() >= set(unit.tags)]:
        units.remove(unit)
        left_out |= dict.fromkeys(unit.tags, "constant, as is every tag that is named like it")
    if not units:
        raise InputError("no group of tags has one that moves; choose the tags of one unit with --include")
    if include:
        included = matching_columns(include, table)
        left_out |= {tag: "not included" for tag in table.tags if tag not in included}

    given = {name: getattr(reading, name) for name in (*FILE_OPTIONS, "period", "max_age", "hold")}
    layout = {name: value for name, value in given.items() if value != getattr(DEFAULTS, name)}
    with atomic_write(output) as file:
        file.write(draft_config(units, [*table.tags, *table.set_aside], left_out, layout).encode())

    print_table(
        ["unit", "area", "tags", "such as"],
        ([unit.name, unit.area, len(unit.tags), name_some(unit.tags, 3)] for unit in units),
    )
    by_reason: dict[str, list[str]] = {}
    for tag, why in left_out.items():
        by_reason.setdefault(why, []).append(tag)
    for why, names in by_reason.items():
        click.echo(printable(f"Left out ({why}): {name_some(names, 30)}"))
    click.echo(
        printable(f"Wrote {output}. Check its units and areas, then: pcamon train DATA --config {output}")
    )

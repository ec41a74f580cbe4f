from pathlib import Path

import click

from monitor.cli.printing import FILE, data_argument, printable
from monitor.cli.reading import read, read_options
from monitor.cli.sheets import protect
from monitor.tables import ReadOptions, write_csv
from monitor.tables.words import counted


@click.command("convert")
@data_argument
@click.option("-o", "--output", type=FILE, metavar="OUT.csv", help="Where to write.  [default: stdout]")
@read_options
def command(data: tuple[Path, ...], output: Path | None, reading: ReadOptions) -> None:
    protect(data, [output])
    table = read(data, reading)
    write_csv(dict(zip(table.tags, table.values.T, strict=True)), output, table.times)
    lines = [f"{counted(len(table.values), 'row')} of {counted(len(table.tags), 'tag')}.", *table.notes]
    lines += [f"Set aside {name}: {reason}." for name, reason in table.set_aside.items()]
    for line in lines:
        click.echo(printable(line), err=True)

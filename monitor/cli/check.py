"""`pcamon check`."""

from pathlib import Path

import click

from monitor.cli.printing import FILE, print_table, printable
from monitor.daemon.plan import load_plan
from monitor.times import format_duration


@click.command()
@click.argument("config", type=FILE)
def command(config: Path) -> None:
    specs = load_plan(config).specs.values()
    print_table(
        ["unit", "model", "tags", "period", "on_delay", "off_delay", "no_data_after"],
        (
            [
                spec.name,
                spec.model_id,
                len(spec.baseline.tags),
                format_duration(period) if (period := spec.period or spec.baseline.period) else None,
                spec.rule.on_delay,
                spec.rule.off_delay,
                format_duration(spec.no_data_after),
            ]
            for spec in specs
        ),
    )
    click.echo(printable(f"{config} is valid"))

"""`pcamon check`."""

import sqlite3
from pathlib import Path

import click

from monitor.cli.printing import FILE, print_table, printable
from monitor.config.nats import worker_streams
from monitor.daemon.plan import load_plan
from monitor.storage import journal_file
from monitor.storage.state_folder import JOURNAL, describe_loss, noted_last_id
from monitor.times import format_duration


@click.command()
@click.argument("config", type=FILE)
def command(config: Path) -> None:
    plan = load_plan(config)
    if not worker_streams(plan.config.inputs, plan.config.outputs):
        _check_journal(plan.config.state_dir)
    specs = plan.specs.values()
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
    for spec in specs:
        reasons = [*spec.faults.set_aside] if spec.faults else []
        if spec.faults and not spec.faults.names:
            reasons.append(f"it knows no fault yet from {plan.config.units[spec.name].faults}")
        for reason in reasons:
            click.echo(printable(f"warning: unit {spec.name}: {reason}"), err=True)
    for name, unit in plan.config.units.items():
        if name not in plan.specs:
            note = (
                f"area {unit.area} is not watched as a whole until `pcamon train --config` makes {unit.model}"
            )
            click.echo(printable(f"note: {note}"))
    click.echo(printable(f"{config} is valid"))


def _check_journal(folder: Path) -> None:
    path = folder / JOURNAL
    try:
        # In this order, since a daemon may be adding events.
        noted = noted_last_id(folder)
        last_id = journal_file.inspect(path) if path.exists() else 0
    except (OSError, sqlite3.Error) as error:
        click.echo(printable(f"warning: the journal {path} was not checked: {error}"), err=True)
        return
    if noted > last_id:
        click.echo(printable(f"warning: {describe_loss(folder, last_id, noted)}"), err=True)

"""The `pcamon` command. Each module here defines one `command`: parse, call, print.

A module is imported only when its command is called, so that `pcamon --help` does not wait for NumPy.
"""

import os
import sys
from importlib import import_module

import click

from monitor.errors import InputError, PcamonError

COMMANDS = {
    "demo": "See it all work on a simulated plant, with no set-up.",
    "init": "Draft a plant's config from an export, with units by the names of the tags.",
    "train": "Fit a monitor on normal operation and set its limits.",
    "score": "Backtest files through the same engine as the daemon.",
    "inspect": "Show what a model is, and what it was trained on.",
    "compare": "Show two models' alarms on the same data, and what changed.",
    "convert": "Write data files as pcamon reads them: one wide table, oldest row first.",
    "run": "Run the daemon. SIGHUP reloads it, and SIGTERM stops it.",
    "check": "Validate a config, its models and its journal without starting.",
    "replay": "Publish files as live samples, once the daemon is listening.",
    "alarms": "Work with a running daemon's alarms.",
    "incidents": "List a running daemon's incidents, and acknowledge one.",
    "faults": "Keep named episodes of faults, so that alarms say which they resemble.",
    "keys": "Make a CURVE key pair for ZeroMQ: NAME.key and NAME.key_secret.",
    "analyze": "Find a table's components, factors or discriminants, and rank its rows.",
    "regress": "Fit a soft sensor: predict lab values from the other tags.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"monitor.cli.{cmd_name}").command
        command.help = COMMANDS[cmd_name]
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="pcamon")
def pcamon() -> None:
    """Learn a plant's normal operation, and raise an alarm when it leaves it."""


def main() -> None:
    try:
        pcamon(prog_name="pcamon")
    except Exception as error:
        if os.environ.get("PCAMON_DEBUG"):
            raise
        expected = isinstance(error, PcamonError | OSError)
        cause = error if expected else f"{type(error).__name__}: {error} (PCAMON_DEBUG=1 shows where)"
        click.echo(f"error: {cause}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)

"""`pcamon demo`."""

import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from monitor.demo.show import run_demo


@click.command()
@click.option("--seconds", type=click.FloatRange(3), default=20, help="How long the plant runs.")
def command(seconds: float) -> None:
    # Exit in order, so that the daemon is stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with TemporaryDirectory(prefix="pcamon-demo-") as folder:
        run_demo(Path(folder), seconds, click.echo)

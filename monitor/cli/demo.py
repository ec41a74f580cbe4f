"""`pcamon demo`."""

import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from monitor.demo.batch_show import run_batch_demo
from monitor.demo.show import run_demo


@click.command()
@click.option("--seconds", type=click.FloatRange(3), default=20, help="How long the plant runs.")
@click.option("--batch", is_flag=True, help="Show a batch reactor.")
def command(seconds: float, batch: bool) -> None:
    # Exit in order, so that the daemon is stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with TemporaryDirectory(prefix="pcamon-demo-") as folder:
        (run_batch_demo if batch else run_demo)(Path(folder), seconds, click.echo)

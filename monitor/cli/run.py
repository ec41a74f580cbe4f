"""`pcamon run`."""

import os
from pathlib import Path

import click

from monitor.cli.printing import FILE


@click.command()
@click.argument("config", type=FILE)
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text", help="One line an event.")
@click.option("--shard", default="0/1", metavar="I/N", help="With a nats input: be worker I of N, from 0.")
@click.option("--listen", metavar="HOST:PORT", help="In place of the config's http.listen.")
def command(config: Path, log_format: str, shard: str, listen: str | None) -> None:
    from monitor.daemon.signals import Signals

    signals = Signals()
    # The matrices are small, so further BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from monitor.cluster.shard import Shard
    from monitor.daemon.logs import start_logging
    from monitor.daemon.run import run_daemon

    start_logging(as_json=log_format == "json")
    run_daemon(config, signals, Shard.parse(shard), listen)

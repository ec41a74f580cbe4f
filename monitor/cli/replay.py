"""`pcamon replay`."""

import os
import re
import time
from pathlib import Path
from typing import Any

import click

from monitor.batch.splitting import batch_names, in_sequence
from monitor.cli.printing import FILE, curve_options, data_argument
from monitor.cli.reading import read, read_options
from monitor.client import Publisher
from monitor.config import load_config
from monitor.config.fields import Secret
from monitor.config.nats import NatsInput, NatsServers
from monitor.config.tls import Tls
from monitor.config.training import export_reading
from monitor.config.zeromq import ZeromqInput
from monitor.errors import InputError
from monitor.inputs.extras import require_extra
from monitor.records import Table, name_some
from monitor.tables import ReadOptions
from monitor.tables.options import ANY_TEXT
from monitor.times import parse_duration

_VALUES_PER_MESSAGE = 25_000


class _Replay(click.Command):
    """Here `--to` is the endpoint, so the end of the period to read is `--until`."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        next(param for param in self.params if param.name == "reading_end").opts = ["--until"]


@click.command(cls=_Replay)
@data_argument
@click.option("--to", "endpoint", metavar="ENDPOINT", help="The daemon's input, or a nats:// URL.")
@click.option("--config", type=FILE, help="Send to the ZeroMQ or NATS input of this config.")
@click.option("--unit", help="The unit that the samples belong to.  [default: each whose tags they carry]")
@click.option(
    "--rate", type=click.FloatRange(0), default=0, help="Samples a second; 0 is as fast as they are taken."
)
@click.option("--bind/--connect", default=None, help="[default: bind if the address is free]")
@click.option("--socket", type=click.Choice(["pub", "push"]), help="[default: whichever the daemon takes]")
@click.option("--wait", default="30s", metavar="DURATION", help="How long to wait for the daemon.")
@click.option("--ca", type=FILE, help="NATS: the authority that signed the server's certificate.")
@click.option("--certificate", type=FILE, help="NATS: our own certificate, with its key in it or in --key.")
@click.option(
    "--credentials", type=FILE, help="NATS: a .creds file; or set NATS_USER and NATS_PASSWORD, or NATS_TOKEN."
)
@click.option("--allow-plain-password", is_flag=True, help="NATS: send a password or token without TLS.")
@click.option("--batch", metavar="COLUMN", help="The column that names each row's batch.")
@click.option("--phase", metavar="COLUMN", help="The column that names each row's phase.")
@curve_options
@read_options
def command(
    data: tuple[Path, ...],
    endpoint: str | None,
    config: Path | None,
    unit: str | None,
    rate: float,
    bind: bool | None,
    socket: str | None,
    wait: str,
    batch: str | None,
    phase: str | None,
    key: Path | None,
    server_key: Path | None,
    reading: ReadOptions,
    **nats: Any,
) -> None:
    link = None
    if config:
        reading = export_reading(load_config(config, live=False), config, reading)
        link = None if endpoint else _input_of(config, unit)
    if isinstance(link, ZeromqInput):
        endpoint, bind, socket = _other_end(link)
    elif link:
        endpoint = link.name
    if endpoint is None:
        raise click.UsageError("give --to ENDPOINT, or the daemon's --config")
    table = in_sequence(read(data, reading.with_text(ANY_TEXT, batch, phase)), batch)
    batches = batch_names(table, batch) if batch else None
    rows = len(table.values)
    step = max(_VALUES_PER_MESSAGE // len(table.tags), 1)
    if rate:
        step = max(min(step, int(rate / 100)), 1)
    seconds = parse_duration(wait)
    publisher: Publisher
    if isinstance(link, NatsInput):
        require_extra("nats")
        from monitor.client.nats import NatsPublisher

        publisher = NatsPublisher(link, unit, wait=seconds, replay=True)
    elif endpoint.startswith(("nats:", "tls:")):
        if bind is not None or socket or server_key:
            raise click.UsageError("--bind, --connect, --socket and --server-key are for ZeroMQ, not NATS")
        publisher = _to_nats(endpoint, unit, seconds, key, **nats)
    elif nats["ca"] or nats["certificate"] or nats["credentials"]:
        raise click.UsageError("--ca, --certificate and --credentials go with a nats:// URL")
    else:
        publisher = Publisher(
            endpoint,
            unit,
            bind=bind,
            socket=socket,
            wait=seconds,
            key=key,
            server_key=server_key,
            replay=True,
        )
    with publisher:
        began = time.monotonic()
        for start in range(0, rows, step):
            if rate:
                time.sleep(max(began + start / rate - time.monotonic(), 0))
            span = slice(start, start + step)
            publisher.send_block(
                table.tags,
                _rows(table, span),
                None if table.times is None else table.times[span],
                **({} if batches is None else {"batch": batches[span]}),
            )
    click.echo(f"sent {rows:,} samples")


def _input_of(path: Path, unit: str | None) -> ZeromqInput | NatsInput:
    config = load_config(path)
    if unit is not None and unit not in config.units:
        raise InputError(f"{path} has no unit {unit!r}; its units are {name_some(list(config.units))}")
    for link in config.inputs:
        if isinstance(link, ZeromqInput | NatsInput):
            return link
    raise InputError(f"{path} has no input to replay to; add {{kind: zeromq, bind: tcp://127.0.0.1:5555}}")


def _other_end(link: ZeromqInput) -> tuple[str, bool, str]:
    """The endpoint, whether to bind it, and the kind of socket."""
    endpoint = re.sub(r"^tcp://(\*|0\.0\.0\.0):", "tcp://127.0.0.1:", link.endpoint)
    return endpoint, link.bind is None, "push" if link.socket == "pull" else "pub"


def _rows(table: Table, span: slice) -> Any:
    """Text goes as text, since only the daemon knows which tag is a unit's mode tag."""
    rows = table.values[span].astype(object) if table.texts else table.values[span]
    for at, texts in zip(table.columns(list(table.texts)), table.texts.values(), strict=True):
        rows[:, at] = [texts.get(code, code) for code in rows[:, at]]
    return rows


def _to_nats(
    url: str,
    unit: str | None,
    wait: float,
    key: Path | None,
    ca: Path | None,
    certificate: Path | None,
    **login: Any,
) -> Publisher:
    require_extra("nats")
    from monitor.client.nats import NatsPublisher

    user, password, token = (os.environ.get(f"NATS_{name}") for name in ("USER", "PASSWORD", "TOKEN"))
    servers = NatsServers(
        url=url,
        tls=Tls(ca, certificate, key) if ca or certificate or key else None,
        username=user or None,
        password=Secret(password) if password else None,
        token=Secret(token) if token else None,
        **login,
    )
    return NatsPublisher(servers, unit, wait=wait, replay=True)

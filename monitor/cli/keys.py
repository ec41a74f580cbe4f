"""`pcamon keys`."""

import os
from pathlib import Path

import click
import zmq.auth

from monitor.cli.printing import FILE
from monitor.errors import InputError


@click.command()
@click.argument("name", type=FILE)
def command(name: Path) -> None:
    for suffix in (".key", ".key_secret"):
        if (existing := name.with_name(name.name + suffix)).exists():
            raise InputError(f"{existing} is already there; remove it first, or choose another name")
    name.parent.mkdir(parents=True, exist_ok=True)
    os.umask(0o077)
    public, secret = zmq.auth.create_certificates(name.parent, name.name)
    Path(public).chmod(0o644)
    click.echo(f"{public} is for the other side.\n{secret} stays here, and only you can read it.")

"""`pcamon incidents`."""

import getpass

import click

from monitor.alarms.events import Verdict
from monitor.cli.alarms import with_api, with_verdict
from monitor.cli.printing import print_json, print_table, printable
from monitor.client import Api
from monitor.errors import InputError

command = click.Group()


@command.command("list")
@click.option("--all", "everything", is_flag=True, help="Also the latest that are back to normal.")
@with_api
def list_incidents(api: Api, everything: bool, as_json: bool) -> None:
    """The incidents that are not normal, oldest first."""
    incidents = [each for each in api.incidents() if everything or each.state != "normal"]
    if as_json:
        print_json(incidents)
    elif not incidents:
        click.echo("there is no incident in this daemon's areas")
    else:
        rows = ([it.id, it.state, f"{it.onset:%Y-%m-%dT%H:%M:%SZ}", it.message] for it in incidents)
        print_table(["incident", "state", "onset", "units"], rows)


@command.command()
@click.argument("incident")
@click.option("--by", default=getpass.getuser, show_default="your login", help="Who acts.")
@click.option("--reason", help="Why.")
@with_verdict
@with_api
def ack(api: Api, incident: str, by: str, reason: str | None, verdict: Verdict | None, as_json: bool) -> None:
    """Acknowledge every alarm of an incident. In place of its id, give its area for all of that area's."""
    of_area = [it for it in api.incidents() if it.area == incident]
    waiting = [it.id for it in of_area if it.state.endswith("unacknowledged")]
    if of_area and not waiting:
        raise InputError(f"area {incident} has nothing left to acknowledge")
    events = [api.acknowledge_incident(each, by, reason, verdict=verdict) for each in waiting or [incident]]
    if as_json:
        print_json(events)
    else:
        click.echo("\n".join(printable(f"{event.incident} acknowledged by {by}") for event in events))

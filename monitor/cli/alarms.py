"""`pcamon alarms`."""

import functools
import getpass
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from monitor.alarms.events import Event, Verdict
from monitor.cli.printing import FILE, curve_options, json_option, print_json, print_table, printable
from monitor.client import Api, Subscriber
from monitor.errors import InputError

Command = Callable[..., None]


def with_api(command: Command) -> Command:
    @click.option(
        "--url", envvar="PCAMON_URL", default="http://127.0.0.1:9464", help="The daemon; or PCAMON_URL."
    )
    @click.option("--token-file", type=FILE, help="Holds the daemon's token; or set PCAMON_TOKEN.")
    @json_option
    @functools.wraps(command)
    def connected(url: str, token_file: Path | None, **options: Any) -> None:
        token = token_file.read_text("utf-8-sig").strip() if token_file else os.environ.get("PCAMON_TOKEN")
        command(Api(url, token), **options)

    return connected


def _signed(command: Command) -> Command:
    by = click.option("--by", default=getpass.getuser, show_default="your login", help="Who acts.")
    return with_api(click.option("--reason", help="Why.")(by(command)))


def _operator(command: Command) -> Command:
    return click.argument("unit")(_signed(command))


def _action(command: Command) -> Command:
    return _operator(click.argument("alarm", default="process")(command))


def _show(event: Event, as_json: bool) -> None:
    if as_json:
        print_json(event)
    else:
        click.echo(printable(f"{event.id or '':>5} {event.time:%Y-%m-%dT%H:%M:%SZ} {event.summary()}"))


command = click.Group()
with_verdict = click.option(
    "--verdict",
    type=click.Choice(["false", "real"]),
    help="What the alarm turned out to be. Training again on the history learns a false one as normal.",
)


@command.command("list")
@with_api
def list_alarms(api: Api, as_json: bool) -> None:
    """The alarms that are not normal."""
    alarms = api.alarms()
    if as_json:
        print_json(alarms)
    elif not alarms:
        click.echo("all is normal on this daemon's units")
    else:
        rows = (
            [
                a.unit,
                a.alarm,
                a.state,
                a.priority,
                a.severity,
                f"{a.since or a.time:%Y-%m-%dT%H:%M:%SZ}",
                a.message,
            ]
            for a in alarms
        )
        print_table(["unit", "alarm", "state", "priority", "severity", "since", "message"], rows)


@command.command()
@click.option("--unit", help="Only this unit's.")
@click.option(
    "--after", type=click.IntRange(0), metavar="ID", help="Those after this id, in place of the latest."
)
@click.option("--limit", type=click.IntRange(1, 10_000), default=100)
@click.option("--from", "start", metavar="TIME", help="From this time on; UTC unless it has a zone.")
@click.option("--to", "end", metavar="TIME", help="Up to but not including this time.")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    help="Only this kind of alarm, or `daemon` for starts and stops. Repeatable.",
)
@with_api
def history(api: Api, unit: str | None, after: int | None, limit: int, as_json: bool, **only: Any) -> None:
    """The latest events, oldest first."""
    # Programs go by the ids, which the daemon's starts and stops lack.
    daemon = not (as_json or only["kinds"]) and after is None
    events = api.events(after or 0, limit, unit, newest=after is None, daemon=daemon, **only)
    if as_json:
        print_json(events)
        return
    for event in events:
        _show(event, as_json)


@command.command()
@click.option("--connect", metavar="ENDPOINT", help="The daemon's ZeroMQ output.  [default: ask over HTTP]")
@click.option(
    "--after", type=click.IntRange(0), metavar="ID", help="Start after this id.  [default: from now on]"
)
@curve_options
@with_api
def watch(
    api: Api,
    connect: str | None,
    after: int | None,
    key: Path | None,
    server_key: Path | None,
    as_json: bool,
) -> None:
    """Print events as they happen, each once and in order."""
    start = api.last_id() if after is None else after
    with Subscriber(connect, api, after=start, key=key, server_key=server_key) as events:
        try:
            for event in events:
                _show(event, as_json)
        except KeyboardInterrupt:
            return


@command.command()
@click.argument("unit", required=False)
@click.argument("alarm", required=False)
@with_verdict
@click.option(
    "--fault", metavar="NAME", help="Which fault it was. The unit's library keeps it as an episode."
)
@click.option("--note", metavar="TEXT", help="With --fault: what to do about it next time.")
@click.option("--all", "every", is_flag=True, help="All that are unacknowledged, or all of UNIT's.")
@_signed
def ack(
    api: Api,
    unit: str | None,
    alarm: str | None,
    by: str,
    reason: str | None,
    verdict: Verdict | None,
    fault: str | None,
    note: str | None,
    every: bool,
    as_json: bool,
) -> None:
    """Acknowledge a unit's alarm: the process alarm, unless ALARM names another."""
    if not every:
        if unit is None:
            raise click.UsageError("name a UNIT, or give --all")
        event = api.acknowledge(
            unit, alarm or "process", by, reason, verdict=verdict, fault=fault, fault_note=note
        )
        _show(event, as_json)
        if fault and event.fault is None:
            click.echo("note: an episode is kept only where the unit has `faults` in the config", err=True)
        return
    if (fault, note) != (None, None):
        raise click.UsageError("--fault and --note go with one alarm, not with --all")
    waiting = [it for it in api.alarms() if it.state.endswith("unacknowledged")]
    chosen = [it for it in waiting if unit in (None, it.unit) and alarm in (None, it.alarm)]
    if not chosen:
        raise InputError("there is nothing to acknowledge")
    result = api.acknowledge_many(chosen, by, reason, verdict=verdict)
    for event in result.acknowledged:
        _show(event, as_json)
    if result.refused:
        raise InputError("; ".join(it.error for it in result.refused))


@command.command()
@click.option(
    "--for", "duration", default="1h", metavar="DURATION", help="When the shelf expires; at most 30d."
)
@_action
def shelve(
    api: Api, unit: str, alarm: str, by: str, reason: str | None, duration: str, as_json: bool
) -> None:
    """Keep an alarm from asking for attention, for a while."""
    _show(api.shelve(unit, alarm, by, duration, reason), as_json)


@command.command()
@_action
def unshelve(api: Api, unit: str, alarm: str, by: str, reason: str | None, as_json: bool) -> None:
    """End a shelf early."""
    _show(api.unshelve(unit, alarm, by, reason), as_json)


@command.command()
@click.option("--undo", is_flag=True, help="Take an acceptance back: the drift alarm rises again.")
@_operator
def accept(api: Api, unit: str, by: str, reason: str | None, undo: bool, as_json: bool) -> None:
    """Take the levels of a unit's drift alarm as normal, until its model is replaced."""
    _show(api.accept(unit, by, reason, undo), as_json)

"""`pcamon faults`."""

from pathlib import Path
from typing import Any

import click

from monitor.baseline import Baseline
from monitor.cli.alarms import with_api
from monitor.cli.printing import FILE, data_argument, json_option, print_json, print_table, printable
from monitor.cli.reading import read, read_options
from monitor.client import Api
from monitor.faults.confusion import confusions
from monitor.faults.examples import checked, examples_of
from monitor.faults.library import Fault, FaultEpisode, checked_name, checked_note
from monitor.storage.fault_library import editing_library, read_library
from monitor.storage.model_file import read_model
from monitor.tables import ReadOptions
from monitor.times import format_time

_library_argument = click.argument("library", type=FILE)
_model_option = click.option("--model", type=FILE, help="The unit's monitor, which says what is normal.")
_note_option = click.option("--note", metavar="TEXT", help="What to do about it. Alarms carry this.")


@click.group()
def command() -> None:
    pass


@command.command()
@_library_argument
@click.argument("name")
@data_argument
@_note_option
@_model_option
@read_options
def add(
    library: Path,
    name: str,
    data: tuple[Path, ...],
    note: str | None,
    model: Path | None,
    reading: ReadOptions,
) -> None:
    """Keep an episode under a name. LIBRARY is one file, made if absent."""
    checked_name(name)
    baseline = _baseline(model)
    table = read(data, reading.with_text(*baseline.texts) if baseline else reading)
    for remark in table.notes:
        click.echo(f"note: {printable(remark)}")
    episode = FaultEpisode.of(table)
    if baseline:
        episode = checked(episode, baseline)
    with editing_library(library, create=True) as content:
        fault = content.add(name, episode, note)
    click.echo(fault.last_kept())
    if not baseline:
        click.echo("note: --model checks that it differs from normal; one that does not is never used")


@command.command()
@click.argument("unit")
@click.argument("name")
@click.option("--from", "start", required=True, metavar="TIME", help="UTC unless it has a zone.")
@click.option("--to", "end", required=True, metavar="TIME", help="Up to but not including this time.")
@_note_option
@with_api
def learn(api: Api, unit: str, name: str, start: str, end: str, note: str | None, as_json: bool) -> None:
    """Have a running daemon keep a span of a unit's history in that unit's library."""
    message = api.learn_fault(unit, name, start, end, note)
    if as_json:
        print_json({"message": message})
    else:
        click.echo(printable(message))


@command.command("list")
@_library_argument
@_model_option
@json_option
def list_faults(library: Path, model: Path | None, as_json: bool) -> None:
    """Show the faults, their episodes, and which are easily confused."""
    content, baseline = read_library(library), _baseline(model)
    confused = confusions(content, baseline)
    notes = examples_of(content, baseline)[1] if baseline else []
    if confused is None:
        notes.append("the episodes have no moving tag in common; --model shows which are easily confused")
    faults = [_described(fault, (confused or {}).get(fault.name, {})) for fault in content.faults]
    if as_json:
        print_json({"faults": faults, "notes": notes})
        return
    print_table(["fault", "episode", "start", "rows", "easily confused with", "note"], _rows(faults))
    for note in notes:
        click.echo(f"note: {printable(note)}")


@command.command()
@_library_argument
@click.argument("name")
@click.argument("text")
def note(library: Path, name: str, text: str) -> None:
    """Change what a fault's alarms say to do. An empty TEXT removes it."""
    with editing_library(library) as content:
        content.get(name).note = checked_note(text)


@command.command()
@_library_argument
@click.argument("name")
@click.option("--episode", type=int, metavar="N", help="Only this one, by its number in `faults list`.")
def remove(library: Path, name: str, episode: int | None) -> None:
    """Forget a fault, or one of its episodes."""
    with editing_library(library) as content:
        content.remove(name, episode)
    click.echo(f"Removed {'' if episode is None else f'episode {episode} of '}{printable(name)}.")


def _baseline(model: Path | None) -> Baseline | None:
    return read_model(model, Baseline)[0] if model else None


def _described(fault: Fault, confused_with: dict[str, float]) -> dict[str, Any]:
    episodes = [
        {
            "start": None if it.times is None else format_time(it.times.item(0)),
            "rows": len(it.values),
            "tags": len(it.tags),
        }
        for it in fault.episodes
    ]
    return {"name": fault.name, "note": fault.note, "episodes": episodes, "confused_with": confused_with}


def _rows(faults: list[dict[str, Any]]) -> list[list[Any]]:
    rows = []
    for fault in faults:
        confused = ", ".join(f"{name} ({share:.0%})" for name, share in fault["confused_with"].items())
        for number, episode in enumerate(fault["episodes"], 1):
            about = [confused, fault["note"]] if number == 1 else [None, None]
            rows.append([fault["name"], number, episode["start"], episode["rows"], *about])
    return rows

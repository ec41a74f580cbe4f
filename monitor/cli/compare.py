"""`pcamon compare`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from monitor.baseline import Baseline
from monitor.cli.backtest_summary import print_summary, summarise
from monitor.cli.printing import FILE, data_argument, json_option, print_json, print_table, printable
from monitor.cli.reading import read, read_options
from monitor.comparison import Comparison, compare, in_mode
from monitor.engine.backtest import backtest
from monitor.records import name_some
from monitor.storage.model_file import read_model
from monitor.tables import ReadOptions

_TAGS_SHOWN = 15


@click.command()
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@data_argument
@json_option
@read_options
def command(old: Path, new: Path, data: tuple[Path, ...], as_json: bool, reading: ReadOptions) -> None:
    models = {"old": read_model(old, Baseline), "new": read_model(new, Baseline)}
    table = read(data, reading.with_text(*models["old"][0].texts, *models["new"][0].texts))
    summaries = {
        age: {"model": model_id, **summarise(backtest(baseline, model_id, table), None)}
        for age, (baseline, model_id) in models.items()
    }
    changes = compare(models["old"][0], models["new"][0])
    if as_json:
        print_json({**summaries, **asdict(changes), "notes": table.notes})
        return
    for note in table.notes:
        click.echo(printable(note))
    for (age, summary), path in zip(summaries.items(), (old, new), strict=True):
        click.echo(printable(f"The {age} model: {path} ({summary['model']})"))
        print_summary(summary, err=False)
        click.echo()
    _print_changes(changes)


def _print_changes(changes: Comparison) -> None:
    if changes.modes:
        print_table(["old mode", "new mode"], ([old or "-", new or "-"] for old, new in changes.modes))
        click.echo()
    print_table(["limit", "old", "new"], ([name, *pair] for name, pair in changes.limits.items()))
    click.echo()
    print_table(
        ["tag", "old mean", "new mean", "moved (std devs)", "old std dev", "new std dev", "ratio"],
        (
            [
                in_mode(tag.tag, tag.mode),
                *tag.means,
                round(tag.shift, 2),
                *tag.stds,
                round(tag.spread, 2),
            ]
            for tag in changes.tags[:_TAGS_SHOWN]
        ),
    )
    if len(changes.tags) > _TAGS_SHOWN:
        click.echo(f"and {len(changes.tags) - _TAGS_SHOWN} that changed less; --json lists them all")
    click.echo()
    print_table(
        ["smallest detectable shift", "old", "new", "ratio"],
        (
            [
                in_mode(tag.tag, tag.mode),
                *(float(f"{it:.3g}") for it in tag.detectable_shifts),
                round(tag.growth, 2),
            ]
            for tag in sorted(changes.tags, key=lambda tag: -tag.growth)[:_TAGS_SHOWN]
        ),
    )
    if len(changes.tags) > _TAGS_SHOWN:
        click.echo(f"and {len(changes.tags) - _TAGS_SHOWN} that grew less")
    for warning in changes.warnings:
        click.echo(f"\nWarning: {printable(warning)}")
    for word, tags in (("Added", changes.added), ("No longer watched", changes.removed)):
        if tags:
            click.echo(printable(f"{word}: {name_some(tags, most=50)}"))

"""A backtest's summary, for JSON and for the terminal."""

from collections import Counter
from typing import Any

import click
from msgspec.structs import asdict

from monitor.cli.printing import print_table, printable
from monitor.engine.backtest import Backtest, Detection
from monitor.reports.batch_sheets import verdicts, verdicts_headline
from monitor.times import format_duration, format_time

_EPISODES_SHOWN = 30


def summarise(result: Backtest, detection: Detection | None) -> dict[str, Any]:
    return {
        "rows": len(result.scores),
        "quality": Counter(result.scores.quality.tolist()),
        "exceeded": result.share_exceeded,
        "alarms_per_day": result.alarms_per_day,
        **(asdict(detection) if detection else {}),
        "episodes": [
            {**asdict(episode), "start": None if episode.start is None else format_time(episode.start)}
            for episode in result.episodes
        ],
        "events": result.events,
        **({"batches": verdicts(result.events)} if result.spec.baseline.batch_tags else {}),
    }


def print_summary(summary: dict[str, Any], err: bool) -> None:
    def share(key: str) -> str:
        return "none" if summary[key] is None else f"{summary[key]:.2%}"

    episodes, per_day = summary["episodes"], summary["alarms_per_day"]
    qualities = ", ".join(f"{count:,} {name}" for name, count in summary["quality"].most_common())
    alarms = sum(episode["alarm"] == "process" for episode in episodes)
    lines = [
        f"Rows: {summary['rows']:,} ({qualities})",
        f"Exceeded: {share('exceeded')} of those scored",
        f"Process alarms: {alarms}" + ("" if per_day is None else f" ({per_day:.3g} per day)"),
    ]
    if "batches" in summary:
        lines.append(f"Batches: {verdicts_headline(summary['batches'])}")
        lines += [f"  {printable(it['message'])}" for it in summary["batches"] if it["verdict"] != "good"]
    if "faults" in summary:
        rows, seconds = summary["delay_rows"], summary["delay_seconds"]
        delay = (
            "none"
            if rows is None
            else f"{rows:.3g} rows" + (f" ({format_duration(seconds)})" if seconds else "")
        )
        lines += [
            f"Detection rate: {share('detection_rate')}; false rate: {share('false_rate')}; delay: {delay}",
            f"Faults: {summary['faults']} labelled, {summary['faults_detected']} detected, "
            f"{summary['faults_alarmed']} alarmed; false alarms: {summary['false_alarms']}",
        ]
    click.echo("\n".join(lines), err=err)
    if episodes:
        click.echo(err=err)
        print_table(
            ["alarm", "start", "length", "suspects"], map(_episode_row, episodes[:_EPISODES_SHOWN]), err
        )
    if len(episodes) > _EPISODES_SHOWN:
        click.echo(f"and {len(episodes) - _EPISODES_SHOWN} more; --json lists them all", err=err)


def _episode_row(episode: dict[str, Any]) -> list[str]:
    length = format_duration(episode["seconds"]) if episode["start"] else f"{episode['rows']} rows"
    suspects = episode["message"]
    if episode["alarm"] == "process" and episode["suspects"]:
        suspects = ", ".join(f"{suspect.tag} ({suspect.share:.0%})" for suspect in episode["suspects"])
    if episode["fault_similarity"] is not None:
        suspects += f"; resembles: {episode['fault']} ({episode['fault_similarity']:.2f})"
    start = episode["start"] or f"row {episode['first_row']}"
    return [episode["alarm"], start, length + ("" if episode["cleared"] else ", to the end"), suspects]

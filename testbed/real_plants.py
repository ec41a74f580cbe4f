"""What an operator would live with on one real plant. docs/detection.md has the protocol."""

from collections import defaultdict

import numpy as np
import polars as pl

import monitor
from monitor.stats.series import runs

STEPS, STEP_SIZE, STEP_ROWS, STEP_SECONDS = 60, 3, 48, 120
# Steps share a copy of a run only if they are this many rows apart.
APART = 2000


def onsets(alarm):
    return np.diff(alarm.astype(int), prepend=0) > 0


def judge_plant(folder, options):
    """The shares exceeded and in alarm, false alarms a week, the share of steps seen, and the events."""
    training, test = (pl.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
    tags = [name for name in training.columns if name not in ("time", "run", "label")]
    model = monitor.train(training.select("time", *tags), **options)
    period = model.baseline.period
    streams = [
        (
            run.select(tags).to_numpy().astype(float),
            run["time"].dt.epoch("s").to_numpy(),
            run["label"].to_numpy(),
        )
        for run in test.partition_by("run")
    ]
    scores = [model.score(values, times) for values, times, _ in streams]
    normal = np.concatenate(
        [(labels == 0) & (np.isnan(values).mean(axis=1) < 0.5) for values, _, labels in streams]
    )
    rises = [onsets(run.alarm) for run in scores]
    events = [
        rose[a:b].any()
        for rose, (*_, labels) in zip(rises, streams, strict=True)
        for a, b in zip(*runs(labels == 1), strict=True)
    ]
    return (
        np.concatenate([run.exceeded for run in scores])[normal].mean(),
        np.concatenate([run.alarm for run in scores])[normal].mean(),
        np.concatenate(rises)[normal].mean() * 7 * 86400 / period,
        np.mean(list(steps_seen(model, training.select(tags), streams, scores))),
        sum(events),
    )


def steps_seen(model, training, streams, scores):
    length = max(STEP_ROWS, int(STEP_SECONDS / model.baseline.period))
    sizes = STEP_SIZE * np.nanstd(training.to_numpy().astype(float), axis=0, ddof=1)
    columns = [at for at, column in enumerate(training) if column.drop_nulls().n_unique() > 10]
    starts = [
        (stream, start)
        for stream, (values, _, labels) in enumerate(streams)
        for first, end in zip(*runs((labels == 0) & ~np.isnan(values).all(axis=1)), strict=True)
        for start in range(first + 60, end - length, 97)
    ]
    copies = defaultdict(list)
    for number, at in enumerate(np.linspace(0, len(starts) - 1, STEPS).astype(int)):
        (stream, start), (turn, place) = starts[at], divmod(number, len(columns))
        free = [copy for copy in copies[stream] if start - copy[-1][0].stop > APART]
        if not free:
            copies[stream] += (free := [[]])
        free[0].append((slice(start, start + length), columns[place], (-1) ** (turn + place)))
    for stream, (values, times, _) in enumerate(streams):
        for steps in copies[stream]:
            stepped = values[: steps[-1][0].stop].copy()
            for rows, column, sign in steps:
                stepped[rows, column] += sign * sizes[column]
            alarm = model.score(stepped, times[: len(stepped)]).alarm
            yield from ((alarm[rows] & ~scores[stream].alarm[rows]).any() for rows, *_ in steps)

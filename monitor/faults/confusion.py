"""Which faults of a library are easily taken for each other, by cross-validation."""

from collections import Counter

import numpy as np

from monitor.baseline import Baseline
from monitor.faults.examples import Example, examples_of, present_tags
from monitor.faults.library import Library
from monitor.faults.normal import Normal
from monitor.faults.pattern import WINDOW
from monitor.faults.recogniser import Recogniser
from monitor.records import Array, Table, tag_key
from monitor.stats.discriminant import ledoit_wolf

# A smaller share of a fault's windows is not worth a mention.
_MIN_SHARE = 0.1
_MAX_ROWS = 1000


def confusions(library: Library, baseline: Baseline | None) -> dict[str, dict[str, float]] | None:
    """For each fault, the others that its windows are taken for, with the share of them.

    Each half of every episode is put to a recogniser of the other halves, which is made to choose.
    None where there is no model, and the episodes have no moving tag in common.
    """
    if len(library.faults) < 2:
        return {}
    if baseline:
        examples = examples_of(library, baseline)[0]
        normals = [Normal.of(it) for it in baseline.monitors]
    elif pooled := _against_each_other(library):
        normals, examples = pooled
    else:
        return None
    taken: dict[str, Counter[str]] = {example.name: Counter() for example in examples}
    halves = [_halves(example) for example in examples]
    for learned, held in ((0, 1), (1, 0)):
        recogniser = Recogniser(normals, [pair[learned] for pair in halves])
        for name, rows, mode, chosen in (pair[held] for pair in halves):
            best = recogniser.compare(rows, mode).scores[chosen].argmax(axis=1)
            taken[name].update(recogniser.names[at] for at in best)
    return {
        name: {
            other: count / counts.total()
            for other, count in counts.most_common()
            if other != name and count >= _MIN_SHARE * counts.total()
        }
        for name, counts in taken.items()
    }


def _halves(example: Example) -> tuple[Example, Example]:
    """They meet in the middle of its abnormal windows, and share no row where it is long enough."""
    windows = np.flatnonzero(example.chosen)
    apart = min(WINDOW, len(windows) // 2) // 2
    end, start = windows[(len(windows) - 1) // 2 - apart] + 1, windows[len(windows) // 2 + apart]
    return (
        example._replace(rows=example.rows[: end + WINDOW - 1], chosen=example.chosen[:end]),
        example._replace(rows=example.rows[start:], chosen=example.chosen[start:]),
    )


def _against_each_other(library: Library) -> tuple[list[Normal], list[Example]] | None:
    """With no model, the episodes' typical level and spread stand in for normal operation."""
    named = [(fault.name, episode) for fault in library.faults for episode in fault.episodes]
    tables = [Table(episode.tags, episode.values[:_MAX_ROWS]) for _, episode in named]
    shared = set.intersection(*(_tags_with_values(table) for table in tables))
    if not shared:
        return None
    runs = [table.arranged(sorted(shared)) for table in tables]
    levels = np.median([np.nanmedian(run, axis=0) for run in runs], axis=0)
    spreads = np.median([np.nanstd(run, axis=0) for run in runs], axis=0)
    if not (moving := spreads > 1e-12 * np.abs(levels)).any():
        return None
    runs = [(run - levels)[:, moving] / spreads[moving] for run in runs]
    residuals = np.vstack([_residuals(run) for run in runs])
    covariance, shrinkage = residuals.T @ residuals / len(residuals), max(ledoit_wolf(residuals), 1e-6)
    normal = Normal.static((1 - shrinkage) * covariance + shrinkage * np.eye(len(covariance)))
    return [normal], [
        Example(name, run, 0, np.ones(len(run) - WINDOW + 1, bool))
        for (name, _), run in zip(named, runs, strict=True)
    ]


def _tags_with_values(table: Table) -> set[str]:
    return {tag_key(tag) for tag, it in zip(table.tags, present_tags(table.values), strict=True) if it}


def _residuals(run: Array) -> Array:
    """About its own mean, and scaled down where it swings more than is typical."""
    centred = np.nan_to_num(run - np.nanmean(run, axis=0))
    return np.asarray(centred / max(np.sqrt(np.mean(centred**2)), 1))

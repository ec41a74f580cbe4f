"""For the report of a backtest: the tags that contributed most to each alarm episode, and their trends."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.engine.backtest import Backtest, Episode
from monitor.engine.results import ScoredBlock
from monitor.engine.scorer import score_table
from monitor.records import Array, Indices

SUSPECTS_DRAWN = 3
# Controllers soon spread a fault, so its first rows say most about where it began.
_ONSET_ROWS = 5
_MIN_AROUND = 40


@dataclass
class EpisodeStudy:
    span: slice
    # Each tag's mean share of the contributions, on the exceeded rows.
    at_onset: Array
    overall: Array
    # The suspects' columns, and their measured and expected values on the rows scored around the episode.
    suspects: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    rows: list[Indices] = field(default_factory=list)
    measured: list[Array] = field(default_factory=list)
    expected: list[Array] = field(default_factory=list)


def study(result: Backtest, episodes: list[Episode]) -> list[EpisodeStudy]:
    """The data is scored twice more, so that only the suspects' trends are ever held."""
    tags, on_delay = len(result.spec.baseline.tags), result.spec.rule.on_delay
    studies = [EpisodeStudy(episode.span, np.zeros(tags), np.zeros(tags)) for episode in episodes]
    # The rows that raised an alarm come before it.
    causes = [slice(it.span.start - on_delay + 1, it.span.stop) for it in studies]
    for position, block, own, rows in _overlaps(result, causes):
        it, exceeded = studies[position], block.exceeded[own]
        if exceeded.any():
            shares = _shares(block.reading.diagnose(own[exceeded]).contributions)
            it.overall += shares.sum(axis=0)
            it.at_onset += shares[rows[exceeded] < it.span.start + _ONSET_ROWS].sum(axis=0)

    windows = []
    for it in studies:
        it.at_onset, it.overall = _shares(it.at_onset), _shares(it.overall)
        it.suspects = np.argsort(-np.maximum(it.at_onset, it.overall), kind="stable")[:SUSPECTS_DRAWN]
        around = max(_MIN_AROUND, 2 * on_delay, (it.span.stop - it.span.start) // 5)
        windows.append(slice(it.span.start - around, it.span.stop + around))
    for position, block, own, rows in _overlaps(result, windows):
        it = studies[position]
        expected = block.reading.diagnose(own).expected[:, it.suspects]
        expected[np.isnan(block.ratios[own]).all(axis=1)] = np.nan
        it.rows.append(rows)
        it.measured.append(block.values[own[:, None], it.suspects])
        it.expected.append(expected)
    return studies


def _shares(contributions: Array) -> Array:
    return np.asarray(
        contributions / np.maximum(contributions.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
    )


def _overlaps(result: Backtest, spans: list[slice]) -> Iterator[tuple[int, ScoredBlock, Indices, Indices]]:
    """Wherever a span meets a block: the span's position, the block, and the rows in it and in the table."""
    numbers, last = np.arange(len(result.values)), max((span.stop for span in spans), default=0)
    for places, block in score_table(result.spec, result.values, result.times):
        rows = numbers[places]
        if rows[0] >= last:
            return
        for position, span in enumerate(spans):
            if len(own := np.arange(*rows.searchsorted([span.start, span.stop]))):
                yield position, block, own, rows[own]

"""For the report of a backtest: who was to blame in each alarm episode, and how they moved."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from monitor.engine.backtest import Backtest
from monitor.engine.results import ScoredBlock
from monitor.engine.scorer import Scorer, ScorerState
from monitor.records import Array, Indices

SUSPECTS_DRAWN = 3
# Controllers soon spread a fault, so its first rows say most about where it began.
_ONSET_ROWS = 5
_MIN_AROUND = 40


@dataclass
class Episode:
    number: int
    start: int
    stop: int
    # Each tag's mean share of the contributions, on the exceeded rows.
    at_onset: Array
    overall: Array
    # The suspects' columns, and their measured and expected values on the rows of `window`.
    suspects: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    window: slice = field(default_factory=lambda: slice(0, 0))
    measured: list[Array] = field(default_factory=list)
    expected: list[Array] = field(default_factory=list)


def study(result: Backtest, spans: dict[int, tuple[int, int]]) -> list[Episode]:
    """`spans` are the alarms' rows, by episode number.

    The data is scored twice more, so that only the suspects' trends are ever held.
    """
    rows, tags, on_delay = len(result.values), len(result.baseline.tags), result.baseline.rule.on_delay
    episodes = [Episode(number, *span, np.zeros(tags), np.zeros(tags)) for number, span in spans.items()]
    # The rows that raised an alarm come before it.
    causes = [slice(episode.start - on_delay + 1, episode.stop) for episode in episodes]
    for position, piece, own, first in _overlaps(result, causes):
        episode, own = episodes[position], own[piece.exceeded[own]]
        if len(own):
            contributions = piece.reading.diagnose(own).contributions
            shares = _shares(contributions)
            episode.overall += shares.sum(axis=0)
            episode.at_onset += shares[first + own < episode.start + _ONSET_ROWS].sum(axis=0)

    for episode in episodes:
        episode.at_onset, episode.overall = _shares(episode.at_onset), _shares(episode.overall)
        blame = np.maximum(episode.at_onset, episode.overall)
        episode.suspects = np.argsort(-blame, kind="stable")[:SUSPECTS_DRAWN]
        around = max(_MIN_AROUND, 2 * on_delay, (episode.stop - episode.start) // 5)
        episode.window = slice(max(0, episode.start - around), min(rows, episode.stop + around))
    for position, piece, own, _ in _overlaps(result, [episode.window for episode in episodes]):
        episode = episodes[position]
        expected = piece.reading.diagnose(own).expected[:, episode.suspects]
        expected[np.isnan(piece.ratios[own]).all(axis=1)] = np.nan
        episode.measured.append(piece.values[own[:, None], episode.suspects])
        episode.expected.append(expected)
    return episodes


def _shares(contributions: Array) -> Array:
    return np.asarray(
        contributions / np.maximum(contributions.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
    )


def _overlaps(result: Backtest, spans: list[slice]) -> Iterator[tuple[int, ScoredBlock, Indices, int]]:
    """Wherever a span meets a piece: the span's position, the piece, those of its rows, and its first row."""
    first, last = 0, max((span.stop for span in spans), default=0)
    baseline = result.baseline
    scorer = Scorer(baseline, baseline.inputs, baseline.rule, baseline.running, ScorerState())
    for piece in scorer.score(result.values, result.times):
        if first >= last:
            return
        count = len(piece.quality)
        for position, span in enumerate(spans):
            if len(own := np.arange(max(span.start - first, 0), min(span.stop - first, count))):
                yield position, piece, own, first
        first += count

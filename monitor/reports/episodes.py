"""For the report of a backtest: what each tag contributed to an episode, and the trends of its suspects."""

from dataclasses import dataclass, field

import numpy as np

from monitor.engine.backtest import Backtest, Episode
from monitor.engine.diagnosis import diagnose, overlaps, shares
from monitor.records import Array, Indices

_MAX_DRAWN = 4
_MIN_AROUND = 40


@dataclass
class EpisodeStudy:
    episode: Episode
    # The suspects' columns.
    suspects: list[int]
    # Each tag's mean share of the contributions, on the exceeded rows.
    overall: Array
    # Piece by piece: the rows scored around the episode, and the suspects' expected values on them.
    rows: list[Indices] = field(default_factory=list)
    expected: list[Array] = field(default_factory=list)


def study(result: Backtest, episodes: list[Episode]) -> list[EpisodeStudy]:
    """The data is scored once more, so that only the suspects' trends are ever held."""
    tags = result.spec.baseline.tags
    studies, windows = [], []
    for episode in episodes:
        named = dict.fromkeys(suspect.tag for suspect in episode.suspects + episode.later_suspects)
        studies.append(EpisodeStudy(episode, list(map(tags.index, named))[:_MAX_DRAWN], np.zeros(len(tags))))
        span = episode.from_onset
        around = max(_MIN_AROUND, (span.stop - span.start) // 5)
        windows.append(slice(span.start - around, span.stop + around))
    for position, block, own, rows in overlaps(result.spec, result.values, result.times, windows):
        it = studies[position]
        span = it.episode.from_onset
        if len(over := own[block.exceeded[own] & (rows >= span.start) & (rows < span.stop)]):
            it.overall += shares(diagnose(block, over).contributions).sum(axis=0)
        # A faulty tag would pull what is expected of the other suspects.
        without = np.isin(np.arange(len(tags)), it.suspects) if len(it.suspects) < len(tags) else None
        it.rows.append(rows)
        it.expected.append(diagnose(block, own, without).expected[:, it.suspects])
    for it in studies:
        it.overall = shares(it.overall)
    return studies

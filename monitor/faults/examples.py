"""An episode as one model sees it, or the reason that the model can learn nothing from it."""

from typing import NamedTuple

import numpy as np

from monitor.baseline import Baseline
from monitor.errors import InputError
from monitor.faults.library import EpisodeError, FaultEpisode, Library, check_length
from monitor.faults.pattern import WINDOW
from monitor.preprocess.gaps import SPACING_TOLERANCE, segment_numbers
from monitor.records import Array, Mask, TagIndex
from monitor.times import format_duration, sampling_period

# A window is abnormal with this many rows over a limit. An episode needs the second number in such windows.
MIN_EXCEEDED, _MIN_EXCEEDED_IN_ALL = 7, 30
# Normal operation has such rows too, given time, so they must also be this share of the episode.
_MIN_SHARE = 0.1
# Only so many rows are learned from, at most half of them before the fault shows.
_MAX_ROWS = 1000
_LARGEST = 1e50


class Example(NamedTuple):
    name: str
    # Standardised departures from the normal levels. A tag that the episode lacks is all NaN.
    rows: Array
    mode: int
    # Its abnormal windows.
    chosen: Mask


def present_tags(rows: Array) -> Mask:
    """Those with a value on at least half of the rows."""
    return np.asarray(2 * np.count_nonzero(np.isnan(rows), axis=0) <= len(rows))


def examples_of(library: Library, baseline: Baseline) -> tuple[list[Example], list[str]]:
    """Those that suit the model, and a sentence on each of the others."""
    _check_continuous(baseline)
    examples, set_aside = [], []
    for fault in library.faults:
        for number, episode in enumerate(fault.episodes, 1):
            try:
                examples.append(example_of(fault.name, episode, baseline))
            except EpisodeError as error:
                set_aside.append(f"episode {number} of {fault.name!r} is not used: {error}")
    return examples, set_aside


def example_of(name: str, episode: FaultEpisode, baseline: Baseline) -> Example:
    values, times = _as_scored(episode, baseline)
    mode = _mode(values, baseline)
    detector = baseline.monitors[mode]
    if episode.levels is not None:
        values += np.nan_to_num(detector.means - _arranged(episode, episode.levels[None], baseline))
    reading = detector.score(detector.start(), values, not np.isnan(values).any())
    scorable = present_tags(values.T)
    exceeded = (reading.statistics > reading.limits).any(axis=1) & scorable
    segments, ones = segment_numbers(times, len(values), baseline.period), np.ones(WINDOW)
    chosen = (np.convolve(exceeded, ones, "valid") >= MIN_EXCEEDED) & (
        segments[: 1 - WINDOW] == segments[WINDOW - 1 :]
    )
    count = np.count_nonzero(exceeded[np.convolve(chosen, ones) > 0])
    needed = max(_MIN_EXCEEDED_IN_ALL, int(_MIN_SHARE * len(values)))
    if count < needed:
        raise EpisodeError(
            f"the episode does not differ from normal: {count:,} of its {len(values):,} rows are in a "
            f"lasting stretch over the model's limits, and it needs {needed:,}"
            + ("; choose a span that holds little but the fault" if count >= _MIN_EXCEEDED_IN_ALL else "")
        )
    first = max(_first_shown(chosen) - _MAX_ROWS // 2, 0)
    rows = (values[first : first + _MAX_ROWS] - detector.means) / detector.stds
    return Example(name, rows, mode, chosen[first : first + len(rows) - WINDOW + 1])


def checked(episode: FaultEpisode, baseline: Baseline, offsets: Array | None = None) -> FaultEpisode:
    """With its normal levels: the model's, moved by `offsets`. Raises EpisodeError if it does not suit."""
    _check_continuous(baseline)
    means = baseline.monitors[_mode(_as_scored(episode, baseline)[0], baseline)].means
    levels = np.append(means if offsets is None else means + offsets, np.nan)
    columns = [-1 if at is None else at for at in TagIndex(episode.tags).positions(baseline.tags)]
    episode = FaultEpisode(
        tags=episode.tags, values=episode.values, times=episode.times, levels=levels[columns]
    )
    example_of("", episode, baseline)
    return episode


def _first_shown(chosen: Mask) -> int:
    """The first abnormal window that many others follow. A brief upset long before is not the fault."""
    following = np.convolve(chosen, np.ones(_MAX_ROWS // 2))[_MAX_ROWS // 2 - 1 :]
    return int((chosen & (2 * following >= following.max())).argmax())


def _check_continuous(baseline: Baseline) -> None:
    if baseline.batch_tags:
        raise InputError("a library of faults goes with a continuous unit, and this model is of batches")


def _as_scored(episode: FaultEpisode, baseline: Baseline) -> tuple[Array, Array | None]:
    """The episode's values of the model's tags at the model's spacing, and their times."""
    times, period, step = episode.times, baseline.period, 1
    if baseline.detector.uses_history and period and (found := sampling_period(times)):
        step = max(round(period / found), 1)
        if abs(step * found - period) > SPACING_TOLERANCE * period:
            raise EpisodeError(
                f"the episode's rows are {format_duration(found)} apart, but the model's are "
                f"{format_duration(period)} apart; add it with --period {period:g}s"
            )
    values = np.ascontiguousarray(
        _arranged(episode, episode.values[::step], baseline).clip(-_LARGEST, _LARGEST)
    )
    check_length(len(values), "rows at the model's period")
    tags = present_tags(values)
    if 2 * tags.sum() < len(tags):
        raise EpisodeError(
            f"the episode has values for {tags.sum()} of the model's {len(tags)} tags, and needs half of them"
        )
    values[:, ~tags] = np.nan
    return values, None if times is None else times[::step]


def _arranged(episode: FaultEpisode, values: Array, baseline: Baseline) -> Array:
    found = TagIndex(baseline.tags).positions(episode.tags)
    return np.where([at is None for at in found], np.nan, values[:, [at or 0 for at in found]])


def _mode(values: Array, baseline: Baseline) -> int:
    """That in which the episode begins."""
    detector, row = baseline.detector, int(present_tags(values.T).argmax())
    first = np.ascontiguousarray(values[row : row + 1])
    modes = detector.score(detector.start(), first, not np.isnan(first).any()).modes
    return 0 if modes is None else int(modes[0])

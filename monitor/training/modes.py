"""Operating modes: which training rows belong to each, and a monitor for each, joined in one detector."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from monitor.baseline import ENDLESS_HOLD, MAX_MODES, ModeSummary, Settings
from monitor.detectors.base import Method
from monitor.detectors.modal import NO_MODE, Modal
from monitor.errors import InputError
from monitor.preprocess.rows import Rows
from monitor.preprocess.screening import is_constant
from monitor.records import Array, Indices, Mask, Table, name_some, tag_key
from monitor.stats.moments import Moments
from monitor.stats.precision import inverse
from monitor.stats.series import runs
from monitor.times import format_duration
from monitor.training.clusters import Clusters, middle, within
from monitor.training.data import TrainingData, data_of_mode
from monitor.training.single import UNDECIDED, Single, fit_single, name_row

_SAMPLE_ROWS = 3000
# No mode is found on fewer rows than this, unless a number of modes was asked for.
_MIN_ROWS = 50
# Modes last where most rows are in visits of this length. Only then are there changes to leave out.
_LASTING_VISIT, _SHORTEST_VISIT = 30, 9
# In a mode's standard deviations: a row is out of it beyond the first, and has settled within the second.
_OUT, _SETTLED = 6.0, 1.5

# Until another mode takes over, its rows are flagged. So the dwell is a sample for each this many
# of an average visit, and too short to outlast the least on-delay.
_VISIT_PER_DWELL, _LONGEST_DWELL = 100, 3
# A mode's reach is this many times the distance that 99% of its held-out rows keep within.
_REACH, _REACH_BLOCKS = 1.5, 5
_MAX_DISTINGUISHING = 3


@dataclass
class Split:
    names: list[str]
    # For each training row, a position in `names`, or NO_MODE.
    labels: Indices
    # The position of the mode tag among the detector's tags, and its value in each mode.
    mode_tag: int | None = None
    codes: tuple[float, ...] = ()
    rows_left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def split_into_modes(table: Table, data: TrainingData, settings: Settings, min_rows: int) -> Split | None:
    """None where one monitor is to cover all the rows."""
    if settings.modes == 1:
        return None
    rows = data.rows
    distinct = True
    if settings.mode_tag is not None:
        split = _by_tag(table, data, settings.mode_tag, min_rows)
        if split is None:
            return None
        groups = [spread(np.flatnonzero(split.labels == mode)) for mode in range(len(split.names))]
        scores = _discriminants(rows, groups, split.mode_tag)
    else:
        groups, distinct = _search(data, settings, min_rows)
        if len(groups) < 2:
            return None
        groups.sort(key=lambda group: int(np.quantile(group, 0.05)))
        scores = _discriminants(rows, groups, None)
        split = Split([str(mode + 1) for mode in range(len(groups))], scores.argmax(axis=1))
    if distinct and not settings.keep_upsets:
        unsettled = _unsettled(split, scores, groups)
        split.labels[unsettled] = NO_MODE
        split.rows_left_out["between modes"] = int(np.count_nonzero(unsettled))
    counts = np.bincount(split.labels[split.labels != NO_MODE], minlength=len(groups))
    if counts.min() >= min_rows:
        return split
    if settings.mode_tag is None and not isinstance(settings.modes, int):
        return None
    cure = "ask for fewer modes" if settings.mode_tag is None else "pass --keep-upsets"
    raise InputError(
        f"mode {split.names[counts.argmin()]} has {counts.min()} steady rows, and needs {min_rows}; "
        f"give a longer period, or {cure}"
    )


def visits(labels: Indices) -> tuple[Indices, Indices]:
    """Where each run of one label starts, and where it has ended."""
    edges = np.flatnonzero(np.diff(labels, prepend=NO_MODE - 1, append=NO_MODE - 1))
    return edges[:-1], edges[1:]


def spread(positions: Indices) -> Indices:
    """A seeded sample. An even stride could keep step with a cycle of the plant."""
    if len(positions) <= _SAMPLE_ROWS:
        return positions
    return positions[np.sort(np.random.default_rng(0).choice(len(positions), _SAMPLE_ROWS, replace=False))]


def _search(data: TrainingData, settings: Settings, min_rows: int) -> tuple[list[Indices], bool]:
    """Positions among the training rows for each mode, and whether the modes are distinct."""
    rows, count = data.rows, settings.modes
    sample = spread(np.arange(len(rows)))
    # A small mode looks like outliers beside a large one, so only scattered outliers are passed over.
    outlying, next_outlying = (np.isin(rows.numbers[sample] + step, data.outliers) for step in (0, 1))
    sample = sample[~outlying | next_outlying]
    if isinstance(count, int) and count * min_rows > len(sample):
        raise InputError(
            f"{count} modes need at least {count * min_rows} rows, and there are {len(sample)}; "
            "give a longer period, or ask for fewer modes"
        )
    min_count = min_rows if isinstance(count, int) else max(min_rows, _MIN_ROWS)
    if len(sample) < 2 * min_count:
        return [], True
    sample = sample[sample < len(rows) - 1]
    values, following = (rows.source.take(rows.numbers[at]) for at in (sample, sample + 1))
    clusters = Clusters(values, following, min_count * len(sample) / len(rows), not isinstance(count, int))
    if isinstance(count, int):
        groups, distinct = clusters.exactly(count)
        if not distinct:
            data.notes.append(
                f"The data does not hold {count} distinct modes, so some of these overlap, and a fault in "
                "one may pass as another. --modes auto finds how many there are."
            )
    else:
        groups, distinct = clusters.auto() if count else clusters.plain(), True
    if len(groups) > 1 and count is None and settings.limits == "textbook":
        data.notes.append(
            f"The data holds {len(groups)} operating modes, and one model over them all is nearly blind. "
            "With textbook limits, pass --modes auto for a monitor of each."
        )
        return [], True
    return [sample[group] for group in groups], distinct


def _by_tag(table: Table, data: TrainingData, typed: str, min_rows: int) -> Split | None:
    reasons = {tag_key(tag): reason for tag, reason in data.set_aside.items()}
    if tag_key(typed) in {tag_key(tag) for tag in data.constants}:
        data.notes.append(f"{typed} has one value throughout, so there is one mode.")
        return None
    if reason := reasons.get(tag_key(typed)):
        cure = "; do not exclude it" * (reason == "excluded")
        hint = "; if it is logged only when it changes, pass --hold" * ("missing" in reason)
        raise InputError(f"the mode tag {typed} was set aside ({reason}){cure}{hint}")
    (column,) = table.columns([typed])
    tag, values = table.tags[column], table.values[data.rows.numbers, column]
    known = np.isfinite(values)
    codes, counts = np.unique(values[known] + 0.0, return_counts=True)
    enough = counts >= min_rows
    if not 0 < enough.sum() <= MAX_MODES or counts[enough].sum() < counts.sum() / 2:
        raise InputError(
            f"the mode tag {tag} has {len(codes):,} different values; it must tell up to "
            f"{MAX_MODES} modes with {min_rows} rows or more each. To find modes from the readings, "
            "pass --modes auto"
        )
    texts = {tag_key(name): texts for name, texts in table.texts.items()}.get(tag_key(tag), {})
    names = np.array([texts.get(code, f"{code:.15g}") for code in codes])
    labels = np.full(len(values), NO_MODE)
    for mode, code in enumerate(codes[enough]):
        labels[values == code] = mode
    split = Split(names[enough].tolist(), labels, data.tags.index(tag), tuple(codes[enough].tolist()))
    split.rows_left_out = {
        f"with no {tag}": int((~known).sum()),
        "in modes too short to learn": int(counts[~enough].sum()),
    }
    if not enough.all():
        split.notes.append(
            f"{tag} is {name_some(names[~enough].tolist())} on fewer than {min_rows} rows. "
            "That is too few to learn from, so live samples with such a value will raise the alarm."
        )
    if known.mean() < 0.99:
        split.notes.append(f"{tag} is missing on {1 - known.mean():.0%} of rows.")
    return split


def _discriminants(rows: Rows, groups: list[Indices], mode_tag: int | None) -> Array:
    """Fisher's score of each row for each mode. The difference of two is a row's place between them."""
    samples = [rows.source.take(rows.numbers[group]) for group in groups]
    samples = [sample.clip(*np.quantile(sample, [0.02, 0.98], axis=0)) for sample in samples]
    overall = Moments.pool(map(Moments.of, samples))
    scale = np.where(is_constant(overall.stds, overall.mean), np.inf, overall.stds)
    if mode_tag is not None:
        scale[mode_tag] = np.inf
    moments = [Moments.of((sample - overall.mean) / scale) for sample in samples]
    means = np.array([mode.mean for mode in moments])
    axes = means @ within(moments)
    weights, offsets = (axes / scale).T, np.vecdot(axes, means) / 2
    chunks = (chunk for part in rows.parts for chunk in part.chunks())
    return np.concatenate([(chunk - overall.mean) @ weights - offsets for chunk in chunks])


def _unsettled(split: Split, scores: Array, groups: list[Indices]) -> Mask:
    """The rows on the way from one mode to another, and the lasting states that are in none."""
    labels = split.labels
    unsettled = np.zeros(len(labels), bool)
    starts, ends = visits(labels)
    lengths = ends - starts
    if lengths[lengths >= _LASTING_VISIT].sum() < len(labels) / 2:
        return unsettled
    usual = [middle(scores[group] - scores[group, mode, None]) for mode, group in enumerate(groups)]
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        if (mode := labels[start]) == NO_MODE:
            continue
        if end - start < _SHORTEST_VISIT:
            unsettled[start:end] = split.mode_tag is None
            continue
        centre, spread = usual[mode]
        places = (scores[start:end] - scores[start:end, mode, None] - centre) / (spread + 1e-6)
        inside = np.abs(places).max(axis=1) < _OUT
        unsettled[start:end] = True
        if inside.sum() < _SHORTEST_VISIT:
            continue
        # Each visit has a level of its own, and has begun when it first comes close to that.
        away = np.abs(places - np.median(places[inside], axis=0)).max(axis=1)
        settled = np.flatnonzero(away <= max(_SETTLED, np.quantile(away[inside], 0.3)))
        first, last = settled[0] if start else 0, settled[-1] + 1 if end < len(labels) else end - start
        unsettled[start + first : start + last] = False
        if split.mode_tag is None:
            for left, back in zip(*runs(~inside), strict=True):
                unsettled[start + left : start + back] |= back - left >= _SHORTEST_VISIT
    return unsettled


class Modes(NamedTuple):
    detector: Modal
    singles: list[Single]
    summaries: list[ModeSummary]


def fit_modes(
    kind: type[Method], table: Table, data: TrainingData, settings: Settings, split: Split
) -> Modes:
    """Also adds them to the notes and counts of `data`."""
    numbers, placed = data.rows.numbers, split.labels != NO_MODE
    left_out, singles = Counter(split.rows_left_out), []
    for mode, name in enumerate(split.names):
        part = data_of_mode(data, numbers[split.labels == mode])
        # Where nothing moves, as in a stop, there are no components to choose among.
        options = replace(settings, components=None) if part.rows.constant.all() else settings
        try:
            singles.append(fit_single(kind, table, part, options, is_last=split.labels[-1] == mode))
        except InputError as error:
            raise InputError(f"in mode {name}: {error}") from error
        left_out.update(part.rows_left_out)
        data.notes += [f"Mode {name}: {note}" for note in part.notes]
        data.longest_holds[singles[-1].method.rows.constant] = ENDLESS_HOLD
    data.rows_left_out |= +left_out
    data.notes += split.notes + _change_notes(split.labels, data.period, settings)

    labels = split.labels[placed]
    visited = np.bincount(labels[visits(labels)[0]])
    if visited[final := labels[-1]] == 1 and settings.mode_tag is None and not settings.new_normal:
        since = name_row(table, numbers[split.labels == final][0])
        data.notes.append(f"Mode {split.names[final]} comes only once, from {since} on. {UNDECIDED}")
    commonest = max(singles, key=lambda single: len(single.method.rows)).detector
    detector = Modal(
        statistics=commonest.statistics,
        limits=commonest.limits,
        means=commonest.means,
        stds=commonest.stds,
        names=tuple(split.names),
        members=tuple(single.detector for single in singles),
        precisions=np.array([_reach(single.method.rows, single.detector.stds) for single in singles]),
        dwell=int(np.clip(len(labels) // visited.sum() // _VISIT_PER_DWELL, 1, _LONGEST_DWELL)),
        mode_tag=split.mode_tag,
        codes=split.codes,
    )
    summaries = [
        ModeSummary(name, len(single.method.rows), int(count), single.method.components, distinguishing_tags)
        for name, single, count, distinguishing_tags in zip(
            split.names, singles, visited, _distinguishing_tags(detector, data.tags), strict=True
        )
    ]
    return Modes(detector, singles, summaries)


def _reach(rows: Rows, stds: Array) -> Array:
    """A precision matrix under which the mode's unseen rows are within a distance of 1."""

    def precision(some: Rows) -> Array:
        covariance = some.moments.covariance(stds)
        return inverse(covariance + np.diag(rows.noise + len(covariance) / len(some) * covariance.diagonal()))

    distances = []
    for block in rows.blocks(_REACH_BLOCKS):
        others = rows.without(block.parts)
        standard = (rows.source.take(spread(block.numbers)) - others.moments.mean) / stds
        distances.append(np.vecdot(standard @ precision(others), standard))
    reach = max(float(np.quantile(np.concatenate(distances), 0.99)), len(stds))
    return precision(rows) / (_REACH * reach)


def _distinguishing_tags(detector: Modal, tags: list[str]) -> list[list[str]]:
    """For each mode, the tags that are farthest from its nearest neighbour's."""
    means = np.array([member.means for member in detector.members])
    stds = np.array([member.stds for member in detector.members])
    distinguishing_tags = []
    for mode in range(len(means)):
        apart = np.delete(np.abs(means - means[mode]) / (stds + stds[mode]), mode, axis=0)
        if detector.mode_tag is not None:
            apart[:, detector.mode_tag] = 0.0
        nearest = apart[np.vecdot(apart, apart).argmin()]
        distinguishing_tags.append(
            [tags[at] for at in np.argsort(-nearest)[:_MAX_DISTINGUISHING] if nearest[at] > 1]
        )
    return distinguishing_tags


def _change_notes(labels: Indices, period: float | None, settings: Settings) -> list[str]:
    notes = []
    if settings.modes is None and settings.mode_tag is None:
        notes.append(
            f"The data holds {labels.max() + 1} operating modes, and each has a monitor of its own. If one "
            "is a fault or a stop, leave it out and train again. --modes 1 fits one monitor over them all."
        )
    starts, ends = visits(labels)
    lengths = (ends - starts)[labels[starts] == NO_MODE]
    if len(lengths) and 2 * len(lengths) >= len(starts) - len(lengths) - 1 and np.median(lengths) > 10:
        usual = int(np.median(lengths))
        span = f" ({format_duration(usual * period)})" if period else ""
        notes.append(
            f"The unit is in no mode for about {usual:,} samples{span} at a time, as in a change of grade. "
            "Live, that raises the process alarm until the unit settles; the false rate does not count it."
        )
    if labels[-1] == NO_MODE and lengths[-1] > 10:
        notes.append(
            f"The last {lengths[-1]:,} rows are in no mode, and their like will raise the alarm. If they are "
            "a new mode, train again with more of it, or with a number for --modes."
        )
    return notes

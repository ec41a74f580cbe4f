"""Which training rows belong to which operating mode, and which to a change between two."""

from dataclasses import dataclass, field

import numpy as np

from monitor.baseline import MAX_MODES, Settings
from monitor.detectors.modal import NO_MODE
from monitor.errors import InputError
from monitor.records import Array, Indices, Mask, Table, name_some, tag_key
from monitor.stats.moments import Moments
from monitor.stats.series import runs
from monitor.training.clusters import Clusters, middle, within
from monitor.training.intake import Intake
from monitor.training.rows import Rows

_SAMPLE_ROWS = 3000
# No mode is found on fewer rows than this, unless a number of modes was asked for.
_MIN_ROWS = 50
# Modes last where most rows are in visits of this length. Only then are there changes to leave out.
_LASTING_VISIT, _SHORTEST_VISIT = 30, 9
# In a mode's deviations: a row is out of it beyond the first, and has settled within the second.
_OUT, _SETTLED = 6.0, 1.5
_USE_CODES = "give each grade a numeric code, in the file and in live samples"


@dataclass
class Split:
    names: list[str]
    # For each row of the intake, a position in `names`, or NO_MODE.
    labels: Indices
    # The position of the mode tag among the intake's tags, and its value in each mode.
    mode_tag: int | None = None
    codes: tuple[float, ...] = ()
    rows_left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def split_into_modes(table: Table, intake: Intake, settings: Settings, fewest_rows: int) -> Split | None:
    """None where one monitor is to cover all the rows."""
    if settings.modes == 1:
        return None
    rows = intake.rows
    distinct = True
    if settings.mode_tag is not None:
        split = _by_tag(table, intake, settings.mode_tag, fewest_rows)
        if split is None:
            return None
        groups = [spread(np.flatnonzero(split.labels == mode)) for mode in range(len(split.names))]
        scores = _discriminants(rows, groups, split.mode_tag)
    else:
        groups, distinct = _search(intake, settings, fewest_rows)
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
    if counts.min() >= fewest_rows:
        return split
    if settings.mode_tag is None and not isinstance(settings.modes, int):
        return None
    cure = "ask for fewer modes" if settings.mode_tag is None else "pass --keep-upsets"
    raise InputError(
        f"mode {split.names[counts.argmin()]} has {counts.min()} steady rows, and needs {fewest_rows}; "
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


def _search(intake: Intake, settings: Settings, fewest_rows: int) -> tuple[list[Indices], bool]:
    """Positions among the intake's rows for each mode, and whether the modes are distinct."""
    rows, count = intake.rows, settings.modes
    sample = spread(np.arange(len(rows)))
    # A small mode looks wild beside a large one, so wild rows are passed over only where they are scattered.
    wild, next_wild = (np.isin(rows.numbers[sample] + step, intake.wild) for step in (0, 1))
    sample = sample[~wild | next_wild]
    if isinstance(count, int) and count * fewest_rows > len(sample):
        raise InputError(
            f"{count} modes need at least {count * fewest_rows} rows, and there are {len(sample)}; "
            "give a longer period, or ask for fewer modes"
        )
    fewest = fewest_rows if isinstance(count, int) else max(fewest_rows, _MIN_ROWS)
    if len(sample) < 2 * fewest:
        return [], True
    sample = sample[sample < len(rows) - 1]
    values, following = (rows.source.take(rows.numbers[at]) for at in (sample, sample + 1))
    clusters = Clusters(values, following, fewest * len(sample) / len(rows), not isinstance(count, int))
    if isinstance(count, int):
        groups, distinct = clusters.exactly(count)
        if not distinct:
            intake.notes.append(
                f"The data does not hold {count} distinct modes, so some of these overlap, and a fault in "
                "one may pass as another. --modes auto finds how many there are."
            )
    else:
        groups, distinct = clusters.auto() if count else clusters.plain(), True
    if len(groups) > 1 and count is None and settings.limits == "textbook":
        intake.notes.append(
            f"The data holds {len(groups)} operating modes, and one model over them all is nearly blind. "
            "With textbook limits, pass --modes auto for a monitor of each."
        )
        return [], True
    return [sample[group] for group in groups], distinct


def _by_tag(table: Table, intake: Intake, typed: str, fewest_rows: int) -> Split | None:
    reasons = {tag_key(tag): reason for tag, reason in intake.set_aside.items()}
    if tag_key(typed) in {tag_key(tag) for tag in intake.constants}:
        intake.notes.append(f"{typed} has one value throughout, so there is one mode.")
        return None
    if reason := reasons.get(tag_key(typed)):
        cure = "do not exclude it" if reason == "excluded" else _USE_CODES
        hint = "; if it is logged only when it changes, pass --hold" * ("missing" in reason)
        raise InputError(f"the mode tag {typed} was set aside ({reason}); {cure}{hint}")
    (column,) = table.columns([typed])
    tag, values = table.tags[column], table.values[intake.rows.numbers, column]
    known = np.isfinite(values)
    codes, counts = np.unique(values[known] + 0.0, return_counts=True)
    enough = counts >= fewest_rows
    if not 0 < enough.sum() <= MAX_MODES or counts[enough].sum() < counts.sum() / 2:
        raise InputError(
            f"the mode tag {tag} has {len(codes):,} different values; it must be a code for up to "
            f"{MAX_MODES} modes with {fewest_rows} rows or more each. To find modes from the readings, "
            "pass --modes auto"
        )
    names = np.array([f"{code:.15g}" for code in codes])
    labels = np.full(len(values), NO_MODE)
    for mode, code in enumerate(codes[enough]):
        labels[values == code] = mode
    split = Split(names[enough].tolist(), labels, intake.tags.index(tag), tuple(codes[enough].tolist()))
    split.rows_left_out = {
        f"with no {tag}": int((~known).sum()),
        "in modes too short to learn": int(counts[~enough].sum()),
    }
    if not enough.all():
        split.notes.append(
            f"{tag} is {name_some(names[~enough].tolist())} on fewer than {fewest_rows} rows. "
            "That is too few to learn from, so live samples with such a value will raise the alarm."
        )
    if known.mean() < 0.99:
        split.notes.append(
            f"{tag} is missing on {1 - known.mean():.0%} of rows. Text counts as missing: {_USE_CODES}."
        )
    return split


def _discriminants(rows: Rows, groups: list[Indices], mode_tag: int | None) -> Array:
    """Fisher's score of each row for each mode. The difference of two is a row's place between them."""
    samples = [rows.source.take(rows.numbers[group]) for group in groups]
    samples = [sample.clip(*np.quantile(sample, [0.02, 0.98], axis=0)) for sample in samples]
    overall = Moments.pool(map(Moments.of, samples))
    varies = overall.deviations > 1e-14 * np.abs(overall.mean)
    scale = np.where(varies, overall.deviations, np.inf)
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

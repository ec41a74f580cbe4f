"""What differs between two models of one unit."""

import math
from functools import partial
from typing import NamedTuple

import msgspec

from monitor.baseline import Baseline
from monitor.records import name_some

# Two models of like data differ by less than this factor in their smallest detectable shifts.
_GROWN = 1.5


class TagChange(msgspec.Struct):
    """Each pair is the old model's and the new one's."""

    tag: str
    means: tuple[float, float]
    stds: tuple[float, float] = msgspec.field(name="deviations")
    # How far the mean moved, in old standard deviations.
    shift: float
    # The new standard deviation over the old.
    spread: float
    detectable_shifts: tuple[float, float]
    # The new model's operating mode, where it has several.
    mode: str | None = None

    @property
    def growth(self) -> float:
        return self.detectable_shifts[1] / self.detectable_shifts[0]


class Comparison(msgspec.Struct):
    # The most changed first.
    tags: list[TagChange]
    added: list[str]
    removed: list[str]
    limits: dict[str, tuple[float | None, float | None]]
    # The old and the new mode that were set against each other. An old one that is gone has None.
    modes: list[tuple[str | None, str | None]]
    warnings: list[str]


class _Mode(NamedTuple):
    # None where the model has one mode.
    name: str | None
    # Each tag's mean, standard deviation and smallest detectable shift.
    figures: dict[str, tuple[float, float, float]]
    limits: dict[str, float]


def compare(old: Baseline, new: Baseline) -> Comparison:
    """Each mode of the new model is set against the old model's nearest, or the one with the same code."""
    shared = [tag for tag in new.tags if tag in old.tags]
    by_code = old.settings.mode_tag is not None and new.settings.mode_tag is not None
    old_modes, pairs = _modes(old), []
    for mode in _modes(new):
        namesakes = [it for it in old_modes if by_code and it.name == mode.name]
        pairs.append((min(namesakes or old_modes, key=partial(_distance, shared, mode)), mode))
    changes = [_change(tag, before, after) for before, after in pairs for tag in shared]
    changes.sort(key=lambda change: -abs(change.shift) - abs(max(change.spread, 1 / change.spread) - 1))
    return Comparison(
        changes,
        added=[tag for tag in new.tags if tag not in old.tags],
        removed=[tag for tag in old.tags if tag not in new.tags],
        limits={
            in_mode(name, after.name): (before.limits.get(name), after.limits.get(name))
            for before, after in pairs
            for name in before.limits | after.limits
        },
        modes=[(before.name, after.name) for before, after in pairs if before.name or after.name]
        + [(it.name, None) for it in old_modes if it.name and all(it is not before for before, _ in pairs)],
        warnings=_warnings(changes, new.units),
    )


def _warnings(changes: list[TagChange], units: dict[str, str]) -> list[str]:
    grown = [
        f"{in_mode(it.tag, it.mode)} from {it.detectable_shifts[0]:.3g} to {it.detectable_shifts[1]:.3g} "
        f"{units.get(it.tag, '')}".rstrip()
        for it in sorted(changes, key=lambda change: -change.growth)
        if it.growth > _GROWN
    ]
    if not grown:
        return []
    return [
        f"The new model sees less. The smallest detectable shift grew: {name_some(grown, most=10)}. "
        "Check that its training data holds no fault."
    ]


def in_mode(name: str, mode: str | None) -> str:
    return name if mode is None else f"{name} in mode {mode}"


def _modes(baseline: Baseline) -> list[_Mode]:
    modes = []
    names = baseline.detector.mode_names or [None]
    for name, monitor, shifts in zip(names, baseline.monitors, baseline.detectable_shifts, strict=True):
        figures = zip(monitor.means.tolist(), monitor.stds.tolist(), shifts.tolist(), strict=True)
        modes.append(_Mode(name, dict(zip(baseline.tags, figures, strict=True)), monitor.named_limits))
    return modes


def _change(tag: str, before: _Mode, after: _Mode) -> TagChange:
    (old_mean, old_std, old_least), (mean, std, least) = before.figures[tag], after.figures[tag]
    shift, spread = (mean - old_mean) / old_std, std / old_std
    return TagChange(tag, (old_mean, mean), (old_std, std), shift, spread, (old_least, least), after.name)


def _distance(tags: list[str], after: _Mode, before: _Mode) -> float:
    """By logarithms, so that one tag that has moved far does not decide."""
    return sum(math.log1p(abs(_change(tag, before, after).shift)) for tag in tags)

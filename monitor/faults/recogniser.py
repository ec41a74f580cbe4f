"""Which known fault a window of rows resembles, if any."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.alarms.events import Resemblance
from monitor.baseline import Baseline
from monitor.faults.examples import Example, examples_of, present_tags
from monitor.faults.library import Library
from monitor.faults.normal import Normal
from monitor.faults.pattern import WINDOW, Pattern, Windows
from monitor.records import Array, Mask

# The best fault is named only if it is this similar, fits this well, and beats any other by this much.
_MIN_SIMILARITY, _MAX_MISFIT, _MIN_LEAD = 0.82, 0.35, 0.02
_FITS_KEPT = 3


class Comparison(NamedTuple):
    """A row for each window and a column for each example."""

    # Similarity and evidence, summed.
    scores: Array
    similarities: Array
    # Whether the window is near enough to the example to bear its name.
    near: Mask


class _Fit(NamedTuple):
    """The examples that have the same tags in common with a window."""

    tags: Mask
    normals: list[Normal]
    patterns: dict[int, Pattern]


class Recogniser:
    """A library, fitted to one model. A window and an example are compared on the tags that both have."""

    def __init__(
        self,
        normals: Sequence[Normal],
        examples: Sequence[Example],
        notes: dict[str, str | None] | None = None,
        set_aside: Sequence[str] = (),
    ) -> None:
        """`normals` has one for each operating mode."""
        self.normals, self.examples, self.set_aside = normals, examples, set_aside
        self.names = [example.name for example in examples]
        self._notes = notes or {}
        self._fits: dict[bytes, list[_Fit]] = {}
        if examples:
            self._fitted(np.ones(examples[0].rows.shape[1], bool))

    @classmethod
    def of(cls, library: Library, baseline: Baseline) -> "Recogniser":
        examples, set_aside = examples_of(library, baseline)
        normals = [Normal.of(detector) for detector in baseline.monitors] if examples else []
        return cls(normals, examples, {fault.name: fault.note for fault in library.faults}, set_aside)

    def judge(self, window: Array, mode: int = 0) -> Resemblance:
        """`window` is `WINDOW` rows of standardised departures from the normal levels."""
        if not self.examples:
            return Resemblance()
        scores, similarities, near = (part[0] for part in self.compare(window, mode))
        best = int(scores.argmax())
        name = self.names[best]
        rivals = scores[[other != name for other in self.names]]
        if not near[best] or (rivals > scores[best] - _MIN_LEAD).any():
            return Resemblance()
        return Resemblance(name, round(similarities.item(best), 2), self._notes.get(name))

    def compare(self, rows: Array, mode: int = 0) -> Comparison:
        """Every window of a run of rows. An example with too few of its tags scores minus infinity."""
        shape = len(rows) - WINDOW + 1, len(self.examples)
        result = Comparison(np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape, bool))
        for tags, normals, patterns in self._fitted(present_tags(rows)):
            windows = Windows.of(rows[:, tags], normals[mode])
            for at, pattern in patterns.items():
                similarity, evidence, misfit = pattern.compare(windows)
                result.scores[:, at] = similarity + evidence
                result.similarities[:, at] = similarity
                result.near[:, at] = (similarity >= _MIN_SIMILARITY) & (misfit <= _MAX_MISFIT)
        return result

    def _fitted(self, present: Mask) -> list[_Fit]:
        key = present.tobytes()
        fits = self._fits.pop(key, None) or self._fit(present)
        self._fits = dict([*self._fits.items(), (key, fits)][-_FITS_KEPT:])
        return fits

    def _fit(self, present: Mask) -> list[_Fit]:
        fits: dict[bytes, _Fit] = {}
        for at, (_, rows, mode, chosen) in enumerate(self.examples):
            tags = present & present_tags(rows)
            if 2 * tags.sum() >= len(tags):
                if (key := tags.tobytes()) not in fits:
                    fits[key] = _Fit(tags, [normal.among(tags) for normal in self.normals], {})
                fit = fits[key]
                fit.patterns[at] = Pattern.fit(Windows.of(rows[:, tags], fit.normals[mode]), chosen)
        return list(fits.values())

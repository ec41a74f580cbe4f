"""The Python interface: train a model, save and load it, and score with it."""

import os
import struct
import time as clock
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from msgspec.structs import asdict

from monitor.api.options import split_options
from monitor.api.rows import array_names
from monitor.baseline import Baseline, Settings
from monitor.engine.ingest.spacing import ThinningState, thin
from monitor.engine.results import Score, Scores
from monitor.engine.scorer import Scorer, ScorerState, score_table
from monitor.engine.spec import UnitSpec
from monitor.errors import InputError
from monitor.records import SenderNames, Table, tag_key, to_code, to_number
from monitor.storage.model_file import model_id, read_model, write_model
from monitor.tables import ReadOptions, as_table
from monitor.times import read_time


class Stream:
    """One live stream through a model. It remembers the samples pushed so far."""

    def __init__(self, baseline: Baseline) -> None:
        self._tags = baseline.inputs
        spec = UnitSpec.of(baseline)
        self._scorer = Scorer(spec, ScorerState())
        self._spacing, self._thinning = spec.history_period, ThinningState()
        self._last: Score | None = None
        self._cells = itemgetter(*self._tags)
        self._names = SenderNames(self._tags)
        self._reads = [to_code if tag in baseline.texts else to_number for tag in self._tags]
        self._pack = struct.Struct(f"{len(self._tags)}d").pack
        self._shape = 1, len(self._tags)

    def push(self, values: Mapping[str, Any], time: float | datetime | str | None = None) -> Score:
        """Score one sample. A tag that is absent, None or a status word is missing.

        Names match regardless of letter case. With `time`, the stream's history starts again after a gap,
        and samples that come too fast are thinned.
        """
        try:
            row = self._pack(*self._cells(values))
        except (LookupError, TypeError, struct.error):
            if not hasattr(values, "keys"):
                raise InputError("push takes a mapping of tags to values") from None
            cells = zip(self._reads, self._names.cells(values), strict=True)
            row = self._pack(*[cell if type(cell) is float else read(cell) for read, cell in cells])
        times = None if time is None else np.array([read_time(time)])
        if times is not None and thin(times, self._spacing, self._thinning) is not None and self._last:
            return self._last.thinned()
        (block,) = self._scorer.score(np.ndarray(self._shape, float, row), times)
        self._last = Score(block, 0)
        return self._last


class Model:
    """A trained monitor."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    @cached_property
    def id(self) -> str:
        """As in events and metrics."""
        return model_id(self.baseline)

    @property
    def tags(self) -> list[str]:
        """The tags that the statistics cover."""
        return list(self.baseline.tags)

    @property
    def limits(self) -> dict[str, float]:
        return self.baseline.detector.named_limits

    def save(self, path: str | os.PathLike[str]) -> None:
        write_model(path, self.baseline)

    def score(self, rows: Any, times: Any = None, **options: Any) -> Scores:
        """Score rows in time order: an array in the order of the training tags, a DataFrame or a path."""
        baseline = self.baseline
        # An array has every column that training was given, or just those that the model uses.
        used = set(baseline.inputs)
        names = array_names(
            rows, baseline.columns, [tag for tag in baseline.columns if tag in used], baseline.tags
        )
        table = as_table(rows, names, times, split_options(options)[0].with_text(*baseline.texts))
        values = table.arranged(baseline.inputs, optional=baseline.constants)
        return Scores(baseline, len(values), score_table(UnitSpec.of(baseline), values, table.times))

    def stream(self) -> Stream:
        return Stream(self.baseline)


def train(
    rows: Any,
    tags: Sequence[str] | None = None,
    times: Any = None,
    like: Model | str | os.PathLike[str] | None = None,
    **options: Any,
) -> Model:
    """Fit a monitor on normal operation: an array with `tags`, a DataFrame, or a path or paths.

    The options are those of `pcamon train`, such as `method="classic"` or `components=3`.
    """
    from monitor.training import fit_baseline

    reading, options = split_options(options, Settings.__struct_fields__)
    reading = for_training(reading, like, options)
    table, settings = prepare_training(as_table(rows, tags, times, reading), like, options)
    return Model(fit_baseline(table, settings, clock.time()))


def for_training(
    reading: ReadOptions, like: Model | str | os.PathLike[str] | None, options: Mapping[str, Any]
) -> ReadOptions:
    """The mode tag may be text, which the reader must know."""
    if like is None or options.keys() & {"modes", "mode_tag"}:
        return reading.with_text(str(options.get("mode_tag") or ""))
    return reading.with_text(*(like if isinstance(like, Model) else load_model(like)).baseline.texts)


def prepare_training(
    table: Table, like: Model | str | os.PathLike[str] | None, options: Mapping[str, Any]
) -> tuple[Table, Settings]:
    """With an old model, its settings are the defaults, and the tags that it did not have are excluded."""
    if like is None:
        return table, Settings(**options)
    old = (like if isinstance(like, Model) else load_model(like)).baseline
    known = {tag_key(tag) for tag in old.columns} - {tag_key(tag) for tag in old.settings.exclude}
    others = tuple(tag for tag in table.tags if tag_key(tag) not in known)
    inherited = asdict(old.settings) | {"exclude": (), "new_normal": False}
    if options.keys() & {"modes", "mode_tag"}:
        # Either one replaces both.
        inherited |= {"modes": None, "mode_tag": None}
    settings = Settings(**{**inherited, **options})
    exclude = tuple(dict.fromkeys(others + settings.exclude))
    # A recording has no units of its own, and only the codes of a grade's names.
    texts = table.texts | {tag: names | table.texts.get(tag, {}) for tag, names in old.texts.items()}
    table = replace(table, units=old.units | table.units, texts=texts)
    return table, Settings(**{**asdict(settings), "exclude": exclude})


def load_model(path: str | os.PathLike[str]) -> Model:
    baseline, stored_id = read_model(path, Baseline)
    model = Model(baseline)
    model.id = stored_id
    return model

"""The Python interface: train a model, save and load it, and score with it."""

import os
import struct
import time as clock
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import asdict

from monitor.api.options import split_options
from monitor.api.presentation import Presentable, Summary
from monitor.api.rows import CallerRows, array_names, read_rows
from monitor.api.scores import Scores
from monitor.baseline import BATCH_CONFIDENCE, Baseline, Settings
from monitor.batch.splitting import in_sequence
from monitor.engine.ingest.spacing import ThinningState, thin
from monitor.engine.results import Score
from monitor.engine.scorer import Scorer, ScorerState
from monitor.engine.spec import UnitSpec
from monitor.errors import InputError
from monitor.preprocess.patterns import chosen
from monitor.records import Array, SenderNames, Table, as_name, tag_key, to_code, to_number
from monitor.reports.model_summary import model_headline, model_sheets
from monitor.reports.page import Page, remarks
from monitor.soft_sensors import SoftSensor
from monitor.storage.model_file import model_id, read_model, write_model
from monitor.tables import ReadOptions, as_table
from monitor.times import read_time

if TYPE_CHECKING:
    from monitor.api.regression import Predictor
    from monitor.reports.training_view import TrainingView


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
        self._batch_tags = baseline.batch_tags
        self._shape = 1, len(self._tags)

    def push(
        self, values: Mapping[str, Any], time: float | datetime | str | None = None, batch: Any = None
    ) -> Score:
        """Score one sample. A tag that is absent, None or a status word is missing.

        Names match regardless of letter case. With `time`, the stream's history starts again after a gap,
        and samples that come too fast are thinned. `batch` names the sample's batch, unless `values` does.
        """
        if self._batch_tags:
            values = self._with_batch(values, batch)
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

    def _with_batch(self, values: Mapping[str, Any], batch: Any) -> Mapping[str, Any]:
        assert self._scorer.batches is not None
        tag = self._batch_tags[0]
        values = {**values, tag: as_name(values.get(tag) if batch is None else batch)}
        texts = (cell for cell in map(values.get, self._batch_tags) if isinstance(cell, str))
        self._scorer.batches.learn({to_code(text): text for text in texts})
        return values


class Model(Presentable):
    """A trained monitor."""

    def __init__(self, baseline: Baseline, view: "TrainingView | None" = None) -> None:
        self.baseline = baseline
        # For the charts of the training data, which a model file does not hold.
        self._view = view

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

    @property
    def loadings(self) -> Array:
        """Tags by the components kept: unit eigenvectors of the correlation matrix."""
        return self.baseline.summary.loadings.copy()

    @property
    def eigenvalues(self) -> Array:
        """The variance along every component, kept or not, the largest first."""
        return self.baseline.summary.eigenvalues.copy()

    def save(self, path: str | os.PathLike[str]) -> None:
        write_model(path, self.baseline)

    def score(self, rows: Any, times: Any = None, **options: Any) -> Scores:
        """Score an array in the order of the training tags, a DataFrame or a path."""
        return Scores(self.baseline, *self._read(rows, times, options))

    def transform(self, rows: Any, times: Any = None, **options: Any) -> Array:
        """Rows by components. A missing value is taken at its expected value."""
        table, given = self._read(rows, times, options)
        values = given.restore(table.values[:, : len(self.tags)])
        if np.isnan(table.values[:, : len(self.tags)]).any():
            values = np.where(np.isnan(values), Scores(self.baseline, table, given).expected, values)
        return self.baseline.project(values)

    def stream(self) -> Stream:
        return Stream(self.baseline)

    def _read(self, rows: Any, times: Any, options: Mapping[str, Any]) -> tuple[Table, CallerRows]:
        """The table has a column for each of the baseline's inputs."""
        baseline = self.baseline
        # An array has every column that training was given, or just those that the model uses.
        used = set(baseline.inputs)
        names = array_names(
            rows, baseline.columns, [tag for tag in baseline.columns if tag in used], baseline.tags
        )
        table, given = read_rows(rows, names, times, split_options(options)[0].with_text(*baseline.texts))
        if baseline.batch_tags:
            table = replace(table, source_rows=given.positions(np.arange(len(table.values))))
            if (ordered := in_sequence(table, baseline.batch_tags[0])) is not table:
                table, given = ordered, replace(given, places=ordered.source_rows)
        values = table.arranged(baseline.inputs, optional=baseline.constants)
        return replace(table, tags=baseline.inputs, values=values, labels=None, source_rows=None), given

    def _summary(self) -> Summary:
        summary = self.baseline.summary
        notes = remarks(summary.set_aside, summary.notes)
        return Summary(f"Model {self.id}", model_headline(self.baseline), model_sheets(self.baseline), notes)

    def _page(self) -> Page:
        from monitor.reports.training import training_page

        return training_page(self.baseline, self._view)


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
    from monitor.reports.training_view import view_of
    from monitor.training import fit

    reading, options = split_options(options, Settings.__struct_fields__)
    reading = for_training(reading, like, options)
    table, settings = prepare_training(as_table(rows, tags, times, reading), like, options)
    training = fit(table, settings, clock.time())
    return Model(training.baseline, view_of(training, table))


def for_training(
    reading: ReadOptions, like: Model | str | os.PathLike[str] | None, options: Mapping[str, Any]
) -> ReadOptions:
    """A mode, a batch or a phase may be named by text, which the reader must know."""
    reading = reading.with_text(options.get("batch"), options.get("phase"))
    if like is None or options.keys() & {"modes", "mode_tag"}:
        return reading.with_text(str(options.get("mode_tag") or ""))
    return reading.with_text(*_baseline_of(like).texts)


def prepare_training(
    table: Table, like: Model | str | os.PathLike[str] | None, options: Mapping[str, Any]
) -> tuple[Table, Settings]:
    """With an old model, its settings are the defaults, and the tags that it did not have are excluded."""
    if like is None:
        return table, Settings(
            **{"confidence": BATCH_CONFIDENCE, **options} if options.get("batch") else options
        )
    old = _baseline_of(like)
    known = {
        tag_key(tag) for tag in (*chosen(old.columns, old.settings.include, old.settings.exclude), *old.tags)
    }
    others = tuple(tag for tag in table.tags if tag_key(tag) not in known)
    inherited = asdict(old.settings) | {"include": (), "exclude": (), "new_normal": False}
    if options.keys() & {"modes", "mode_tag"}:
        # Either one replaces both.
        inherited |= {"modes": None, "mode_tag": None}
    settings = Settings(**{**inherited, **options})
    exclude = tuple(dict.fromkeys(others + settings.exclude))
    # A recording has no units of its own, and only the codes of a grade's names.
    texts = table.texts | {tag: names | table.texts.get(tag, {}) for tag, names in old.texts.items()}
    table = replace(table, units=old.units | table.units, texts=texts)
    return table, Settings(**{**asdict(settings), "exclude": exclude})


def _baseline_of(like: Model | str | os.PathLike[str]) -> Baseline:
    baseline: Baseline = like.baseline if isinstance(like, Model) else read_model(like, Baseline)[0]
    return baseline


def load_model(path: str | os.PathLike[str]) -> "Model | Predictor":
    """A monitor, which scores, or a soft sensor, which predicts."""
    content, stored_id = read_model(path, Baseline | SoftSensor)
    if isinstance(content, SoftSensor):
        from monitor.api.regression import Predictor

        return Predictor(content)
    model = Model(content)
    model.id = stored_id
    return model

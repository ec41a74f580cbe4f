"""A batch's end quality from its trajectory so far: multiway PLS, with a model for each stage reached."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.batch.reference import fit_trajectory
from monitor.batch.selection import select_batches
from monitor.batch.splitting import Batch, batch_names, split_batches
from monitor.batch.trajectory import Trajectory
from monitor.detectors.base import check_array
from monitor.errors import InputError
from monitor.records import Array, Indices, Table, name_some, tag_key
from monitor.soft_sensors.linear import choose_by_press, pls
from monitor.soft_sensors.products import Products

MIN_BATCHES = 8
_STAGES, _FOLDS, _MAX_COMPONENTS = 20, 10, 8
# No length is judged here, so any rate would do.
_OVERLONG_RATE = 0.01
# In standard deviations: an error code must not outweigh a stage.
_MAX_DEVIATION = 10.0


class QualityModel(msgspec.Struct, tag_field="kind", tag="batch_quality", kw_only=True):
    batch: str
    phase: str | None
    tags: list[str]
    targets: list[str]
    period: float | None
    trajectory: Trajectory
    # The step on which each stage ends.
    ends: Array
    # By the number of stages done, from none: the features' coefficients for each target, and the intercepts.
    coefficients: Array
    intercepts: Array
    # Likewise, the cross-validated figures.
    errors: Array
    q2: Array

    def __post_init__(self) -> None:
        stages, targets = len(self.ends), len(self.targets)
        check_array("ends", self.ends, stages)
        check_array("coefficients", self.coefficients, stages + 1, stages * (len(self.tags) + 1), targets)
        for name in ("intercepts", "errors", "q2"):
            check_array(name, getattr(self, name), stages + 1, targets)

    @property
    def batch_tags(self) -> list[str]:
        return [self.batch, *filter(None, [self.phase])]

    @property
    def shares(self) -> Array:
        """How much of the trajectory each number of stages covers."""
        shares: Array = np.append(0, self.ends + 1) / len(self.trajectory.means)
        return shares

    def predict(self, table: Table) -> tuple[Array, Array]:
        """Rows by targets: the estimate from the batch up to that row, and its standard error."""
        estimates, errors = np.full((2, len(table.values), len(self.targets)), np.nan)
        for batch in split_batches(table, self.tags, self.batch, self.phase, self.period):
            features, done = _unfold(self.trajectory, self.ends, batch)
            by_stage = features @ self.coefficients + self.intercepts
            # An estimate with no reading behind it is no estimate.
            read = np.maximum.accumulate(~np.isnan(batch.values).all(axis=1))
            rows, done = batch.rows[read], done[read]
            estimates[rows], errors[rows] = by_stage[done], self.errors[done]
        return estimates, errors


class QualityFit(NamedTuple):
    model: QualityModel
    names: list[str]
    # Batches by targets; the second from models that had not seen the batch.
    measured: Array
    held_out: Array
    components: list[int]
    set_aside: dict[str, str]
    notes: list[str]


def fit_quality(
    table: Table,
    qualities: Table,
    targets: Sequence[str],
    batch: str,
    phase: str | None,
    exclude: Sequence[str] = (),
) -> QualityFit:
    """`qualities` has a row for each batch. It may be `table`, where a batch's rows hold its result."""
    targets = [qualities.tags[at] for at in qualities.columns(targets)]
    own = [target for target, at in zip(targets, table.find(targets), strict=True) if at is not None]
    data = select_batches(table, batch, phase, [*exclude, *own])
    results = _by_batch(qualities, batch, targets)
    batches = [it for it in data.batches if tag_key(it.name) in results]
    measured = np.array([results[tag_key(it.name)] for it in batches]).reshape(-1, len(targets))
    for target, column in zip(targets, measured.T, strict=True):
        if (count := int(np.count_nonzero(~np.isnan(column)))) < MIN_BATCHES:
            raise InputError(
                f"{target} is known for {count} of the {len(data.batches)} batches, and {MIN_BATCHES} "
                f"are needed; check that both tables name them alike, as in {data.batches[0].name!r}"
            )
        if np.nanmin(column) == np.nanmax(column):
            raise InputError(f"{target} is the same for every batch, so there is nothing to predict")
    trajectory = fit_trajectory(data.batches, data.phase_names, _OVERLONG_RATE)
    steps = len(trajectory.means)
    ends = np.unique(np.ceil(np.arange(1, _STAGES + 1) * steps / _STAGES)) - 1
    features = np.array([_unfold(trajectory, ends, it)[0] for it in batches])
    width = len(data.tags) + 1
    # The deviations are scaled already. A stage's length gets the same weight as one tag.
    scales = np.ones(features.shape[1])
    scales[width - 1 :: width] = np.maximum(features[:, width - 1 :: width].std(axis=0), 1)

    coefficients = np.zeros((len(ends) + 1, features.shape[1], len(targets)))
    intercepts, errors, q2 = np.zeros((3, len(ends) + 1, len(targets)))
    held_out, components = np.full_like(measured, np.nan), []
    for at, column in enumerate(measured.T):
        known = ~np.isnan(column)
        y = column[known]
        for done in range(len(ends) + 1):
            x = (features / scales)[known, : done * width]
            count, held = _cross_validate(x, y)
            slopes, offsets = _path(x, y, count)
            coefficients[done, : done * width, at] = slopes[-1] / scales[: done * width]
            intercepts[done, at], errors[done, at] = offsets[-1], np.sqrt(np.mean((held - y) ** 2))
            q2[done, at] = 1 - errors[done, at] ** 2 / y.var()
        held_out[known, at] = held
        components.append(count)
    model = QualityModel(
        batch=data.batch,
        phase=data.phase,
        tags=data.tags,
        targets=targets,
        period=data.period,
        trajectory=trajectory,
        ends=ends,
        coefficients=coefficients,
        intercepts=intercepts,
        errors=errors,
        q2=q2,
    )
    unmatched = [it.name for it in data.batches if tag_key(it.name) not in results]
    notes = (
        table.notes
        + data.notes
        + [f"These batches have no quality: {name_some(unmatched)}."] * bool(unmatched)
    )
    set_aside = {tag: why for tag, why in data.set_aside.items() if tag not in own}
    return QualityFit(model, [it.name for it in batches], measured, held_out, components, set_aside, notes)


def _by_batch(qualities: Table, batch: str, targets: list[str]) -> Mapping[str, Array]:
    """A batch that has several results has its last."""
    results: dict[str, Array] = {}
    for name, row in zip(batch_names(qualities, batch), qualities.arranged(targets), strict=True):
        if name is not None:
            results[tag_key(name)] = np.where(np.isfinite(row), row, results.get(tag_key(name), np.nan))
    return results


def _unfold(trajectory: Trajectory, ends: Array, batch: Batch) -> tuple[Array, Indices]:
    """For each stage, each tag's mean deviation and the time taken; and for each row, the stages done."""
    memory = trajectory.start()
    steps = trajectory.align(memory, batch.values, batch.phases, batch.advances).steps
    done = ends.searchsorted(np.maximum.accumulate(steps), "right")
    stages = np.minimum(np.append(0, done[:-1]), len(ends) - 1)
    deviations = trajectory.deviations(batch.values, steps).clip(-_MAX_DEVIATION, _MAX_DEVIATION)
    sums, counts = np.zeros((2, len(ends), deviations.shape[1]))
    np.add.at(sums, stages, np.nan_to_num(deviations))
    np.add.at(counts, stages, ~np.isnan(deviations))
    # The last stage is done only when the batch is.
    done = np.minimum(done, len(ends) - 1)
    if trajectory.could_end(memory):
        done[-1] = len(ends)
    taken = np.bincount(stages, batch.advances, len(ends))
    return np.column_stack((sums / np.maximum(counts, 1), taken)).ravel().astype(np.float64), done


def _path(x: Array, y: Array, most: int) -> tuple[Array, Array]:
    """Coefficients and intercepts for each number of components, from none to `most`."""
    x_means, centred = x.mean(axis=0), (y - y.mean())[:, None]
    x, slopes = x - x_means, np.zeros((most + 1, x.shape[1]))
    if most and (xy := x.T @ centred).any():
        ones, squares = np.ones(x.shape[1]), (x**2).sum(axis=0)
        products = Products(
            len(y), x_means, ones, np.zeros(1), np.ones(1), xy, centred.T @ centred, squares, x, True
        )
        slopes[1:] = pls(products, most).path(most)[:, :, 0]
    return slopes, y.mean() - slopes @ x_means


def _cross_validate(x: Array, y: Array) -> tuple[int, Array]:
    """The number of components to keep, and its estimate of each batch when left out."""
    most = min(_MAX_COMPONENTS, len(y) // 4, x.shape[1])
    held = np.empty((len(y), most + 1))
    folds = np.arange(len(y)) % _FOLDS
    for fold in np.unique(folds):
        slopes, offsets = _path(x[folds != fold], y[folds != fold], most)
        held[folds == fold] = x[folds == fold] @ slopes.T + offsets
    count = choose_by_press(((held - y[:, None]) ** 2).sum(axis=0)[:, None])
    return count, held[:, count]

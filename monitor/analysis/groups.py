"""Linear discriminant analysis: how the groups of a labelled table differ, and how clearly."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from monitor.analysis.preparation import on_every_row, prepare
from monitor.analysis.results import GroupAnalysis
from monitor.errors import InputError
from monitor.records import Array, Indices, Table, name_some, tag_key
from monitor.stats.discriminant import Discriminant, fit_discriminant, ledoit_wolf
from monitor.stats.moments import Moments

MAX_GROUPS = 200
_FOLDS = 10
# With fewer spare rows than this for each tag, the correlations within groups are too uncertain to invert.
_AMPLE_ROWS = 2


def analyze_groups(
    table: Table,
    column: str,
    include: Sequence[str],
    exclude: Sequence[str],
    log: Sequence[str],
    shrinkage: float | None,
) -> GroupAnalysis:
    if shrinkage is not None and not 0 <= shrinkage <= 1:
        raise InputError(f"--shrinkage must be from 0 to 1, not {shrinkage}")
    table, names, labels = _take_groups(table, column)
    table, tags, values, used, set_aside, notes = prepare(table, include, exclude, log)
    if unlabelled := int((labels < 0).sum()):
        notes.append(f"rows with no group, which are classified but not learned from: {unlabelled}")
    counts = np.bincount(labels[used & (labels >= 0)], minlength=len(names))
    kept = np.flatnonzero(counts >= 2)
    if not 2 <= len(kept) <= MAX_GROUPS or 2 * counts[kept].sum() < counts.sum():
        raise InputError(
            f"--groups needs 2 to {MAX_GROUPS} groups of two or more usable rows, which hold most of them; "
            f"{column!r} has {len(kept)} such among its {len(names)} values: {name_some(names)}"
        )
    if small := [name for name, count in zip(names, counts, strict=True) if count < 2]:
        notes.append(f"groups left out, as they have fewer than two usable rows: {name_some(small)}")
    numbers = np.full(len(names) + 1, -1)
    numbers[kept] = np.arange(len(kept))
    members = [np.flatnonzero(numbers[labels[used]] == number) for number in range(len(kept))]

    groups = [values[rows] for rows in members]
    model, shrunk = _fit(groups, shrinkage)
    if shrunk and shrinkage is None:
        notes.append(f"there are few rows for so many tags, so correlations were shrunk by {shrunk:.3g}")
    predicted = model.classify(values)
    for rows, held_out in zip(members, _cross_validate(groups, shrinkage), strict=True):
        predicted[rows] = held_out
    on_rows = np.full(len(used), -1)
    on_rows[used] = predicted

    means = np.array([group.mean(axis=0) for group in groups])
    residuals = np.concatenate([group - mean for group, mean in zip(groups, means, strict=True)])
    freedom = len(residuals) - len(groups)
    stds = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / freedom)
    between = counts[kept] @ (means - model.centre) ** 2 / (len(groups) - 1)
    lambdas, spare = model.partial_lambdas, freedom - len(tags) + 1
    with np.errstate(divide="ignore", invalid="ignore"):
        f = between / stds**2
        f_to_remove = (1 - lambdas) / lambdas * spare / (len(groups) - 1)
    return GroupAnalysis(
        table=table,
        column=column,
        tags=tags,
        groups=[names[at] for at in kept],
        means=means,
        shrinkage=shrunk,
        eigenvalues=model.eigenvalues,
        axes=model.axes,
        standardized=model.axes * stds[:, None],
        centroids=model.centroids,
        f=f,
        f_to_remove=f_to_remove if spare > 0 and not shrunk else np.full(len(tags), np.nan),
        scores=on_every_row(model.transform(values), used),
        actual=_named(names, labels),
        predicted=_named([names[at] for at in kept], on_rows),
        confusion=np.array([np.bincount(predicted[rows], minlength=len(kept)) for rows in members]),
        set_aside=set_aside,
        notes=notes,
    )


def _take_groups(table: Table, column: str) -> tuple[Table, list[str], Indices]:
    """The table without the column, the groups' names in order, and each row's group or else -1."""
    texts = [name for name, reason in table.set_aside.items() if reason == "text"]
    if texts and table.labels and tag_key(texts[0]) == tag_key(column):
        # A table that was read beforehand has its first column of text as the names of its rows.
        names, labels = np.unique(["", *table.labels], return_inverse=True)
        return table, names[1:].tolist(), labels[1:] - 1
    for name, reason in table.set_aside.items():
        if tag_key(name) == tag_key(column):
            raise InputError(f"{name!r} cannot give the groups, as reading set it aside: {reason}")
    (at,) = table.columns([column])
    codes, words = table.values[:, at], table.texts.get(table.tags[at], {})
    distinct, labels = np.unique(codes, return_inverse=True)
    known = distinct[np.isfinite(distinct)].tolist()
    # Numbers in their order, then words in theirs.
    order = sorted(range(len(known)), key=lambda place: words.get(known[place], "").casefold())
    places = np.append(np.argsort(order), -1).astype(np.intp)
    rest = replace(table, tags=table.tags[:at] + table.tags[at + 1 :], values=np.delete(table.values, at, 1))
    return rest, [words.get(known[place], f"{known[place]:.15g}") for place in order], places[labels]


def _fit(groups: list[Array], shrinkage: float | None) -> tuple[Discriminant, float]:
    if shrinkage is None:
        ample = sum(map(len, groups)) - len(groups) >= _AMPLE_ROWS * groups[0].shape[1]
        shrinkage = 0.0 if ample else ledoit_wolf(np.concatenate([it - it.mean(axis=0) for it in groups]))
    return fit_discriminant(map(Moments.of, groups), shrinkage), shrinkage


def _cross_validate(groups: list[Array], shrinkage: float | None) -> list[Indices]:
    """Each fold holds out a contiguous tenth of every group, since neighbouring rows resemble each other."""
    folds = [np.arange(len(group)) * _FOLDS // len(group) for group in groups]
    predicted = [np.empty(len(group), np.intp) for group in groups]
    for fold in np.unique(np.concatenate(folds)):
        model, _ = _fit([group[own != fold] for group, own in zip(groups, folds, strict=True)], shrinkage)
        for group, own, found in zip(groups, folds, predicted, strict=True):
            found[own == fold] = model.classify(group[own == fold])
    return predicted


def _named(names: list[str], numbers: Indices) -> NDArray[np.object_]:
    return np.array([*names, None], object)[numbers]

"""Principal components or factors of a table, and the ranking of its rows."""

from collections.abc import Sequence

import numpy as np

from monitor.analysis.groups import analyze_groups
from monitor.analysis.preparation import on_every_row, prepare
from monitor.analysis.results import Analysis, GroupAnalysis
from monitor.errors import InputError
from monitor.preprocess.scaling import divisors
from monitor.records import Array, Table, name_some
from monitor.stats.components import DEFAULT_RULE, NAMED_RULES, choose_components, folds_of, parse_rule
from monitor.stats.decomposition import decompose_rows
from monitor.stats.factor import fit_factors, score_weights, varimax

METHODS = ("pca", "factor", "lda")
RANKINGS = ("eigenvalue", "sum")
# With more tags than this, the rules that take many decompositions run only when asked for.
_MANY_TAGS = 500
_SLOW_RULES = ("parallel", "cv")
_LITTLE_NOISE = 0.005


def analyze_table(
    table: Table,
    *,
    method: str = "pca",
    scale: str = "auto",
    components: int | str = DEFAULT_RULE,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    log: Sequence[str] = (),
    rank: str | None = None,
    rotate: bool = True,
    groups: str | None = None,
    shrinkage: float | None = None,
) -> Analysis | GroupAnalysis:
    """`log` names the tags to take the natural log of. `rotate` applies varimax to factors."""
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {name_some(METHODS)}")
    if rank not in (None, *RANKINGS):
        raise InputError(f"there is no ranking {rank!r}; choose from {name_some(RANKINGS)}")
    if method == "lda":
        if groups is None:
            raise InputError("--method lda needs --groups, the column that labels the rows")
        if rank or components != DEFAULT_RULE:
            raise InputError("--rank and --components do not go with --method lda, which keeps every axis")
        return analyze_groups(table, groups, include, exclude, log, shrinkage)
    if groups is not None or shrinkage is not None:
        raise InputError("--groups and --shrinkage go with --method lda")
    rule = parse_rule(components)
    table, tags, values, used, set_aside, notes = prepare(table, include, exclude, log, scale)

    sums, ranges = values.sum(axis=0), np.ptp(values, axis=0)
    values -= values.mean(axis=0)
    by = divisors(scale, np.sqrt(np.einsum("ij,ij->j", values, values) / (len(values) - 1)), ranges, sums)
    values /= by
    matrix = values.T @ values / (len(values) - 1)
    eigenvalues, vectors = decompose_rows(values, matrix)
    shown = [name for name in NAMED_RULES if len(tags) <= _MANY_TAGS or name not in _SLOW_RULES]
    rules = {
        name: choose_components(name, eigenvalues, np.diag(matrix), len(values), lambda: folds_of(values))
        for name in dict.fromkeys([rule, DEFAULT_RULE, *shown])
    }
    count, likelihood = rules[rule], None
    if method == "factor":
        count = _factor_count(count, rule, len(tags), notes)
        loadings, weights, likelihood = _factors(matrix, len(values), count, rotate, tags, notes)
        likelihood -= float(np.log(by).sum())
    else:
        weights = vectors[:, :count]
        loadings = weights * np.sqrt(eigenvalues[:count])

    result = Analysis(
        method=method,
        scale=scale,
        table=table,
        tags=tags,
        rows_used=len(values),
        matrix=matrix,
        eigenvalues=eigenvalues,
        components=count,
        rule=rule,
        rules={name: kept for name, kept in rules.items() if not name.isdigit()},
        eigenvectors=vectors[:, :count],
        loadings=loadings,
        scores=on_every_row(values @ weights, used),
        log_likelihood=likelihood,
        set_aside=set_aside,
        notes=notes,
    )
    if rank:
        direction = weights @ result.explained if rank == "eigenvalue" else loadings.sum(axis=1)
        result.composite = on_every_row(values @ direction, used)
        result.rank = _ranks(result.composite)
    return result


def _factor_count(count: int, rule: str, tags: int, notes: list[str]) -> int:
    """Past Ledermann's bound, a factor model has more parameters than the matrix has entries."""
    if tags < 2 or (rule.isdigit() and count >= tags):
        raise InputError(f"factors must be fewer than the {tags} tags; ask for fewer, or use --method pca")
    bound = int((2 * tags + 1 - (8 * tags + 1) ** 0.5) / 2)
    if count > bound and not rule.isdigit():
        count = max(1, bound)
        notes.append(f"the number of factors was cut to {count}, as {tags} tags cannot determine more")
    if count > bound:
        notes.append(f"{tags} tags determine at most {bound} factors, so other loadings would fit as well")
    return count


def _factors(
    matrix: Array, rows: int, count: int, rotate: bool, tags: list[str], notes: list[str]
) -> tuple[Array, Array, float]:
    """Loadings, score weights and the mean log-likelihood."""
    factors = fit_factors(matrix, count)
    if not factors.converged:
        notes.append("the factors had not quite settled when EM was stopped; try fewer")
    if bare := [tags[tag] for tag in np.flatnonzero(factors.noise < _LITTLE_NOISE * np.diag(matrix))]:
        notes.append(f"the factors leave almost no noise to {name_some(bare)} (a Heywood case)")
    loadings = varimax(factors.loadings) if rotate else factors.loadings
    # The matrix is divided by n - 1, and the likelihood peaks at the one divided by n.
    likelihood = factors.log_likelihood + len(tags) / 2 * float(np.log(rows / (rows - 1)))
    return loadings, score_weights(loadings, factors.noise), likelihood


def _ranks(composite: Array) -> list[int | None]:
    # Equal rows can differ in the last bit of their scores.
    tolerance = 1e-12 * np.nanmax(np.abs(composite))
    ranks = 1 + np.searchsorted(np.sort(-composite), -composite - tolerance)
    return [
        rank if known else None for rank, known in zip(ranks.tolist(), np.isfinite(composite), strict=True)
    ]

"""Principal components or factors of a table, and the ranking of its rows."""

from collections.abc import Sequence

import numpy as np

from monitor.analysis.results import Analysis
from monitor.errors import InputError
from monitor.preprocess.imputation import PcaImputer
from monitor.preprocess.outliers import without_errors
from monitor.preprocess.scaling import check_scale, divisors
from monitor.preprocess.screening import constant_columns, screen
from monitor.records import Array, Mask, Table, name_some
from monitor.stats.components import DEFAULT_RULE, NAMED_RULES, choose_components, folds_of, parse_rule
from monitor.stats.decomposition import decompose_rows
from monitor.stats.factor import fit_factors, score_weights, varimax

METHODS = ("pca", "factor")
RANKINGS = ("eigenvalue", "sum")
MIN_ROWS = 3
MAX_TAGS = 5000
# With more tags than this, the rules that take many decompositions run only when asked for.
_MANY_TAGS = 500
_SLOW_RULES = ("parallel", "cv")
_LITTLE_NOISE = 0.005
# Rows may be firms or cities, of which the largest dwarfs the rest, so only the absurd is an outlier.
_FENCE = 1e6


def analyze_table(
    table: Table,
    *,
    method: str = "pca",
    scale: str = "auto",
    components: int | str = DEFAULT_RULE,
    exclude: Sequence[str] = (),
    log: Sequence[str] = (),
    rank: str | None = None,
    rotate: bool = True,
) -> Analysis:
    """`log` names the tags to take the natural log of. `rotate` applies varimax to factors."""
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose from {name_some(METHODS)}")
    if rank not in (None, *RANKINGS):
        raise InputError(f"there is no ranking {rank!r}; choose from {name_some(RANKINGS)}")
    rule = parse_rule(components)
    _check_rows(len(table.values))
    table = without_errors(table, _FENCE)
    notes = list(table.notes)
    columns, _, set_aside = screen(table, exclude)
    tags = [table.tags[at] for at in columns]
    if len(tags) > MAX_TAGS:
        raise InputError(f"{len(tags)} tags are too many to analyze; the most is {MAX_TAGS}")
    values = _logged(table, tags, log)
    check_scale(scale, tags, values)
    values, used = _completed(values, tags, notes)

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
        rules={name: kept for name, kept in rules.items() if not name.isdigit()},
        eigenvectors=vectors[:, :count],
        loadings=loadings,
        scores=_on_every_row(values @ weights, used),
        log_likelihood=likelihood,
        set_aside=set_aside,
        notes=notes,
    )
    if rank:
        direction = weights @ result.explained if rank == "eigenvalue" else loadings.sum(axis=1)
        result.composite = _on_every_row(values @ direction, used)
        result.rank = _ranks(result.composite)
    return result


def _check_rows(count: int) -> None:
    if count < MIN_ROWS:
        raise InputError(
            f"an analysis needs {MIN_ROWS} rows with most of their values, but there are {count}"
        )


def _logged(table: Table, tags: list[str], log: Sequence[str]) -> Array:
    values = table.values.take(table.columns(tags), axis=1)
    for tag in {table.tags[column] for column in table.columns(log)}.intersection(tags):
        column = values[:, tags.index(tag)]
        for row in np.flatnonzero(column <= 0):
            raise InputError(f"--log needs values above 0, but {tag!r} is {column[row]:g} in row {row + 1}")
        np.log(column, out=column)
    return values


def _completed(values: Array, tags: list[str], notes: list[str]) -> tuple[Array, Mask]:
    """The rows that have most of their values, with the rest estimated, and which rows those are."""
    missing = ~np.isfinite(values)
    if not missing.any():
        return values, np.ones(len(values), bool)
    imputer, _ = PcaImputer.fit(values)
    scaled, _, used = imputer.impute(values)
    values = np.where(missing, scaled * imputer.stds + imputer.means, values)[used]
    _check_rows(len(values))
    for column in constant_columns(values):
        raise InputError(f"{tags[column]!r} varies only on rows that lack most other values; --exclude it")
    if estimated := int(missing[used].sum()):
        notes.append(f"missing cells estimated from the rest of their rows: {estimated}")
    if not used.all():
        notes.append(f"rows left out, as over a quarter of their values are missing: {(~used).sum()}")
    return values, used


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


def _on_every_row(values: Array, used: Mask) -> Array:
    spread = np.full((len(used), *values.shape[1:]), np.nan)
    spread[used] = values
    return spread


def _ranks(composite: Array) -> list[int | None]:
    # Equal rows can differ in the last bit of their scores.
    tolerance = 1e-12 * np.nanmax(np.abs(composite))
    ranks = 1 + np.searchsorted(np.sort(-composite), -composite - tolerance)
    return [
        rank if known else None for rank, known in zip(ranks.tolist(), np.isfinite(composite), strict=True)
    ]

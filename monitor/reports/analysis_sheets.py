"""The tables of an analysis, by the names of their exported files."""

from dataclasses import replace

import numpy as np

from monitor.analysis.results import Analysis, GroupAnalysis
from monitor.reports.sheet import Column, Sheet, by_row
from monitor.times import format_time


def analysis_title(result: Analysis | GroupAnalysis) -> str:
    if isinstance(result, GroupAnalysis):
        return "Linear discriminant analysis"
    return "Factor analysis" if result.method == "factor" else "Principal component analysis"


def analysis_headline(result: Analysis | GroupAnalysis) -> str:
    if isinstance(result, GroupAnalysis):
        return (
            f"{result.rows_used:,} rows of {len(result.tags):,} tags in {len(result.groups)} groups; "
            f"cross-validation puts {result.accuracy:.1%} in their own group"
        )
    kind = "factor" if result.method == "factor" else "component"
    kept = f"{result.components} {kind}s hold" if result.components > 1 else f"1 {kind} holds"
    likelihood = result.log_likelihood
    return (
        f"{result.rows_used:,} rows of {len(result.tags):,} tags; "
        f"{kept} {result.explained.sum():.1%} of the variance"
        + ("" if likelihood is None else f", with a log-likelihood of {likelihood:.6g} per row")
    )


def analysis_sheets(result: Analysis | GroupAnalysis) -> dict[str, Sheet]:
    if isinstance(result, GroupAnalysis):
        return _group_sheets(result)
    tags, names, table = result.tags, result.names, result.table
    numbers, percents = np.arange(1, len(tags) + 1), 100 * result.contributions
    kind = "Correlation" if result.scale == "auto" else "Covariance"
    sheets = {
        "matrix": Sheet(f"{kind} matrix", ["tag", *tags], [tags, *result.matrix]),
        "eigenvalues": Sheet(
            "Eigenvalues",
            ["component", "eigenvalue", "contribution %", "cumulative %"],
            [numbers, result.eigenvalues, percents, np.cumsum(percents)],
        ),
        "rules": Sheet.of_rows(
            "Components that each rule would keep", ["rule", "components"], result.rules.items()
        ),
    }
    if result.method == "factor":
        shares = 100 * result.explained
        header = ["factor", "contribution %", "cumulative %"]
        sheets["factors"] = Sheet("Variance in each factor", header, [names, shares, np.cumsum(shares)])
    else:
        sheets["eigenvectors"] = Sheet("Eigenvectors", ["tag", *names], [tags, *result.eigenvectors.T])
    sheets["loadings"] = Sheet(
        "Communalities and loadings",
        ["tag", "communality", *names],
        [tags, result.communalities, *result.loadings.T],
    )
    sheets["scores"] = by_row("Scores", table, np.arange(len(result.scores)), names, list(result.scores.T))
    if result.composite is not None and result.rank is not None:
        order = np.argsort(-result.composite, kind="stable")[: np.isfinite(result.composite).sum()]
        columns: list[Column] = [np.array(result.rank, object)[order].astype(int), result.composite[order]]
        header = ["rank", "composite score"]
        if table.times is not None and table.labels is not None:
            # A ranking is read for its names.
            header, columns = [*header, "time"], [*columns, list(map(format_time, table.times[order]))]
            table = replace(table, times=None)
        sheets["ranking"] = by_row("Ranking", table, order, header, columns)
    return sheets


def _group_sheets(result: GroupAnalysis) -> dict[str, Sheet]:
    tags, names, groups, order = result.tags, result.names, result.groups, result.tag_order
    eigenvalues, rows = result.eigenvalues, result.confusion.sum(axis=1)
    by_tag = [np.array(tags, object), 100 * result.between_shares, result.f, result.f_to_remove]
    return {
        "axes": Sheet(
            "Discriminant axes",
            ["axis", "eigenvalue", "separation %", "canonical correlation"],
            [names, eigenvalues, 100 * result.explained, np.sqrt(eigenvalues / (1 + eigenvalues))],
        ),
        "separation": Sheet(
            "Tags, by how well each separates the groups",
            ["tag", "between groups %", "F", "F to remove"],
            [column[order] for column in by_tag],
        ),
        "confusion": Sheet(
            "Cross-validated confusion: each group's rows, by the group they were taken for",
            ["group", "rows", "right %", *groups],
            [groups, rows, 100 * result.confusion.diagonal() / rows, *result.confusion.T],
        ),
        "means": Sheet("Means of the groups", ["tag", *groups], [tags, *result.means]),
        "coefficients": Sheet("Standardized coefficients", ["tag", *names], [tags, *result.standardized.T]),
        "scores": by_row(
            "Scores",
            result.table,
            np.arange(len(result.scores)),
            ["group", "predicted", *names],
            [result.actual, result.predicted, *result.scores.T],
        ),
    }

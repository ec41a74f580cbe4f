"""The tables of an analysis, by the names of their exported files."""

import numpy as np

from monitor.analysis import Analysis
from monitor.reports.sheet import Column, Sheet, by_row


def analysis_title(result: Analysis) -> str:
    return "Factor analysis" if result.method == "factor" else "Principal component analysis"


def analysis_headline(result: Analysis) -> str:
    kind = "factor" if result.method == "factor" else "component"
    kept = f"{result.components} {kind}s hold" if result.components > 1 else f"1 {kind} holds"
    likelihood = result.log_likelihood
    return (
        f"{result.rows_used:,} rows of {len(result.tags):,} tags; "
        f"{kept} {result.explained.sum():.1%} of the variance"
        + ("" if likelihood is None else f", with a log-likelihood of {likelihood:.6g} per row")
    )


def analysis_sheets(result: Analysis) -> dict[str, Sheet]:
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
        sheets["ranking"] = by_row("Ranking", table, order, ["rank", "composite score"], columns)
    return sheets

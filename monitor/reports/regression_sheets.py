"""The tables of a regression, by the names of their exported files."""

import numpy as np

from monitor.reports.sheet import Column, Sheet, by_row
from monitor.soft_sensors.results import Fit, LagSearch, Regression, TargetResult

_FIGURES = {
    "rows": "rows",
    "components": "components",
    "r": "R",
    "r2": "R²",
    "f": "F",
    "f_critical": "F (1%)",
    "rmsec": "RMSEC",
    "mean_absolute_residual": "mean |residual|",
    "rmsecv": "RMSECV",
    "r2_cv": "R² (CV)",
    "margin": "± 95%",
}
_AGREEMENT = {
    "rows": "rows",
    "rmse": "RMSE",
    "mean_absolute_residual": "mean |residual|",
    "r2": "R²",
    "r": "R",
    "slope": "slope",
    "intercept": "intercept",
}


def regression_headline(result: Regression) -> str:
    options, first = result.options, next(iter(result.targets.values()))
    lags = f" and {result.sensor.lags} lags of each" if result.sensor.lags else ""
    condition = first.fit.condition_number
    return f"{options.method} on {len(result.sensor.tags):,} inputs{lags}; cross-validation: {first.cv}" + (
        "" if condition is None else f"; condition number {condition:.4g}"
    )


def summary_sheets(result: Regression) -> dict[str, Sheet]:
    targets = result.targets
    figures = [[name, *(target.figures[key] for key in _FIGURES)] for name, target in targets.items()]
    held_out = [
        [name, rows.replace("_", "-"), *(agreement[key] for key in _AGREEMENT)]
        for name, target in targets.items()
        for rows, agreement in target.agreement.items()
    ]
    return {
        "fit": Sheet.of_rows("Fit", ["target", *_FIGURES.values()], figures),
        "held_out": Sheet.of_rows(
            "Predicted against measured, on held-out rows",
            ["target", "held out by", *_AGREEMENT.values()],
            held_out,
        ),
    }


def lags_sheet(search: LagSearch) -> Sheet:
    chosen = ["kept" if lags == search.chosen else "" for lags in search.tried]
    header = ["lags", "RMSECV / std dev", "choice"]
    return Sheet("Lags, by blocked cross-validation", header, [search.tried, search.rmsecv, chosen])


def components_sheet(name: str, target: TargetResult) -> Sheet:
    fit = target.fit
    header = ["components", "PRESS", "RMSECV"]
    columns: list[Column] = [fit.tried, target.press, target.rmsecv_curve]
    for block, shares in (("X", fit.x_shares), ("Y", fit.y_shares)):
        if shares is not None:
            at = np.array(fit.tried) - 1
            header += [f"{block} %", f"{block} total %"]
            columns += [100 * shares[at], 100 * np.cumsum(shares)[at]]
    chosen = ["kept" if count == fit.components else "" for count in fit.tried]
    return Sheet(f"Components for {name}", [*header, "choice"], [*columns, chosen])


def coefficients_sheet(result: Regression, name: str, strongest_first: bool = False) -> Sheet:
    target = result.targets[name]
    order = np.argsort(-np.abs(target.standardized), kind="stable") if strongest_first else slice(None)
    parts = {
        "standardized": target.standardized,
        "std. error": target.standard_errors,
        "t": target.t,
        "p": target.p,
    }
    known = {label: np.append(np.nan, values[order]) for label, values in parts.items() if values is not None}
    inputs = ["(intercept)", *np.array(result.features, object)[order]]
    return Sheet(
        f"{'Average slopes' if target.fit.layers else 'Coefficients'} for {name}, in original units",
        ["input", "coefficient", *known],
        [inputs, np.append(target.intercept, target.coefficients[order]), *known.values()],
    )


def regression_sheets(result: Regression) -> dict[str, Sheet]:
    """With several targets, a file's name ends in its target's position, which is safe in any path."""
    sheets = summary_sheets(result)
    if result.lag_search:
        sheets["lags"] = lags_sheet(result.lag_search)
    for position, (name, target) in enumerate(result.targets.items(), 1):
        fitted, tested = target.fitted, target.tested
        own = {
            "components": components_sheet(name, target),
            "coefficients": coefficients_sheet(result, name),
            "predictions": by_row(
                f"Predictions of {name}",
                result.table,
                fitted.rows,
                [name, "fitted", "cross-validated"],
                [fitted.measured, fitted.predicted, target.held_out.predicted],
            ),
            **_latent_sheets(result, target.fit, target),
        }
        if tested and result.test_table:
            columns: list[Column] = [tested.measured, tested.predicted]
            own["test"] = by_row(
                f"Test of {name}", result.test_table, tested.rows, [name, "predicted"], columns
            )
        suffix = f"_{position}" if len(result.targets) > 1 else ""
        sheets |= {key + suffix: sheet for key, sheet in own.items()}
    return sheets


def _latent_sheets(result: Regression, fit: Fit, target: TargetResult) -> dict[str, Sheet]:
    if fit.latent is None or fit.scores is None or fit.t2 is None:
        return {}
    names = [f"t{number + 1}" for number in range(fit.components)]
    return {
        "weights": Sheet("Weights", ["input", *names], [result.features, *fit.latent.weights.T]),
        "loadings": Sheet("Loadings", ["input", *names], [result.features, *fit.latent.x_loadings.T]),
        "scores": by_row("Scores", result.table, target.fitted.rows, [*names, "T2"], [*fit.scores.T, fit.t2]),
    }

"""How good a soft sensor is, in its target's own units."""

import numpy as np
from scipy.special import fdtri, stdtr, stdtrit

from monitor.records import Array
from monitor.soft_sensors.design import Design
from monitor.soft_sensors.results import Fit, Pairs, TargetResult

_COVERAGE = 0.95
_EPSILON = float(np.finfo(float).eps)


def assess(fit: Fit, design: Design, column: int, cv: str) -> TargetResult:
    """The result for one of a fit's targets."""
    mean, std = design.y_means[column], design.y_stds[column]
    measured = design.y[:, column] * std + mean
    fitted = Pairs(design.rows, measured, fit.fitted[:, column] * std + mean)
    held_out = Pairs(design.rows, measured, fit.held_out[:, column] * std + mean)
    unit = std / design.per_feature(design.input_stds)
    coefficients = fit.coefficients[:, column] * unit
    offset = coefficients @ design.per_feature(design.input_means)

    errors = t = p = None
    if fit.standard_errors is not None:
        errors = fit.standard_errors[:, column] * unit
        with np.errstate(divide="ignore", invalid="ignore"):
            t = coefficients / errors
        p = 2 * stdtr(fit.freedom, -np.abs(t))

    own, crossed = agreement(fitted), agreement(held_out)
    freedom = len(design) - fit.parameters - 1
    f = own["r2"] / fit.parameters * freedom / max(1 - own["r2"], _EPSILON) if freedom > 0 else np.nan
    figures = {
        "rows": len(design),
        "components": fit.components,
        "r": own["r"],
        "r2": own["r2"],
        "f": f,
        "f_critical": float(fdtri(fit.parameters, freedom, 0.99)) if freedom > 0 else np.nan,
        "rmsec": own["rmse"],
        "rmsecv": crossed["rmse"],
        "r2_cv": crossed["r2"],
        "mean_absolute_residual": own["mean_absolute_residual"],
        "margin": margin(held_out),
    }
    return TargetResult(
        fit=fit,
        cv=cv,
        intercept=float(mean + fit.intercepts[column] * std - offset),
        coefficients=coefficients,
        standard_errors=errors,
        t=t,
        p=p,
        standardized=fit.coefficients[:, column],
        on_scores=None if fit.on_scores is None else fit.on_scores[:, column] * std,
        rmsecv_curve=np.sqrt(fit.press[:, column] / len(design)) * std,
        std=float(std),
        figures=figures,
        fitted=fitted,
        held_out=held_out,
        agreement={"cross_validation": crossed},
    )


def agreement(pairs: Pairs) -> dict[str, float]:
    """The errors, and the straight line through predicted against measured."""
    measured, predicted = pairs.measured - pairs.measured.mean(), pairs.predicted - pairs.predicted.mean()
    residuals, total = pairs.residuals, _or_nan(measured @ measured)
    slope = float(measured @ predicted) / total
    return {
        "rows": len(measured),
        "rmse": float(np.sqrt(np.mean(residuals**2))),
        "mean_absolute_residual": float(np.abs(residuals).mean()),
        "r2": 1 - float(residuals @ residuals) / total,
        "r": slope * (total / _or_nan(predicted @ predicted)) ** 0.5,
        "slope": slope,
        "intercept": float(pairs.predicted.mean() - slope * pairs.measured.mean()),
    }


def margin(held_out: Pairs) -> float:
    """Half the prediction interval: Student's, or the errors' own quantile where their tails are heavier."""
    errors = np.abs(held_out.residuals)
    student = stdtrit(len(errors), (1 + _COVERAGE) / 2) * np.sqrt(np.mean(errors**2))
    return float(max(student, np.quantile(errors, _COVERAGE, method="higher")))


def _or_nan(square: Array) -> float:
    return float(square) or np.nan

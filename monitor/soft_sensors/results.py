"""What fitting a soft sensor hands back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from monitor.records import Array, Indices, Table
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.sensor import SoftSensor


class Latent(NamedTuple):
    """Components with orthogonal scores, a column each. The scores are X times `rotations`."""

    weights: Array
    rotations: Array
    x_loadings: Array
    y_loadings: Array
    # Each component's sum of squared scores.
    squares: Array

    def first(self, count: int) -> "Latent":
        return Latent(*(part[..., :count] for part in self))

    def coefficients(self) -> Array:
        return self.rotations @ self.y_loadings.T

    def path(self, length: int) -> Array:
        """The coefficients with 1 to `length` components. Components past the data's rank add nothing."""
        steps = np.zeros((length, len(self.rotations), len(self.y_loadings)))
        steps[: len(self.squares)] = self.rotations.T[:, :, None] * self.y_loadings.T[:, None, :]
        return np.cumsum(steps, axis=0)


class Pairs(NamedTuple):
    """Measured and predicted values of one target, and the rows of the table that they belong to."""

    rows: Indices
    measured: Array
    predicted: Array

    @property
    def residuals(self) -> Array:
        return self.measured - self.predicted


class LagSearch(NamedTuple):
    tried: list[int]
    # For each, in standard deviations of the targets.
    rmsecv: Array
    chosen: int


@dataclass(kw_only=True)
class Fit:
    """One model, for targets that were measured on the same rows. Its units are those of the design."""

    components: int
    # The numbers of components that cross-validation tried, and for each the PRESS of every target.
    tried: list[int]
    press: Array
    fitted: Array
    held_out: Array
    # For a network, the slopes averaged over the rows.
    coefficients: Array
    intercepts: Array
    # What the model spends of the rows' degrees of freedom, the intercept aside.
    parameters: int
    # Of the coefficients, with the degrees of freedom of their t-tests.
    standard_errors: Array | None = None
    freedom: int = 0
    # Per component, the share of the scaled variance that it captures.
    x_shares: Array | None = None
    y_shares: Array | None = None
    latent: Latent | None = None
    scores: Array | None = None
    # The coefficients of the targets on the scores.
    on_scores: Array | None = None
    condition_number: float | None = None
    # A network's weights and biases, into its tanh units and then out of them.
    layers: tuple[Array, Array, Array, Array] | None = None
    # For each member of a network's committee, the training and validation RMSE at every step.
    curves: list[Array] = field(default_factory=list)

    @property
    def t2(self) -> Array | None:
        if self.scores is None:
            return None
        return np.asarray((self.scores**2 / self.scores.var(axis=0, ddof=1)).sum(axis=1))


@dataclass(kw_only=True)
class TargetResult:
    """All that is known of one target, in its own units."""

    fit: Fit
    cv: str
    intercept: float
    coefficients: Array
    standard_errors: Array | None
    t: Array | None
    p: Array | None
    # The coefficients in standard deviations of the target per standard deviation of the input.
    standardized: Array
    on_scores: Array | None
    rmsecv_curve: Array
    # The standard deviation of the measured values.
    std: float
    figures: dict[str, float]
    fitted: Pairs
    held_out: Pairs
    tested: Pairs | None = None
    agreement: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def press(self) -> Array:
        return self.rmsecv_curve**2 * len(self.held_out.rows)


@dataclass(kw_only=True)
class Regression:
    sensor: SoftSensor
    options: Options
    table: Table
    # The table that the rows of `TargetResult.tested` belong to.
    test_table: Table | None
    # The inputs, then their lags.
    features: list[str]
    targets: dict[str, TargetResult]
    # With `--lags auto`.
    lag_search: LagSearch | None
    set_aside: dict[str, str]
    notes: list[str]
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        """Plain values and arrays. The top level describes the model that holds the first target."""
        first = next(iter(self.targets.values()))
        fit, rmsecv = first.fit, first.rmsecv_curve
        together = [result for result in self.targets.values() if result.fit is fit]
        if len(together) > 1:
            relative = [result.rmsecv_curve / result.std for result in together]
            rmsecv = np.sqrt(np.mean(np.square(relative), axis=0))
        return {
            "method": self.options.method,
            "scale": self.options.scale,
            "lags": self.sensor.lags,
            "lag_search": self.lag_search and self.lag_search._asdict(),
            "lab_delay": self.sensor.lab_delay,
            "inputs": self.sensor.tags,
            "cv": first.cv,
            "components": fit.components,
            "components_tried": fit.tried,
            "rmsecv": rmsecv,
            "x_variance": fit.x_shares,
            "y_variance": fit.y_shares,
            "condition_number": fit.condition_number,
            "targets": {name: self._target(result) for name, result in self.targets.items()},
            "set_aside": self.set_aside,
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def _target(self, result: TargetResult) -> dict[str, Any]:
        def named(values: Array | None) -> dict[str, float] | None:
            return None if values is None else dict(zip(self.features, values.tolist(), strict=True))

        return {
            **result.figures,
            "intercept": result.intercept,
            "coefficients": named(result.coefficients),
            "standard_errors": named(result.standard_errors),
            "t": named(result.t),
            "p": named(result.p),
            "score_coefficients": result.on_scores,
            "rmsecv_curve": result.rmsecv_curve,
            "press": result.press,
            **result.agreement,
        }

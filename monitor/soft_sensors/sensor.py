"""A fitted soft sensor: the content of its model file, and its predictions."""

from typing import NamedTuple

import msgspec
import numpy as np

from monitor.preprocess.gaps import after_gaps, check_spacing
from monitor.records import Array, Mask, Table, name_some
from monitor.soft_sensors.domain import ApplicabilityDomain
from monitor.soft_sensors.lab import BIAS_GAIN

_NORMAL_95 = 1.96
# Far beyond any measurement, and small enough to be squared.
_ABSURD = 1e100


class Prediction(NamedTuple):
    # A row per sample and a column per target; NaN where it cannot be computed.
    values: Array
    # Half the width of the 95% prediction interval.
    margins: Array
    # For each row, whether it or a past row that it draws on lies outside the applicability domain.
    outside: Mask

    def columns(self, targets: list[str]) -> dict[str, Array | Mask]:
        columns: dict[str, Array | Mask] = {}
        for target, values, margins in zip(targets, self.values.T, self.margins.T, strict=True):
            columns |= {
                f"{target}_predicted": values,
                f"{target}_low": values - margins,
                f"{target}_high": values + margins,
            }
        return columns | {"outside": self.outside}


class SoftSensor(msgspec.Struct, tag_field="kind", tag="soft_sensor", kw_only=True, dict=True):
    """It never changes; what it remembers of a stream is in the memory from `start`."""

    method: str
    tags: list[str]
    targets: list[str]
    units: dict[str, str] = {}
    # Seconds between samples; None where the rows had no times or no steady clock.
    period: float | None
    lags: int
    # Seconds from taking a sample to the stamp on its result.
    lab_delay: float = 0.0
    bias_gain: float = BIAS_GAIN
    domain: ApplicabilityDomain = msgspec.field(name="region")
    # By lag, input and output, on autoscaled inputs. The outputs are the targets, or a network's tanh units.
    weights: Array
    biases: Array
    # From a network's tanh units to the targets.
    output_weights: Array | None = None
    output_biases: Array | None = None
    # By lag, input and target: how far a prediction moves with one standard deviation of an input.
    sensitivities: Array
    margins: Array
    # For people to read: per target, what the fit achieved.
    figures: dict[str, dict[str, float]] = {}

    def __post_init__(self) -> None:
        inputs, targets, outputs = (self.lags + 1, len(self.tags)), len(self.targets), self.biases.size
        shapes = [
            (self.domain.means.shape, inputs[1:]),
            (self.weights.shape, (*inputs, outputs)),
            (self.sensitivities.shape, (*inputs, targets)),
            (self.margins.shape, (targets,)),
        ]
        if self.output_weights is None or self.output_biases is None:
            shapes.append((self.biases.shape, (targets,)))
        else:
            shapes.append((self.output_weights.shape, (*self.biases.shape, targets)))
            shapes.append((self.output_biases.shape, (targets,)))
        if self.lags < 0 or any(found != wanted for found, wanted in shapes):
            raise ValueError("the soft sensor's arrays do not match its tags, targets and lags")
        if not (self.lab_delay >= 0 and 0 <= self.bias_gain <= 1):
            raise ValueError("the soft sensor's lab delay or bias gain is out of range")

    def __repr__(self) -> str:
        inputs = f"{len(self.tags)} inputs" + (f" and {self.lags} lags of each" if self.lags else "")
        return f"<Soft sensor of {name_some(self.targets)}: {self.method} on {inputs}>"

    def start(self) -> dict[str, Array]:
        """The memory of a stream that has just begun, or has resumed after a gap."""
        return {"past": np.full((self.lags, len(self.tags)), np.nan)}

    def predict(self, memory: dict[str, Array], values: Array) -> Prediction:
        """Predict from rows with a column per tag, and update `memory` in place.

        Any split of a stream into blocks gives the same result.
        """
        if self.lags:
            values = np.concatenate([memory["past"], values])
            memory["past"] = values[-self.lags :].copy()
        with np.errstate(over="ignore", invalid="ignore"):
            scaled, imputation_errors, usable = self.domain.impute(values, with_errors=True)
            outside = self._in_window(self.domain.outside(scaled) & usable)
            predicted = self._over_lags(scaled, self.weights) + self.biases
            if self.output_weights is not None and self.output_biases is not None:
                predicted = np.tanh(predicted) @ self.output_weights + self.output_biases
        margins = np.tile(self.margins, (len(predicted), 1))
        if imputation_errors is not None:
            # Summed as if all the estimates erred the same way, as those of one dead sensor do.
            margins = np.hypot(
                margins, _NORMAL_95 * self._over_lags(imputation_errors, np.abs(self.sensitivities))
            )
        unknown = self._in_window(~usable)[:, None] | ~(np.abs(predicted) < _ABSURD)
        predicted[unknown] = margins[unknown] = np.nan
        return Prediction(predicted, margins, outside)

    def predict_table(self, table: Table) -> Prediction:
        """Lags start again after each gap in time."""
        segments = [table.arranged(self.tags)]
        if self.lags and table.times is not None:
            check_spacing(table.times, self.period, "the soft sensor")
            segments = np.split(segments[0], after_gaps(table.times, self.period))
        parts = zip(*(self.predict(self.start(), rows) for rows in segments), strict=True)
        return Prediction(*map(np.concatenate, parts))

    def _over_lags(self, rows: Array, weights: Array) -> Array:
        total = rows[self.lags :] @ weights[0]
        for lag in range(1, self.lags + 1):
            total += rows[self.lags - lag : -lag] @ weights[lag]
        return np.asarray(total)

    def _in_window(self, flags: Mask) -> Mask:
        """For each new row, whether it or one of the `lags` before it is flagged."""
        counts = np.concatenate([[0], np.cumsum(flags)])
        return np.asarray(counts[self.lags + 1 :] > counts[: -self.lags - 1])

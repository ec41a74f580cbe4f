"""A network with one tanh layer, trained by Levenberg-Marquardt on back-propagated gradients."""

from typing import NamedTuple

import numpy as np

from monitor.records import Array

_VALIDATION_SHARE = 0.2
_MAX_STEPS = 150
# Training stops after this many steps without a better validation error.
_PATIENCE = 20
_MAX_DAMPING = 1e10


class Network(NamedTuple):
    """The last row of `hidden`, and the last entry of `output`, are biases."""

    hidden: Array
    output: Array

    def units(self, x: Array) -> Array:
        return np.asarray(np.tanh(x @ self.hidden[:-1] + self.hidden[-1]))

    def predict(self, x: Array) -> Array:
        return np.asarray(self.units(x) @ self.output[:-1] + self.output[-1])

    def unit_slopes(self, x: Array) -> Array:
        """For each row, how the output moves with the sum that enters each unit."""
        return (1 - self.units(x) ** 2) * self.output[:-1]


def train_network(
    x: Array, y: Array, hidden: int, decay: float, random: np.random.Generator
) -> tuple[Network, Array]:
    """The network at its best on a validation split, and the RMSE on both splits at every step."""
    order = random.permutation(len(x))
    held, used = np.split(order, [max(1, round(_VALIDATION_SHARE * len(x)))])
    x, y, held_x, held_y = x[used], y[used], x[held], y[held]
    padded = np.column_stack([x, np.ones(len(x))])
    split = padded.shape[1] * hidden

    def unpack(weights: Array) -> Network:
        return Network(weights[:split].reshape(-1, hidden), weights[split:])

    def cost(weights: Array) -> float:
        errors = y - unpack(weights).predict(x)
        return float(errors @ errors + decay * weights @ weights)

    weights = random.normal(0, 0.5, split + hidden + 1)
    weights[: split - hidden] /= np.sqrt(x.shape[1])
    identity = np.eye(len(weights))
    damping, best, best_step = float(len(x)), weights, 0
    curve: list[tuple[float, float]] = []
    for step in range(_MAX_STEPS):
        network = unpack(weights)
        errors = y - network.predict(x)
        curve.append((_rms(errors), _rms(held_y - network.predict(held_x))))
        if curve[-1][1] < curve[best_step][1]:
            best, best_step = weights, step
        if step - best_step >= _PATIENCE or damping > _MAX_DAMPING:
            break
        inward = (padded[:, :, None] * network.unit_slopes(x)[:, None, :]).reshape(len(x), -1)
        jacobian = np.column_stack([inward, network.units(x), padded[:, -1]])
        curvature, downhill = jacobian.T @ jacobian, jacobian.T @ errors - decay * weights
        before = cost(weights)
        while damping <= _MAX_DAMPING:
            trial = weights + np.linalg.solve(curvature + (decay + damping) * identity, downhill)
            if cost(trial) < before:
                weights, damping = trial, max(damping / 3, 1e-7)
                break
            damping *= 4
    return unpack(best), np.array(curve)


def average(networks: list[Network]) -> Network:
    """One wider network, whose output is the mean of theirs."""
    outputs = np.array([network.output for network in networks]) / len(networks)
    hidden = np.hstack([network.hidden for network in networks])
    return Network(hidden, np.append(outputs[:, :-1], outputs[:, -1].sum()))


def _rms(errors: Array) -> float:
    return float(np.sqrt(errors @ errors / len(errors)))

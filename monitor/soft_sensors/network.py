"""Principal components into a committee of one-layer tanh networks, trained by Levenberg-Marquardt."""

from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Indices
from monitor.soft_sensors.design import Design
from monitor.soft_sensors.linear import asked_components, choose_by_press
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.products import Products, Splitter
from monitor.soft_sensors.results import Fit

_VALIDATION_SHARE = 0.2
_MAX_STEPS = 150
# Training stops after this many steps without a better validation error.
_PATIENCE = 20
_MAX_DAMPING = 1e10

MIN_ROWS = 20
MAX_WEIGHTS = 2000
# One network's luck with its start and its validation split shows; the mean of several is steady.
_MEMBERS = 5
# Each member learns from a sample of this many rows, which is ample for so few weights.
_MAX_ROWS = 3000
# Without --min-share, cross-validation chooses among these. Whole powers of ten would skip too many sizes.
_SHARES = np.geomspace(0.1, 1e-8, 15)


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


class _Committee(NamedTuple):
    # From the features to the whitened scores that feed the network.
    rotation: Array
    offset: Array
    network: Network
    curves: list[Array]

    def scores(self, design: Design) -> Array:
        return design.times(self.rotation) + self.offset

    def predict(self, design: Design) -> Array:
        return self.network.predict(self.scores(design))


def fit_network(design: Design, folds: list[Indices], options: Options) -> Fit:
    if len(design) < MIN_ROWS:
        raise InputError(f"a network needs {MIN_ROWS} rows, but {len(design)} are usable; use --method pls")
    splitter = Splitter(design, options.scale, folds)
    whole = splitter.whole()
    shares = whole.axes[0] / whole.x_total
    tried = _sizes(shares, asked_components(whole, options), options)
    held_out = np.empty((len(design), len(tried), 1))
    for fold, (rest, products, held) in zip(folds, splitter, strict=True):
        for position, size in enumerate(tried):
            held_out[fold, position, 0] = _train(rest, products, size, options).predict(held)
    press = ((held_out - design.y[:, None]) ** 2).sum(axis=0)
    chosen = choose_by_press(press)

    committee = _train(design, whole, tried[chosen], options)
    network, scores = committee.network, committee.scores(design)
    fitted = network.predict(scores)[:, None]
    inward = committee.rotation @ network.hidden[:-1]
    slopes = inward @ network.unit_slopes(scores).mean(axis=0)[:, None]
    biases = committee.offset @ network.hidden[:-1] + network.hidden[-1]
    return Fit(
        components=tried[chosen],
        tried=tried,
        press=press,
        fitted=fitted,
        held_out=held_out[:, chosen],
        coefficients=slopes,
        intercepts=fitted.mean(axis=0) - whole.x_means @ slopes,
        parameters=(tried[chosen] + 2) * options.hidden,
        x_shares=shares[: tried[-1]],
        layers=(inward, biases, network.output[:-1, None], network.output[-1:]),
        curves=committee.curves,
    )


def _sizes(shares: Array, asked: int | None, options: Options) -> list[int]:
    if not len(shares):
        raise InputError("no input varies on the rows where the target was measured")
    if asked:
        sizes = [min(asked, len(shares))]
    elif options.min_share:
        sizes = [max(1, int((shares >= options.min_share).sum()))]
    else:
        sizes = sorted(
            {int(np.clip((shares >= least).sum(), 1, options.max_components)) for least in _SHARES}
        )
    if (sizes[-1] + 2) * options.hidden > MAX_WEIGHTS:
        raise InputError(
            f"{sizes[-1]} components into {options.hidden} units make over {MAX_WEIGHTS} weights; "
            "lower --components or --hidden, or raise --min-share"
        )
    return sizes


def _train(design: Design, products: Products, size: int, options: Options) -> _Committee:
    squares, vectors = (part[..., :size] for part in products.axes)
    rotation = vectors * products.x_factors[:, None] * np.sqrt((len(design) - 1) / squares)
    offset = -products.x_means @ rotation
    mean, std = design.y.mean(), design.y.std(ddof=1) or 1.0
    random = np.random.default_rng(options.seed)
    members, curves = [], []
    for _ in range(_MEMBERS):
        sample = design.take(random.choice(len(design), min(len(design), _MAX_ROWS), replace=False))
        x, y = sample.times(rotation) + offset, (sample.y[:, 0] - mean) / std
        member, curve = train_network(x, y, options.hidden, options.decay, random)
        members.append(member)
        curves.append(curve * std)
    hidden, output = average(members)
    output = np.append(output[:-1] * std, output[-1] * std + mean)
    return _Committee(rotation, offset, Network(hidden, output), curves)

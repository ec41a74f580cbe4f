"""Principal components into a committee of small networks, for one target, cross-validated."""

from typing import NamedTuple

import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Indices
from monitor.soft_sensors.design import Design
from monitor.soft_sensors.linear_fit import asked_components, choose_by_press
from monitor.soft_sensors.network import Network, average, train_network
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.products import Products, Splitter
from monitor.soft_sensors.results import Fit

MIN_ROWS = 20
MAX_WEIGHTS = 2000
# One network's luck with its start and its validation split shows; the mean of several is steady.
_MEMBERS = 5
# Each member learns from a sample of this many rows, which is ample for so few weights.
_MAX_ROWS = 3000
# Without --min-share, cross-validation chooses among these. Whole powers of ten would skip too many sizes.
_SHARES = np.geomspace(0.1, 1e-8, 15)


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
    mean, deviation = design.y.mean(), design.y.std(ddof=1) or 1.0
    random = np.random.default_rng(options.seed)
    members, curves = [], []
    for _ in range(_MEMBERS):
        sample = design.take(random.choice(len(design), min(len(design), _MAX_ROWS), replace=False))
        x, y = sample.times(rotation) + offset, (sample.y[:, 0] - mean) / deviation
        member, curve = train_network(x, y, options.hidden, options.decay, random)
        members.append(member)
        curves.append(curve * deviation)
    hidden, output = average(members)
    output = np.append(output[:-1] * deviation, output[-1] * deviation + mean)
    return _Committee(rotation, offset, Network(hidden, output), curves)

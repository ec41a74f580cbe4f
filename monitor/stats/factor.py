"""Maximum-likelihood factor analysis by EM on a covariance matrix, and the varimax rotation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.records import Array
from monitor.stats.decomposition import correlation_of, decompose, signs

_RANDOM_STARTS = 10
_TRIAL_ROUNDS = 25
_ROUGH_ROUNDS = 10
_MAX_ROUNDS = 2000
# Of the mean log-likelihood, per tag.
_TOLERANCE = 1e-9


class Factors(NamedTuple):
    """The covariance is loadings @ loadings.T + diag(noise)."""

    loadings: Array
    noise: Array
    # The mean over rows, if the covariance was divided by the number of rows.
    log_likelihood: float
    converged: bool


def fit_factors(covariance: Array, count: int, least_noise: float = 1e-8) -> Factors:
    """Every tag must vary. `least_noise` is a share of each tag's variance.

    The loadings come unrotated, in the order of their ratio of signal to noise.
    """
    stds, correlation = np.sqrt(np.diag(covariance)), correlation_of(covariance)
    # The likelihood has local peaks, so several starts get a short climb and the best goes on.
    trials = [_climb(correlation, start, least_noise, _TRIAL_ROUNDS) for start in _starts(correlation, count)]
    best = max(trials, key=lambda trial: round(trial[1], 6))[0]
    state, likelihood, converged = _climb(correlation, best, least_noise, _MAX_ROUNDS)

    loadings, noise = state[:, :-1], np.exp(state[:, -1])
    loadings = loadings @ decompose(loadings.T / noise @ loadings).eigenvectors
    loadings *= signs(loadings) * stds[:, None]
    return Factors(loadings, noise * stds**2, likelihood - float(np.log(stds).sum()), converged)


def rough_noise(covariance: Array, count: int, least_noise: float) -> Array:
    """The noise of `fit_factors` after a short climb from one start, at a cost that is known beforehand."""
    correlation = correlation_of(covariance)
    start = _start(correlation, count, _usual_guess(correlation, count))
    noise: Array = np.exp(_climb(correlation, start, least_noise, _ROUGH_ROUNDS)[0][:, -1])
    return noise * covariance.diagonal()


def score_weights(loadings: Array, noise: Array) -> Array:
    """Centred rows times this are the factors' expected values (Thomson's scores)."""
    weighted = loadings / noise[:, None]
    return np.asarray(np.linalg.solve(np.eye(loadings.shape[1]) + loadings.T @ weighted, weighted.T).T)


def varimax(loadings: Array) -> Array:
    """Rotated with Kaiser's normalisation, the factor that explains most first."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    unit = loadings / np.where(lengths > 0, lengths, 1)
    rotation = np.eye(loadings.shape[1])
    for _ in range(_MAX_ROUNDS):
        turned = unit @ rotation
        squares = turned**2
        # The added multiple of the last rotation damps a swing between two rotations of equal merit.
        left, _, right = np.linalg.svd(
            unit.T @ (turned * (squares - squares.mean(axis=0) + 0.5 / len(rotation)))
        )
        rotation, before = left @ right, rotation
        if np.abs(rotation - before).max() < 1e-9:
            break
    rotated = loadings @ rotation
    rotated = rotated[:, np.argsort(-(rotated**2).sum(axis=0), kind="stable")]
    return rotated * signs(rotated)


def _starts(correlation: Array, count: int) -> Iterator[Array]:
    size = len(correlation)
    drawn = np.random.default_rng(0).uniform(-5, 0, (min(_RANDOM_STARTS, 600 // size), size))
    for noise in [np.full(size, 0.5), _usual_guess(correlation, count), *np.exp(drawn)]:
        yield _start(correlation, count, noise)


def _usual_guess(correlation: Array, count: int) -> Array:
    """At each tag's noise: somewhat less than the other tags leave unexplained."""
    size = len(correlation)
    return (1 - count / (2 * size)) / np.diag(np.linalg.inv(correlation + 1e-6 * np.eye(size)))


def _start(correlation: Array, count: int, noise: Array) -> Array:
    """A guess at the noise, with the loadings that are best for it."""
    roots = np.sqrt(noise)[:, None]
    values, vectors = decompose(correlation / roots / roots.T)
    loadings = roots * vectors[:, :count] * np.sqrt(np.maximum(values[:count] - 1, 0.01))
    return np.column_stack([loadings, np.log(noise)])


def _climb(correlation: Array, state: Array, least_noise: float, rounds: int) -> tuple[Array, float, bool]:
    """The state that EM reaches, its likelihood, and whether it has stopped rising."""
    previous, converged = -np.inf, False
    for _ in range(rounds):
        once, likelihood = _em_step(correlation, state, least_noise)
        if converged := likelihood - previous < _TOLERANCE * len(state):
            break
        previous = likelihood
        # EM alone crawls where a tag has almost no noise. SQUAREM leaps along two of its steps.
        twice, to_beat = _em_step(correlation, once, least_noise)
        step, bend = once - state, twice - 2 * once + state
        reach = min(float(np.linalg.norm(step) / (np.linalg.norm(bend) + 1e-300)), 1e6)
        start, state = state, twice
        while reach > 1.5:
            leap = start + 2 * reach * step + reach**2 * bend
            leap[:, -1] = np.clip(leap[:, -1], np.log(least_noise), 0)
            if np.abs(leap[:, :-1]).max() < 2:
                landed, reached = _em_step(correlation, leap, least_noise)
                if reached >= to_beat:
                    state = landed
                    break
            reach /= 3
    return state, _em_step(correlation, state, least_noise)[1], converged


def _em_step(correlation: Array, state: Array, least_noise: float) -> tuple[Array, float]:
    """The next state, and this one's likelihood. A state is the loadings beside the log of the noise."""
    loadings, noise = state[:, :-1], np.exp(state[:, -1])
    weighted = loadings / noise[:, None]
    information = np.eye(loadings.shape[1]) + loadings.T @ weighted
    posterior = np.linalg.inv(information)
    weights = weighted @ posterior
    cross = correlation @ weights
    moments = posterior + weights.T @ cross
    misfit = (1 / noise).sum() - np.vdot(weighted, cross)
    log_determinant = state[:, -1].sum() + np.linalg.slogdet(information)[1]
    likelihood = -0.5 * (len(noise) * np.log(2 * np.pi) + log_determinant + misfit)
    # The parameter-expanded form of the M step, which also rescales the factors and so converges sooner.
    loadings = cross @ np.linalg.inv(np.linalg.cholesky(moments)).T
    noise = np.maximum(1 - (loadings**2).sum(axis=1), least_noise)
    return np.column_stack([loadings, np.log(noise)]), float(likelihood)

"""Linear soft sensors: PLS, PCR and least squares from cross-products, cross-validated and sized by PRESS."""

import numpy as np

from monitor.errors import InputError
from monitor.records import Array, Indices
from monitor.soft_sensors.design import Design
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.products import Products, Splitter
from monitor.soft_sensors.results import Fit, Latent
from monitor.stats.components import choose_components

# What is left of X'Y, as a share of what there was, once PLS has nothing but rounding to fit.
_EXHAUSTED = 1e-13

# A larger model has to beat a smaller one's PRESS by this factor.
WORTHWHILE = 1.02
# Past this condition number of the autoscaled inputs, a variance is inflated about a hundredfold.
_COLLINEAR = 20


def pls(products: Products, max_count: int) -> Latent:
    """The improved kernel algorithm of Dayal and MacGregor, which gives the same model as NIPALS."""
    left = products.xy.copy()
    weights, rotations, x_loadings = np.zeros((3, max_count, len(left)))
    y_loadings, squares = np.zeros((max_count, left.shape[1])), np.zeros(max_count)
    floor = _EXHAUSTED**2 * np.vdot(left, left)
    found = 0
    while found < max_count:
        weight = left[:, 0] if left.shape[1] == 1 else left @ np.linalg.eigh(left.T @ left)[1][:, -1]
        size = weight @ weight
        if size <= floor:
            break
        weight = weight / size**0.5
        rotation = weight - (x_loadings[:found] @ weight) @ rotations[:found]
        spread = products.xx_times(rotation)
        square = rotation @ spread
        if square <= products.x_total * (1e-20 if products.is_rows else 1e-15):
            break
        weights[found], rotations[found], squares[found] = weight, rotation, square
        x_loadings[found], y_loadings[found] = spread / square, rotation @ left / square
        left -= spread[:, None] * y_loadings[found]
        found += 1
    # Each score rises with the first target, whatever sign the eigensolver gave.
    signs = np.where(y_loadings[:, 0] < 0, -1.0, 1.0)
    latent = Latent(
        weights.T * signs, rotations.T * signs, x_loadings.T * signs, y_loadings.T * signs, squares
    )
    return latent.first(found)


def pcr(products: Products, max_count: int) -> Latent:
    """With every component, this is least squares."""
    squares, vectors = (part[..., :max_count] for part in products.axes)
    return Latent(vectors, vectors, vectors, products.xy.T @ vectors / squares, squares)


def cls(products: Products) -> Array:
    """Find each target's pure spectrum, then the amounts of them that best make up a row."""
    # Fractions that sum to 1 leave Y'Y singular, hence the pseudo-inverses.
    spectra = np.linalg.pinv(products.yy, rtol=1e-10, hermitian=True) @ products.xy.T
    return np.asarray(np.linalg.pinv(spectra, rtol=1e-10))


def fit_linear(design: Design, folds: list[Indices], options: Options) -> Fit:
    method = options.method
    if method == "mlr" and len(design) < design.width + 2:
        raise InputError(
            f"least squares on {design.width} inputs needs at least {design.width + 2} rows, "
            f"but only {len(design)} are usable; use --method pls"
        )
    splitter = Splitter(design, "auto" if method == "mlr" else options.scale, folds)
    whole = splitter.whole()
    latent, tried = _components(whole, options)

    def path(products: Products) -> tuple[Array, Array]:
        if method == "cls":
            return products.unscale(cls(products)[None])
        if method == "mlr":
            return products.unscale(pcr(products, design.width).coefficients()[None])
        build = pls if method == "pls" else pcr
        return products.unscale(build(products, len(tried)).path(len(tried)))

    coefficients, intercepts = path(whole)
    held_out = np.empty((len(design), *intercepts.shape))
    scatter = np.zeros_like(coefficients)
    for fold, (_, products, held) in zip(folds, splitter, strict=True):
        slopes, offsets = path(products)
        side_by_side = slopes.transpose(1, 0, 2).reshape(design.width, -1)
        held_out[fold] = held.times(side_by_side).reshape(-1, *offsets.shape) + offsets
        scatter += (slopes - coefficients) ** 2
    press = ((held_out - design.y[:, None]) ** 2).sum(axis=0)
    chosen = choose_by_press(press) if options.rule == "cv" else len(tried) - 1

    fit = Fit(
        components=tried[chosen],
        tried=tried,
        press=press,
        fitted=design.times(coefficients[chosen]) + intercepts[chosen],
        held_out=held_out[:, chosen].copy(),
        coefficients=coefficients[chosen],
        intercepts=intercepts[chosen],
        parameters=tried[chosen],
        # The jackknife of Martens and Martens.
        standard_errors=np.sqrt(scatter[chosen] * (len(folds) - 1) / len(folds)),
        freedom=len(folds) - 1,
    )
    if latent is not None and method in ("mlr", "pcr"):
        _classical_errors(fit, latent.first(fit.components), whole, design)
    if latent is not None and method in ("pls", "pcr"):
        _describe_components(fit, latent, whole, design)
    if latent is not None and method == "mlr":
        singular = len(latent.squares) < design.width
        fit.condition_number = np.inf if singular else float(np.sqrt(latent.squares[0] / latent.squares[-1]))
    return fit


def choose_by_press(press: Array) -> int:
    """The first row of `press` that is nearly as good as the best, over all targets."""
    pooled = press.sum(axis=1)
    return int(np.argmax(pooled <= WORTHWHILE * pooled.min()))


def asked_components(whole: Products, options: Options) -> int | None:
    """None where cross-validation is to choose."""
    if options.rule == "cv":
        return None
    if options.rule.isdigit():
        return int(options.rule)
    squares = np.pad(whole.axes[0], (0, len(whole.x_squares) - len(whole.axes[0])))
    return choose_components(options.rule, squares, whole.x_squares, whole.count, list)


def collinearity_warning(condition_number: float | None) -> str | None:
    if condition_number is None or condition_number <= _COLLINEAR:
        return None
    degree = "exactly" if np.isinf(condition_number) else f"(condition number {condition_number:.3g})"
    return f"the inputs are collinear {degree}, so the coefficients are unstable; use --method pls or pcr"


def _components(whole: Products, options: Options) -> tuple[Latent | None, list[int]]:
    width, targets = whole.xy.shape
    if options.method == "cls":
        if width < targets or whole.count < targets + 2:
            raise InputError(
                f"cls needs at least {targets} inputs and {targets + 2} rows for {targets} targets"
            )
        return None, [targets]
    max_count = min(asked_components(whole, options) or options.max_components, width, whole.count - 2)
    build = pls if options.method == "pls" else pcr
    latent = build(whole, width if options.method == "mlr" else max_count)
    found = len(latent.squares)
    if not found:
        raise InputError("no input varies with the target on the rows where it was measured")
    return latent, [found] if options.method == "mlr" else list(range(1, found + 1))


def _classical_errors(fit: Fit, latent: Latent, whole: Products, design: Design) -> None:
    fit.freedom = len(design) - fit.parameters - 1
    noise = ((design.y - fit.fitted) ** 2).sum(axis=0) / fit.freedom
    leverage = (latent.rotations**2 / latent.squares).sum(axis=1) * whole.x_factors**2
    fit.standard_errors = np.sqrt(np.outer(leverage, noise))


def _describe_components(fit: Fit, latent: Latent, whole: Products, design: Design) -> None:
    fit.x_shares = latent.squares * (latent.x_loadings**2).sum(axis=0) / whole.x_total
    fit.y_shares = latent.squares * (latent.y_loadings**2).sum(axis=0) / np.trace(whole.yy)
    fit.latent = latent.first(fit.components)
    rotations = fit.latent.rotations * whole.x_factors[:, None]
    fit.scores = design.times(rotations) - whole.x_means @ rotations
    fit.on_scores = fit.latent.y_loadings.T / whole.y_factors

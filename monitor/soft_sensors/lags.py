"""`--lags auto`: the number of lags, by blocked cross-validation."""

from dataclasses import replace

import numpy as np

from monitor.records import Array, Indices
from monitor.soft_sensors.design import Design
from monitor.soft_sensors.folds import make_folds
from monitor.soft_sensors.linear import choose_by_press, fit_linear
from monitor.soft_sensors.options import Options
from monitor.soft_sensors.results import LagSearch

# A dead time leaves PRESS flat for a while, so the search does not stop at the first step that gains nothing.
_CANDIDATES = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
# The share of a target's rows that may be lost for want of history.
_MAX_LOST = 0.1
# These bound the search's time.
_MAX_ROWS, _MAX_FEATURES = 5000, 2000


def search_lags(designs: list[Design], history: Indices, options: Options) -> LagSearch:
    """`designs` have no lags yet. `history` is, for each row of their inputs, how many it could have.

    Each candidate is judged on the rows that it would learn from. The fewest lags that are nearly as good
    as the best win.
    """
    longest = min(int(np.quantile(history[design.rows], _MAX_LOST, method="lower")) for design in designs)
    widest = _MAX_FEATURES
    if options.method == "mlr":
        # Least squares needs more rows than coefficients, in every fold.
        widest = min(widest, _MAX_ROWS // 2, *(len(design) // 2 for design in designs))
    longest = min(longest, widest // designs[0].width - 1)
    tried = [lags for lags in _CANDIDATES if lags <= max(longest, 0)]
    judge = replace(options, cv="blocked")
    if options.method == "network":
        # A network for each candidate and fold would take minutes.
        judge = replace(judge, method="pls", components="cv", min_share=None)

    def mean_squares(design: Design, lags: int) -> Array:
        step = -(-len(design) // _MAX_ROWS)
        own = replace(design, lags=lags).take(np.flatnonzero(history[design.rows] >= lags)[::step])
        held_out = fit_linear(own, make_folds(len(own), True, judge).positions, judge).held_out
        return np.asarray(((held_out - own.y) ** 2).mean(axis=0))

    squares = np.array([np.concatenate([mean_squares(design, lags) for design in designs]) for lags in tried])
    return LagSearch(tried, np.sqrt(squares.mean(axis=1)), tried[choose_by_press(squares)])

"""Fits the classic detector."""

import numpy as np

from monitor.detectors.classic import Classic
from monitor.records import Array
from monitor.stats.decomposition import decompose
from monitor.stats.limits import q_limit, t2_limit
from monitor.training.method import Method
from monitor.training.rows import Rows

# An exact relation, such as c = a + b, still holds only to the rounding of its tags.
_MIN_VARIANCE = 1e-6


class ClassicMethod(Method):
    fewest_rows = 5

    def __init__(self, rows: Rows, components: int | str | None) -> None:
        super().__init__(rows, components)
        # What each tag is divided by, and the eigenvalues of all the rows in those units.
        self._units, self._eigenvalues = rows.scale, self.axes.eigenvalues

    def fit(self, rows: Rows) -> Classic:
        eigenvalues, vectors = decompose(rows.moments.covariance(self._units))
        return Classic(
            statistics=("t2", "q"),
            limits=np.ones(2),
            means=rows.moments.mean,
            deviations=self.rows.scale,
            loadings=vectors[:, : self.components].copy(),
            variances=np.maximum(eigenvalues[: self.components], _MIN_VARIANCE),
            noise=float(self._residual(eigenvalues).mean()),
        )

    def textbook_limits(self, confidence: float) -> Array:
        residual = self._residual(self._eigenvalues)
        return np.array(
            [t2_limit(len(self.rows), self.components, confidence), q_limit(residual, confidence)]
        )

    def _residual(self, eigenvalues: Array) -> Array:
        left_out = eigenvalues[self.components :]
        return np.maximum(left_out if len(left_out) else np.zeros(1), _MIN_VARIANCE)

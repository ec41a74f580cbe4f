"""A seeded plant that runs several grades, each with its own levels, spreads and relations."""

import numpy as np

from testbed.synthetic import autoregressive


class Plant:
    """`apart` is the usual distance between two grades' levels of a tag, in its deviations."""

    def __init__(self, grades, tags=12, apart=10.0, memory=0.8, seed=0):
        self._random = random = np.random.default_rng(seed)
        self._memory = memory
        self.levels = 100 + apart * random.standard_normal((grades, tags))
        self.spreads = random.uniform(0.6, 1.4, (grades, tags))
        self._mixing = random.standard_normal((grades, 3, tags)) / np.sqrt(3)

    def run(self, *campaigns, ramp=0):
        """Rows for (grade, count) campaigns, and each row's grade: -1 on the ramp into a campaign."""
        grades = np.repeat(*np.array(campaigns).T)
        levels, truth = self.levels[grades], grades.copy()
        for start in np.flatnonzero(np.diff(grades)) + 1 if ramp else []:
            levels[start : start + ramp] = np.linspace(levels[start - 1], levels[start], ramp + 2)[1:-1]
            truth[start : start + ramp] = -1
        drivers = autoregressive(self._random, len(grades), 3, self._memory)
        rows = 0.3 * self._random.standard_normal(levels.shape)
        for grade, mixing in enumerate(self._mixing):
            rows[grades == grade] += drivers[grades == grade] @ mixing
        return levels + rows * self.spreads[grades], truth

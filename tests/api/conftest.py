import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    """Four inputs that move together, and `Kappa`, which follows `A` three minutes late."""
    random = np.random.default_rng(0)
    inputs = random.normal(size=(400, 3)) @ random.normal(size=(3, 4)) + 0.3 * random.normal(size=(400, 4))
    made = pd.DataFrame(inputs + 20, pd.date_range("2026-03-01", periods=400, freq="min"), list("ABCD"))
    return made.assign(Kappa=2 * np.roll(made["A"], 3) + 0.05 * random.normal(size=400))


@pytest.fixture
def shuffled(frame):
    return frame.sample(frac=1, random_state=1)

import numpy as np
import pandas as pd
import pytest

from testbed.browser import open_page
from testbed.layout import layout_faults

MARKUP = "</text></svg><img src=x onerror=alert(1)> $a^{$"
CHINESE = "反应器温度"


@pytest.fixture(scope="session")
def names():
    return [CHINESE, MARKUP, "FI101", "PI102", "LI103", "lab"]


@pytest.fixture(scope="session")
def files(tmp_path_factory, names):
    """Normal operation, and a later run in which the first tag and then the second reads high."""
    folder = tmp_path_factory.mktemp("plant")
    random = np.random.default_rng(0)
    mixing = random.normal(size=(2, 6))
    for name in ("normal", "faulty"):
        values = random.normal(size=(900, 2)) @ mixing + 0.1 * random.normal(size=(900, 6)) + 50
        if name == "faulty":
            values[200:300, 0] += 3
            values[600:700, 1] += 3
        times = pd.date_range("2026-03-01", periods=900, freq="min", name="time")
        pd.DataFrame(values, times, names).to_csv(folder / f"{name}.csv")
    return folder


@pytest.fixture
def look():
    """Opens a report, checks what every report must do, and gives its headings and its visible text."""

    def look_at(path):
        with open_page(path.as_uri()) as page:
            assert page.requests == [path.as_uri()]
            assert page.errors == []
            assert page.locator("img, script").count() == 0
            seen = page.locator("h2, h3").all_inner_texts(), page.inner_text("body")
            assert layout_faults(page, path.with_suffix(".pdf")) == []
            return seen

    return look_at

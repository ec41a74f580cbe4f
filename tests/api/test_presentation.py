"""What holds for everything that shows itself."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import monitor

MARKUP = "<img src=x> $a^{$"
RESULTS = {
    "model": (lambda frame: monitor.train(frame.assign(**{MARKUP: 1.0})), "monitor of 4 tags", "Scree plot"),
    "scores": (
        lambda frame: monitor.train(frame).score(frame + np.outer(np.arange(400) > 380, [0, 0, 0, 0, 90])),
        "400 rows; 1 process alarm",
        "Q",
    ),
    "analysis": (lambda frame: monitor.analyze(frame), "400 rows of 5 tags", "Biplot"),
    "groups": (
        lambda frame: monitor.analyze(frame.assign(kind=["_a", MARKUP] * 200), method="lda", groups="kind"),
        "in 2 groups",
        "Discriminant scores",
    ),
    "regression": (lambda frame: monitor.regress(frame, MARKUP, lags=3), "pls on 4 inputs", "Residuals"),
}


@pytest.fixture(params=RESULTS)
def case(request, frame):
    make, headline, chart = RESULTS[request.param]
    return make(frame.rename(columns={"Kappa": MARKUP})), headline, chart


def test_it_prints_as_one_line_and_names_stay_text_in_a_notebook(case):
    result, headline, _ = case
    assert headline in repr(result)
    assert len(repr(result)) < 200
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    html = result._repr_html_()
    assert all(part in html for part in (headline, "<table>", "&lt;img src=x&gt;"))
    assert "<img" not in html


def test_its_figures_are_the_charts_of_its_report(case, tmp_path):
    result, _, chart = case
    result.report(tmp_path / "report.html")
    figures = result.figures()
    assert len(figures) == (tmp_path / "report.html").read_text().count(" aria-label=")
    assert isinstance(figures[chart], Figure)
    assert figures[chart].axes[0].get_title("left") == chart
    assert all(figure._repr_png_().startswith(b"\x89PNG") for figure in figures.values())


def test_charts_of_several_targets_are_told_apart(frame):
    assert {"A: Residuals", "B: Residuals"} <= monitor.regress(frame, ["A", "B"]).figures().keys()


def test_a_summary_needs_neither_pandas_nor_matplotlib():
    program = (
        "import sys, numpy, monitor; result = monitor.analyze(numpy.random.default_rng(0).random((30, 3)));"
        "result._repr_html_(); result.to_frame(); print({'pandas', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"

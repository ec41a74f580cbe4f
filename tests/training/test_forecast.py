import re
from functools import cache

import numpy as np
import pytest

import monitor
from monitor.demo.reactor import TAGS, Reactor
from monitor.detectors import METHODS
from monitor.reports.model_summary import summary_fields
from testbed import plant

LIVE = 7200


@cache
def normal(seed):
    return Reactor(seed).run(2160 + LIVE)


def train(seed, count, **options):
    return monitor.train(normal(seed)[:count], TAGS, plant.times(count), **options)


def stated_and_real(count, **options):
    """The false rate and the alarms per day, each as a mean over seeds."""
    figures = []
    for seed in range(4):
        model = train(seed, count, **options)
        summary, scores = model.baseline.summary, model.score(normal(seed)[-LIVE:], times=plant.times(LIVE))
        alarms = np.count_nonzero(np.diff(scores.alarm.astype(int)) > 0) / (LIVE / 1440)
        figures.append([[summary.false_rate, summary.alarms_per_day], [scores.exceeded.mean(), alarms]])
    return np.mean(figures, axis=0)


# An alarm every other day cannot be seen in three hours of rows, so those only give the order of size.
@pytest.mark.parametrize(("count", "factor"), [(200, 6), (2160, 2.5)])
@pytest.mark.parametrize("limits", ["calibrated", "textbook"])
@pytest.mark.parametrize("method", METHODS)
def test_real_false_alarms_are_not_far_above_those_stated(method, limits, count, factor):
    stated, real = stated_and_real(count, method=method, limits=limits)
    assert (real < factor * stated).all()
    assert stated[0] < max(factor * real[0], 0.04)


def test_the_note_asks_for_more_rows_than_were_given():
    rows = normal(0)[:2160].copy()
    rows[500:2000] = np.nan
    notes = " ".join(monitor.train(rows, TAGS).baseline.summary.notes)
    assert int(re.search(r"about ([\d,]+) rows", notes)[1].replace(",", "")) > 2160


def test_the_summary_tells_how_soon_a_gross_fault_alarms():
    model = plant.trained()
    line = dict(summary_fields(model.baseline))["Alarm"]
    fewest = int(re.search(r"as few as (\d+)", line)[1])
    alarm = model.score(plant.shift((100, {}), (20, {"LI102": 30}))).alarm
    assert alarm.argmax() == 100 + fewest - 1
